/* Groups that a scenario opens itself, as perf or any other program would. */
#pragma once

#include "scenario.h"

enum {
    MOST_MEMBERS = 16
};

struct place {
    struct target target;
    const struct core_kind *kind; /* whose PMU core events name */
};

struct place on_cpu(const struct rig *rig, int cpu);
/* A task of start_task(), or a thread of this process. With the PMU of the large cores. */
struct place on_task(const struct rig *rig, pid_t pid);
/* Only while it runs on that CPU. */
struct place on_task_at(const struct rig *rig, pid_t pid, int cpu);

struct perf_group {
    struct rig *rig;
    struct place place;
    int fds[MOST_MEMBERS];
    size_t count;
};

struct sample {
    bool lost; /* the read gave nothing */
    size_t count;
    uint64_t enabled_ns, running_ns, values[MOST_MEMBERS];
};

/* An empty one, which the rig owns. */
struct perf_group *perf_group_new(struct rig *rig, struct place place);
/* 0, or the kernel's refusal. A leader opens disabled. */
int perf_group_add_attr(struct perf_group *group, struct attr attr);
/* Likewise for each of a list of perf_group.c's names, as in "cycles 4*branches", up to the first refusal. */
PRINTF_LIKE(3, 4) int perf_group_add(struct perf_group *group, uint32_t flags, const char *events, ...);
/* All three of new, add and enable. FLAGS are the leader's. */
PRINTF_LIKE(4, 5)
struct perf_group *perf_group_start(struct rig *rig, struct place place, uint32_t flags, const char *events, ...);
void perf_group_enable(const struct perf_group *group, bool on);
void perf_group_close_last(struct perf_group *group);
void perf_group_close(struct perf_group *group);

struct sample perf_group_read(const struct perf_group *group);
/* What was added while NS passed, or a little more. */
struct sample perf_group_watch(const struct perf_group *group, uint64_t ns);
struct sample sample_since(struct sample earlier, struct sample later);
double sample_share(struct sample sample);
/* Events a nanosecond of running. */
double sample_rate(struct sample sample, size_t member);

/* The part of its enabled time for which a group runs, over a moment or, for one that takes turns, over many. */
double share_now(const struct perf_group *group);
double share_of_turns(const struct perf_group *group);

#define assert_runs(group) assert_between(share_now(group), 0.99, 1)
#define assert_starves(group) assert_between(share_now(group), 0, 0)
/* A guest's ticks are as uneven as its host is busy. */
#define assert_takes_turns(group, share) assert_between(share_of_turns(group), (share) - 0.12, (share) + 0.12)

uint32_t pmu_type(const struct rig *rig, const char *pmu);
/* A generic event for the PMU of KIND. */
struct attr generic_attr(const struct rig *rig, const struct core_kind *kind, uint32_t type, uint64_t config);
