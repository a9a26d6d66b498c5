/*
 * When a task executes a setuid, setcap or unreadable program, the kernel ends its counters without a sign: they read
 * like those of a task that sleeps. So it is inferred, in four ways. A command that ran and took not one page fault was
 * stopped at its exec. A process that has a new name and has become privileged was stopped when it did. So was a
 * descendant that is seen with ids that only an exec can have given it. And whatever used more CPU time than its
 * counters saw had a part hidden (cpu_audit.h).
 */
#include "meter/sources/tasks/holes/exec_watch.h"

#include <linux/perf_event.h>

#include "host/capabilities.h"

/* A walk delays a reading by some 20 µs a thread. */
enum {
    MOST_THREADS_WALKED = 64,
    MOST_THREADS_AT_ATTACH = 4096
};

#define WALK_INTERVAL_NS (5 * NS_PER_MS)

static void list_elders(struct exec_watch *watch) {
    AUTO(task_tree_done) struct task_tree tree = {0};
    task_tree_read(watch->pid, MOST_THREADS_AT_ATTACH, &tree);
    for (size_t i = 1; i < tree.count; i++)
        *APPEND(watch->elders.items, watch->elders.count) = tree.members[i].pid;
    pids_sort(&watch->elders);
}

void exec_watch_start(struct exec_watch *watch, const struct counters *counters, const struct target *process,
                      bool audits) {
    if (counters->attr_flags & ATTR_ENABLE_ON_EXEC)
        sensors_add(&watch->from_exec, counters, process, PERF_COUNT_SW_PAGE_FAULTS,
                    ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV | ATTR_DISABLED | ATTR_ENABLE_ON_EXEC);
    else if (watch->follows_children)
        list_elders(watch);
    if (audits && (watch->follows_children || watch->from_exec.count > 0))
        cpu_audit_start(&watch->audit, counters, process, watch->pid, MOST_THREADS_WALKED);
    watch->walked_ns = counters->kernel->now(counters->kernel);
}

static bool has_new_ids(const struct task_status *first, const struct task_status *now) {
    return now->uids[1] != first->uids[1] || now->gids[1] != first->gids[1];
}

static bool can_change_ids(const struct task_status *status) {
    return status->uids[1] == 0 || (status->capabilities & (CAPABILITY_BIT(CAP_SETUID) | CAPABILITY_BIT(CAP_SETGID)));
}

/* Any program may make itself non-dumpable and go on being counted, which a command's page faults then show. */
static bool was_stopped(const struct exec_watch *watch, struct kernel *kernel, const struct task_status *now) {
    const struct task_status *first = &watch->first;
    if (!can_change_ids(first) && has_new_ids(first, now))
        return true;
    if (watch->from_exec.count == 0)
        return !can_change_ids(first) && !now->zombie && first->dumpable && !now->dumpable;

    struct sensed faults;
    return sensors_read(&watch->from_exec, kernel, 0, &faults) == 0 && faults.value == 0 &&
           (now->zombie || !now->dumpable || now->uids[1] != first->uids[1]);
}

static bool is_elder(const struct exec_watch *watch, const struct task_tree *tree, size_t index) {
    for (; index > 0; index = tree->members[index].parent)
        if (pids_contain(&watch->elders, tree->members[index].pid))
            return true;
    return false;
}

/* In a user namespace of its own a task changes its ids freely, but not to the machine's root. */
static bool is_privileged(const struct exec_watch *watch, pid_t pid) {
    struct task_status status;
    return task_status_of(pid, pid, &status) == 0 && has_new_ids(&watch->first, &status) &&
           (status.uids[1] == 0 || (status.uids[0] == watch->first.uids[0] && status.gids[0] == watch->first.gids[0]));
}

/* One that has gone since the last walk ran for some of the time between, so any change is a loss. */
static uint64_t take_privileged_time(struct exec_watch *watch, const struct task_tree *tree) {
    uint64_t sum = 0;
    for (size_t i = 1; !can_change_ids(&watch->first) && i < tree->count; i++)
        if (!is_elder(watch, tree, i) && is_privileged(watch, tree->members[i].pid))
            sum += tree->members[i].cpu_ns;
    const uint64_t before = watch->privileged_ns;
    watch->privileged_ns = sum;
    return sum == before ? 0 : MAX(minus(sum, before), 1);
}

static uint64_t walk(struct exec_watch *watch, struct kernel *kernel, bool renamed) {
    const uint64_t now = kernel->now(kernel);
    AUTO(task_tree_done) struct task_tree tree = {0};
    if (now - watch->walked_ns < WALK_INTERVAL_NS || task_tree_read(watch->pid, MOST_THREADS_WALKED, &tree) < 0)
        return 0;
    watch->walked_ns = now;

    if (!watch->follows_children)
        tree.usage.cpu_ns = tree.own_ns;
    const uint64_t privileged = watch->follows_children ? take_privileged_time(watch, &tree) : 0;
    const uint64_t hidden = cpu_audit_check(&watch->audit, kernel, &tree, renamed, privileged > 0);
    return MAX(privileged, hidden);
}

uint64_t exec_watch_take_time(struct exec_watch *watch, struct kernel *kernel, int pidfd, uint64_t elapsed_ns) {
    if (watch->cut_short) {
        const bool was_over = watch->is_over;
        watch->is_over = pidfd_has_exited(pidfd);
        return was_over ? 0 : elapsed_ns;
    }

    struct task_status now;
    if (task_status_of(watch->pid, watch->pid, &now) < 0)
        return 0;
    const bool renamed = !streq(now.name, watch->first.name);
    const bool stopped = renamed && was_stopped(watch, kernel, &now);
    const uint64_t lost = stopped ? elapsed_ns : walk(watch, kernel, renamed);

    /* Once the process is reaped, all that was read may have been another's. */
    if (lost == 0 || kernel->pid_of(kernel, pidfd) != watch->pid)
        return 0;
    watch->cut_short = stopped;
    watch->is_over = stopped && pidfd_has_exited(pidfd);
    return lost;
}

bool exec_watch_concerns(const struct exec_watch *watch, struct kernel *kernel, pid_t tid) {
    return !cpu_audit_saw_idle(&watch->audit, kernel, tid);
}

void exec_watch_done(struct exec_watch *watch, struct kernel *kernel, struct account *account) {
    sensors_close(&watch->from_exec, kernel, account);
    cpu_audit_done(&watch->audit, kernel, account);
    pids_done(&watch->elders);
}
