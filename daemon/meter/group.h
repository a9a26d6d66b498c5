/* A cell's counters in the kernel: opening, reading, stopping and closing them. Each call may block. */
#pragma once

#include "meter/counters.h"
#include "meter/scope.h"

/* Opens and starts what it can of the closed cell at OFFSET, and gives each count that fails its cause. A weak group
 * that does not open whole is split into new cells, which are left off. So is a probe's: see command_probes.h.
 * -ESRCH if the thread is gone. */
int group_open(struct counters *counters, struct scope *scope, size_t offset, const struct target *target);
/* A thread's lone counters, opened with one request to the opener, which is most of what `stat` waits for. */
struct ahead {
    struct attr attrs[OPEN_AT_ONCE];
    int fds[OPEN_AT_ONCE];
    size_t count, next;
};

/* Until it is dropped, group_open() takes from *RET what it can. */
void group_open_ahead(struct counters *counters, const struct scope *scope, struct ahead *ret);
void group_drop_ahead(struct counters *counters);

/* Leaves the cell off. Whatever it counted since its last read is lost. */
void group_close(struct counters *counters, struct cell *cell);
/* Whether a count that failed beside others that opened would open now. */
bool group_could_grow(struct counters *counters, const struct cell *cell, const struct target *target);

union group_space {
    struct group_values values;
    uint64_t words[GROUP_READ_MAX / sizeof(uint64_t)];
};

/* Reads an open cell, and books nothing. The values of *RET lie in SPACE. -EBUSY for a pinned group that has lost its
 * counters. */
int group_fetch(struct counters *counters, struct cell *cell, union group_space *space, struct interval *ret);
/* Reads one cell of a thread, a cgroup or an uncore PMU, and books what it finds by the kernel's own times. */
void group_read_cell(struct counters *counters, struct cell *cell, uint64_t now);
/* Reads each cell of the machine, or of a cgroup that has not ended, and books what it finds. */
void group_read_scope(struct counters *counters, struct scope *scope, uint64_t now);

/* Where the kernel's clock is coarse, a late read can make a live cell look dead. This gives such cells time to move.
 */
void group_confirm_deaths(struct counters *counters, struct scope *root);

/* Stops or restarts the scope's cells, which have just been read, as the orders say. Returns whether it had to. */
bool group_obey(struct counters *counters, struct scope *scope);
