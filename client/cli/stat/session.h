/* What the runs of one stat share, and where its report goes. */
#pragma once

#include "client/cli/child.h"
#include "client/cli/command.h"
#include "client/cli/compare/saver.h"
#include "client/cli/stat/control.h"
#include "client/cli/stat/output/report.h"

struct session {
    struct invocation *invocation;
    struct settings settings;
    struct target target;
    struct control control;
    struct signals signals;
    struct report report;
    struct saver saver;
    int output_fd;
    /* Runs begun, and intervals printed. */
    uint64_t n_runs, n_intervals;
    /* The report is not whole where it should have gone; the invocation's error says why. */
    bool write_failed;
    /* There must be no further run: a signal came, the command would not start, or the daemon went away. */
    bool over;
};

/* It needs session_done() even if this fails. */
int session_init(struct session *session, struct invocation *invocation);
void session_done(struct session *session);

/* Prints one interval, which ended TIME_NS after the start of its run. */
void session_print_interval(struct session *session, const struct readings *readings,
                            const double clocks_ns[N_CLOCK_KINDS], uint64_t time_ns);
/* Prints the report, if it has a run, and the footnotes so far. Both start anew. */
void session_print_report(struct session *session);
