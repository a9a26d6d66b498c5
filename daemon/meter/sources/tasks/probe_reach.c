#include "meter/sources/tasks/probe_reach.h"

#include <linux/perf_event.h>

#include "host/sysfs.h"

enum {
    MOST_THREADS_ASKED = 16,
    /* Fields of a thread's stat, counted from its state. */
    STAT_FLAGS = 6,
    STAT_PENDING_SIGNALS = 28,
    /* PF_EXITING and PF_SIGNALED */
    FLAGS_OF_THE_DYING = 0x404,
    PENDING_SIGKILL = 1 << 8
};

static int add_clock(struct sensors *sensors, const struct counters *counters, const struct target *command,
                     uint32_t inheritance) {
    struct attr attr = IDLE_ATTR;
    attr.flags |= ATTR_ENABLE_ON_EXEC | inheritance;
    return sensors_add_attr(sensors, counters, command, &attr);
}

int probe_reach_open(struct probe_reach *reach, const struct counters *counters, const struct target *command,
                     struct error *error) {
    const bool inherits = counters->attr_flags & ATTR_INHERIT;
    reach->pid = command->tid;
    int r = add_clock(&reach->main, counters, command, 0);
    if (r == 0 && inherits)
        r = add_clock(&reach->threads, counters, command, ATTR_INHERIT | ATTR_INHERIT_THREAD);
    if (r == 0 && inherits)
        r = add_clock(&reach->family, counters, command, ATTR_INHERIT);

    if (r == -EINVAL && reach->main.count > 0)
        return error_set(error, -EIO, "probes need Linux 5.13 or later; on this kernel, use perf probe as root");
    if (r == -EDQUOT)
        return error_set(error, -EIO, "the probes' clocks do not fit in MaxDescriptors=; count fewer events");
    if (r < 0)
        return error_set(
            error, -EIO, "cannot open the probes' clocks: %s",
            cause_text(cause_of_open(r, counters->features, &(struct plan_member){.attr = IDLE_ATTR}, command)));
    return 0;
}

/* When a process exits, its other threads have been sent SIGKILL before the main one is a zombie. */
static bool thread_goes_on(pid_t pid, pid_t tid) {
    AUTO_FREE char *text = sysfs_read("", "/proc/%d/task/%d/stat", pid, tid);
    const char *after_name = text ? strrchr(text, ')') : NULL;
    AUTO(strings_done) struct strings fields = {0};
    strings_add_words(&fields, after_name ? after_name + 1 : "", " ");
    return fields.count > STAT_PENDING_SIGNALS && !(strtoul(fields.items[STAT_FLAGS], NULL, 10) & FLAGS_OF_THE_DYING) &&
           !(strtoul(fields.items[STAT_PENDING_SIGNALS], NULL, 10) & PENDING_SIGKILL);
}

static bool some_thread_goes_on(pid_t pid) {
    AUTO(pids_done) struct pids threads = {0};
    task_list_threads(pid, &threads);
    for (size_t i = 0; i < MIN(threads.count, MOST_THREADS_ASKED); i++)
        if (threads.items[i] != pid && thread_goes_on(pid, threads.items[i]))
            return true;
    return false;
}

/* A thread that executes a program takes the main one's place. That then switches, and yet its clock stands still. */
static bool main_thread_is_gone(struct probe_reach *reach, struct kernel *kernel) {
    struct sensed before, after;
    struct task_status status;
    if (sensors_read(&reach->main, kernel, 0, &before) < 0 || before.running_ns == 0 ||
        task_status_of(reach->pid, reach->pid, &status) < 0 || sensors_read(&reach->main, kernel, 0, &after) < 0)
        return false;
    if (status.zombie)
        return status.n_threads > 1 && some_thread_goes_on(reach->pid);

    /* The kernel stops the clock a moment before an exiting thread is a zombie. */
    const bool is_replaced = after.running_ns == reach->main_ns && status.switches != reach->main_switches &&
                             thread_goes_on(reach->pid, reach->pid);
    reach->main_ns = before.running_ns;
    reach->main_switches = status.switches;
    return is_replaced;
}

struct reached probe_reach_take(struct probe_reach *reach, struct kernel *kernel) {
    const bool inherits = reach->threads.count > 0;
    /* The wider first: then it exceeds the other only by what children have run. */
    struct sensed family, threads;
    if (sensors_read(&reach->family, kernel, 0, &family) < 0 ||
        sensors_read(inherits ? &reach->threads : &reach->main, kernel, 0, &threads) < 0)
        return (struct reached){.unreadable = true};

    struct reached reached = {.probed_ns = minus(threads.running_ns, reach->threads_ns),
                              .children_ns = minus(minus(family.running_ns, threads.running_ns), reach->children_ns)};
    reach->threads_ns += reached.probed_ns;
    reach->children_ns += reached.children_ns;

    if (reach->is_orphaned) {
        reached.orphaned_ns = reached.probed_ns;
        reached.probed_ns = 0;
    } else if (inherits && main_thread_is_gone(reach, kernel)) {
        /* Nothing tells how much of this time came before. */
        reach->is_orphaned = true;
        reached.orphaned_ns = MAX(reached.probed_ns, 1);
    }
    return reached;
}

void probe_reach_done(struct probe_reach *reach, struct kernel *kernel, struct account *account) {
    sensors_close(&reach->main, kernel, account);
    sensors_close(&reach->threads, kernel, account);
    sensors_close(&reach->family, kernel, account);
}
