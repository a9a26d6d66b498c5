/*
 * Reading a scope. The kernel gives no notice when it kills a CPU's counters, at hotplug or suspend, and goes on
 * answering reads. So death is found in the answer: a group has fallen apart, or time stands still on a CPU.
 */
#include "counters/group.h"

#include <sched.h>

/* Time must have stood still for this long to count as death: the kernel's clock for counters can be a coarse one. */
#define FROZEN_NS (10 * NS_PER_MS)

/* A group cannot be read while a child that inherited it is being born or buried. */
enum {
    TRIES_AMID_FORKS = 2000
};

union group_space {
    struct group_values values;
    uint64_t words[GROUP_READ_MAX / sizeof(uint64_t)];
};

static ssize_t read_group(struct meter *meter, int fd, union group_space *space) {
    for (int tries = TRIES_AMID_FORKS;; tries--) {
        const ssize_t n = meter->kernel->read(meter->kernel, fd, &space->values, sizeof(*space));
        if (n != -ECHILD || tries == 1)
            return n;
        sched_yield();
    }
}

/* Each sibling of a group that fell apart still has its own final value. */
static void gather_siblings(struct meter *meter, const struct cell *cell, struct group_values *values) {
    size_t position = 0;
    for (size_t i = 0; i < cell->n_counts; i++) {
        const struct count *count = &cell->counts[i];
        if (count->fd < 0 || position++ == 0)
            continue;
        union group_space own;
        values->values[position - 1] = read_group(meter, count->fd, &own) > 0 ? own.values.sibling_value : count->last;
    }
}

static struct interval interval_of(struct cell *cell, const struct group_values *values) {
    const struct interval interval = {.enabled_ns = minus(values->enabled_ns, cell->last_enabled_ns),
                                      .running_ns = minus(values->running_ns, cell->last_running_ns),
                                      .values = values->values};
    cell->last_enabled_ns += interval.enabled_ns;
    cell->last_running_ns += interval.running_ns;
    return interval;
}

static void book(const struct meter *meter, struct cell *cell, const struct interval *interval, uint64_t now) {
    cell_advance(cell, meter->plan, interval,
                 meter->features->nmi_watchdog > 0 ? CAUSE_STARVED_BY_WATCHDOG : CAUSE_STARVED, now);
}

/* Returns whether VALUES holds one for each open counter. */
static bool fetch(struct meter *meter, struct cell *cell, union group_space *space, uint64_t now) {
    const ssize_t n = read_group(meter, cell_leader(cell), space);
    if (n < (ssize_t)(sizeof(struct group_values) + sizeof(uint64_t))) {
        const bool is_news = cell->trouble != CAUSE_PIN_LOST;
        cell->trouble = n == 0 ? CAUSE_PIN_LOST : CAUSE_UNREADABLE;
        cell_miss_until(cell, cell->trouble, now);
        /* A task's group is enabled again. One on a CPU may also be dead, so it is reopened: now, and then each
         * interval. */
        if (n == 0 && !cell->stopped && meter->kind == METER_TASKS)
            meter->kernel->enable(meter->kernel, cell_leader(cell), true);
        else if (n == 0 && is_news)
            meter->wants_update = true;
        return false;
    }

    const bool ran = space->values.running_ns > cell->last_running_ns;
    if (!cell->stopped && (cell->trouble == CAUSE_UNREADABLE || (cell->trouble == CAUSE_PIN_LOST && ran)))
        cell->trouble = CAUSE_NONE;
    if (space->values.count != cell_count_open(cell)) {
        gather_siblings(meter, cell, &space->values);
        if (meter->kind != METER_TASKS)
            cell->state = CELL_DEAD;
    }
    return true;
}

static void catch_up(struct cell *cell, uint64_t now) {
    if (cell->stopped && cell->trouble)
        cell_miss_until(cell, cell->trouble, now);
    cell->seen_ns = MAX(now, cell->seen_ns);
}

static bool is_frozen(struct meter *meter, const struct cell *cell) {
    union group_space again;
    return read_group(meter, cell_leader(cell), &again) > 0 && again.values.enabled_ns == cell->last_enabled_ns;
}

static void read_cell(struct meter *meter, struct cell *cell, bool follows_clock, uint64_t now) {
    union group_space space;
    if (!fetch(meter, cell, &space, now))
        return;
    const struct interval interval = interval_of(cell, &space.values);
    book(meter, cell, &interval, now);

    const uint64_t elapsed = minus(now, cell->seen_ns), lag = minus(elapsed, interval.enabled_ns);
    const bool suspect =
        follows_clock && !cell->stopped && lag > 0 && (interval.enabled_ns == 0 || lag > NS_PER_MS + elapsed / 1000);
    if (follows_clock && (cell->state == CELL_DEAD || (suspect && is_frozen(meter, cell)))) {
        cell->seen_ns += interval.enabled_ns;
        if (lag > FROZEN_NS)
            cell->state = CELL_DEAD;
    } else {
        catch_up(cell, now);
    }
}

static bool are_twins(const struct plan *plan, const struct cell *a, const struct cell *b) {
    const struct plan_group *group = &plan->groups[b->group];
    return b->state == CELL_OPEN && group->placement == PLACE_PMU_CPUS &&
           group->source == plan->groups[a->group].source &&
           cell_member(a, plan, 0)->event == cell_member(b, plan, 0)->event;
}

/* On a hybrid machine a thread has a twin of each group on every core PMU. All are enabled while it runs, but only the
 * twin under it counts, so scaling each by its own times would count the thread once a PMU. Instead the enabled time is
 * shared out in proportion to running time, and only what no twin counted is scaled. */
static void read_twins(struct meter *meter, struct scope *scope, struct cell *eldest, uint64_t now) {
    struct twin {
        struct cell *cell;
        struct interval interval;
        uint64_t *values;
    };
    AUTO_FREE struct twin *twins = NULL;
    size_t n_twins = 0;
    uint64_t enabled = UINT64_MAX, running = 0;

    CELL_FOREACH(cell, &scope->totals.cells) {
        union group_space space;
        if (!are_twins(meter->plan, eldest, cell) || !fetch(meter, cell, &space, now))
            continue;
        struct twin *twin = APPEND(twins, n_twins);
        *twin = (struct twin){cell, interval_of(cell, &space.values),
                              xmemdup(space.values.values, cell_count_open(cell) * sizeof(uint64_t))};
        twin->interval.values = twin->values;
        enabled = MIN(enabled, twin->interval.enabled_ns);
        running += twin->interval.running_ns;
    }

    /* The twins are read one after another while the thread runs on, so their times never add up exactly. */
    const bool whole = running >= enabled - enabled / 500;
    for (size_t i = 0; i < n_twins; i++) {
        struct interval *interval = &twins[i].interval;
        if (whole || n_twins == 1)
            interval->enabled_ns = interval->running_ns;
        else if (running > 0)
            interval->enabled_ns = (uint64_t)((unsigned __int128)enabled * interval->running_ns / running);
        else
            interval->enabled_ns = i == 0 ? enabled : 0;
        if (!whole && n_twins == 1)
            cell_miss(twins[i].cell, CAUSE_OTHER_CORES, enabled - running, now);
        book(meter, twins[i].cell, interval, now);
        catch_up(twins[i].cell, now);
        free(twins[i].values);
    }
}

static bool is_eldest_twin(const struct meter *meter, const struct scope *scope, const struct cell *cell) {
    CELL_FOREACH(other, &scope->totals.cells)
        if (are_twins(meter->plan, cell, other))
            return other == cell;
    return false;
}

void group_read_scope(struct meter *meter, struct scope *scope, uint64_t now) {
    const bool whole_cpus = meter->kind != METER_TASKS && scope->totals.id == ROOT_SCOPE_ID;

    CELL_FOREACH(cell, &scope->totals.cells) {
        const bool has_twins =
            meter->kind == METER_TASKS && meter->plan->groups[cell->group].placement == PLACE_PMU_CPUS;
        if (cell->state == CELL_CLOSED && meter->orders.paused)
            cell->seen_ns = now;
        else if (cell->state == CELL_CLOSED)
            cell_miss_until(cell, CAUSE_NONE, now);
        else if (cell->state == CELL_OPEN && !has_twins)
            read_cell(meter, cell, whole_cpus, now);
        else if (cell->state == CELL_OPEN && is_eldest_twin(meter, scope, cell))
            read_twins(meter, scope, cell, now);
        meter->wants_update |= cell->state == CELL_DEAD;
    }
}

static bool is_whole_and_moving(struct meter *meter, const struct cell *cell, bool *ret_whole) {
    union group_space space;
    *ret_whole = read_group(meter, cell_leader(cell), &space) > 0 && space.values.count == cell_count_open(cell);
    return *ret_whole && space.values.enabled_ns > cell->last_enabled_ns;
}

void group_confirm_deaths(struct meter *meter, struct scope *root) {
    bool waited = false, whole;
    CELL_FOREACH(cell, &root->totals.cells) {
        if (cell->state != CELL_DEAD)
            continue;
        bool alive = is_whole_and_moving(meter, cell, &whole);
        if (!alive && whole && !waited) {
            waited = true;
            nanosleep(&(struct timespec){.tv_nsec = 2 * FROZEN_NS}, NULL);
            alive = is_whole_and_moving(meter, cell, &whole);
        }
        if (alive) {
            cell->state = CELL_OPEN;
            cell->seen_ns = meter->read_ns;
        }
    }
}
