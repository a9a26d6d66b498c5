/*
 * From the daemon's replies to the entries of a report, in perf's order. An entry is one event or clock in one cgroup,
 * and on one PMU if those are told apart. It gets a line for each CPU, core, thread and so on.
 */
#pragma once

#include "client/cli/stat/options/target.h"
#include "client/ui/value.h"

/* The replies to ReadMeasurement, which it owns, and those to Measure. Both are NULL for a side that is not open. */
struct readings {
    json_object *replies[N_SIDES];
    const json_object *opened[N_SIDES];
};

void readings_done(struct readings *readings);
const json_object *readings_of_side(const struct readings *readings, enum side side);
/* That of the target, or failing that of the machine. NULL if only clocks are wanted. */
const json_object *readings_first(const struct readings *readings);

/* Where the numbers of one cgroup, or of the whole target, are to be found. */
struct pane {
    const json_object *reading;
    /* The cgroup's index among the reading's parts, or WHOLE if those are something else or there are none. */
    size_t part;
    /* As shown; "" if there is none. */
    const char *cgroup;
};

/* It borrows from the readings, the settings and the target. */
struct entry {
    struct pane pane;
    /* Either of these. */
    const struct slot *clock;
    struct member event;
    /* NULL for the sum over its PMUs. */
    const char *pmu;
    /* It is the first event of its pane, and so takes the metrics that belong to no event. */
    bool leads;
};

struct entries {
    struct entry *items;
    size_t count;
};

struct entries entries_of(const struct settings *settings, const struct target *target,
                          const struct readings *readings);
void entries_done(struct entries *entries);

/* The daemon tells a repeat from the first by #2, where perf shows both alike. KEYS is a reading's object of events, or
 * an array of their names. The caller frees the result. */
char *event_shown_name(const json_object *keys, const char *key);
