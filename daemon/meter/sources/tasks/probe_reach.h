/*
 * How much of a command's time its probes reach. The kernel keeps a probe in the memory of one thread, so it counts in
 * no child process, and in no other thread once that one is gone. It gives no sign of either. All of it blocks.
 */
#pragma once

#include "meter/sources/tasks/holes/sensors.h"

/* How often to look: a command's main thread can be seen to have gone first only while another lives. */
#define PROBE_REACH_INTERVAL_NS (20 * NS_PER_MS)

/* A zeroed one is closed. */
struct probe_reach {
    pid_t pid;
    struct sensors main, threads, family; /* the last two only where the measurement inherits */
    uint64_t threads_ns, children_ns;     /* as taken so far */
    uint64_t main_ns, main_switches;      /* at the last look */
    bool is_orphaned;
};

/* Time on a CPU. */
struct reached {
    uint64_t probed_ns;
    uint64_t children_ns;
    uint64_t orphaned_ns; /* of threads that have outlived the main one */
    bool unreadable;
};

int probe_reach_open(struct probe_reach *reach, const struct counters *counters, const struct target *command,
                     struct error *error);
/* What has passed since the last call. */
struct reached probe_reach_take(struct probe_reach *reach, struct kernel *kernel);
void probe_reach_done(struct probe_reach *reach, struct kernel *kernel, struct account *account);
