/*
 * Counters miss a little of any program's time: a part of each context switch, and the freeing of its memory and files,
 * which comes after the kernel has taken an exiting task's counters away. That is all system time, and grows with the
 * switches and page faults that the counters did see, so it is allowed for by those.
 *
 * The system time itself is a limit on that, but a loose one. It is sampled at the scheduler's ticks, and a process
 * that meets no tick has none at all. On a busy machine short processes start just after a tick, and hardly any meets
 * one.
 */
#include "meter/sources/tasks/holes/cpu_audit.h"

#include <linux/perf_event.h>

#define BASE_SLACK_NS (15 * NS_PER_MS)
/* /proc rounds children's user and system time down to this, and a running thread's clock can be as far behind. */
#define TICK_NS (10 * NS_PER_MS)

enum {
    NS_A_SWITCH = 10000,
    NS_A_FAULT = 4000,
    NS_A_POPULATED_PAGE = 500, /* the scheduler's books have these as faults, and the counters do not */
    FAULTS_OF_AN_EXEC = 16,    /* no program starts with fewer */
    UNSEEN_FAULTS_OF_AN_EXEC = 4,
    FAULTS_OF_A_COMMAND = 64, /* with its fork and its libraries */
    TRIES = 3
};

static uint64_t cost_of_seen_events(const struct audit_books *grown) {
    return grown->seen_switches * NS_A_SWITCH + grown->seen_faults * NS_A_FAULT;
}

/* The sampled system time, or the overhead that can have fallen between the ticks: up to a tick in each turn on a CPU.
 */
static uint64_t find_most_overhead(const struct audit_books *grown) {
    const uint64_t turns = grown->user_only ? grown->seen_faults / FAULTS_OF_A_COMMAND : grown->seen_switches;
    const uint64_t unsampled = MIN(cost_of_seen_events(grown) + grown->seen_ns / 8, turns * TICK_NS);
    return MAX(grown->used.system_ns, unsampled);
}

/* What the counters may have missed of programs that they followed. */
static uint64_t allow_for_overhead(const struct audit_books *grown, uint64_t unseen_faults) {
    const uint64_t most = find_most_overhead(grown), seen = grown->seen_ns;
    if (grown->user_only)
        return most;
    const uint64_t usual = cost_of_seen_events(grown) + MIN(unseen_faults * NS_A_POPULATED_PAGE, seen) +
                           MIN(seen, grown->used.system_ns) / 16;

    /* Any exec has a few faults that counters miss. While those can explain them all, a slow exit is the likelier. */
    const uint64_t most_execs = MIN(grown->seen_faults / FAULTS_OF_A_COMMAND, grown->seen_switches);
    const bool explained = unseen_faults < FAULTS_OF_AN_EXEC + most_execs * UNSEEN_FAULTS_OF_AN_EXEC;
    return MIN(explained ? MAX(usual, seen) : usual, most);
}

static uint64_t find_hidden(const struct audit_books *before, const struct audit_books *after, uint64_t slack_ns,
                            bool has_executed) {
    const struct audit_books grown = {
        .used = {minus(after->used.cpu_ns, before->used.cpu_ns), minus(after->used.system_ns, before->used.system_ns),
                 minus(after->used.minor_faults, before->used.minor_faults)},
        .own_ns = minus(after->own_ns, before->own_ns),
        .seen_ns = minus(after->seen_ns, before->seen_ns),
        .seen_faults = minus(after->seen_faults, before->seen_faults),
        .seen_switches = minus(after->seen_switches, before->seen_switches),
        .user_only = after->user_only,
    };
    const uint64_t unseen_faults = minus(grown.used.minor_faults, grown.seen_faults);
    if (unseen_faults < FAULTS_OF_AN_EXEC)
        return 0;

    const uint64_t unseen = minus(grown.used.cpu_ns, grown.seen_ns);
    const uint64_t suspect = minus(grown.used.cpu_ns, has_executed ? 0 : grown.own_ns);
    return MIN(minus(unseen, allow_for_overhead(&grown, unseen_faults)), suspect) > slack_ns ? MIN(unseen, suspect) : 0;
}

static int read_books(const struct cpu_audit *audit, struct kernel *kernel, const struct task_tree *tree,
                      struct audit_books *ret) {
    struct sensed faults, switches;
    if (sensors_read(&audit->faults, kernel, 0, &faults) < 0 ||
        sensors_read(&audit->switches, kernel, 0, &switches) < 0)
        return -EIO;
    *ret = (struct audit_books){tree->usage,  tree->own_ns,   faults.running_ns,
                                faults.value, switches.value, audit->settled.user_only};
    return 0;
}

static int add_thread(struct cpu_audit *audit, const struct counters *counters, const struct target *thread,
                      pid_t pid) {
    const uint32_t modes = counters->features->kernel_mode ? 0 : ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
    struct task_status status;
    int r = task_status_of(pid, thread->tid, &status);
    if (r == 0 && !status.asleep)
        audit->slack_ns += TICK_NS;
    if (r == 0)
        r = sensors_add(&audit->faults, counters, thread, PERF_COUNT_SW_PAGE_FAULTS_MIN, modes);
    if (r == 0)
        r = sensors_add(&audit->switches, counters, thread, PERF_COUNT_SW_CONTEXT_SWITCHES, modes);
    return r == -ESRCH ? 0 : r;
}

/* -EAGAIN if a thread was born meanwhile, as it may have no sensors. */
static int add_process(struct cpu_audit *audit, const struct counters *counters, struct target target, pid_t pid) {
    AUTO(pids_done) struct pids threads = {0};
    int r = task_list_threads(pid, &threads);
    for (size_t i = 0; r == 0 && i < threads.count; i++) {
        target.tid = threads.items[i];
        r = add_thread(audit, counters, &target, pid);
    }
    if (r < 0)
        return r == -ESRCH ? 0 : r;
    return task_has_other_threads(pid, &threads) ? -EAGAIN : 0;
}

/* Children from before the attach are not measured, but their time will be their parent's once it has waited for them.
 */
static int add_tree(struct cpu_audit *audit, const struct counters *counters, const struct target *process,
                    const struct task_tree *tree) {
    int r = add_process(audit, counters, *process, tree->members[0].pid);
    for (size_t i = 1; r == 0 && i < tree->count; i++) {
        AUTO_CLOSE int pidfd = pidfd_new(tree->members[i].pid);
        struct target child = *process;
        child.pidfd = pidfd;
        r = pidfd >= 0 ? add_process(audit, counters, child, tree->members[i].pid) : pidfd == -ESRCH ? 0 : pidfd;
    }
    return r;
}

static bool have_same_members(const struct task_tree *a, const struct task_tree *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->members[i].pid != b->members[i].pid)
            return false;
    return a->count == b->count;
}

static int try_start(struct cpu_audit *audit, const struct counters *counters, const struct target *process, pid_t pid,
                     size_t most_threads) {
    AUTO(task_tree_done) struct task_tree before = {0};
    AUTO(task_tree_done) struct task_tree after = {0};
    int r = task_tree_read(pid, most_threads, &before);
    if (r == 0)
        r = before.is_cut ? -E2BIG : add_tree(audit, counters, process, &before);
    if (r == 0)
        r = task_tree_read(pid, most_threads, &after);
    if (r < 0)
        return r;
    if (!have_same_members(&before, &after))
        return -EAGAIN;

    /* What the sensors have seen already stays in their favour. */
    audit->settled = (struct audit_books){
        .used = after.usage, .own_ns = after.own_ns, .user_only = !counters->features->kernel_mode};
    audit->slack_ns += BASE_SLACK_NS;
    for (size_t i = 0; i < after.count; i++)
        audit->slack_ns += after.members[i].has_reaped ? 2 * TICK_NS : 0;
    return 0;
}

void cpu_audit_start(struct cpu_audit *audit, const struct counters *counters, const struct target *process, pid_t pid,
                     size_t most_threads) {
    for (int tries = 0, r = -EAGAIN; r == -EAGAIN && tries < TRIES; tries++) {
        r = try_start(audit, counters, process, pid, most_threads);
        if (r < 0)
            cpu_audit_done(audit, counters->kernel, counters->account);
    }
}

void cpu_audit_done(struct cpu_audit *audit, struct kernel *kernel, struct account *account) {
    sensors_close(&audit->faults, kernel, account);
    sensors_close(&audit->switches, kernel, account);
    *audit = (struct cpu_audit){0};
}

uint64_t cpu_audit_check(struct cpu_audit *audit, struct kernel *kernel, const struct task_tree *tree,
                         bool has_executed, bool settle) {
    struct audit_books books;
    if (audit->faults.count == 0 || read_books(audit, kernel, tree, &books) < 0)
        return 0;
    const uint64_t hidden = find_hidden(&audit->settled, &books, audit->slack_ns, has_executed);
    if (hidden > 0 || settle) {
        audit->settled = books;
        audit->slack_ns = MAX(audit->slack_ns, BASE_SLACK_NS + 2 * TICK_NS);
    }
    return hidden;
}

bool cpu_audit_saw_idle(const struct cpu_audit *audit, struct kernel *kernel, pid_t tid) {
    struct sensed sensed;
    return sensors_are_on(&audit->faults, tid) && sensors_read(&audit->faults, kernel, tid, &sensed) == 0 &&
           sensed.running_ns == 0;
}
