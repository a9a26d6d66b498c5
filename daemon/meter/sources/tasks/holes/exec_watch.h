/* Finds the time for which the kernel did not count a process or its descendants. All of it blocks. */
#pragma once

#include "meter/sources/tasks/holes/cpu_audit.h"

/* Start with the first three. */
struct exec_watch {
    pid_t pid;
    struct task_status first; /* as it was at the attach */
    bool follows_children;

    struct sensors from_exec; /* on a command: its page faults */
    struct cpu_audit audit;
    struct pids elders;     /* its descendants from before the attach, which are not measured */
    uint64_t privileged_ns; /* the CPU time of its setuid descendants, at the last walk */
    uint64_t walked_ns;
    bool cut_short; /* the process itself is no longer counted */
    bool is_over;   /* and has exited since */
};

/* PROCESS is a target in it. Without AUDITS, it keeps no sensors on a running process. */
void exec_watch_start(struct exec_watch *watch, const struct counters *counters, const struct target *process,
                      bool audits);
/* The time lost since the last call, which was ELAPSED_NS ago. */
uint64_t exec_watch_take_time(struct exec_watch *watch, struct kernel *kernel, int pidfd, uint64_t elapsed_ns);
/* Whether that time can be the thread's, or its offspring's. */
bool exec_watch_concerns(const struct exec_watch *watch, struct kernel *kernel, pid_t tid);
void exec_watch_done(struct exec_watch *watch, struct kernel *kernel, struct account *account);
