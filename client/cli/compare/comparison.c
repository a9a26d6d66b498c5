#include "client/cli/compare/comparison.h"

#include <math.h>
#include <signal.h>

#include "client/cli/child.h"
#include "client/cli/compare/mann_whitney.h"

#define DIGITS "0123456789"

enum {
    MOST_NAMES_LISTED = 12
};

const char *const side_names[N_SIDES] = {[SIDE_OLD] = "old", [SIDE_NEW] = "new"};

static int compare_doubles(const void *a, const void *b) {
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* NULL unless every repetition has a true value. Leaving out the others would bias what is left. */
static double *sorted_values(const struct saved_series *series) {
    if (saved_series_worst(series) > SAVED_SCALED)
        return NULL;
    double *values = xcalloc(series->count, sizeof(*values));
    for (size_t i = 0; i < series->count; i++)
        values[i] = series->values[i].value;
    qsort(values, series->count, sizeof(*values), compare_doubles);
    return values;
}

static double median_of(const double *sorted, size_t count) {
    return sorted[(count - 1) / 2] / 2 + sorted[count / 2] / 2;
}

/* For counts only the division rounds, so a rise of just the bound gives the very number that the bound reads as. */
static double percent_change(double old, double new) {
    if (old == new)
        return 0;
    if (old == 0)
        return new > 0 ? INFINITY : -INFINITY;
    return (new - old) * 100 / fabs(old);
}

bool comparison_row_has_two_units(const struct comparison_row *row) {
    const struct saved_series *old = row->series[SIDE_OLD], *new = row->series[SIDE_NEW];
    return old && new && !isnan(row->median[SIDE_OLD]) && !isnan(row->median[SIDE_NEW]) && !streq(old->unit, new->unit);
}

/* NAMED is one of OLD and NEW. The other may be NULL. */
static void add_row(struct comparison *comparison, const struct saved_series *named, const struct saved_series *old,
                    const struct saved_series *new) {
    AUTO_FREE double *before = old ? sorted_values(old) : NULL;
    AUTO_FREE double *after = new ? sorted_values(new) : NULL;
    struct comparison_row *row = APPEND(comparison->rows, comparison->n_rows);
    *row = (struct comparison_row){
        .kind = named->kind,
        .name = named->name,
        .unit = after ? new->unit : named->unit,
        .series = {old, new},
        .median = {before ? median_of(before, old->count) : (double)NAN,
                   after ? median_of(after, new->count) : (double)NAN},
        .change = NAN,
        .p = NAN,
        .bound = NAN,
    };
    if (!before || !after || comparison_row_has_two_units(row))
        return;

    row->change = percent_change(row->median[SIDE_OLD], row->median[SIDE_NEW]);
    row->p = mann_whitney_p(before, old->count, after, new->count);
    if (mann_whitney_lowest_p(old->count, new->count) >= SIGNIFICANCE)
        row->noise = NOISE_TOO_FEW;
    else
        row->noise = row->p < SIGNIFICANCE ? NOISE_EXCEEDED : NOISE_WITHIN;
}

static bool ends_are_unlike(const struct comparison *comparison) {
    const int first = comparison->runs[SIDE_OLD]->exit_statuses[0];
    for (enum side side = 0; side < N_SIDES; side++)
        for (size_t i = 0; i < comparison->runs[side]->n_repetitions; i++)
            if (comparison->runs[side]->exit_statuses[i] != first)
                return true;
    return first > EXIT_SIGNALLED && first < EXIT_SIGNALLED + NSIG;
}

void comparison_make_rows(struct comparison *comparison) {
    const struct saved_run *old = comparison->runs[SIDE_OLD], *new = comparison->runs[SIDE_NEW];
    for (enum saved_kind kind = 0; kind < N_SAVED_KINDS; kind++) {
        for (size_t i = 0; i < old->n_series; i++)
            if (old->series[i].kind == kind)
                add_row(comparison, &old->series[i], &old->series[i], saved_run_find(new, kind, old->series[i].name));
        for (size_t i = 0; i < new->n_series; i++)
            if (new->series[i].kind == kind && !saved_run_find(old, kind, new->series[i].name))
                add_row(comparison, &new->series[i], NULL, &new->series[i]);
    }
    comparison->unlike_ends = ends_are_unlike(comparison);
}

void comparison_done(struct comparison *comparison) {
    free(TAKE(comparison->rows));
    comparison->n_rows = 0;
}

/* An event's name may hold '=' too, as cpu/event=0x3c/ does. */
int gate_parse(const char *text, struct gate *ret, struct error *error) {
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text)
        return error_set(error, -EINVAL, "--fail-above takes a name and a bound, as in instructions=2%%, not '%s'",
                         text);

    const char *number = equals + 1, *end = number + strspn(number, DIGITS);
    if (*end == '.')
        end += 1 + strspn(end + 1, DIGITS);
    const double bound = strtod(number, NULL);
    if (!strpbrk(number, DIGITS) || !streq(end, "%") || !isfinite(bound))
        return error_set(error, -EINVAL, "--fail-above %s: the bound must be a percentage, such as 2%%, 0.5%% or 0%%",
                         text);
    *ret = (struct gate){text, (size_t)(equals - text), bound};
    return 0;
}

static void judge(struct comparison *comparison, struct comparison_row *row, double bound) {
    row->bound = row->bound < bound ? row->bound : bound;
    if (isnan(row->change) || comparison->unlike_ends)
        row->verdict = VERDICT_NO_VALUE;
    else
        row->verdict = row->change > row->bound ? VERDICT_FAILED : VERDICT_PASSED;
    comparison->verdict = MAX(comparison->verdict, row->verdict);
}

static bool judge_named(struct comparison *comparison, const char *name, double bound) {
    bool found = false;
    for (size_t i = 0; i < comparison->n_rows; i++)
        if (streq(comparison->rows[i].name, name)) {
            judge(comparison, &comparison->rows[i], bound);
            found = true;
        }
    return found;
}

static int refuse_name(const struct comparison *comparison, const char *name, struct error *error) {
    struct nearest nearest = {.word = name};
    AUTO(strings_done) struct strings names = {0};
    for (size_t i = 0; i < comparison->n_rows; i++) {
        nearest_offer(&nearest, comparison->rows[i].name);
        if (i <= MOST_NAMES_LISTED)
            strings_add(&names, i < MOST_NAMES_LISTED ? comparison->rows[i].name : "...");
    }
    AUTO_FREE char *list = strings_join(&names, ", ");
    AUTO_FREE char *hint = nearest.best || !*list ? nearest_hint(&nearest) : xasprintf("; they have %s", list);
    return error_set(error, -EINVAL, "--fail-above: neither run has an event or metric '%s'%s", name, hint);
}

int comparison_apply_gate(struct comparison *comparison, const struct gate *gate, struct error *error) {
    AUTO_FREE char *name = xstrndup(gate->text, gate->name_length);
    /* The daemon adds the u to an ordinary user's hardware events, who should not have to know. */
    AUTO_FREE char *narrowed = xasprintf("%s%s", name, text_ends_with(name, "/") ? "u" : ":u");
    if (judge_named(comparison, name, gate->bound) || judge_named(comparison, narrowed, gate->bound))
        return 0;
    return refuse_name(comparison, name, error);
}
