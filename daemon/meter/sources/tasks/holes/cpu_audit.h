/*
 * Compares the CPU time of a process and its descendants, as the scheduler has it, with the time that inherited
 * counters saw. What they did not see was spent by a task whose counters the kernel had ended. All of it blocks.
 */
#pragma once

#include "host/tasks/task_tree.h"
#include "meter/sources/tasks/holes/sensors.h"

/* What has been used, by both accounts. */
struct audit_books {
    struct task_usage used;
    uint64_t own_ns; /* the part of that of the process's own threads */
    uint64_t seen_ns, seen_faults, seen_switches;
    bool user_only; /* the sensors may not count in the kernel, and so see no switches */
};

/* A zeroed one finds nothing. */
struct cpu_audit {
    struct sensors faults, switches; /* one of each on every thread of the tree, as it was at the start */
    struct audit_books settled;
    uint64_t slack_ns;
};

/* PROCESS is a target in the process PID. Does nothing unless every thread can have its sensors. */
void cpu_audit_start(struct cpu_audit *audit, const struct counters *counters, const struct target *process, pid_t pid,
                     size_t most_threads);
void cpu_audit_done(struct cpu_audit *audit, struct kernel *kernel, struct account *account);

/* The hidden time since the books were last settled, or 0. TREE must have just been read. The process's own time can be
 * hidden only if it HAS_EXECUTED. The books are settled if anything is found, or with SETTLE. */
uint64_t cpu_audit_check(struct cpu_audit *audit, struct kernel *kernel, const struct task_tree *tree,
                         bool has_executed, bool settle);
/* Whether the thread is known not to have run since the start, nor anything that it created. */
bool cpu_audit_saw_idle(const struct cpu_audit *audit, struct kernel *kernel, pid_t tid);
