#include "archive/query/timeline.h"

static bool is_on_disk(const struct runs *runs, const struct record *record) {
    for (size_t i = runs->count; i-- > 0;)
        if (run_overlaps(&runs->items[i], record))
            return true;
    return false;
}

void timeline_init(struct timeline *ret, const struct past *past) {
    *ret = (struct timeline){.past = past};
    AUTO(runs_done) struct runs runs = {0};
    if (past->sql)
        runs_load(&runs, past->sql, past->set);
    for (size_t i = 0; i < runs.count; i++)
        APPEND(ret->stretches, ret->count)->run = runs.items[i];

    for (size_t i = 0; i < past->n_records; i++) {
        const struct record *record = past->records[i];
        if (record->end_ns == record->start_ns || is_on_disk(&runs, record))
            continue;
        const struct run run =
            run_after(ret->count > 0 ? &ret->stretches[ret->count - 1].run : &(struct run){0}, record);
        *APPEND(ret->stretches, ret->count) = (struct stretch){run, record, .plan = record->plan};
    }
}

void timeline_done(struct timeline *timeline) {
    for (size_t i = 0; i < timeline->n_loaded; i++)
        plan_free(timeline->loaded[i]);
    free(timeline->loaded);
    free(timeline->stretches);
    *timeline = (struct timeline){0};
}

void timeline_load_events(struct timeline *timeline, struct stretch *stretch) {
    if (!stretch->plan && stretch > timeline->stretches && stretch[-1].run.epoch == stretch->run.epoch)
        stretch->plan = stretch[-1].plan;
    if (!stretch->plan)
        stretch->plan = *APPEND(timeline->loaded, timeline->n_loaded) =
            run_load_events(timeline->past->sql, stretch->run.id);
}

uint64_t timeline_first_ms(const struct timeline *timeline) {
    uint64_t first_ms = timeline->count > 0 ? LATEST_MS : 0;
    for (size_t i = 0; i < timeline->count; i++)
        first_ms = MIN(first_ms, timeline->stretches[i].run.first_ms);
    return first_ms;
}

uint64_t timeline_last_ms(const struct timeline *timeline) {
    uint64_t last_ms = 0;
    for (size_t i = 0; i < timeline->count; i++)
        last_ms = MAX(last_ms, timeline->stretches[i].run.last_ms);
    return last_ms;
}

static uint64_t hole_start(const struct stretch *stretch) {
    return stretch_time(stretch, minus(stretch->run.first_ms, stretch->run.lost_ms));
}

static bool overlaps(const struct stretch *stretch, uint64_t since_ms, uint64_t until_ms) {
    return hole_start(stretch) < until_ms && stretch_time(stretch, stretch->run.last_ms) > since_ms;
}

bool timeline_narrow(struct timeline *timeline, uint64_t since_ms, uint64_t until_ms) {
    struct stretch *stretches = timeline->stretches;
    size_t end = timeline->count;
    while (end > 0 && !overlaps(&stretches[end - 1], since_ms, until_ms))
        end--;
    if (end == 0)
        return false;

    size_t first = end - 1;
    for (; first > 0; first--) {
        stretches[first - 1].shift_ms = stretches[first].shift_ms + stretches[first].run.step_ms;
        if (!overlaps(&stretches[first - 1], since_ms, until_ms))
            break;
    }
    for (; until_ms == LATEST_MS && end < timeline->count; end++)
        stretches[end].shift_ms = stretches[end - 1].shift_ms - stretches[end].run.step_ms;
    timeline->count = end - first;
    memmove(stretches, stretches + first, timeline->count * sizeof(*stretches));
    return true;
}

struct walker {
    struct sql *sql;
    struct walk *walk;
    const struct stretch *stretch;
    bool has_met_any, is_over;
};

static uint64_t window_at(const struct walk *walk, uint64_t ms) {
    return walk->step_ms ? minus(ms, walk->origin_ms) / walk->step_ms : 0;
}

static void visit_hole(struct walker *walker) {
    struct walk *walk = walker->walk;
    const struct run *run = &walker->stretch->run;
    const uint64_t end_ms = stretch_time(walker->stretch, run->first_ms), until_ms = MIN(end_ms, walk->until_ms);
    uint64_t from_ms = MAX(hole_start(walker->stretch), walk->since_ms);
    if (!run->lost_cause || end_ms <= walk->since_ms || from_ms >= walk->until_ms)
        return;
    do {
        const uint64_t window = window_at(walk, from_ms);
        const uint64_t next_ms =
            walk->step_ms ? MIN(walk->origin_ms + (window + 1) * walk->step_ms, until_ms) : until_ms;
        walker->is_over = !walk->on_hole(walk, window, from_ms, next_ms, run->lost_cause);
        from_ms = next_ms;
    } while (!walker->is_over && from_ms < until_ms);
    walker->has_met_any = true;
}

static uint64_t window_of_own(const struct walker *walker, uint64_t own_at) {
    return window_at(walker->walk, stretch_time(walker->stretch, own_at));
}

static void visit_period(struct walker *walker, const struct period *period, uint64_t at) {
    walker->is_over = !walker->walk->on_period(walker->walk, window_of_own(walker, at), walker->stretch, period);
    walker->has_met_any = true;
}

/* The periods whose middles lie from FROM_AT up to UNTIL_AT, each from LEVEL or the coarsest below it that fits. */
static void walk_level(struct walker *walker, enum level level, uint64_t from_at,
                       uint64_t until_at) { // NOLINT(misc-no-recursion)
    const struct run *run = &walker->stretch->run;
    const bool has_finer = level > run->level;
    AUTO_ROWS *rows = SQL_SELECT(walker->sql,
                                 "SELECT id, first_at, last_at FROM periods WHERE run = ?1 AND level = ?2 AND first_at "
                                 "< ?4 AND first_at >= ifnull((SELECT first_at FROM periods WHERE run = ?1 AND level = "
                                 "?2 AND first_at <= ?3 ORDER BY first_at DESC LIMIT 1), ?3) AND last_at >= ?3 "
                                 "ORDER BY first_at",
                                 INT(run->id), INT(level), INT(from_at), INT(until_at));
    uint64_t next_at = from_at;
    while (!walker->is_over && sql_next(rows)) {
        const uint64_t first_at = (uint64_t)sql_int(rows, 1) & LATEST_MS,
                       last_at = (uint64_t)sql_int(rows, 2) & LATEST_MS;
        const uint64_t middle_at = (first_at + last_at) / 2;
        if (has_finer && next_at < first_at)
            walk_level(walker, level - 1, next_at, first_at);
        next_at = last_at + 1;

        const bool fits = first_at >= from_at && last_at < until_at &&
                          window_of_own(walker, first_at) == window_of_own(walker, last_at);
        if (!fits && has_finer &&
            SQL_RUN(walker->sql, "SELECT 1 FROM periods WHERE run = ? AND level = ? AND first_at = ?", INT(run->id),
                    INT(level - 1), INT(first_at))) {
            walk_level(walker, level - 1, MAX(first_at, from_at), MIN(next_at, until_at));
        } else if (!walker->is_over && middle_at >= from_at && middle_at < until_at) {
            AUTO(period_done) struct period period;
            run_load_period(walker->sql, sql_int(rows, 0), walker->stretch->plan->n_events, walker->walk->with_jobs,
                            &period);
            visit_period(walker, &period, middle_at);
        }
    }
    if (!walker->is_over && has_finer && next_at < until_at)
        walk_level(walker, level - 1, next_at, until_at);
}

static uint64_t own_time(const struct stretch *stretch, uint64_t ms) {
    return (uint64_t)MAX((int64_t)ms - stretch->shift_ms, 0);
}

static void walk_stretch(struct walker *walker, uint64_t from_at, uint64_t until_at) {
    const struct record *record = walker->stretch->record;
    if (!record)
        walk_level(walker, LEVEL_DAY, from_at, until_at);
    else if (record->period.first_at >= from_at && record->period.first_at < until_at)
        visit_period(walker, &record->period, record->period.first_at);
}

/* The finest that has OWN_MS. */
static void visit_period_around(struct walker *walker, uint64_t own_ms) {
    if (walker->stretch->record) {
        walk_stretch(walker, 0, LATEST_MS);
        return;
    }
    AUTO_ROWS *rows = SQL_SELECT(walker->sql,
                                 "SELECT first_at, last_at FROM periods WHERE run = ?1 AND level IN (0, 1, 2, 3) AND "
                                 "start_ms <= ?2 AND end_ms > ?2 ORDER BY level LIMIT 1",
                                 INT(walker->stretch->run.id), INT(own_ms));
    if (sql_next(rows))
        walk_stretch(walker, (uint64_t)sql_int(rows, 0), (uint64_t)sql_int(rows, 1) + 1);
}

void timeline_walk(struct timeline *timeline, struct walk *walk) {
    struct walker walker = {timeline->past->sql, walk};
    for (size_t i = 0; !walker.is_over && i < timeline->count; i++) {
        walker.stretch = &timeline->stretches[i];
        timeline_load_events(timeline, &timeline->stretches[i]);
        visit_hole(&walker);
        if (!walker.is_over)
            walk_stretch(&walker, own_time(walker.stretch, walk->since_ms), own_time(walker.stretch, walk->until_ms));
    }
    if (!walker.has_met_any && walker.stretch) {
        const struct run *run = &walker.stretch->run;
        visit_period_around(&walker, MAX(own_time(walker.stretch, walk->since_ms), run->first_ms));
    }
}
