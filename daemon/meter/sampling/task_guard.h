/*
 * Whether the sampled tasks are still the caller's. The kernel stops sampling a task at a setuid exec, but not when it
 * changes its ids or ceases to be dumpable. So after each drain, and before any of it is sent, each task that has a
 * record is held against the access rule again.
 *
 * A task that has exited cannot be checked. Its records pass, unless some task is a suspect: one that failed its last
 * check. A suspect's records never pass. It may be in the middle of a setuid exec, after which it has no more. If it
 * goes on having them, the recording must end.
 */
#pragma once

#include "common/error.h"
#include "meter/sampling/records.h"
#include "policy/tracer.h"

struct guarded_task {
    pid_t tid, pid;
    bool has_records; /* in this drain */
    bool has_left;    /* the kernel has taken its events away, at an exit or a setuid exec */
    bool is_own;
    uint64_t suspect_since_ns; /* or 0 */
};

/* Zeroed, but for the first two fields. */
struct task_guard {
    const struct tracer *tracer;
    const char *root;
    struct guarded_task *tasks; /* the suspects, and those of this drain */
    size_t n_tasks;
    bool is_wary;
    pid_t left_by_exec; /* the first process that was seen to, or 0 */
};

/* For each drain: note each record, check, ask of each record, and end the round. */
void task_guard_note(struct task_guard *guard, const struct sample_record *record);
/* -EACCES if the recording must end. It blocks. */
int task_guard_check(struct task_guard *guard, uint64_t now_ns, struct error *error);
bool task_guard_passes(const struct task_guard *guard, pid_t tid);
void task_guard_end_round(struct task_guard *guard);

void task_guard_done(struct task_guard *guard);
