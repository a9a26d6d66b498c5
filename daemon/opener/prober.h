/*
 * The prober: the process that places uprobes, which takes CAP_SYS_ADMIN. The opener forks it at its start, and
 * gives the server its socket only if Probe= admits someone. Otherwise it closes the socket, and the prober ends.
 *
 * It is apart from the opener because placing a probe waits for the kernel's tracing lock, which is held for a tenth of
 * a second while any other probe is removed. Here, only those who probe wait for that.
 */
#pragma once

#include "opener/uprobe_open.h"

#define PROBER_NAME "perfcountd-prob"

/* What comes with a struct prober_request. Each has its own socket for the reply, so that none can get another's. The
 * reply is an int32_t, 0 or a negative errno, with the descriptors of a struct uprobe_counter. */
enum prober_fd {
    PROBER_FD_REPLY,
    PROBER_FD_PIDFD,
    PROBER_FD_FILE,
    PROBER_FD_END
};

/* Returns its socket, or a negative errno: -EPERM without the capability. */
int prober_start(void);
