#include "meter/sampling/task_guard.h"

#include "common/memory.h"
#include "common/number.h"

/* Far longer than an exec takes from changing the ids to stopping the events. */
#define SUSPICION_NS (50 * NS_PER_MS)

void task_guard_note(struct task_guard *guard, const struct sample_record *record) {
    if (guard->n_tasks == 0 || guard->tasks[guard->n_tasks - 1].tid != record->origin.tid)
        *APPEND(guard->tasks, guard->n_tasks) = (struct guarded_task){record->origin.tid, record->origin.pid};
    struct guarded_task *task = &guard->tasks[guard->n_tasks - 1];
    task->has_records = true;
    task->has_left |= record->kind == RECORD_EXIT;
}

static int compare_tids(const void *a, const void *b) {
    const pid_t first = ((const struct guarded_task *)a)->tid, second = ((const struct guarded_task *)b)->tid;
    return (first > second) - (first < second);
}

static void merge_repeats(struct task_guard *guard) {
    if (guard->n_tasks == 0)
        return;
    qsort(guard->tasks, guard->n_tasks, sizeof(*guard->tasks), compare_tids);
    struct guarded_task *last = guard->tasks;
    for (const struct guarded_task *task = last + 1; task < guard->tasks + guard->n_tasks; task++) {
        if (task->tid != last->tid) {
            *++last = *task;
            continue;
        }
        last->has_records |= task->has_records;
        last->has_left |= task->has_left;
        last->suspect_since_ns = MAX(last->suspect_since_ns, task->suspect_since_ns);
    }
    guard->n_tasks = (size_t)(last - guard->tasks) + 1;
}

/* Returns why the task may not be sampled, or NULL if it may or is gone. */
static const char *examine(const struct task_guard *guard, struct guarded_task *task) {
    struct task_status status;
    struct task_rights rights = {0};
    int r = task_status_of(task->pid, task->tid, &status);
    if (r == 0)
        r = status.zombie ? -ESRCH : tracer_find_rights(guard->tracer, guard->root, &status, &rights);
    if (r < 0)
        return r == -ESRCH ? NULL : "it cannot be checked";
    const char *refusal = task_rights_refusal(&rights, &status, rights.namespace_digest);
    task->is_own = !refusal;
    return refusal;
}

int task_guard_check(struct task_guard *guard, uint64_t now_ns, struct error *error) {
    merge_repeats(guard);
    for (size_t i = 0; i < guard->n_tasks; i++) {
        struct guarded_task *task = &guard->tasks[i];
        const char *refusal = examine(guard, task);
        if (refusal && task->has_left)
            guard->left_by_exec = guard->left_by_exec ?: task->pid;
        if (!refusal || task->has_left) {
            task->suspect_since_ns = 0;
            continue;
        }

        guard->is_wary = true;
        task->suspect_since_ns = task->suspect_since_ns ?: now_ns;
        if (task->has_records && now_ns - task->suspect_since_ns >= SUSPICION_NS)
            return error_set(error, -EACCES, "task %d may no longer be sampled: %s", task->tid, refusal);
    }
    return 0;
}

bool task_guard_passes(const struct task_guard *guard, pid_t tid) {
    if (!guard->is_wary)
        return true;
    const struct guarded_task *task =
        bsearch(&(struct guarded_task){.tid = tid}, guard->tasks, guard->n_tasks, sizeof(*task), compare_tids);
    return task && task->is_own;
}

void task_guard_end_round(struct task_guard *guard) {
    AUTO_FREE struct guarded_task *tasks = TAKE(guard->tasks);
    const size_t count = guard->n_tasks;
    guard->n_tasks = 0;
    for (size_t i = 0; i < count; i++)
        if (tasks[i].suspect_since_ns > 0)
            *APPEND(guard->tasks, guard->n_tasks) =
                (struct guarded_task){tasks[i].tid, tasks[i].pid, .suspect_since_ns = tasks[i].suspect_since_ns};
    guard->is_wary = guard->n_tasks > 0;
}

void task_guard_done(struct task_guard *guard) {
    free(TAKE(guard->tasks));
    guard->n_tasks = 0;
}
