#include "meter/group.h"

#include <linux/perf_event.h>
#include <time.h>

#include "common/number.h"
#include "meter/sources/tasks/thread_clock.h"

/* A thread that forks while its group is being built spoils the group, in two ways. The child has a part of it, and the
 * group cannot be read while that child lives. Or the kernel swaps the counters of the two, and the group looks too
 * large, which it may also be. */
enum {
    TRIES_AMID_FORKS = 64,
    TRIES_FOR_A_WAIT = 4,
    TRIES_WHILE_TOO_LARGE = 8,
    CHILD_POLL_NS = 500000
};

#define CHILD_WAIT_NS (100 * NS_PER_MS)
#define REBUILDING_NS (2 * NS_PER_S)

/* Why the cell is to be stopped if it holds core counters. What its owner pinned gives way to nobody. */
static enum cause reason_to_stop_core(const struct counters *counters, const struct cell *cell) {
    const struct meter_orders *orders = &counters->orders;
    const uint8_t phase = cell->group == WITNESS ? 0 : counters->plan->groups[cell->group].phase;
    const bool out_of_phase = !orders->resting && phase == (orders->second_phase ? 1 : 2);
    if (orders->lent || orders->resting == CAUSE_BETWEEN_TURNS || out_of_phase)
        return orders->lent ? CAUSE_LENT : CAUSE_BETWEEN_TURNS;
    const bool asked_to = orders->resting || (cell->cpu >= 0 && cpuset_has(&orders->yielded_cpus, cell->cpu));
    return asked_to && !(cell_member(cell, counters->plan, 0)->attr.flags & ATTR_PINNED) ? CAUSE_GAVE_WAY : CAUSE_NONE;
}

static bool must_stop(const struct counters *counters, const struct cell *cell) {
    if (counters->orders.paused)
        return cell->group != WITNESS || counters->kind == METER_TASKS;
    return reason_to_stop_core(counters, cell) && cell_holds_core(cell, counters->plan);
}

static void close_counter(struct counters *counters, int fd) {
    counters->kernel->close(counters->kernel, fd);
    account_refund(counters->account, RESOURCE_DESCRIPTORS, 1);
}

void group_close(struct counters *counters, struct cell *cell) {
    /* The leader last: without it, each sibling would be scheduled alone. */
    for (size_t i = cell->n_counts; i-- > 0;)
        if (cell->counts[i].fd >= 0)
            close_counter(counters, take_fd(&cell->counts[i].fd));
    cell->state = CELL_OFF;
    cell->trouble = CAUSE_NONE;
}

/* Charges and opens one counter, or takes it from those opened ahead. */
static int open_charged(struct counters *counters, const struct attr *attr, const struct target *target, int leader) {
    struct ahead *ahead = counters->ahead;
    if (ahead && leader < 0 && ahead->next < ahead->count &&
        memcmp(&ahead->attrs[ahead->next], attr, sizeof(*attr)) == 0)
        return ahead->fds[ahead->next++];

    if (account_charge(counters->account, RESOURCE_DESCRIPTORS, 1, NULL) < 0)
        return -EMFILE;
    const int fd = kernel_open_one(counters->kernel, attr, target, leader);
    if (fd < 0)
        account_refund(counters->account, RESOURCE_DESCRIPTORS, 1);
    return fd;
}

/* Opens ATTR, giving up what changes no count if the PMU insists, and leaves in it what opened. */
static int open_eased(struct counters *counters, struct attr *attr, const struct target *target, int leader) {
    const struct attr asked = *attr;
    int fd;
    if (attr->flags & ATTR_PRECISE_MAX)
        attr->precise_ip = counters->features->max_precise_ip;
    for (;;) {
        fd = open_charged(counters, attr, target, leader);
        if ((fd == -EINVAL || fd == -EOPNOTSUPP) && attr->precise_ip > 0)
            attr->precise_ip--;
        else if (fd == -EOPNOTSUPP && !(attr->flags & (ATTR_EXCLUDE_GUEST | ATTR_EXCLUDE_HOST)))
            attr->flags |= ATTR_EXCLUDE_GUEST;
        else
            break;
    }

    if (fd >= 0)
        counters->summary->eased |= (attr->precise_ip < asked.precise_ip ? EASED_PRECISION : 0) |
                                    (attr->flags != asked.flags ? EASED_GUEST : 0);
    return fd;
}

static struct attr attr_for(const struct counters *counters, const struct cell *cell, size_t index, bool leads) {
    const uint32_t leader_only = ATTR_PINNED | ATTR_EXCLUSIVE;
    const struct attr *head = &cell_member(cell, counters->plan, 0)->attr;
    const struct plan_member *member = cell_member(cell, counters->plan, index);
    struct attr attr = member->attr;

    /* The kernel inherits groups whole or not at all. Only the leader is disabled: on Linux 6.12 and later, a sibling
     * of another software PMU that is enabled after its leader reads 0 for ever. */
    attr.flags &= ~(leader_only | ATTR_INHERIT);
    if (counters->kind == METER_TASKS && !(head->flags & ATTR_NO_INHERIT))
        attr.flags |= (head->flags | counters->attr_flags) & ATTR_INHERIT;
    if (leads)
        attr.flags |= (head->flags & leader_only) | ATTR_DISABLED;

    const bool core = cell_has_core_member(cell, counters->plan) && counters->features->hardware_pmu;
    if (leads && core && counters->pins)
        attr.flags |= ATTR_PINNED;
    if (leads && !counters->orders.paused && !(core && reason_to_stop_core(counters, cell)))
        attr.flags |= counters->attr_flags & ATTR_ENABLE_ON_EXEC;

    if (counters->orders.no_guests && member_is_core(member) && !(attr.flags & ATTR_EXCLUDE_HOST))
        attr.flags |= ATTR_EXCLUDE_GUEST;
    /* Pinned, so that it does not wait in line with the groups that it times. Under a mediated PMU their clocks stop
     * while a guest runs, and so must this one. */
    if (cell->group == WITNESS && counters->kind == METER_TASKS)
        attr.flags |= ATTR_PINNED | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV | ATTR_EXCLUDE_GUEST;
    return attr;
}

void group_open_ahead(struct counters *counters, const struct scope *scope, struct ahead *ret) {
    *ret = (struct ahead){0};
    counters->ahead = ret;
    CELL_FOREACH(cell, &scope->totals.cells) {
        const struct plan_member *member = cell_member(cell, counters->plan, 0);
        const bool plain = cell->group != WITNESS && cell->n_counts == 1 && member->class != EVENT_UNCORE &&
                           !(member->attr.flags & (ATTR_PRECISE_MAX | ATTR_PROBE));
        if (plain && ret->count < OPEN_AT_ONCE && account_charge(counters->account, RESOURCE_DESCRIPTORS, 1, NULL) == 0)
            ret->attrs[ret->count++] = attr_for(counters, cell, 0, true);
    }
    counters->kernel->open(counters->kernel, ret->attrs, ret->count, &scope->target, -1, ret->fds);
    for (size_t i = 0; i < ret->count; i++)
        if (ret->fds[i] < 0)
            account_refund(counters->account, RESOURCE_DESCRIPTORS, 1);
}

void group_drop_ahead(struct counters *counters) {
    for (struct ahead *ahead = TAKE(counters->ahead); ahead->next < ahead->count; ahead->next++)
        if (ahead->fds[ahead->next] >= 0)
            close_counter(counters, ahead->fds[ahead->next]);
}

static int try_alone(struct counters *counters, const struct cell *cell, size_t index, const struct target *target) {
    struct attr attr = attr_for(counters, cell, index, true);
    const int fd = open_eased(counters, &attr, target, -1);
    if (fd >= 0)
        close_counter(counters, fd);
    return MIN(fd, 0);
}

/* Whether a member's ERROR may be its group's doing. A leader whose thread is exiting gives EINVAL or ENODEV. */
static bool may_blame_group(const struct counters *counters, int error) {
    return error == -EINVAL || error == -ENOSPC || error == -E2BIG ||
           (error == -ENODEV && counters->kind == METER_TASKS);
}

static enum cause open_member(struct counters *counters, struct cell *cell, size_t index, const struct target *target,
                              bool *ret_on_exec) {
    const struct plan_member *member = cell_member(cell, counters->plan, index);
    if (member->class == EVENT_UNCORE && counters->kind != METER_CPUS)
        return CAUSE_NOT_PER_TASK;

    const int leader = cell_leader(cell);
    struct attr attr = attr_for(counters, cell, index, leader < 0);
    const int fd = open_eased(counters, &attr, target, leader);
    if (leader >= 0 && may_blame_group(counters, fd)) {
        const int alone = try_alone(counters, cell, index, target);
        return alone == 0 ? CAUSE_GROUP_TOO_LARGE : cause_of_open(alone, counters->features, member, target);
    }
    if (fd < 0)
        return cause_of_open(fd, counters->features, member, target);

    const char *filter = cell->group == WITNESS ? NULL : counters->plan->events[member->event].filter;
    struct count *count = &cell->counts[index];
    enum cause cause = CAUSE_NONE;
    if (filter && counters->kernel->set_filter(counters->kernel, fd, filter) < 0)
        cause = CAUSE_BAD_FILTER;
    else if (counters->kept && counters->kernel->identify(counters->kernel, fd, &count->id) < 0)
        cause = CAUSE_UNREADABLE;
    if (cause) {
        close_counter(counters, fd);
        return cause;
    }

    count->fd = fd;
    *ret_on_exec |= attr.flags & ATTR_ENABLE_ON_EXEC;
    if (counters->used && cell->group != WITNESS) {
        counters->used[member->event] = *member;
        counters->used[member->event].attr = attr;
    }
    return CAUSE_NONE;
}

/* A new counter does not always start from zero: a cgroup's times have been seen to start near the uptime. */
static int take_baseline(struct counters *counters, struct cell *cell) {
    uint64_t space[GROUP_READ_MAX / sizeof(uint64_t)];
    struct group_values *values = (struct group_values *)space;
    const ssize_t n = counters->kernel->read(counters->kernel, cell_leader(cell), values, sizeof(space));
    if (n < (ssize_t)sizeof(*values) || values->count != cell_count_open(cell))
        return n < 0 ? (int)n : -EIO;

    cell->last_enabled_ns = values->enabled_ns;
    cell->last_running_ns = values->running_ns;
    cell->carries = true;
    cell->waited_ns = 0;
    const uint64_t *value = values->values;
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].fd >= 0)
            cell->counts[i].last = *value++;
    return 0;
}

static void fail_whole(struct counters *counters, struct cell *cell, enum cause cause) {
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].fd >= 0)
            cell->counts[i].cause = (uint8_t)cause;
    group_close(counters, cell);
}

/* Returns whether the leader waits for an exec. */
static bool build(struct counters *counters, struct cell *cell, const struct target *target) {
    bool on_exec = false;
    cell->no_guests = counters->orders.no_guests;
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].cause != CAUSE_SPLIT_OFF)
            cell->counts[i].cause = (uint8_t)open_member(counters, cell, i, target, &on_exec);
    if (cell->group == WITNESS && counters->clock && cell_leader(cell) >= 0)
        thread_clock_anchor(counters, cell, target);
    return on_exec;
}

/* On a busy machine no build is over before the next fork. But such children seldom live long, and since the group has
 * not started, it is as good as new once those that have a part of it are gone. */
static int outlast_children(struct counters *counters, struct cell *cell) {
    const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + CHILD_WAIT_NS;
    int r;
    do {
        nanosleep(&(struct timespec){.tv_nsec = CHILD_POLL_NS}, NULL);
        r = take_baseline(counters, cell);
    } while (r == -ECHILD && clock_ns(CLOCK_MONOTONIC) < deadline);
    return r;
}

/* The kernel does not swap the counters of a thread that has one which is not inherited. */
static int open_anchor(struct counters *counters, const struct target *target) {
    return open_charged(counters, &IDLE_ATTR, target, -1);
}

/* Returns whether the leader waits for an exec. */
static bool open_members(struct counters *counters, struct cell *cell, const struct target *target) {
    const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + REBUILDING_NS;
    for (int anchor = -1, n_forked = 0, n_failed = 0;;) {
        const bool on_exec = build(counters, cell, target);
        if (anchor >= 0)
            close_counter(counters, take_fd(&anchor));

        int r = cell_leader(cell) >= 0 ? take_baseline(counters, cell) : 0;
        const bool too_large = cell_has_cause(cell, CAUSE_GROUP_TOO_LARGE);
        const bool is_late = clock_ns(CLOCK_MONOTONIC) > deadline;
        if (r == -ECHILD && (++n_forked % TRIES_FOR_A_WAIT == 0 || is_late))
            r = outlast_children(counters, cell);
        if (r < 0)
            fail_whole(counters, cell, r == -ECHILD ? CAUSE_MISSED_THREADS : CAUSE_UNREADABLE);

        const bool again = r == -ECHILD ? n_forked < TRIES_AMID_FORKS && !is_late
                                        : (r < 0 || too_large) && ++n_failed < TRIES_WHILE_TOO_LARGE;
        if (!again || counters->kind != METER_TASKS || cell_has_cause(cell, CAUSE_TASK_GONE))
            return on_exec;
        group_close(counters, cell);
        anchor = open_anchor(counters, target);
    }
}

/* Gives each member a cell of its own. Top-down's events count only under `slots`, so they stay where they are. */
static void split(struct counters *counters, struct scope *scope, size_t offset) {
    struct buffer *cells = &scope->totals.cells;
    struct cell shape = *cell_at(cells, offset);
    const struct plan_group *group = &counters->plan->groups[shape.group];
    const bool keeps_topdown = group->members[0].topdown == TOPDOWN_SLOTS;

    counters->summary->eased |= EASED_GROUP;
    if (!keeps_topdown)
        cell_at(cells, offset)->state = CELL_SPLIT;
    for (shape.first = 0, shape.n_counts = 1; shape.first < group->n_members; shape.first++) {
        if (keeps_topdown && group->members[shape.first].topdown != TOPDOWN_NONE)
            continue;
        cell_at(cells, offset)->counts[shape.first].cause = CAUSE_SPLIT_OFF;
        cells_append(cells, &shape);
    }
}

static bool wants_splitting(const struct counters *counters, const struct cell *cell) {
    return cell->n_counts > 1 && counters->plan->groups[cell->group].weak &&
           cell_has_cause(cell, CAUSE_GROUP_TOO_LARGE) && !cell_has_cause(cell, CAUSE_SPLIT_OFF);
}

int group_open(struct counters *counters, struct scope *scope, size_t offset, const struct target *target) {
    struct cell *cell = cell_at(&scope->totals.cells, offset);
    if (cell_member(cell, counters->plan, 0)->class == EVENT_PROBE)
        return 0;
    bool on_exec = open_members(counters, cell, target);
    if (wants_splitting(counters, cell)) {
        group_close(counters, cell);
        split(counters, scope, offset);
        cell = cell_at(&scope->totals.cells, offset);
        if (cell->state == CELL_SPLIT)
            return 0;
        on_exec = open_members(counters, cell, target);
    }
    if (cell_has_cause(cell, CAUSE_TASK_GONE)) {
        group_close(counters, cell);
        return -ESRCH;
    }

    /* Threads are started together, once all are open. */
    cell->stopped = !on_exec;
    if (cell_leader(cell) >= 0 && counters->kind != METER_TASKS && !must_stop(counters, cell)) {
        cell->stopped = false;
        if (counters->kernel->enable(counters->kernel, cell_leader(cell), true) < 0)
            fail_whole(counters, cell, CAUSE_UNREADABLE);
    }
    cell->state = cell_leader(cell) >= 0 ? CELL_OPEN : CELL_CLOSED;
    scope->reshaped |= cell->state == CELL_OPEN;
    for (size_t i = 0; i < cell->n_counts; i++)
        cell->counts[i].ever_open |= cell->counts[i].fd >= 0;
    return 0;
}

bool group_could_grow(struct counters *counters, const struct cell *cell, const struct target *target) {
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].fd < 0 && cause_may_pass(cell->counts[i].cause) &&
            try_alone(counters, cell, i, target) == 0)
            return true;
    return false;
}

static void reopen_stopped(struct counters *counters, struct scope *scope, struct cell *cell) {
    struct target target = counters->kind == METER_TASKS ? scope->target : TARGET_CPU(cell->cpu);
    target.cpu = cell->cpu;
    const struct cell before = *cell;
    group_close(counters, cell);
    open_members(counters, cell, &target);
    cell->carries = before.carries;
    cell->waited_ns = before.waited_ns;
    cell->state = cell_leader(cell) >= 0 ? CELL_OPEN : CELL_CLOSED;
    cell->stopped = true;
    cell->trouble = cell->state == CELL_OPEN ? before.trouble : CAUSE_NONE;
    scope->reshaped = true;
}

static bool needs_reopening(const struct counters *counters, const struct cell *cell) {
    /* Disabling a group does not keep an exec from enabling it. */
    if (must_stop(counters, cell))
        return (counters->attr_flags & ATTR_ENABLE_ON_EXEC) && !cell->stopped && cell->last_enabled_ns == 0;

    /* A lone counter that died while stopped shows no sign of it, and once enabled would look starved for ever. Groups
     * fall apart, cgroups have their witness, and tasks and uncore do not die. */
    return counters->kind == METER_CPUS && cell->stopped && cell_count_open(cell) == 1 &&
           !cell_is_uncore(cell, counters->plan);
}

static bool obey(struct counters *counters, struct scope *scope, struct cell *cell) {
    if (cell->state == CELL_OPEN && needs_reopening(counters, cell))
        reopen_stopped(counters, scope, cell);
    if (cell->state != CELL_OPEN)
        return false;

    const bool stop = must_stop(counters, cell);
    const bool changes = stop != cell->stopped;
    const bool failed = changes && counters->kernel->enable(counters->kernel, cell_leader(cell), !stop) < 0;
    /* What an uncore event shows from now on is thrown away, so its last counts are taken first. */
    if (changes && !failed && stop && cell_is_uncore(cell, counters->plan))
        group_read_cell(counters, cell, counters->read_ns);
    /* On a large machine a rest goes on for a while after the read that ends it. */
    if (changes && !failed && !stop && counters->kind == METER_CPUS && cause_is_rest(cell->trouble)) {
        const uint64_t now = counters->kernel->now(counters->kernel);
        cell_rest(cell, minus(now, cell->seen_ns), false, now);
        cell->seen_ns = now;
    }
    if (changes && !failed)
        cell->stopped = stop;
    /* Left running, it would count what is not to be counted, or keep the PMU from its borrower. */
    if (failed && stop) {
        fail_whole(counters, cell, CAUSE_UNREADABLE);
        cell->state = CELL_CLOSED;
        scope->reshaped = true;
        return true;
    }

    /* A group that starves in its turns goes on starving between them. */
    const enum cause cause = failed ? CAUSE_UNREADABLE : stop ? reason_to_stop_core(counters, cell) : CAUSE_NONE;
    const bool still_starves = cause_is_starvation(cell->trouble) && (!cause || cause_is_rest(cause));
    if (counters->orders.paused)
        cell->trouble = CAUSE_NONE;
    else if ((cell->stopped || changes) && !still_starves)
        cell->trouble = (uint8_t)cause;
    return changes;
}

bool group_obey(struct counters *counters, struct scope *scope) {
    AUTO_FREE struct cell **cells = NULL;
    size_t count = 0;
    CELL_FOREACH(cell, &scope->totals.cells)
        *APPEND(cells, count) = cell;

    /* For a moment both phases would want counters, and the kernel would take them from other sets. */
    bool changed = false;
    for (size_t i = 0; plan_alternates(counters->plan) && i < count; i++)
        if (must_stop(counters, cells[i]))
            changed |= obey(counters, scope, cells[i]);

    /* A thread's clock comes first among its cells, and must start last: see thread_clock.h. */
    const bool backwards = counters->clock && !counters->orders.paused;
    for (size_t i = 0; i < count; i++)
        changed |= obey(counters, scope, cells[backwards ? count - 1 - i : i]);
    return changed;
}
