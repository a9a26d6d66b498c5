/* One call of Sample, from its request to the finished file. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/record/data_file.h"
#include "client/cli/record/record_settings.h"

struct recording {
    struct invocation *invocation;
    struct record_settings settings;
    struct data_file file;
    json_object *opened, *outcome; /* the first reply and the last */
    bool is_streaming;
};

void recording_done(struct recording *recording);

/* Has the daemon sample the processes of the settings, or else the command behind CHILD_PIDFD, and begins the file. */
int recording_start(struct recording *recording, int child_pidfd);
/* Writes the records that have come, without waiting for more. After the last, or a failure, it streams no longer. */
int recording_take(struct recording *recording);
/* Ends the sampling, writes what is left, and completes the file. */
int recording_finish(struct recording *recording);
/* Says what was written, and what is missing. */
void recording_sum_up(const struct recording *recording);
