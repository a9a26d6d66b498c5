/*
 * A cgroup's scope goes by its name, and counts on when the cgroup is removed and made again. Each such run is a life,
 * which is what users call a job. A change of owner begins a new one too.
 *
 * Lives lie end to end in a buffer, oldest first. Each is followed by its base: the scope's cells as they were at its
 * start. So what it counted is the next one's base, or else the scope's cells, less its own.
 *
 * The root has no lives. In their place it notes each owner who has lost some, with the span of those that were
 * forgotten.
 */
#pragma once

#include "host/cgroups/cgroup_owner.h"
#include "totals/cell.h"
#include "totals/reading.h"

/* It is noticed within about this time that a cgroup has changed hands. */
#define LATE_BEGINNING_NS (10 * NS_PER_MS)

struct life {
    uint64_t start_ms, end_ms; /* CLOCK_REALTIME */
    uint64_t start_ns;
    uint64_t end_ns; /* 0 while it lasts */
    uint32_t uid;
    uint32_t n_lost; /* in the root */
    uint32_t base_length;
    bool found_running; /* it began before it was counted */
    bool begun_late;    /* its first moments are in the life before */
};

static inline struct life *life_at(const struct buffer *lives, size_t offset) {
    return offset < lives->length ? (struct life *)(void *)(lives->data + offset) : NULL;
}

static inline struct life *life_next(const struct buffer *lives, const struct life *life) {
    return life_at(lives, (size_t)((const char *)(life + 1) - lives->data) + life->base_length);
}

/* The buffer is borrowed. */
static inline struct buffer life_base(const struct life *life) {
    return (struct buffer){.data = (char *)(life + 1), .length = life->base_length};
}

#define LIFE_FOREACH(l, lives) for (struct life * (l) = life_at((lives), 0); (l); (l) = life_next((lives), (l)))

/* Adds one like PATTERN, with a copy of BASE. */
struct life *lives_append(struct buffer *lives, const struct life *pattern, const struct buffer *base);
/* NULL if there is none. */
struct life *lives_last(const struct buffer *lives);
size_t lives_count(const struct buffer *lives);
void lives_zero(struct buffer *lives);
/* Whether lives that were kept can be those of a scope with CELLS. */
bool lives_are_sound(const struct buffer *lives, const struct buffer *cells);

/* AT_NS and REALTIME_NS are one moment by two clocks. Beginning a life ends the one before. */
struct life *life_begin(struct scope_totals *scope, uid_t uid, uint64_t at_ns, uint64_t realtime_ns);
void life_end(struct scope_totals *scope, uint64_t at_ns, uint64_t realtime_ns);
/* A user who loses it has that noted in ROOT. */
void life_set_owner(struct life *life, uid_t uid, struct scope_totals *root);
/* Drops the scope's oldest, which must have ended, and notes that in ROOT. */
void life_forget(struct scope_totals *scope, struct scope_totals *root);

/* The cells at its end, which are borrowed. */
struct buffer life_end_cells(const struct scope_totals *scope, const struct life *life);
/* Adds what it counted to SUM, which is empty or has the sum of earlier lives of that scope. */
void life_add_to(const struct scope_totals *scope, const struct life *life, struct buffer *sum);
