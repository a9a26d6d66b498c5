/*
 * A shortcut for a measurement of one thread without its offspring, which libperfcount reads at each end of a region.
 *
 * Such a thread can only end, or be cut off by an exec. An exec removes every thread but the first, and exec_watch.h
 * knows it there by a new name. So while one read of an open file shows the same thread under the same name, the search
 * for holes, which takes longer than all the rest of a reading, would find nothing.
 */
#pragma once

#include "meter/meter.h"

/* A zeroed one is not in use. */
struct lone_thread {
    bool in_use;
    int stat_fd;      /* charged to the account */
    const char *name; /* borrowed; NULL but for the process's first thread */
};

/* For a METER that is open on one named thread of the process PID, whose NAME is from the attach. It stays out of use
 * if that has offspring counted or awaits an exec, or if there is no descriptor for it. */
void lone_thread_start(struct lone_thread *lone, const struct meter *meter, pid_t pid, const char *name);
/* Once false, always false. */
bool lone_thread_is_unchanged(struct lone_thread *lone, struct account *account);
void lone_thread_done(struct lone_thread *lone, struct account *account);
