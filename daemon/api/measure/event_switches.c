#include "api/measure/event_switches.h"

#include "totals/cell.h"

enum {
    COPIES_OF_A_READING = 3 /* the offsets, the reading given out, and the one that a window opens at */
};

void event_switches_done(struct event_switches *switches, struct account *account) {
    account_refund(account, RESOURCE_HELD_BYTES, switches->charged_bytes);
    reading_unref(switches->offsets);
    free(switches->off);
    *switches = (struct event_switches){0};
}

void event_switches_mark(const struct plan *plan, size_t event, bool *marks) {
    marks[event] = true;
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; plan->groups[g].members[0].event == event && m < plan->groups[g].n_members; m++)
            marks[plan->groups[g].members[m].event] = true;
}

/* A gauge has a level, which is the same whatever time is left out. */
static void weigh_cell(const struct plan *plan, struct cell *cell, const int *weights) {
    for (size_t i = 0; i < cell->n_counts; i++) {
        const size_t event = cell_member(cell, plan, i)->event;
        struct tally *tally = &cell->counts[i].tally, weighed = {0};
        if (weights[event] != 0)
            (weights[event] > 0 ? tally_add : tally_subtract)(&weighed, tally);
        if (plan->events[event].gauge) {
            weighed.value = tally->value;
            weighed.raw = tally->raw;
        }
        *tally = weighed;
    }
}

/* READING, with each event's tallies times its weight of 1, 0 or -1, plus OFFSETS unless those are NULL. */
static struct reading *combine(const struct plan *plan, const struct reading *reading, const int *weights,
                               const struct reading *offsets) {
    AUTO_FREE struct scope_totals *scopes = xcalloc(reading->n_scopes + 1, sizeof(*scopes));
    AUTO_FREE const struct scope_totals **pointers = xcalloc(reading->n_scopes + 1, sizeof(*pointers));
    for (size_t i = 0; i < reading->n_scopes; i++) {
        struct scope_totals *scope = &scopes[i];
        pointers[i] = scope;
        *scope = reading->scopes[i];
        scope->cells = (struct buffer){0};
        buffer_add(&scope->cells, reading->scopes[i].cells.data, reading->scopes[i].cells.length);
        CELL_FOREACH(cell, &scope->cells)
            if (cell->group != WITNESS)
                weigh_cell(plan, cell, weights);

        const struct scope_totals *offset = offsets ? reading_find_scope(offsets, scope->id) : NULL;
        if (offset)
            cells_fold(&scope->cells, &offset->cells);
    }

    struct reading *combined = reading_new(&reading->summary, reading->time_ns, pointers, reading->n_scopes);
    for (size_t i = 0; i < reading->n_scopes; i++)
        buffer_done(&scopes[i].cells);
    return combined;
}

/* A gauge's level, and why a counter has failed, are for the newest reading to say. */
static void keep_only_sums(const struct plan *plan, struct cell *cell) {
    for (size_t i = 0; i < cell->n_counts; i++) {
        struct count *count = &cell->counts[i];
        count->cause = count->hole = CAUSE_NONE;
        if (cell->group == WITNESS)
            count->tally = (struct tally){0};
        else if (plan->events[cell_member(cell, plan, i)->event].gauge)
            count->tally.value = count->tally.raw = 0;
    }
}

int event_switches_set(struct event_switches *switches, const struct plan *plan, const struct reading *reading,
                       const bool *off, struct account *account, struct error *error) {
    const size_t more = minus(COPIES_OF_A_READING * reading->size + plan->n_events, switches->charged_bytes);
    const int r = account_charge(account, RESOURCE_HELD_BYTES, more, error);
    if (r < 0)
        return r;
    switches->charged_bytes += more;

    AUTO_FREE int *weights = xcalloc(plan->n_events + 1, sizeof(*weights));
    for (size_t i = 0; i < plan->n_events; i++)
        weights[i] = (int)off[i] - (int)event_switches_is_off(switches, i);
    struct reading *offsets = combine(plan, reading, weights, switches->offsets);
    for (size_t i = 0; i < offsets->n_scopes; i++)
        CELL_FOREACH(cell, &offsets->scopes[i].cells)
            keep_only_sums(plan, cell);
    reading_unref(switches->offsets);
    switches->offsets = offsets;
    free(switches->off);
    switches->off = xmemdup(off, plan->n_events * sizeof(*off));
    return 0;
}

struct reading *event_switches_apply(const struct event_switches *switches, const struct plan *plan,
                                     struct reading *reading) {
    if (!switches->off)
        return reading_ref(reading);
    AUTO_FREE int *weights = xcalloc(plan->n_events + 1, sizeof(*weights));
    for (size_t i = 0; i < plan->n_events; i++)
        weights[i] = !switches->off[i];
    return combine(plan, reading, weights, switches->offsets);
}
