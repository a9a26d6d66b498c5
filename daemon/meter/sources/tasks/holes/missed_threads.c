#include "meter/sources/tasks/holes/missed_threads.h"

#include <linux/perf_event.h>
#include <time.h>

#include "common/number.h"
#include "host/tasks/task_tree.h"

enum {
    MOST_LISTINGS = 64,
    MOST_SENSORS = 512
};

#define WATCHING_NS NS_PER_S
#define NAPPING_NS (50 * NS_PER_MS)
#define NAP_NS (2 * NS_PER_MS)

/* Returns how many threads were new to KNOWN, which gains them. */
static size_t watch_newcomers(struct missed_threads *missed, const struct counters *counters,
                              const struct target *process, struct pids *known, uint64_t deadline_ns) {
    AUTO(pids_done) struct pids listed = {0};
    task_list_threads(missed->pid, &listed);
    size_t n_new = 0;
    for (size_t i = 0; i < listed.count && !missed->unwatched; i++) {
        if (pids_contain(known, listed.items[i]))
            continue;
        struct target thread = *process;
        thread.tid = listed.items[i];
        const int r = clock_ns(CLOCK_MONOTONIC) > deadline_ns
                          ? -ETIME
                          : sensors_add(&missed->sensors, counters, &thread, PERF_COUNT_SW_DUMMY,
                                        ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV);
        missed->unwatched = (r < 0 && r != -ESRCH) || missed->sensors.count > MOST_SENSORS;
        n_new++;
    }
    pids_done(known);
    *known = listed;
    listed = (struct pids){0};
    return n_new;
}

static bool any_lives(const struct missed_threads *missed) {
    for (size_t i = missed->sensors.count; i-- > 0;) {
        AUTO_CLOSE int fd = task_open(missed->pid, missed->sensors.items[i].tid);
        if (fd >= 0)
            return true;
    }
    return false;
}

static void copy_pids(const struct pids *from, struct pids *to) {
    for (size_t i = 0; i < from->count; i++)
        *APPEND(to->items, to->count) = from->items[i];
}

void missed_threads_watch(struct missed_threads *missed, const struct counters *counters, const struct target *process,
                          pid_t pid, const struct pids *opened, uint64_t deadline_ns) {
    AUTO(pids_done) struct pids known = {0};
    copy_pids(opened, &known);
    missed->pid = pid;

    /* A newcomer can start another before it has its sensor, so this goes on until a listing shows none. */
    const uint64_t watching_ends = MIN(clock_ns(CLOCK_MONOTONIC) + WATCHING_NS, deadline_ns);
    for (int listings = 1; !missed->unwatched && watch_newcomers(missed, counters, process, &known, watching_ends) > 0;
         listings++)
        missed->unwatched |= listings == MOST_LISTINGS;
    if (missed->unwatched) {
        sensors_close(&missed->sensors, counters->kernel, counters->account);
        copy_pids(opened, &missed->opened);
    }

    /* Where threads come this fast they mostly go as fast, and one that ends before the counting starts costs nothing.
     */
    const uint64_t napping_ends = MIN(clock_ns(CLOCK_MONOTONIC) + NAPPING_NS, deadline_ns);
    while (clock_ns(CLOCK_MONOTONIC) < napping_ends && any_lives(missed))
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

/* A listing can skip threads while others end, so it only has to bear out the number that was read before it. A child
 * of a thread that has ended passes to one of the others. */
static bool unwatched_are_gone(const struct missed_threads *missed) {
    struct task_status status;
    if (task_status_of(missed->pid, missed->pid, &status) < 0 || status.n_threads > missed->opened.count)
        return false;

    AUTO(pids_done) struct pids listed = {0};
    task_list_threads(missed->pid, &listed);
    size_t n_opened = 0;
    for (size_t i = 0; i < listed.count; i++)
        n_opened += pids_contain(&missed->opened, listed.items[i]);

    AUTO(task_tree_done) struct task_tree tree = {0};
    return n_opened == status.n_threads && task_tree_read(missed->pid, MAX(listed.count, 2), &tree) == 0 &&
           tree.count == 1 && !tree.is_cut;
}

bool missed_threads_exist(const struct missed_threads *missed) {
    return missed->unwatched || missed->sensors.count > 0;
}

uint64_t missed_threads_take_time(struct missed_threads *missed, struct kernel *kernel, uint64_t elapsed_ns) {
    if (missed->unwatched) {
        missed->unwatched = !unwatched_are_gone(missed);
        return elapsed_ns;
    }

    struct sensed sensed;
    if (sensors_read(&missed->sensors, kernel, 0, &sensed) < 0)
        return elapsed_ns;
    const uint64_t length = minus(sensed.running_ns, missed->booked_ns);
    missed->booked_ns += length;
    return length;
}

void missed_threads_done(struct missed_threads *missed, struct kernel *kernel, struct account *account) {
    sensors_close(&missed->sensors, kernel, account);
    pids_done(&missed->opened);
}
