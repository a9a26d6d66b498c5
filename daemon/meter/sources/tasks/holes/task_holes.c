/* Threads that were missed belong to no other's line. So their hole has a scope without a name: only totals have it. */
#include "meter/sources/tasks/holes/task_holes.h"

#include "meter/sources/tasks/thread_scope.h"

/* With more processes than this, two sensors on each thread would take too much of the caller's quota. */
enum {
    MOST_AUDITED = 8
};

static int add_scope_of_the_missed(struct meter *meter, struct error *error) {
    struct scope *scope;
    const int r = thread_scope_add(meter, NULL, &scope, error);
    if (r == 0)
        thread_scope_add_groups(meter, scope);
    return r;
}

int task_holes_start(struct attachment *attachment, struct meter *meter, struct error *error) {
    struct kernel *kernel = meter->counters.kernel;
    bool any_missed = false;
    size_t next = 0;
    for (struct process *process = attachment->processes; process < attachment->processes + attachment->n_processes;
         process++) {
        const size_t first = next;
        while (next < meter->n_scopes && meter->scopes[next]->totals.id < process->end_scope)
            next++;
        if (next == first)
            continue;

        /* Of some threads only, it cannot be told which of the children are theirs. */
        const bool whole = attachment->threads.count == 0 || next - first == process->first.n_threads;
        process->exec_watch = (struct exec_watch){
            process->pid, process->first, .follows_children = whole && (meter->counters.attr_flags & ATTR_INHERIT)};
        exec_watch_start(&process->exec_watch, &meter->counters, &meter->scopes[first]->target,
                         attachment->n_processes <= MOST_AUDITED);
    }

    for (size_t i = 0; i < attachment->n_processes; i++) {
        missed_threads_take_time(&attachment->processes[i].missed, kernel, 0);
        any_missed |= missed_threads_exist(&attachment->processes[i].missed);
    }
    if (attachment->n_processes == 1 && attachment->threads.count == 1)
        lone_thread_start(&attachment->lone, meter, attachment->processes[0].pid, attachment->processes[0].first.name);
    attachment->inspected_ns = kernel->now(kernel);
    return any_missed ? add_scope_of_the_missed(meter, error) : 0;
}

static bool thread_lives(const struct process *process, const struct scope *scope) {
    struct task_status status;
    const int r = task_status_of(process->pid, scope->target.tid, &status);
    return r == 0 ? !status.zombie : r != -ESRCH;
}

static void book(const struct meter *meter, struct scope *scope, enum cause cause, uint64_t length, uint64_t now) {
    if (!meter->counters.orders.paused)
        CELL_FOREACH(cell, &scope->totals.cells)
            cell_miss(cell, cause, length, now);
}

void task_holes_book(struct attachment *attachment, struct meter *meter) {
    struct kernel *kernel = meter->counters.kernel;
    const uint64_t now = kernel->now(kernel), elapsed = now - attachment->inspected_ns;
    size_t next = 0;
    bool any_lives = false;

    attachment->inspected_ns = now;
    if (lone_thread_is_unchanged(&attachment->lone, meter->counters.account))
        return;
    for (struct process *process = attachment->processes; process < attachment->processes + attachment->n_processes;
         process++) {
        if (process->exec_watch.pid == 0)
            continue;
        const bool exited = pidfd_has_exited(process->pidfd);
        const uint64_t hidden = exec_watch_take_time(&process->exec_watch, kernel, process->pidfd, elapsed);
        const uint64_t missed = missed_threads_take_time(&process->missed, kernel, process->had_exited ? 0 : elapsed);
        process->had_exited = exited;
        if (missed > 0)
            book(meter, meter->scopes[meter->n_scopes - 1], CAUSE_MISSED_THREADS, missed, now);

        for (; next < meter->n_scopes && meter->scopes[next]->totals.id < process->end_scope; next++) {
            struct scope *scope = meter->scopes[next];
            any_lives = any_lives || (!exited && (attachment->threads.count == 0 || thread_lives(process, scope)));
            if (hidden > 0 && exec_watch_concerns(&process->exec_watch, kernel, scope->target.tid))
                book(meter, scope, CAUSE_PRIVILEGED_EXEC, hidden, now);
        }
    }
    meter->summary.ended = !any_lives;
}
