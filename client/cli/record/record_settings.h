/* The options of record. */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/processes.h"

extern const struct option_entry record_options[], record_refused[];

struct record_settings {
    char *const *command; /* or NULL */
    const char *output;
    bool quiet, dwarf;
    /* Those of Sample, but for the target. */
    struct buffer parameters;
    /* Those of -p. */
    struct processes processes;
};

/* The settings must be zeroed. */
int record_settings_init(struct record_settings *settings, const struct arguments *arguments, struct error *error);
void record_settings_done(struct record_settings *settings);
