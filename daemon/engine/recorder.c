#include "engine/recorder.h"

/* So many forgotten jobs are kept in one interval. What further ones counted is still in the set's totals, but is a gap
 * in any selection. */
enum {
    MOST_FORGOTTEN = 16384
};

static void add_record(struct recorder *recorder, const struct reading *reading, const struct history_row *cut,
                       bool is_last) {
    struct set *set = recorder->set;
    const struct set_spec *spec = set->spec;
    AUTO(roster_done) struct roster roster;
    roster_copy(&roster, &recorder->forgotten, spec->plan->n_events);
    roster_add(&roster, spec->plan, reading, false);

    struct record record;
    record_init(&record, &(struct record_source){set_name(set), spec->plan, reading, set_has_cgroups(set), &roster},
                &recorder->base, cut);
    record.keep_ms = recorder->keep_ns / NS_PER_MS;
    record.interval_ms = spec->archive_interval_ns / NS_PER_MS;
    record.break_cause = (uint8_t)recorder->break_cause;
    record.is_last = is_last;
    recorder->break_cause = CAUSE_NONE;
    archiver_add(recorder->archiver, set->setup, &record);
}

static void cut(struct recorder *recorder, const struct reading *reading, bool is_last) {
    const bool goes_on = recorder->base.tallies && recorder->epoch == reading->summary.epoch;
    if (goes_on && reading->time_ns <= recorder->base.moment.time_ns)
        return;
    struct history_row row = history_row_of(recorder->set->spec->plan, reading);
    if (goes_on)
        add_record(recorder, reading, &row, is_last);
    history_row_done(&recorder->base);
    recorder->base = row;
    recorder->epoch = reading->summary.epoch;
    roster_drop_until(&recorder->forgotten, reading->time_ns);
}

static void on_reading(struct waiter *waiter, struct reading *reading) {
    struct recorder *recorder = CONTAINER_OF(waiter, struct recorder, waiter);
    recorder->is_waiting = false;
    if (!reading)
        return;
    const bool is_first = !recorder->base.tallies;
    history_add(&recorder->set->history, recorder->set->spec->plan, reading);
    cut(recorder, reading, false);
    if (is_first)
        recorder_resume(recorder);
}

static void ask(struct recorder *recorder, uint64_t not_before_ns) {
    struct set *set = recorder->set;
    if (recorder->is_waiting || set->async.closing)
        return;
    recorder->is_waiting = true;
    /* A cgroup that is found only after a cut would leave no mark on the time before it. */
    set->async.wants_update |= not_before_ns > 0 && set->async.meter->counters.kind == METER_CGROUPS;
    set_request(set, &recorder->waiter,
                &(struct demand){.not_before_ns = not_before_ns, .settle_after_ns = NEVER_SETTLE});
}

static void on_tick(struct alarm *alarm) {
    struct recorder *recorder = CONTAINER_OF(alarm, struct recorder, tick);
    const uint64_t tick_ns = alarm->due_ns;
    alarm_set_aligned(alarm, recorder->set->spec->archive_interval_ns);
    /* Only the open archive can tell where the last daemon left off, and an earlier cut would make that time a hole. */
    if (recorder->break_cause != CAUSE_STOPPED || !archiver_is_opening(recorder->archiver))
        ask(recorder, tick_ns);
}

static void on_forgotten(struct set_follower *follower, struct reading *reading) {
    struct recorder *recorder = CONTAINER_OF(follower, struct recorder, follower);
    if (recorder->forgotten.count < MOST_FORGOTTEN)
        roster_add(&recorder->forgotten, recorder->set->spec->plan, reading, true);
    else
        recorder->forgotten.whole_since_ns = reading->time_ns;
}

static void finish(struct set_follower *follower, struct reading *last) {
    struct recorder *recorder = CONTAINER_OF(follower, struct recorder, follower);
    if (last && recorder->base.tallies)
        cut(recorder, last, true);
    recorder->set->recorder = NULL;
    set_unfollow(follower);
    alarm_cancel(&recorder->tick);
    waiter_cancel(&recorder->waiter);
    history_row_done(&recorder->base);
    roster_done(&recorder->forgotten);
    free(recorder);
}

void recorder_start(struct set *set, struct archiver *archiver, enum cause break_cause) {
    struct meter_pool *pool = set->home->pool;
    struct recorder *recorder = set->recorder = xcalloc(1, sizeof(*recorder));
    *recorder = (struct recorder){.set = set,
                                  .archiver = archiver,
                                  .follower = {.forgotten = on_forgotten, .closed = finish},
                                  .waiter.ready = on_reading,
                                  .forgotten.whole_since_ns = set->async.last ? meter_pool_now(pool) : 0,
                                  .break_cause = break_cause};
    alarm_init(&recorder->tick, pool->loop, pool->kernel, on_tick);
    set_follow(set, &recorder->follower);
    recorder_amend(recorder);
}

void recorder_amend(struct recorder *recorder) {
    const struct set_spec *spec = recorder->set->spec;
    if (spec->archive_ns == 0) {
        finish(&recorder->follower, recorder->set->public);
        return;
    }
    recorder->keep_ns = spec->archive_ns;
    alarm_set_aligned(&recorder->tick, spec->archive_interval_ns);
    if (!recorder->base.tallies)
        ask(recorder, 0);
}

void recorder_resume(struct recorder *recorder) {
    const struct set *set = recorder->set;
    const struct archived_set *archived = archiver_find_set(recorder->archiver, set_name(set));
    if (recorder->break_cause != CAUSE_STOPPED || !recorder->base.tallies || !archived ||
        archived->epoch != recorder->epoch || archived->last_ns >= recorder->base.moment.time_ns)
        return;
    const size_t row = history_count_before(&set->history, archived->last_ns);
    if (row >= history_count(&set->history, set->public) ||
        history_moment(&set->history, row).time_ns != archived->last_ns)
        return;

    AUTO(history_rows_done) struct history_rows rows = {0};
    history_copy_row(&set->history, row, (struct history_filter){.with_cgroups = true}, &rows);
    history_row_done(&recorder->base);
    recorder->base = rows.items[--rows.count];
    /* The cuts that were missed are made up for by one. */
    const uint64_t interval_ms = set->spec->archive_interval_ns / NS_PER_MS;
    if (recorder->base.moment.realtime_ms / interval_ms != set->public->realtime_ms / interval_ms)
        ask(recorder, 0);
}
