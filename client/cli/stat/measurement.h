/*
 * What one run has open in the daemon: a measurement for each side (event_list.h). Once they are open, nothing here
 * fails: losing them becomes a footnote in the report.
 */
#pragma once

#include "client/cli/command.h"
#include "client/cli/probes/probe_files.h"
#include "client/cli/stat/entries.h"
#include "client/ui/footnotes.h"

/* Start with the first three. Where the settings need no daemon it is never open, and its readings are NULL. */
struct measurement {
    struct invocation *invocation;
    const struct settings *settings;
    struct footnotes *footnotes;

    struct probe_files probe_files;
    bool open, lost, has_cgroups;
    /* Every target has exited or been removed, as of the last reading. */
    bool ended;
    /* The replies to Measure; NULL for a side that has nothing to count. */
    json_object *opened[N_SIDES];
    bool paused[N_SIDES];
};

/* Before the command is forked. */
int measurement_open_probe_files(struct measurement *measurement);
/* COMMAND_PIDFD is used if the target is the command. */
int measurement_open(struct measurement *measurement, const struct target *target, int command_pidfd);
void measurement_close(struct measurement *measurement);
void measurement_done(struct measurement *measurement);

void measurement_pause(struct measurement *measurement, bool paused);
/* The same for the events that are shown as NAME. Returns whether there are any. */
bool measurement_pause_event(struct measurement *measurement, const char *name, bool paused);
/* Whether no event is being counted. */
bool measurement_is_paused(const struct measurement *measurement);

/* All that it has counted, or the WINDOW since the last such call. A lost one has no values. The caller owns them. */
struct readings measurement_read(struct measurement *measurement, bool window);
/* Has the daemon look at the targets, which sets `ended`. */
void measurement_check_targets(struct measurement *measurement);

/* For when the connection is readable between calls, which it is only at its end. */
void measurement_check_connection(struct measurement *measurement);
