/* What a set counted between two of its readings, in all and for each job. Periods that adjoin can be added. */
#pragma once

#include "host/cgroups/cgroup_owner.h"
#include "totals/sums.h"

/* What one event counted, with all that decides its state. A zeroed one adds nothing. */
struct amount {
    struct tally tally;
    uint8_t cause;
    bool present, opened; /* as `present` and `ever_open` in struct entry */
};

/* TALLY is a part of what ENTRY has counted, and was taken over LENGTH_NS. */
struct amount amount_of(const struct entry *entry, const struct tally *tally, uint64_t length_ns);
/* LATER follows SUM in time, or lies beside it. */
void amount_add(struct amount *sum, const struct amount *later, const struct plan_event *event);
void amount_miss(struct amount *amount, enum cause cause, uint64_t length_ns);
struct entry amount_entry(const struct amount *amount, bool whole_cpus);

/* The part of a gap (totals/gap.h) that lies in a period. */
struct period_gap {
    char *name;
    uint64_t length_ns;
    uid_t uid; /* the owner whom alone it concerns, or NO_OWNER */
    uint8_t cause;
    bool below;
};

struct period {
    uint64_t start_ms, end_ms; /* on the wall clock */
    /* A span takes in a period if it has its middle. These are the middles of the first and last that were added up. */
    uint64_t first_at, last_at;
    uint64_t length_ns;
    struct load load;
    size_t n_events;
    struct amount *totals;

    /* A line for each job that counted or missed anything, in the order of their numbers. */
    size_t n_lines;
    uint64_t *jobs;
    struct amount *amounts;
    struct period_gap *gaps;
    size_t n_gaps;
};

void period_init(struct period *ret, size_t n_events);
void period_done(struct period *period);
/* Copies AMOUNTS, one for each event. */
void period_add_line(struct period *period, uint64_t job, const struct amount *amounts);
/* Copies GAP. Beyond some hundreds, they lose their names. */
void period_add_gap(struct period *period, const struct period_gap *gap);
/* PLAN has the events of both. */
void period_add(struct period *sum, const struct period *later, const struct plan *plan);

static inline struct amount *period_line(const struct period *period, size_t line) {
    return period->amounts + line * period->n_events;
}
