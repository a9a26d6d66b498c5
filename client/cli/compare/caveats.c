#include "client/cli/compare/caveats.h"

#include <math.h>

#include "client/ui/footnotes.h"

PRINTF_LIKE(4, 5)
static void add_caveat(struct caveats *caveats, const char *kind, const char *headline, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *APPEND(caveats->items, caveats->count) = (struct caveat){kind, headline, xvasprintf(format, arguments)};
    va_end(arguments);
}

/* Makes a caveat of each of NOTES, and empties them. */
static void add_notes(struct caveats *caveats, const char *kind, const char *headline, struct footnotes *notes) {
    for (size_t i = 0; i < notes->count; i++) {
        AUTO_FREE char *line = footnote_line(&notes->items[i]);
        add_caveat(caveats, kind, headline, "%s", line);
    }
    footnotes_done(notes);
}

/* memory_bytes is not among them, as it changes from one boot to the next. */
static void check_machines(struct caveats *caveats, const json_object *old, const json_object *new) {
    static const char *const keys[] = {"name",  "kernel",      "arch",        "cpu_model",
                                       "cpuid", "online_cpus", "virtualized", "hardware_pmu"};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const char *before = json_object_get_string(field(old, keys[i]));
        const char *after = json_object_get_string(field(new, keys[i]));
        if (before && after && !streq(before, after))
            add_caveat(caveats, "machine", "the machines differ", "%s was %s, and is %s", keys[i], before, after);
    }
}

/* NULL if it is not known. */
static const char *standing_of(const json_object *caller) {
    if (field_number(caller, "uid") == 0)
        return "root";
    if (!field(caller, "trusted"))
        return field(caller, "uid") ? "a user other than root" : NULL;
    return field_bool(caller, "trusted") ? "a trusted user" : "an ordinary user";
}

static void check_privileges(struct caveats *caveats, const json_object *old, const json_object *new) {
    const char *before = standing_of(old), *after = standing_of(new);
    if (before && after && !streq(before, after))
        add_caveat(caveats, "privileges", "the privileges differ", "the old run is of %s, and the new of %s", before,
                   after);
}

static void check_options(struct caveats *caveats, const struct strings *old, const struct strings *new) {
    AUTO_FREE char *before = strings_join(old, " ");
    AUTO_FREE char *after = strings_join(new, " ");
    if (!streq(before, after))
        add_caveat(caveats, "options", "stat's options differ", "the old run had %s, and the new %s",
                   *before ? before : "none", *after ? after : "none");
}

static void check_ends(struct caveats *caveats, const struct saved_run *run, enum side side) {
    size_t n_failed = 0;
    int status = 0;
    for (size_t i = 0; i < run->n_repetitions; i++) {
        n_failed += run->exit_statuses[i] != 0;
        status = run->exit_statuses[i] ?: status;
    }
    if (n_failed > 0)
        add_caveat(caveats, "exit_status", "the command failed",
                   "in %zu of %zu repetitions of the %s run, last with status %d", n_failed, run->n_repetitions,
                   side_names[side], status);
}

bool comparison_row_is_moot(const struct comparison_row *row) {
    for (enum side side = 0; side < N_SIDES; side++)
        if (row->series[side] && saved_series_worst(row->series[side]) != SAVED_UNSUPPORTED)
            return false;
    return row->kind == SAVED_METRIC && row->verdict == VERDICT_NONE;
}

static void check_names(struct caveats *caveats, const struct comparison *comparison) {
    struct footnotes notes = {0};
    for (size_t i = 0; i < comparison->n_rows; i++) {
        const struct comparison_row *row = &comparison->rows[i];
        const struct saved_series *old = row->series[SIDE_OLD], *new = row->series[SIDE_NEW];
        if (comparison_row_is_moot(row))
            continue;
        if (!old || !new) {
            footnotes_add(&notes, row->name, old ? "only in the old run" : "only in the new run", true);
        } else if (comparison_row_has_two_units(row)) {
            AUTO_FREE char *text = xasprintf("the unit was '%s', and is '%s'", old->unit, new->unit);
            footnotes_add(&notes, row->name, text, true);
        }
    }
    add_notes(caveats, "events", "the events differ", &notes);
}

static size_t count_in_state(const struct saved_series *series, enum saved_state state) {
    size_t count = 0;
    for (size_t i = 0; series && i < series->count; i++)
        count += series->values[i].state == state;
    return count;
}

static void check_multiplexing(struct caveats *caveats, const struct comparison *comparison, enum side side) {
    AUTO(strings_done) struct strings names = {0};
    double least = 1;
    for (size_t i = 0; i < comparison->n_rows; i++) {
        const struct saved_series *series = comparison->rows[i].series[side];
        if (count_in_state(series, SAVED_SCALED) == 0)
            continue;
        strings_add(&names, series->name);
        for (size_t j = 0; j < series->count; j++)
            if (series->values[j].running >= 0 && series->values[j].running < least)
                least = series->values[j].running;
    }
    AUTO_FREE char *list = strings_join(&names, ", ");
    AUTO_FREE char *share = least < 1 ? xasprintf(", from as little as %d%% of the time", (int)(least * 100)) : NULL;
    if (names.count > 0)
        add_caveat(caveats, "multiplexed", "counters were multiplexed", "%s: estimated in the %s run%s", list,
                   side_names[side], share ?: "");
}

/* NULL if SERIES is absent, or has a true value throughout. */
static char *describe_flaw(const struct saved_series *series, const char *where) {
    const enum saved_state state = series ? saved_series_worst(series) : SAVED_COUNTED;
    if (state <= SAVED_SCALED)
        return NULL;
    const size_t count = count_in_state(series, state);
    AUTO_FREE char *extent =
        count < series->count ? xasprintf("%zu of %zu repetitions of ", count, series->count) : NULL;
    return xasprintf("%s in %s%s%s%s", saved_state_names[state], extent ?: "", where, series->reason ? ": " : "",
                     series->reason ?: "");
}

static void check_values(struct caveats *caveats, const struct comparison *comparison) {
    struct footnotes notes = {0};
    for (size_t i = 0; i < comparison->n_rows; i++) {
        const struct comparison_row *row = &comparison->rows[i];
        if (comparison_row_is_moot(row))
            continue;
        AUTO_FREE char *before = describe_flaw(row->series[SIDE_OLD], "each run");
        AUTO_FREE char *after = describe_flaw(row->series[SIDE_NEW], "each run");
        if (before && after && streq(before, after)) {
            footnotes_add(&notes, row->name, before, true);
            continue;
        }
        for (enum side side = 0; side < N_SIDES; side++) {
            AUTO_FREE char *text = describe_flaw(row->series[side], side == SIDE_OLD ? "the old run" : "the new run");
            if (text)
                footnotes_add(&notes, row->name, text, true);
        }
    }
    add_notes(caveats, "no_value", "there is no true value", &notes);
}

void caveats_find(struct caveats *caveats, const struct comparison *comparison) {
    const struct saved_run *old = comparison->runs[SIDE_OLD], *new = comparison->runs[SIDE_NEW];
    check_machines(caveats, old->host, new->host);
    check_privileges(caveats, old->caller, new->caller);
    check_options(caveats, &old->options, &new->options);
    check_names(caveats, comparison);
    for (enum side side = 0; side < N_SIDES; side++) {
        check_ends(caveats, comparison->runs[side], side);
        check_multiplexing(caveats, comparison, side);
    }
    check_values(caveats, comparison);
}

void caveats_done(struct caveats *caveats) {
    while (caveats->count > 0)
        free(caveats->items[--caveats->count].detail);
    free(TAKE(caveats->items));
}
