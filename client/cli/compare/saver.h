/* stat --save: gathers the repetitions, and writes the saved run once they are all there. */
#pragma once

#include "client/cli/command.h"
#include "client/cli/compare/destination.h"
#include "client/cli/compare/saved_run.h"
#include "client/cli/stat/options/clocks.h"

/* A zeroed one, as without --save, does nothing. */
struct saver {
    struct invocation *invocation;
    struct destination destination;
    struct saved_run run;
    uint64_t repeat, warmups_left;
    /* The repetitions will not fit a saved run, so there is no point in going on. */
    bool overfull;
};

/* What stat is about to do. */
struct saver_plan {
    /* NULL if there is none. */
    char *const *command;
    uint64_t repeat, warmup;
    bool intervals, needs_daemon;
};

/* For before anything is run or written. It tries the file, and asks the daemon about the host and the caller. */
int saver_init(struct saver *saver, struct invocation *invocation, const struct saver_plan *plan);
void saver_done(struct saver *saver);

/* One run of the command, a warm-up or not. READING may be NULL, and CLOCKS_NS has NAN for those that are unknown. */
void saver_add(struct saver *saver, const json_object *reading, const double clocks_ns[N_CLOCK_KINDS]);
/* The exit status of the run that was last added. */
void saver_set_status(struct saver *saver, int status);

/*
 * Saves, or says that the runs were cut short. STOPPED: by a signal, or by the loss of the daemon. STATUS is what stat
 * would exit with; the result is what it must, which is never 0 if nothing was saved.
 */
int saver_finish(struct saver *saver, int status, bool stopped);
