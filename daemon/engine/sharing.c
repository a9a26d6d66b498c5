#include "engine/sharing.h"

#include "plan/plan.h"

/* What a client asked for outlasts it by this much, so that a stream of short requests does not start and stop the
 * counters of every CPU for each. */
#define LINGER_NS (100 * NS_PER_MS)
#define CONTENDER_CHECK_NS (500 * NS_PER_MS)
/* A set may be crowded out for this long before a check sees it. With LONGEST_WAIT_NS, that must stay short of a hole.
 */
#define SET_CHECK_NS NS_PER_S
#define FUTILE_NS (60 * NS_PER_S)

/* A group that ran for less than one part in so many of its time has been crowded out. */
enum {
    CROWDED_OUT_RATIO = 50
};

/* Whether a demand that HOLDS, or did a moment ago, is in force. *UNTIL_NS remembers, and *NEXT_NS is brought forward
 * to when that ends. */
static bool lingers(uint64_t *until_ns, bool holds, uint64_t now, uint64_t *next_ns) {
    if (holds)
        *until_ns = NEVER_NS;
    else if (*until_ns == NEVER_NS)
        *until_ns = now + LINGER_NS;
    if (now < *until_ns)
        *next_ns = MIN(*next_ns, *until_ns);
    return now < *until_ns;
}

static bool is_stoppable(const struct contender *contender) {
    return contender->room == ROOM_BY_PINNING && contender->ordinary;
}

/* Which of the core PMU's counters it has a use for just now. */
static unsigned active_needs(const struct contender *contender) {
    return contender->paused || contender->async->orders.lent ? 0 : contender->needs;
}

/* What is needed by the measurements that no ordinary user's pin may displace. */
static unsigned protected_needs(const struct sharing *sharing) {
    unsigned needs = 0;
    const struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link)
        if (contender->kind == METER_TASKS ? contender->crowded_out && !contender->ordinary
                                           : contender->room != ROOM_BY_PINNING)
            needs |= active_needs(contender);
    return needs;
}

size_t sharing_count_taken(const struct sharing *sharing) {
    size_t count = 0;
    const struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link)
        count += contender->kind != METER_TASKS && active_needs(contender) ? contender->n_counters : 0;
    return count;
}

/* A contender that fitted beside the sets may no longer do so once others measure CPUs. */
static enum room present_room(const struct sharing *sharing, const struct contender *contender) {
    if (contender->room == ROOM_NONE && contender->crowded_out && sharing_count_taken(sharing) > 0)
        return ROOM_BUT_FOR_TURNS;
    return contender->room;
}

/* Whether some group of the set that could run had next to no time on the PMU between two readings. */
static bool was_crowded_out(const struct plan *plan, const struct reading *earlier, const struct reading *later) {
    AUTO_FREE struct interval *sums = xcalloc(plan->n_groups, sizeof(*sums));
    for (const struct scope_totals *scope = later->scopes; scope < later->scopes + later->n_scopes; scope++) {
        const struct scope_totals *old = reading_find_scope(earlier, scope->id);
        CELL_FOREACH(cell, &scope->cells) {
            const struct cell *was = old ? cell_at(&old->cells, cell_offset(&scope->cells, cell)) : NULL;
            const bool never_fits = cell->trouble == CAUSE_STARVED_BY_SIZE || cell->trouble == CAUSE_STARVED_BY_SET ||
                                    cell->trouble == CAUSE_STARVED_BY_WATCHDOG;
            if (!was || never_fits || !cell_holds_core(cell, plan))
                continue;
            sums[cell->group].enabled_ns += minus(cell->last_enabled_ns, was->last_enabled_ns);
            sums[cell->group].running_ns += minus(cell->last_running_ns, was->last_running_ns);
        }
    }
    for (size_t g = 0; g < plan->n_groups; g++)
        if (sums[g].running_ns < sums[g].enabled_ns / CROWDED_OUT_RATIO)
            return true;
    return false;
}

static void on_checked(struct waiter *waiter, struct reading *reading) {
    struct set_share *share = CONTAINER_OF(waiter, struct set_share, check);
    const uint64_t now = meter_pool_now(share->sharing->pool);
    if (!reading)
        return;

    const bool crowded_out =
        share->checked && was_crowded_out(share->async->meter->counters.plan, share->checked, reading);
    if (crowded_out && share->rescue == RESCUE_RUNS)
        share->futile_until_ns = now + FUTILE_NS;
    if (!crowded_out)
        share->counted_ns = now;
    const bool overdue = now - share->counted_ns >= LONGEST_WAIT_NS;
    share->rescue = overdue && now >= share->futile_until_ns ? RESCUE_ORDERED : RESCUE_NONE;
    const uint64_t wait_ns = overdue ? SET_CHECK_NS : MIN(SET_CHECK_NS, share->counted_ns + LONGEST_WAIT_NS - now);
    share->check_due_ns = share->rescue ? NEVER_NS : now + wait_ns;
    /* The time in which it was crowded out stays in the window, or a few milliseconds now and then would do for all. */
    if (!crowded_out || overdue)
        reading_hold(&share->checked, reading);
    sharing_review(share->sharing);
}

static void stop_checking(struct set_share *share) {
    waiter_cancel(&share->check);
    reading_unref(TAKE(share->checked));
    share->check_due_ns = 0;
    share->rescue = RESCUE_NONE;
}

static void check_if_due(struct set_share *share, uint64_t now, uint64_t *next_ns) {
    if (now >= share->check_due_ns) {
        share->check_due_ns = NEVER_NS;
        share->check.ready = on_checked;
        async_meter_request(share->async, &share->check, now);
    }
    *next_ns = MIN(*next_ns, share->check_due_ns);
}

static bool is_as_ordered(const struct set_share *share) {
    return share->async->last && async_meter_has_obeyed(share->async);
}

/* A turn, and its second phase, is timed from when the counters have started, which on a large machine is well after
 * the order. */
static void take_turns(struct set_share *share, bool gives_way, bool to_trusted, uint64_t now, uint64_t *next_ns) {
    const bool watched = lingers(&share->watched_until_ns, !LIST_EMPTY(&share->watchers), now, next_ns);
    if (share->starting && !is_as_ordered(share))
        return;
    if (share->starting)
        share->schedule.since_ns += now - share->ordered_ns;

    const struct schedule was = share->schedule;
    const uint64_t wait_ns = !gives_way ? 0 : watched && !to_trusted ? WATCHED_WAIT_NS : LONGEST_WAIT_NS;
    *next_ns = MIN(*next_ns, schedule_advance(&share->schedule, watched ? 1 : share->fraction, wait_ns, now));
    share->starting = share->schedule.on && (!was.on || (share->schedule.second_phase && !was.second_phase));
    share->ordered_ns = now;
}

static bool is_second_phase(const struct set_share *share, uint64_t now, uint64_t *next_ns) {
    if (share->rescue != RESCUE_RUNS)
        return share->schedule.second_phase;
    const uint64_t halfway_ns = share->check_due_ns - LEAST_TURN_NS / 2;
    if (now < halfway_ns && share->check_due_ns != NEVER_NS)
        *next_ns = MIN(*next_ns, halfway_ns);
    return now >= halfway_ns;
}

static void review_set(struct set_share *share, uint64_t now, uint64_t *next_ns) {
    struct cpuset yielded = {0};
    bool turns = false, to_trusted = false, pins = false;
    const struct contender *contender;
    LIST_FOREACH(contender, &share->sharing->contenders, link) {
        const enum room room =
            active_needs(contender) & share->async->needs ? present_room(share->sharing, contender) : ROOM_NONE;
        turns |= room == ROOM_BUT_FOR_TURNS;
        to_trusted |= room == ROOM_BUT_FOR_TURNS && !contender->ordinary;
        pins |= room == ROOM_BY_PINNING;
        if (room == ROOM_ON_ITS_CPUS)
            cpuset_unite(&yielded, contender->cpus);
    }

    const bool displaced = lingers(&share->displaced_until_ns, pins, now, next_ns);
    share->async->displaced = displaced && now >= share->futile_until_ns;
    if (displaced)
        check_if_due(share, now, next_ns);
    else
        stop_checking(share);

    const bool gives_way = lingers(&share->gives_way_until_ns, turns, now, next_ns);
    take_turns(share, gives_way, to_trusted, now, next_ns);
    const bool counts = share->schedule.on || share->rescue;
    async_meter_rest(share->async, counts ? CAUSE_NONE : gives_way ? CAUSE_GAVE_WAY : CAUSE_BETWEEN_TURNS, &yielded);
    if (share->schedule.alternates)
        async_meter_alternate(share->async, is_second_phase(share, now, next_ns));
    share->starting = share->starting && !is_as_ordered(share);
    share->sharing->awaits_meters |= share->starting;
}

/* Ordinary users' pinned groups stop for a set that they have crowded out, and for a trusted caller's measurement. */
static void stop_pinned_contenders(struct sharing *sharing) {
    unsigned wanted = protected_needs(sharing);
    struct contender *contender;
    const struct set_share *share;
    TAILQ_FOREACH(share, &sharing->sets, link)
        wanted |= share->rescue ? share->async->needs : 0;

    LIST_FOREACH(contender, &sharing->contenders, link)
        if (is_stoppable(contender))
            async_meter_rest(contender->async, contender->needs & wanted ? CAUSE_GAVE_WAY : CAUSE_NONE,
                             &(struct cpuset){0});
}

static bool pinned_contenders_have_stopped(const struct sharing *sharing, unsigned needs) {
    const struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link)
        if (is_stoppable(contender) && (contender->needs & needs) && !async_meter_has_obeyed(contender->async))
            return false;
    return true;
}

static void start_rescue(struct set_share *share, uint64_t now, uint64_t *next_ns) {
    if (share->rescue != RESCUE_ORDERED)
        return;
    if (!is_as_ordered(share) || !pinned_contenders_have_stopped(share->sharing, share->async->needs)) {
        share->sharing->awaits_meters = true;
        return;
    }
    share->rescue = RESCUE_RUNS;
    share->check_due_ns = now + LEAST_TURN_NS;
    *next_ns = MIN(*next_ns, share->schedule.alternates ? now + LEAST_TURN_NS / 2 : share->check_due_ns);
}

static bool has_its_room(const struct sharing *sharing, const struct contender *contender) {
    if (!active_needs(contender))
        return true;
    const struct set_share *share;
    TAILQ_FOREACH(share, &sharing->sets, link) {
        const struct async_meter *async = share->async;
        const bool in_its_turn = contender->room == ROOM_BUT_FOR_TURNS && !async->orders.resting && !async->lent;
        if (contender->room > ROOM_BY_PINNING && (async->needs & contender->needs) &&
            (in_its_turn || !async_meter_has_obeyed(async)))
            return false;
    }
    return contender->kind == METER_TASKS || pinned_contenders_have_stopped(sharing, contender->needs);
}

/* Admitting a contender only hands its meter to a worker, so the list does not change under the walk. */
static void admit_contenders(struct sharing *sharing) {
    struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link) {
        if (contender->admitted && has_its_room(sharing, contender))
            TAKE(contender->admitted)(contender);
        sharing->awaits_meters |= contender->admitted != NULL;
    }
}

/* Whether two measurements of tasks meet on one task shows only in their readings, which clients may ask for late. */
static void check_contenders(struct sharing *sharing, uint64_t now, uint64_t *next_ns) {
    const bool is_due = sharing->check_due_ns > 0 && now >= sharing->check_due_ns;
    bool any = false;
    struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link) {
        const bool could_be_helped =
            !contender->ordinary || (contender->room == ROOM_NONE && sharing_count_taken(sharing) > 0);
        if (contender->kind != METER_TASKS || contender->crowded_out || !active_needs(contender) || !could_be_helped ||
            !sharing_outranks(sharing, contender->async))
            continue;
        any = true;
        if (is_due && contender->async->last)
            async_meter_request(contender->async, NULL, now);
    }
    if (!any || is_due || sharing->check_due_ns == 0)
        sharing->check_due_ns = any ? now + CONTENDER_CHECK_NS : 0;
    *next_ns = any ? MIN(*next_ns, sharing->check_due_ns) : *next_ns;
}

void sharing_note_reading(struct sharing *sharing, struct contender *contender, const struct reading *reading) {
    bool starved = false;
    for (size_t i = 0; !contender->crowded_out && i < reading->n_scopes; i++)
        CELL_FOREACH(cell, &reading->scopes[i].cells)
            starved |= cell->trouble == CAUSE_STARVED_BY_MEASUREMENT;
    contender->crowded_out |= starved;
    if (starved)
        sharing_review(sharing);
}

static uint64_t review_once(struct sharing *sharing) {
    const uint64_t now = meter_pool_now(sharing->pool);
    uint64_t next_ns = NEVER_NS;
    sharing->awaits_meters = false;
    struct set_share *share;
    TAILQ_FOREACH(share, &sharing->sets, link)
        if (share->async->needs)
            review_set(share, now, &next_ns);
    stop_pinned_contenders(sharing);
    TAILQ_FOREACH(share, &sharing->sets, link)
        start_rescue(share, now, &next_ns);
    admit_contenders(sharing);
    check_contenders(sharing, now, &next_ns);
    return next_ns;
}

/* A small set is read at once, so a review can call for another before it is over. */
void sharing_review(struct sharing *sharing) {
    sharing->stale = true;
    if (sharing->reviewing)
        return;

    uint64_t next_ns = NEVER_NS;
    for (sharing->reviewing = true; sharing->stale;) {
        sharing->stale = false;
        next_ns = review_once(sharing);
    }
    sharing->reviewing = false;
    if (next_ns == NEVER_NS)
        alarm_cancel(&sharing->alarm);
    else
        alarm_set(&sharing->alarm, next_ns);
}

void sharing_note_progress(struct sharing *sharing) {
    if (sharing->awaits_meters)
        sharing_review(sharing);
}

static void on_alarm(struct alarm *alarm) {
    sharing_review(CONTAINER_OF(alarm, struct sharing, alarm));
}

void sharing_init(struct sharing *sharing, const struct meter_pool *pool) {
    sharing->pool = pool;
    TAILQ_INIT(&sharing->sets);
    alarm_init(&sharing->alarm, pool->loop, pool->kernel, on_alarm);
}

void sharing_done(struct sharing *sharing) {
    alarm_cancel(&sharing->alarm);
}

enum room sharing_choose_room(const struct sharing *sharing, const struct contender *contender, enum fit fit,
                              bool may_pin) {
    if (fit == FIT_BESIDE_SETS)
        return ROOM_NONE;
    if (fit == FIT_ALONE && contender->kind == METER_CPUS)
        return ROOM_ON_ITS_CPUS;
    return fit == FIT_ALONE && may_pin && !(protected_needs(sharing) & contender->needs) ? ROOM_BY_PINNING
                                                                                         : ROOM_BUT_FOR_TURNS;
}

void sharing_add(struct sharing *sharing, struct contender *contender) {
    LIST_INSERT_HEAD(&sharing->contenders, contender, link);
    sharing_review(sharing);
}

void sharing_remove(struct sharing *sharing, struct contender *contender) {
    LIST_REMOVE(contender, link);
    sharing_review(sharing);
}

void sharing_watch(struct set_share *share, struct watcher *watcher) {
    const bool is_first = LIST_EMPTY(&share->watchers);
    watcher->share = share;
    LIST_INSERT_HEAD(&share->watchers, watcher, link);
    if (is_first && (share->fraction < 1 || share->gives_way_until_ns == NEVER_NS))
        sharing_review(share->sharing);
}

void sharing_unwatch(struct watcher *watcher) {
    struct set_share *share = TAKE(watcher->share);
    if (!share)
        return;
    LIST_REMOVE(watcher, link);
    if (LIST_EMPTY(&share->watchers) && share->watched_until_ns == NEVER_NS)
        sharing_review(share->sharing);
}

void sharing_add_set(struct sharing *sharing, struct set_share *share, struct async_meter *async) {
    *share = (struct set_share){.sharing = sharing,
                                .async = async,
                                .schedule = {.alternates = plan_alternates(async->meter->counters.plan),
                                             .seed = (unsigned)meter_pool_now(sharing->pool)}};
    TAILQ_INSERT_TAIL(&sharing->sets, share, link);
}

void sharing_remove_set(struct set_share *share) {
    TAILQ_REMOVE(&share->sharing->sets, share, link);
    struct watcher *watcher;
    LIST_FOREACH(watcher, &share->watchers, link)
        watcher->share = NULL;
    stop_checking(share);
}

bool sharing_outranks(const struct sharing *sharing, const struct async_meter *async) {
    const struct contender *contender;
    LIST_FOREACH(contender, &sharing->contenders, link) {
        const bool pins = contender->room == ROOM_BY_PINNING && !contender->async->orders.resting;
        /* If stopping ordinary users' pins did not help a set, they are not what starves it. */
        const bool is_cleared = contender->ordinary && async->meter->counters.set && !async->displaced;
        const bool outranks =
            (pins && !is_cleared) || (async->meter->counters.kind == METER_TASKS && contender->kind != METER_TASKS);
        if (outranks && contender->async != async && (active_needs(contender) & async->needs))
            return true;
    }
    return false;
}
