/*
 * A kernel for tests, behind the seam of host/kernel.h. Its time moves only when told to, and it keeps the real one's
 * rules and oddities: groups take turns on too few counters, are checked against an empty PMU, die and fall apart with
 * their CPU, and need `slots` to lead top-down's shares. It learns the CPUs and PMUs from a hand-made sysfs.
 */
#pragma once

#include <pthread.h>

#include "host/cpuset.h"
#include "host/kernel.h"
#include "machine.h"
#include "opener/probe.h"

enum fake_call {
    FAKE_OPEN,
    FAKE_READ,
    FAKE_ENABLE,
    FAKE_CALL_END
};

struct fake {
    struct kernel kernel;
    struct features features;
    const struct machine *machine;

    /* A test may set these at any time. */
    double (*rate)(const struct attr *attr, int cpu); /* events a nanosecond of running; 1 by default */
    int (*veto)(const struct attr *attr);             /* a negative errno for what is not to open */
    unsigned n_counters;                              /* of each core PMU: 4 */
    unsigned n_taken;                                 /* of those, by another pinned user */
    int task_cpu;                                     /* where every task runs; -1 while they sleep */
    uint64_t read_delay_ns;                           /* real time that each read takes */
    uint64_t clock_lag_ns;                            /* how far behind the times of the next lagging_reads stand */
    unsigned lagging_reads;
    long fail_countdown; /* the call at which this reaches 0 fails; negative for none */
    int fail_errno;

    uint64_t now_ns;
    size_t n_calls[FAKE_CALL_END];
    size_t n_open;
    struct cpuset online;
    pthread_mutex_t lock;
    struct fake_counter *counters;
    size_t n_slots;
    struct fake_pmu *pmus;
    size_t n_pmus;
};

/* The machine is borrowed. */
struct fake *fake_new(const struct machine *machine);
void fake_free(struct fake *fake);
DEFINE_FREEP(struct fake, fake_free)

/* Time passes in one turn of the PMUs. Those that had to wait go first in the next. */
void fake_advance(struct fake *fake, uint64_t ns);
/* Also changes sysfs. Uncore counters move to HEIR, as does the CPU's place in their masks; with -1 they die. */
void fake_take_offline(struct fake *fake, int cpu, int heir);
void fake_bring_online(struct fake *fake, int cpu);
/* What deep suspend does to a CPU: its counters die, and nothing else shows it. */
void fake_kill_counters(struct fake *fake, int cpu);
/* How many counters of core PMUs are enabled. */
size_t fake_core_counters_in_use(struct fake *fake);
