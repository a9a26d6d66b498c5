/* What a process and its descendants have used, by the scheduler's own books. It blocks. */
#pragma once

#include "host/tasks/task.h"

/* With that of the children that were waited for. */
struct task_usage {
    uint64_t cpu_ns;
    uint64_t system_ns; /* a sampled part of that */
    uint64_t minor_faults;
};

/* A zeroed one is empty. What moves during the walk may be left out, but is never counted twice. */
struct task_tree {
    struct tree_member {
        pid_t pid;
        size_t parent;   /* its index */
        uint64_t cpu_ns; /* with the children that it waited for, whose part /proc rounds down */
        bool has_reaped;
    } *members; /* the process itself first, and each one after its parent */
    size_t count;
    struct task_usage usage;
    uint64_t own_ns; /* of the process's own threads */
    bool is_cut;     /* there may be more members */
};

/* Reads the children of at most MOST_THREADS threads, and takes at most as many members. -ESRCH. */
int task_tree_read(pid_t pid, size_t most_threads, struct task_tree *ret);
void task_tree_done(struct task_tree *tree);
