/* Checks and carries out a request to the prober. Of the request's place, it cannot tell whether an instruction starts
 * there; so it probes only a task that has asked for that. */
#pragma once

#include "common/wire.h"
#include "host/tasks/task_rights.h"
#include "host/uprobe.h"

struct prober_request {
    struct uprobe_place place;
    struct task_rights rights; /* of the client that wants the command probed */
    uint64_t all_threads;
};

/* The caller closes what is added to COUNTERS, whatever happens. -ENOTOWNER if the client may not measure the task,
 * -ENOTHELD if that is not a command that awaits probes, and -EFORBIDDEN if the file or the place may have none. */
int uprobe_open(const struct prober_request *request, int pidfd, int file_fd, struct wire_fds *counters);
