/*
 * A counter follows one thread and, by inheritance, those that it creates afterwards. So the threads are listed once
 * and only those are opened: a thread found by a second listing may have inherited already, and would count twice.
 *
 * If a second listing shows newcomers, the process is attached afresh with more care. The few threads that are active
 * are opened first, again and again until none is born in that short time. The others can then be opened at leisure, so
 * long as they sleep (census.h). Where that fails too, the newcomers may have been missed (missed_threads.h).
 *
 * A process can start threads faster than they are opened, so each repeat may be longer than the last. The whole attach
 * therefore has a deadline, after which the threads of such a process are left unopened, and count as missed.
 */
#include "meter/sources/tasks/attachment.h"

#include <linux/perf_event.h>
#include <time.h>

#include "common/number.h"
#include "meter/sources/tasks/holes/census.h"
#include "meter/sources/tasks/thread_scope.h"

enum {
    PASSES = 3,
    MOST_ANCHORS = 32,
    LATE_OPENS_A_LISTING = 64,
    ACTIVE_OPENS = 64 /* how many opens of active threads one pass may throw away */
};

/* Long enough for a thread that starts others to be seen waking. */
#define CENSUS_GAP_NS (2 * NS_PER_MS)
/* On an overloaded machine no attempt is quick enough, so none is begun after this long. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* Well within the 10 s for which the client waits, as the threads have yet to be started and read. */
#define ATTACH_NS (4 * NS_PER_S)

void attachment_add(struct attachment *attachment, int pidfd) {
    APPEND(attachment->processes, attachment->n_processes)->pidfd = pidfd;
}

static struct target target_of(const struct process *process, pid_t tid) {
    return (struct target){-1, -1, process->pidfd, tid, process->rights};
}

/* Returns 1 if it was opened, 0 if it was not asked for, and -ESRCH if it is gone. */
static int open_thread(const struct attachment *attachment, struct meter *meter, const struct process *process,
                       pid_t tid, struct error *error) {
    struct task_status status;
    int r = task_status_of(process->pid, tid, &status);
    const size_t level = attachment->tracer.level;
    const pid_t number = r == 0 && level < status.n_levels ? status.numbers[level] : tid;
    if (attachment->threads.count > 0 && (r == -ESRCH || !pids_contain(&attachment->threads, number)))
        return 0;
    if (r == -ESRCH || (r == 0 && status.zombie))
        return -ESRCH;
    if (r < 0)
        return error_set(error, -EACCES, "task %d cannot be checked, so it may not be measured: %s", tid, strerror(-r));
    const char *refusal = task_rights_refusal(&process->rights, &status, process->rights.namespace_digest);
    if (refusal)
        return error_set(error, -EACCES, "task %d may not be measured: %s; only root may measure it", number, refusal);

    AUTO_FREE char *name = xasprintf("%s-%d", status.name, number);
    struct scope *scope;
    r = thread_scope_add(meter, name, &scope, error);
    if (r < 0)
        return r;
    scope->target = target_of(process, tid);
    r = thread_scope_open(meter, scope);
    if (r < 0)
        meter_drop_scope(meter, meter->n_scopes - 1);
    if (r == -EACCES)
        return error_set(error, r, "task %d may not be measured: %s", number, cause_text(CAUSE_NOT_OWNER));
    return r < 0 ? r : 1;
}

/* Those of earlier threads that did not open count too, which bounds the size of a reading. */
static int check_room(const struct attachment *attachment, struct meter *meter, size_t n_threads, struct error *error) {
    const uint64_t need = attachment->n_unopened + n_threads * thread_scope_count_counters(meter);
    const int r = account_charge(meter->counters.account, RESOURCE_DESCRIPTORS, need, error);
    if (r == 0)
        account_refund(meter->counters.account, RESOURCE_DESCRIPTORS, need);
    return r;
}

/* One attempt on one process. */
struct pass {
    struct attachment *attachment;
    struct meter *meter;
    struct process *process;
    struct error *error;
    size_t n_scopes, n_skipped; /* as they were before it */
    struct pids listed;
    struct census census; /* empty in the first, so that every thread counts as active */
    struct sensors tracepoints;
    uint64_t patience_ends_ns;
    uint64_t opening_ns; /* what it took to open the threads of the first listing */
    size_t n_late;       /* threads that came up after the deadline */
    bool grows;          /* a listing has shown newcomers */
    bool is_cut;         /* some of those listed were left unopened */
};

static void pass_done(struct pass *pass) {
    pids_done(&pass->listed);
    census_done(&pass->census);
    sensors_close(&pass->tracepoints, pass->meter->counters.kernel, pass->meter->counters.account);
}

static void undo(struct pass *pass) {
    while (pass->meter->n_scopes > pass->n_scopes)
        meter_drop_scope(pass->meter, pass->meter->n_scopes - 1);
    pass->attachment->n_skipped = pass->n_skipped;
}

static int list_threads(struct pass *pass) {
    const pid_t pid = pass->process->pid;
    pids_done(&pass->listed);
    const int r = task_list_threads(pid, &pass->listed);
    if (r < 0)
        return r == -ESRCH ? r : error_set(pass->error, r, "cannot list the threads of %d: %s", pid, strerror(-r));

    const size_t named = pass->attachment->threads.count, listed = pass->listed.count;
    return check_room(pass->attachment, pass->meter, named > 0 ? MIN(named, listed) : listed, pass->error);
}

static bool follows_newcomers(const struct pass *pass) {
    return pass->attachment->threads.count == 0 && (pass->meter->counters.attr_flags & ATTR_INHERIT);
}

/* A process that starts no threads is opened whole, however long that takes. Any other gets at least one. */
static bool must_cut(struct pass *pass) {
    if (clock_ns(CLOCK_MONOTONIC) < pass->attachment->deadline_ns || !follows_newcomers(pass) ||
        pass->meter->n_scopes == pass->n_scopes)
        return false;
    if (!pass->grows && pass->n_late++ % LATE_OPENS_A_LISTING == 0)
        pass->grows = task_has_other_threads(pass->process->pid, &pass->listed);
    return pass->grows;
}

static int open_listed(struct pass *pass, pid_t tid) {
    pass->is_cut = must_cut(pass);
    if (pass->is_cut)
        return 0;
    const int r = open_thread(pass->attachment, pass->meter, pass->process, tid, pass->error);
    pass->attachment->n_skipped += r == -ESRCH;
    return r == -ESRCH ? 0 : MIN(r, 0);
}

/* Lists the threads and opens the active ones. Returns how many those are. */
static int open_active(struct pass *pass) {
    int r = list_threads(pass), count = 0;
    for (size_t i = 0; r == 0 && !pass->is_cut && i < pass->listed.count; i++)
        if (!census_is_still(&pass->census, pass->listed.items[i])) {
            r = open_listed(pass, pass->listed.items[i]);
            count++;
        }
    return r < 0 ? r : count;
}

/* A thread inherits early in clone(), and is listed only at its end. A parent that sleeps has none on the way. */
static bool active_had_no_offspring(const struct pass *pass) {
    for (size_t i = 0; i < pass->listed.count; i++) {
        const pid_t tid = pass->listed.items[i];
        struct task_status status;
        if (!census_is_still(&pass->census, tid) && task_status_of(pass->process->pid, tid, &status) == 0 &&
            !status.asleep)
            return false;
    }
    return !task_has_other_threads(pass->process->pid, &pass->listed);
}

/* Closing a tracepoint's last counter blocks for some 55 ms, so one is kept open while the others come and go. */
static void hold_tracepoints(struct pass *pass) {
    const struct meter *meter = pass->meter;
    const struct plan *plan = meter->counters.plan;
    for (size_t g = 0; meter->n_scopes > pass->n_scopes && g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++) {
            const struct plan_member *member = &plan->groups[g].members[m];
            const struct attr attr = {.type = member->attr.type, .config = member->attr.config, .flags = ATTR_DISABLED};
            if (member->class == EVENT_TRACEPOINT)
                sensors_add_attr(&pass->tracepoints, &meter->counters, &meter->scopes[pass->n_scopes]->target, &attr);
        }
}

/* The kernel swaps the counters of a thread and its child where they are alike. Enabling them then no longer waits for
 * that thread's clone(), and a thread born at that moment stays disabled. One counter that is not inherited, opened
 * before the others, keeps them from being alike. */
static void anchor_waking_threads(struct pass *pass) {
    const struct attr attr = {.type = PERF_TYPE_SOFTWARE,
                              .config = PERF_COUNT_SW_DUMMY,
                              .flags = ATTR_DISABLED | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV};
    struct process *process = pass->process;
    for (size_t i = 0; i < pass->census.count && process->anchors.count < MOST_ANCHORS; i++) {
        const struct target thread = target_of(process, pass->census.entries[i].tid);
        if (pass->census.entries[i].wakes && !sensors_are_on(&process->anchors, thread.tid))
            sensors_add_attr(&process->anchors, &pass->meter->counters, &thread, &attr);
    }
}

static bool is_overdue(const struct pass *pass) {
    return pass->is_cut || clock_ns(CLOCK_MONOTONIC) > pass->patience_ends_ns;
}

/* Counters that are open are given up only if there is time to open them again, and as many more. */
static bool has_time_to_repeat(const struct pass *pass) {
    return clock_ns(CLOCK_MONOTONIC) + 2 * pass->opening_ns < pass->attachment->deadline_ns;
}

/* Returns 1 if each thread that was born since the listing is sure to have inherited. */
static int open_with_care(struct pass *pass) {
    census_take(&pass->census, true);
    nanosleep(&(struct timespec){.tv_nsec = CENSUS_GAP_NS}, NULL);
    census_take(&pass->census, true);
    if (!has_time_to_repeat(pass))
        return 0;

    bool sure = false;
    for (int opens = 0; opens == 0 || (!sure && opens < ACTIVE_OPENS && !is_overdue(pass));) {
        undo(pass);
        anchor_waking_threads(pass);
        census_take(&pass->census, false);
        const int r = open_active(pass);
        if (r < 0)
            return r;
        opens += MAX(r, 1);
        sure = !pass->is_cut && active_had_no_offspring(pass);
    }

    /* The youngest first, as they are the likeliest to end. */
    for (size_t i = pass->listed.count; !pass->is_cut && i-- > 0;) {
        if (!census_is_still(&pass->census, pass->listed.items[i]))
            continue;
        const int r = open_listed(pass, pass->listed.items[i]);
        if (r < 0)
            return r;
        sure &= census_confirm(&pass->census, pass->listed.items[i]);
    }
    return sure && !pass->is_cut;
}

static int compare_tids(const void *a, const void *b) {
    return (*(struct scope *const *)a)->target.tid - (*(struct scope *const *)b)->target.tid;
}

/* A report lists threads in the order of their scopes' ids. */
static void sort_scopes(const struct pass *pass) {
    struct meter *meter = pass->meter;
    if (meter->n_scopes > pass->n_scopes)
        qsort(meter->scopes + pass->n_scopes, meter->n_scopes - pass->n_scopes, sizeof(*meter->scopes), compare_tids);
    for (size_t i = pass->n_scopes; i < meter->n_scopes; i++)
        meter->scopes[i]->totals.id = meter->next_id++;
}

static void watch_missed(struct pass *pass) {
    const struct meter *meter = pass->meter;
    struct process *process = pass->process;
    if (pass->is_cut) {
        pids_done(&pass->listed);
        for (size_t i = pass->n_scopes; i < meter->n_scopes; i++)
            *APPEND(pass->listed.items, pass->listed.count) = meter->scopes[i]->target.tid;
        pids_sort(&pass->listed);
    }
    const struct target target = target_of(process, 0);
    missed_threads_watch(&process->missed, &meter->counters, &target, process->pid, &pass->listed,
                         pass->attachment->deadline_ns);
}

static int open_threads(struct pass *pass) {
    const uint64_t start = clock_ns(CLOCK_MONOTONIC);
    int r = open_active(pass);
    if (r < 0 || !follows_newcomers(pass))
        return MIN(r, 0);

    pass->opening_ns = clock_ns(CLOCK_MONOTONIC) - start;
    pass->patience_ends_ns = MIN(start + pass->opening_ns + PATIENCE_NS, pass->attachment->deadline_ns);
    bool sure = false;
    for (int n = 1; !sure && (pass->is_cut || task_has_other_threads(pass->process->pid, &pass->listed)); n++) {
        pass->grows = true;
        if (n == PASSES || !has_time_to_repeat(pass) || (n > 1 && is_overdue(pass))) {
            watch_missed(pass);
            break;
        }
        if (n == 1)
            hold_tracepoints(pass);
        r = open_with_care(pass);
        if (r < 0)
            return r;
        sure = r;
        sort_scopes(pass);
    }
    return 0;
}

int attachment_identify(const struct attachment *attachment, struct kernel *kernel, struct process *process,
                        struct error *error) {
    const int pid = kernel->pid_of(kernel, process->pidfd);
    if (pid == -EBADF)
        return error_set(error, -EINVAL, "a descriptor sent with the request is not a pidfd");
    if (pid < 0)
        return pid == -ESRCH ? pid
                             : error_set(error, pid, "cannot identify a process: %s",
                                         pid == -ENOOPENER ? cause_text(CAUSE_OPENER) : strerror(-pid));
    for (const struct process *other = attachment->processes; other < process; other++)
        if (other->pid == pid)
            return -EEXIST;

    process->pid = pid;
    int r = task_status_of(pid, pid, &process->first);
    if (r == 0)
        r = tracer_find_rights(&attachment->tracer, kernel->root, &process->first, &process->rights);
    if (r < 0 && !pidfd_has_exited(process->pidfd))
        return error_set(error, -EACCES,
                         "process %d cannot be checked, so it may not be measured; if /proc is mounted "
                         "with hidepid, perfcountd must be in the group of its gid= option",
                         pid);
    /* A pidfd of a single thread would name one that its process's own pidfd names as well. */
    if (r == 0 && process->first.tgid != pid)
        return error_set(error, -EINVAL, "%d is a thread; give its process, and name it in threads", pid);
    return r < 0 ? -ESRCH : 0;
}

static size_t count_unopened(const struct meter *meter, const struct scope *scope) {
    size_t count = thread_scope_count_counters(meter);
    CELL_FOREACH(cell, &scope->totals.cells)
        count -= cell_count_open(cell);
    return count;
}

static int open_process(struct attachment *attachment, struct meter *meter, struct process *process,
                        struct error *error) {
    int r = attachment_identify(attachment, meter->counters.kernel, process, error);
    if (r < 0)
        return r;

    AUTO(pass_done)
    struct pass pass = {attachment,
                        meter,
                        process,
                        error,
                        meter->n_scopes,
                        attachment->n_skipped,
                        .census = {process->pid, attachment->deadline_ns}};
    r = open_threads(&pass);
    if (r < 0)
        undo(&pass);
    process->end_scope = meter->next_id;
    for (size_t i = pass.n_scopes; i < meter->n_scopes; i++)
        attachment->n_unopened += count_unopened(meter, meter->scopes[i]);
    return r;
}

static int add_user(struct attachment *attachment, struct meter *meter, struct error *error) {
    AUTO(pids_done) struct pids all = {0};
    int r = task_list_processes(&all);
    if (r < 0)
        return error_set(error, r, "cannot list the processes: %s", strerror(-r));

    for (size_t i = 0; i < all.count; i++) {
        /* The pidfd first: if the process that it names is still there afterwards, the status was its own. */
        AUTO_CLOSE int pidfd = pidfd_new(all.items[i]);
        struct task_status status;
        if (pidfd < 0 || task_status_of(all.items[i], all.items[i], &status) < 0 ||
            (status.uids[0] != attachment->user && !attachment->every_user))
            continue;
        r = account_charge(meter->counters.account, RESOURCE_DESCRIPTORS, 1, error);
        if (r < 0)
            return r;
        attachment_add(attachment, take_fd(&pidfd));
    }
    return 0;
}

int attachment_open(struct attachment *attachment, struct meter *meter, struct error *error) {
    attachment->deadline_ns = clock_ns(CLOCK_MONOTONIC) + ATTACH_NS;
    int r = attachment->by_user ? add_user(attachment, meter, error) : 0;
    size_t n_closed = 0;
    for (size_t i = 0; r == 0 && i < attachment->n_processes; i++) {
        r = open_process(attachment, meter, &attachment->processes[i], error);
        attachment->n_skipped += r == -ESRCH;
        n_closed += r == -EACCES;
        if (r == -ESRCH || r == -EEXIST || (r == -EACCES && attachment->by_user))
            r = 0;
    }
    if (r < 0)
        return r;

    attachment->n_threads = meter->n_scopes;
    if (attachment->threads.count > attachment->n_threads + attachment->n_skipped)
        attachment->n_skipped = attachment->threads.count - attachment->n_threads;
    if (meter->n_scopes == 0 && attachment->by_user)
        return error_set(error, -ESRCH, "uid %u has no process that may be measured", attachment->user);
    if (meter->n_scopes == 0)
        return error_set(error, -ESRCH, "there is no such process or thread, or it has exited");
    if (n_closed > 0)
        strings_addf(&attachment->notes, "%zu processes were left out, as they are setuid, not dumpable or privileged",
                     n_closed);
    return 0;
}

void attachment_done(struct attachment *attachment, struct kernel *kernel, struct account *account) {
    command_probes_done(&attachment->probes, kernel, account);
    for (size_t i = 0; i < attachment->n_processes; i++) {
        exec_watch_done(&attachment->processes[i].exec_watch, kernel, account);
        sensors_close(&attachment->processes[i].anchors, kernel, account);
        missed_threads_done(&attachment->processes[i].missed, kernel, account);
        close(attachment->processes[i].pidfd);
    }
    lone_thread_done(&attachment->lone, account);
    account_refund(account, RESOURCE_DESCRIPTORS, attachment->n_processes);
    free(attachment->processes);
    pids_done(&attachment->threads);
    tracer_done(&attachment->tracer);
    strings_done(&attachment->notes);
    error_done(&attachment->error);
    *attachment = (struct attachment){0};
}
