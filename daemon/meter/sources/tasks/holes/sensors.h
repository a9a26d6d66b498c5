/*
 * Software counters that the daemon keeps on threads for its own ends: to learn how long a thread, and all that it goes
 * on to create, has run. They count from the moment they open, through any pause. All of it blocks.
 */
#pragma once

#include "meter/counters.h"

/* A zeroed one is empty. */
struct sensors {
    struct sensor {
        pid_t tid;
        int fd;
    } *items;
    size_t count;
};

struct sensed {
    uint64_t value, running_ns;
};

/* Opens and charges one of PERF_COUNT_SW_*, with ATTR_FLAGS besides ATTR_INHERIT. */
int sensors_add(struct sensors *sensors, const struct counters *counters, const struct target *thread, uint64_t event,
                uint32_t attr_flags);
int sensors_add_attr(struct sensors *sensors, const struct counters *counters, const struct target *thread,
                     const struct attr *attr);
void sensors_close(struct sensors *sensors, struct kernel *kernel, struct account *account);

bool sensors_are_on(const struct sensors *sensors, pid_t tid);
/* The sum of those on the thread TID, or of all with 0. */
int sensors_read(const struct sensors *sensors, struct kernel *kernel, pid_t tid, struct sensed *ret);
