/* Opening a meter on running processes. All of it blocks. */
#pragma once

#include "host/tasks/task.h"
#include "meter/meter.h"
#include "meter/sources/tasks/command_probes.h"
#include "meter/sources/tasks/holes/exec_watch.h"
#include "meter/sources/tasks/holes/missed_threads.h"
#include "meter/sources/tasks/lone_thread.h"
#include "policy/tracer.h"

struct process {
    int pidfd;
    pid_t pid;
    struct task_status first; /* as it was at the attach */
    struct task_rights rights;
    uint64_t end_scope;     /* its threads' scopes have ids below this, and follow those of the process before */
    struct sensors anchors; /* on the threads that may start others */
    struct missed_threads missed;
    struct exec_watch exec_watch; /* zeroed unless it has a scope */
    bool had_exited;              /* at the last reading */
};

struct attachment {
    /* What is asked for. */
    struct tracer tracer;
    struct process *processes; /* each with a pidfd that is charged to the meter's account */
    size_t n_processes;
    struct pids threads; /* only these, unless empty; as the tracer numbers them */
    bool by_user, every_user;
    uid_t user;
    struct command_probes probes;

    /* What came of it. */
    int result; /* of attachment_open(), with `error` */
    struct error error;
    size_t n_threads, n_skipped;
    size_t n_unopened; /* counters */
    struct strings notes;
    uint64_t deadline_ns; /* CLOCK_MONOTONIC: the end of all work on processes that keep starting threads */
    uint64_t inspected_ns;
    struct lone_thread lone;
};

/* Takes PIDFD, which must have been charged. */
void attachment_add(struct attachment *attachment, int pidfd);
/* Finds the pid of one of its processes, and the tracer's rights over it. -ESRCH if it is gone and -EEXIST if it is
 * named twice, with no message. */
int attachment_identify(const struct attachment *attachment, struct kernel *kernel, struct process *process,
                        struct error *error);
/* -ESRCH if no thread is left, -EACCES if the caller may not, -EDQUOT if the descriptors would not fit. */
int attachment_open(struct attachment *attachment, struct meter *meter, struct error *error);
void attachment_done(struct attachment *attachment, struct kernel *kernel, struct account *account);
