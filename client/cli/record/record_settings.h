/* The options of record. */
#pragma once

#include "client/cli/arguments.h"
#include "common/wire.h"

extern const struct option_entry record_options[], record_refused[];

struct record_settings {
    char *const *command; /* or NULL */
    const char *output;
    bool quiet, dwarf;
    /* Those of Sample, but for the target. */
    struct buffer parameters;
    /* The processes of -p, and the pidfd of each. */
    pid_t pids[WIRE_MAX_FDS];
    struct wire_fds pidfds;
};

/* The settings must be zeroed. */
int record_settings_init(struct record_settings *settings, const struct arguments *arguments, struct error *error);
void record_settings_done(struct record_settings *settings);
