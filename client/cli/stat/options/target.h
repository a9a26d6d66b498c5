/* What stat measures. */
#pragma once

#include "client/cli/processes.h"
#include "client/cli/stat/options/settings.h"

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_USER,
    TARGET_ALL_THREADS,
    TARGET_CGROUPS,
    TARGET_CPUS
};

struct target {
    enum target_kind kind;
    /* "process id '42'", for the report's heading. */
    char *title;
    /* The parameters of Measure that name it. For a command, they announce one pidfd. */
    struct buffer parameters;
    struct processes processes;
    /* As written, in the order of the report. Those of units are known only from a reading. */
    struct strings cgroups;
    /* The list after -C, or NULL. */
    const char *cpus;
};

/* The target must be zeroed. */
int target_init(struct target *target, const struct arguments *arguments, const struct settings *settings,
                struct error *error);
void target_done(struct target *target);
