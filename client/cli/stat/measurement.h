/* A measurement in the daemon. Once it is open, nothing here fails: losing it becomes a footnote in the report. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/probes/probe_files.h"
#include "client/cli/stat/report.h"

/* Start with the first three. Where the settings need no daemon it is never open, and its readings are NULL. */
struct measurement {
    struct invocation *invocation;
    const struct settings *settings;
    struct footnotes *footnotes;

    struct probe_files probe_files;
    bool open, lost;
    /* Every target has exited or been removed, as of the last reading. */
    bool ended;
    /* The reply to Measure. */
    json_object *opened;
};

/* Before the command is forked. */
int measurement_open_probe_files(struct measurement *measurement);
/* COMMAND_PIDFD is used if the target is the command. */
int measurement_open(struct measurement *measurement, const struct target *target, int command_pidfd);
void measurement_close(struct measurement *measurement);
void measurement_done(struct measurement *measurement);

void measurement_pause(struct measurement *measurement, bool paused);

/* All that it has counted, or the WINDOW since the last such call. A lost one has no values. The caller owns it. */
json_object *measurement_read(struct measurement *measurement, bool window);

/* For when the connection is readable between calls, which it is only at its end. */
void measurement_check_connection(struct measurement *measurement);
