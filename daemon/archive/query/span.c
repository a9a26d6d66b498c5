#include "archive/query/span.h"

#include <math.h>

#include "common/digest.h"
#include "totals/evaluate.h"

/* One answer ends with the window in which it passes any of these. */
enum {
    MOST_WINDOWS = 3600,
    MOST_ENTRIES = 50000,
    MOST_AMOUNTS_READ = 4000000
};

/* A job that ran before a hole is found again within this time of its end. */
enum {
    FINDING_MS = 1000
};

struct hole {
    uint64_t from_ms, until_ms;
    enum cause cause;
};

/* The time in which an event was not recorded at all. */
struct absence {
    uint64_t length_ns;
    enum cause cause;
};

struct reader {
    struct walk walk;
    const struct span_request *request;
    struct span *span;
    const struct plan *plan;
    struct error *error;
    int result;
    size_t **places; /* of each stretch's events in the plan; SIZE_MAX for those that it lacked */
    bool *is_known;  /* for each stretch: the set may have had cgroups that match */
    size_t n_entries, n_amounts_read, kept_bytes;
    size_t sort_event;
    const struct plan_metric *sort_metric;

    /* The window that is being filled. */
    bool is_open, whole_cpus;
    uint64_t window;
    struct period sum;
    struct absence *absences;
    struct hole *holes;
    size_t n_holes;
    struct span_parts parts;
};

static void reader_done(struct reader *reader) {
    for (size_t i = 0; reader->places && i < reader->span->timeline.count; i++)
        free(reader->places[i]);
    free(reader->places);
    free(reader->is_known);
    free(reader->absences);
    free(reader->holes);
    period_done(&reader->sum);
    span_parts_done(&reader->parts);
}

static void window_done(struct span_window *window) {
    sums_done(&window->sums);
    reading_unref(TAKE(window->reading));
}

void span_done(struct span *span) {
    for (size_t i = 0; i < span->n_windows; i++)
        window_done(&span->windows[i]);
    free(span->windows);
    event_union_done(&span->events);
    timeline_done(&span->timeline);
    if (span->charged_bytes > 0)
        account_refund(span->account, RESOURCE_HELD_BYTES, span->charged_bytes);
    *span = (struct span){0};
}

static bool charge(struct reader *reader, size_t more_bytes) {
    const size_t due = minus(reader->kept_bytes + reader->parts.bytes + more_bytes, reader->span->charged_bytes);
    if (due > 0 && reader->result == 0) {
        reader->result = account_charge(reader->span->account, RESOURCE_HELD_BYTES, due, reader->error);
        reader->span->charged_bytes += reader->result == 0 ? due : 0;
    }
    return reader->result == 0;
}

void span_sums_init(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
                    const struct sums *now) {
    sums_init(ret, plan, reading, by, NULL);
    ret->typed_as_totals = true;
    for (size_t part = 0; ret->typed && now && now->typed && part <= ret->n_parts; part++)
        memcpy(sums_typed(ret, &ret->entries[part * plan->n_events], 0), now->typed,
               now->plan->n_events * plan->n_core_types * sizeof(*ret->typed));
}

/* Times are summed over CPUs, so a hole is made as wide as what was counted beside it. */
static void book_absence(struct amount *amount, struct absence absence, uint64_t window_ns) {
    const double recorded_ns = (double)minus(window_ns, absence.length_ns);
    const double width = (double)(amount->tally.covered_ns + amount->tally.missing_ns) / recorded_ns;
    const double length_ns = (double)absence.length_ns * (isfinite(width) && width > 0 ? width : 1);
    amount_miss(amount, absence.cause, (uint64_t)MIN(length_ns, (double)INT64_MAX / 2));
}

static struct absence absence_of_part(const struct reader *reader, const struct span_part *part) {
    struct absence absence = {0};
    for (size_t i = 0; i < reader->n_holes; i++) {
        const struct hole *hole = &reader->holes[i];
        if (part->start_ms <= hole->until_ms + FINDING_MS && part->end_ms >= hole->from_ms)
            absence = (struct absence){absence.length_ns + (hole->until_ms - hole->from_ms) * NS_PER_MS, hole->cause};
    }
    return absence;
}

/* Cgroups that have no line are known not to have run. */
static struct amount idle_like(const struct amount *of_set) {
    const bool failed = of_set->present && !of_set->opened;
    return (struct amount){.cause = failed ? of_set->cause : CAUSE_NONE, .present = true, .opened = !failed};
}

static void settle_amounts(struct reader *reader) {
    const struct plan *plan = reader->plan;
    const uint64_t window_ns = reader->sum.length_ns;
    for (size_t event = 0; event < plan->n_events; event++) {
        if (plan->events[event].unsupported)
            continue;
        struct amount *total = &reader->sum.totals[event];
        const struct amount idle = idle_like(total);
        if (job_filter_selects(&reader->request->filter))
            *total = reader->parts.totals[event].present ? reader->parts.totals[event] : idle;
        if (reader->absences[event].cause)
            book_absence(total, reader->absences[event], window_ns);
        for (size_t i = 0; i < reader->parts.n_listed; i++)
            if (!reader->parts.listed[i]->amounts[event].present)
                reader->parts.listed[i]->amounts[event] = idle;
    }
    for (size_t i = 0; reader->n_holes > 0 && i < reader->parts.n_listed; i++) {
        const struct absence absence = absence_of_part(reader, reader->parts.listed[i]);
        for (size_t event = 0; absence.cause && event < plan->n_events; event++)
            if (!plan->events[event].unsupported)
                book_absence(&reader->parts.listed[i]->amounts[event], absence, window_ns);
    }
}

static struct reading *reading_of(const struct reader *reader, struct span_part *const *parts, size_t count) {
    AUTO_FREE struct scope_totals *scopes = xcalloc(1 + count, sizeof(*scopes));
    AUTO_FREE struct life *lives = xcalloc(count, sizeof(*lives));
    AUTO_FREE const struct scope_totals **pointers = xcalloc(1 + count, sizeof(*pointers));
    pointers[0] = &scopes[0];
    for (size_t i = 0; i < count; i++) {
        lives[i].uid = parts[i]->uid;
        scopes[1 + i] =
            (struct scope_totals){.id = 1 + i,
                                  .name = parts[i]->name,
                                  .nested = parts[i]->nested,
                                  .ended_ns = parts[i]->end_ms < reader->sum.end_ms && !parts[i]->is_cut_off,
                                  .lives = {(char *)&lives[i], sizeof(*lives)}};
        pointers[1 + i] = &scopes[1 + i];
    }

    /* The totals of two spans with one start can be subtracted. */
    const struct meter_summary summary = {.epoch = digest(EMPTY_DIGEST, &reader->sum.start_ms, sizeof(uint64_t)),
                                          .whole_cpus =
                                              reader->whole_cpus && !job_filter_selects(&reader->request->filter)};
    struct reading *reading = reading_new(&summary, 0, pointers, 1 + count);
    reading->realtime_ms = reader->sum.end_ms;
    return reading;
}

static struct span_window window_of(const struct reader *reader, size_t n_parts) {
    const struct plan *plan = reader->plan;
    struct span_window window = {reader->sum.start_ms, reader->sum.end_ms, reader->sum.length_ns,
                                 reading_of(reader, reader->parts.listed, n_parts)};
    span_sums_init(&window.sums, plan, window.reading, reader->request->by_cgroup ? BY_CGROUP : BY_NOTHING,
                   reader->request->now);
    window.sums.loads[0] = reader->sum.load;
    for (size_t i = 0; i < reader->n_holes; i++)
        window.sums.unkept_ns += (reader->holes[i].until_ms - reader->holes[i].from_ms) * NS_PER_MS;
    for (size_t event = 0; event < plan->n_events; event++) {
        *sums_total(&window.sums, event) = amount_entry(&reader->sum.totals[event], window.reading->summary.whole_cpus);
        for (size_t part = 0; part < n_parts; part++)
            *sums_entry(&window.sums, event, part) = amount_entry(&reader->parts.listed[part]->amounts[event], false);
    }
    return window;
}

struct ranked {
    double key;
    struct span_part *part;
};

static int compare_ranks(const void *a, const void *b) {
    const struct ranked *first = a, *second = b;
    return first->key != second->key ? (first->key > second->key ? -1 : 1)
                                     : strcmp(first->part->name, second->part->name);
}

static double metric_of(const struct span_window *window, size_t part, const struct plan_metric *metric) {
    AUTO(evaluation_done) struct evaluation evaluation;
    evaluation_init(&evaluation, &window->sums, part, window->length_ns);
    struct formula_result result;
    evaluation_run(&evaluation, metric, &result);
    return result.present ? result.value : -(double)INFINITY;
}

static void rank_parts(struct reader *reader) {
    const size_t count = reader->parts.n_listed;
    AUTO(window_done) struct span_window all = reader->sort_metric ? window_of(reader, count) : (struct span_window){0};
    AUTO_FREE struct ranked *ranks = xcalloc(count, sizeof(*ranks));
    for (size_t i = 0; i < count; i++) {
        struct span_part *part = reader->parts.listed[i];
        ranks[i] = (struct ranked){reader->sort_metric ? metric_of(&all, i, reader->sort_metric)
                                                       : (double)part->amounts[reader->sort_event].tally.value,
                                   part};
    }
    qsort(ranks, count, sizeof(*ranks), compare_ranks);
    for (size_t i = 0; i < count; i++)
        reader->parts.listed[i] = ranks[i].part;
}

static void close_window(struct reader *reader) {
    const struct span_request *request = reader->request;
    const size_t n_parts = request->by_cgroup ? MIN(reader->parts.n_listed, request->top ?: SIZE_MAX) : 0;
    /* An entry, and then its text. */
    const size_t part_bytes = (reader->plan->n_events + reader->plan->n_metrics) * (sizeof(struct entry) + 32) + 256;
    reader->is_open = false;
    reader->kept_bytes += sizeof(struct reading) + (1 + n_parts) * part_bytes;
    if (!charge(reader, reader->sort_metric ? reader->parts.n_listed * part_bytes : 0))
        return;
    span_parts_end_window(&reader->parts);
    settle_amounts(reader);
    if (request->by_cgroup && request->in_steps)
        rank_parts(reader);
    *APPEND(reader->span->windows, reader->span->n_windows) = window_of(reader, n_parts);
    /* With parts, a window is a whole reading in the reply, and each of its totals as long as some ten numbers. */
    reader->n_entries += ((request->by_cgroup ? 10 : 1) + n_parts) * (reader->plan->n_events + reader->plan->n_metrics);
}

/* Returns false if the answer ends before WINDOW. */
static bool enter_window(struct reader *reader, uint64_t window, uint64_t from_ms) {
    if (reader->is_open && window == reader->window)
        return true;
    if (reader->is_open)
        close_window(reader);
    if (reader->span->n_windows == MOST_WINDOWS || reader->n_entries > MOST_ENTRIES ||
        reader->n_amounts_read > MOST_AMOUNTS_READ)
        reader->span->next_ms = from_ms;
    if (reader->result < 0 || reader->span->next_ms)
        return false;

    reader->is_open = reader->whole_cpus = true;
    reader->window = window;
    period_done(&reader->sum);
    period_init(&reader->sum, reader->plan->n_events);
    reader->sum.start_ms = from_ms;
    memset(reader->absences, 0, reader->plan->n_events * sizeof(*reader->absences));
    free(TAKE(reader->holes));
    reader->n_holes = 0;
    span_parts_begin_window(&reader->parts);
    return true;
}

static void note_absence(struct absence *absence, enum cause cause, uint64_t length_ns) {
    *absence = (struct absence){absence->length_ns + length_ns, cause};
}

static bool on_hole(struct walk *walk, uint64_t window, uint64_t from_ms, uint64_t until_ms, enum cause cause) {
    struct reader *reader = CONTAINER_OF(walk, struct reader, walk);
    if (!enter_window(reader, window, from_ms))
        return false;
    const uint64_t length_ns = MAX((until_ms - from_ms) * NS_PER_MS, 1);
    reader->sum.end_ms = until_ms;
    reader->sum.length_ns += length_ns;
    *APPEND(reader->holes, reader->n_holes) = (struct hole){from_ms, until_ms, cause};
    for (size_t event = 0; event < reader->plan->n_events; event++)
        note_absence(&reader->absences[event], cause, length_ns);
    return true;
}

static bool on_period(struct walk *walk, uint64_t window, const struct stretch *stretch, const struct period *period) {
    struct reader *reader = CONTAINER_OF(walk, struct reader, walk);
    const struct plan *plan = reader->plan;
    if (!enter_window(reader, window, stretch_time(stretch, period->start_ms)))
        return false;
    const size_t index = (size_t)(stretch - reader->span->timeline.stretches);
    const size_t *places = reader->places[index];
    reader->sum.end_ms = stretch_time(stretch, period->end_ms);
    reader->sum.length_ns += period->length_ns;
    load_add(&reader->sum.load, period->load);
    reader->whole_cpus &= stretch->run.whole_cpus;
    reader->n_amounts_read += (period->n_lines + 8) * period->n_events;

    AUTO_FREE bool *is_there = xcalloc(plan->n_events, sizeof(*is_there));
    for (size_t i = 0; i < period->n_events; i++)
        if (places[i] != SIZE_MAX) {
            amount_add(&reader->sum.totals[places[i]], &period->totals[i], &plan->events[places[i]]);
            is_there[places[i]] = true;
        }
    if (walk->with_jobs)
        span_parts_add(&reader->parts, stretch, period, places);

    for (size_t event = 0; event < plan->n_events; event++) {
        if (!is_there[event] || !reader->is_known[index])
            note_absence(&reader->absences[event], CAUSE_NOT_IN_SET, period->length_ns);
        for (size_t i = 0; !is_there[event] && !plan->events[event].unsupported && i < reader->parts.n_listed; i++)
            if (reader->parts.listed[i]->period == reader->parts.period)
                amount_miss(&reader->parts.listed[i]->amounts[event], CAUSE_NOT_IN_SET, period->length_ns);
    }
    return charge(reader, 0);
}

static void place_events(struct reader *reader) {
    struct span *span = reader->span;
    event_union_init(&span->events, reader->request->now ? reader->request->now->plan : NULL);
    reader->places = xcalloc(span->timeline.count, sizeof(*reader->places));
    for (size_t i = 0; i < span->timeline.count; i++)
        timeline_load_events(&span->timeline, &span->timeline.stretches[i]);
    /* The latest meaning of a name keeps it. */
    for (size_t i = span->timeline.count; i-- > 0;) {
        const struct plan *plan = span->timeline.stretches[i].plan;
        reader->places[i] = event_union_add(&span->events, plan);
        for (size_t event = 0; event < plan->n_events; event++)
            if (plan->events[event].unsupported)
                reader->places[i][event] = SIZE_MAX;
    }
    reader->plan = &span->events.plan;
}

static bool has_matching_gap(const struct reader *reader, const struct stretch *stretch) {
    const struct period *period = stretch->record ? &stretch->record->period : NULL;
    for (size_t i = 0; period && reader->request->filter.owner == NO_OWNER && i < period->n_gaps; i++)
        if (!period->gaps[i].below && cgroup_globs_match(reader->request->filter.globs, period->gaps[i].name))
            return true;
    return false;
}

/* That a cgroup did nothing is known only where the set would have counted it. Returns false if it never was. */
static bool find_matches(struct reader *reader) {
    const struct timeline *timeline = &reader->span->timeline;
    const struct stretch *stretches = timeline->stretches;
    bool any = false;
    reader->is_known = xcalloc(timeline->count, sizeof(*reader->is_known));
    for (size_t i = 0; i < timeline->count; i++) {
        if (!reader->request->filter.globs)
            reader->is_known[i] = !job_filter_selects(&reader->request->filter) || stretches[i].run.has_cgroups;
        else if (i > 0 && stretches[i - 1].run.epoch == stretches[i].run.epoch)
            reader->is_known[i] = reader->is_known[i - 1];
        else
            reader->is_known[i] = span_parts_are_known(&reader->parts, &stretches[i]);
        any |= reader->is_known[i] || !reader->request->filter.globs;
    }
    for (size_t i = 0; reader->request->filter.globs && i < timeline->count; i++) {
        if (reader->is_known[i] || !has_matching_gap(reader, &stretches[i]))
            continue;
        for (size_t k = 0; k < timeline->count; k++)
            reader->is_known[k] |= stretches[k].run.epoch == stretches[i].run.epoch;
        any = true;
    }
    return any;
}

static bool find_sort(struct reader *reader) {
    const char *name = reader->request->sort;
    for (size_t i = 0; name && i < reader->plan->n_metrics; i++)
        if (strcasecmp(reader->plan->metrics[i].name, name) == 0)
            reader->sort_metric = &reader->plan->metrics[i];
    for (; name && reader->sort_event < reader->plan->n_events; reader->sort_event++)
        if (streq(reader->plan->events[reader->sort_event].name, name))
            return true;
    return !name || reader->sort_metric;
}

static void choose_steps(struct reader *reader) {
    static const uint64_t round_ms[] = {10000, 60000, 600000, 3600000, 86400000};
    const struct span_request *request = reader->request;
    const struct timeline *timeline = &reader->span->timeline;
    const struct stretch *first = &timeline->stretches[0], *last = &timeline->stretches[timeline->count - 1];
    const uint64_t length_ms = minus(MIN(request->until_ms, stretch_time(last, last->run.last_ms)),
                                     MAX(request->since_ms, stretch_time(first, first->run.first_ms)));
    uint64_t step_ms = request->step_ms ?: request->least_step_ms ?: level_ms[last->run.level];
    for (size_t i = 0; !request->step_ms && length_ms / step_ms > MOST_WINDOWS && i < ARRAY_SIZE(round_ms); i++)
        step_ms = MAX(step_ms, round_ms[i]);
    step_ms += request->unit_ms > 0 ? (request->unit_ms - step_ms % request->unit_ms) % request->unit_ms : 0;
    reader->span->step_ms = reader->walk.step_ms = step_ms;
    reader->walk.origin_ms = request->since_ms - (request->step_ms ? 0 : request->since_ms % step_ms);
}

int span_read(struct span *ret, const struct span_request *request, struct error *error) {
    *ret = (struct span){.account = request->account};
    struct timeline *timeline = &ret->timeline;
    timeline_init(timeline, request->past);
    ret->first_ms = timeline_first_ms(timeline);
    ret->last_ms = timeline_last_ms(timeline);
    if (!timeline_narrow(timeline, request->since_ms, request->until_ms))
        return -ENODATA;
    ret->clock_step_ms = timeline->stretches[0].shift_ms - timeline->stretches[timeline->count - 1].shift_ms;
    if (llabs(ret->clock_step_ms) < LEAST_STEP_MS)
        ret->clock_step_ms = 0;

    AUTO(reader_done)
    struct reader reader = {.walk = {request->since_ms, request->until_ms,
                                     .with_jobs = request->by_cgroup || job_filter_selects(&request->filter),
                                     .on_period = on_period, .on_hole = on_hole},
                            .request = request,
                            .span = ret,
                            .error = error};
    place_events(&reader);
    reader.absences = xcalloc(reader.plan->n_events, sizeof(*reader.absences));
    reader.parts = (struct span_parts){request->past, reader.plan, request->filter};
    if (reader.plan->n_events == 0)
        return -ENODATA;
    if (!find_matches(&reader))
        return -ESRCH;
    if (!find_sort(&reader))
        return -ENOKEY;
    if (request->in_steps)
        choose_steps(&reader);
    reader.walk.since_ms = MAX(request->since_ms, MIN(request->from_ms, request->until_ms - 1));

    timeline_walk(timeline, &reader.walk);
    if (reader.is_open)
        close_window(&reader);
    return reader.result < 0 ? reader.result : ret->n_windows > 0 ? 0 : -ENODATA;
}
