/*
 * Which threads of a process lie still. A thread that has slept from before a listing until after its counters opened
 * has started no other in between, however long that took. All of it blocks.
 */
#pragma once

#include "host/tasks/task.h"

/* Start with the first two. */
struct census {
    pid_t pid;
    uint64_t deadline_ns; /* CLOCK_MONOTONIC. After it no census looks at a thread, so new ones count as awake */
    struct census_entry {
        pid_t tid;
        uint64_t switches;
        bool asleep;
        bool wakes; /* it has been seen to run, other than at its start */
    } *entries;     /* sorted */
    size_t count;
};

/* Looks at every thread, or only at those that are new or were awake. */
void census_take(struct census *census, bool every_thread);
void census_done(struct census *census);

/* Whether the thread was asleep at the last look, and is not known to wake. */
bool census_is_still(const struct census *census, pid_t tid);
/* Looks again at a thread that was still. Returns whether it has slept all the time since. */
bool census_confirm(struct census *census, pid_t tid);
