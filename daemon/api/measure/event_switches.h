/*
 * Single events of a measurement, paused while the others count.
 *
 * The counters themselves go on, since a group, its place on the PMU and a set's counters cannot be stopped in part.
 * What an event counts while it is off is taken out of the readings. An event that is on shows its total plus an
 * offset, and one that is off shows the offset alone; each switch changes the offset so that what is shown stays the
 * same.
 */
#pragma once

#include "plan/plan.h"
#include "totals/reading.h"

/* A zeroed one has every event on, and costs nothing. */
struct event_switches {
    /* For each event of the plan; NULL until the first switch. */
    bool *off;
    /* Its tallies wrap round below zero. */
    struct reading *offsets;
    size_t charged_bytes;
};

void event_switches_done(struct event_switches *switches, struct account *account);

static inline bool event_switches_is_off(const struct event_switches *switches, size_t event) {
    return switches->off && switches->off[event];
}

/* Marks EVENT in MARKS, and if it leads a group, the other members too: the kernel would stop and start them with it.
 */
void event_switches_mark(const struct plan *plan, size_t event, bool *marks);

/* Makes OFF the events that are off from READING on. -EDQUOT. */
int event_switches_set(struct event_switches *switches, const struct plan *plan, const struct reading *reading,
                       const bool *off, struct account *account, struct error *error);

/* A new reference to READING as the client is to see it. */
struct reading *event_switches_apply(const struct event_switches *switches, const struct plan *plan,
                                     struct reading *reading);
