/*
 * What some events counted in a stretch of time. Only the daemon judges states, one window at a time. Here windows are
 * added up, and the sum has the worst state of them: one without a value is a hole in the others.
 */
#pragma once

#include "client/lib/api/exported.h"
#include "common/buffer.h"

struct count {
    enum perfcount_state state; /* 0 until something has been added */
    uint64_t value;
    const char *reason; /* borrowed; NULL where counted or scaled */
};

struct counts {
    uint64_t time_ns, window_ns, passes;
    size_t n_events;
    struct count events[];
};

/* Each reason is kept once, so that counts can borrow it and one that repeats costs no allocation. Zeroed is empty. */
struct reasons {
    char *items[64];
    size_t count;
};

void reasons_done(struct reasons *reasons);

/* Empty, or NULL. It is freed with free(). */
struct counts *counts_new(size_t n_events);
void counts_clear(struct counts *counts);
void counts_add(struct counts *sum, const struct counts *more);
/* Adds a time in which nothing was counted. */
void counts_add_hole(struct counts *sum, const char *reason);

/* Fills COUNTS from a Reading of the protocol. Returns false if that has another number of events. */
bool counts_scan(struct counts *counts, const char *reading, struct reasons *reasons);

static inline bool count_has_value(const struct count *count) {
    return count->state >= PERFCOUNT_COUNTED && count->state <= PERFCOUNT_PARTIAL;
}
