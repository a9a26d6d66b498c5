/* Two saved runs side by side, and the gate's verdicts. This is arithmetic on plain data, with no system call. */
#pragma once

#include "client/cli/compare/saved_run.h"
#include "common/error.h"

/* A p-value below this exceeds the noise. */
#define SIGNIFICANCE 0.05

enum side {
    SIDE_OLD,
    SIDE_NEW,
    N_SIDES
};

extern const char *const side_names[N_SIDES];

/* In the order in which they decide the exit status: a rise that is known outweighs a value that is not. */
enum verdict {
    VERDICT_NONE,
    VERDICT_PASSED,
    VERDICT_NO_VALUE,
    VERDICT_FAILED
};

enum noise {
    /* There is no change to judge. */
    NOISE_UNKNOWN,
    /* No outcome of so few repetitions would have been significant. */
    NOISE_TOO_FEW,
    NOISE_WITHIN,
    NOISE_EXCEEDED
};

/* An event or a metric. Numbers are NAN where there is none. */
struct comparison_row {
    enum saved_kind kind;
    const char *name, *unit;
    /* NULL on a side that lacks it. */
    const struct saved_series *series[N_SIDES];
    /* Only of a series that is counted or scaled in every repetition. */
    double median[N_SIDES];
    /* In percent of the old median, and infinite if that is 0. */
    double change;
    double p;
    enum noise noise;
    double bound;
    enum verdict verdict;
};

/* Start with the paths and the runs, which it borrows. */
struct comparison {
    const char *paths[N_SIDES];
    const struct saved_run *runs[N_SIDES];

    struct comparison_row *rows;
    size_t n_rows;
    /* The command was killed, or did not always end the same way: so its counts are not of the same work. */
    bool unlike_ends;
    /* The weightiest of the rows'. */
    enum verdict verdict;
};

void comparison_make_rows(struct comparison *comparison);
void comparison_done(struct comparison *comparison);

/* One --fail-above. The name is the start of the option's text. */
struct gate {
    const char *text;
    size_t name_length;
    double bound;
};

/* Both fail with -EINVAL. */
int gate_parse(const char *text, struct gate *ret, struct error *error);
int comparison_apply_gate(struct comparison *comparison, const struct gate *gate, struct error *error);

/* Whether both sides have it, in units that differ. */
bool comparison_row_has_two_units(const struct comparison_row *row);
