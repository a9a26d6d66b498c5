/*
 * A set's past as one line of periods and holes: its runs on disk, and then the records that are not there yet.
 *
 * Runs keep the times that the clock showed. Where it was stepped, a span is looked for in the latest run that has some
 * of it, and the runs before that are moved to the same clock. So a span is always one piece of real time, and nothing
 * is in it twice. All of it blocks.
 */
#pragma once

#include "archive/run.h"

/* Where a set's past is to be found. */
struct past {
    struct sql *sql; /* or NULL */
    const char *set;
    const struct record **records; /* oldest first; some may be on disk too */
    size_t n_records;
};

/* One run, or one record. */
struct stretch {
    struct run run;
    const struct record *record; /* or NULL */
    int64_t shift_ms;            /* from its own clock to the span's */
    const struct plan *plan;     /* once timeline_load_events() has been called for it */
};

struct timeline {
    const struct past *past;
    struct stretch *stretches;
    size_t count;
    struct plan **loaded;
    size_t n_loaded;
};

void timeline_init(struct timeline *ret, const struct past *past);
void timeline_done(struct timeline *timeline);
void timeline_load_events(struct timeline *timeline, struct stretch *stretch);
/* The earliest and the latest time that it has, each by its own clock; or 0. */
uint64_t timeline_first_ms(const struct timeline *timeline);
uint64_t timeline_last_ms(const struct timeline *timeline);

/* Keeps the stretches of a span, which goes on to the end if UNTIL_MS is LATEST_MS. Returns false, and keeps all, if
 * there are none. */
bool timeline_narrow(struct timeline *timeline, uint64_t since_ms, uint64_t until_ms);

static inline uint64_t stretch_time(const struct stretch *stretch, uint64_t own_ms) {
    return (uint64_t)MAX((int64_t)own_ms + stretch->shift_ms, 0);
}

/* A span is cut into windows of one step, from ORIGIN_MS on. A period lies in the window that has its middle. */
struct walk {
    uint64_t since_ms, until_ms;
    uint64_t origin_ms, step_ms; /* with no step there is one window */
    bool with_jobs;
    /* These come in the order of time, and end the walk by returning false. Periods have their stretch's own times. */
    bool (*on_period)(struct walk *walk, uint64_t window, const struct stretch *stretch, const struct period *period);
    bool (*on_hole)(struct walk *walk, uint64_t window, uint64_t from_ms, uint64_t until_ms, enum cause cause);
};

/* A span too short to have any period's middle gets the period that it lies in. */
void timeline_walk(struct timeline *timeline, struct walk *walk);
