#include "archive/record.h"

static void known_life_done(struct known_life *known) {
    free(known->job.cgroup);
    free(known->from);
    free(known->until);
}

void roster_done(struct roster *roster) {
    for (size_t i = 0; i < roster->count; i++)
        known_life_done(&roster->lives[i]);
    free(TAKE(roster->lives));
    roster->count = 0;
}

static void add_copy(struct roster *roster, const struct known_life *known, size_t n_events) {
    struct known_life *copy = APPEND(roster->lives, roster->count);
    *copy = *known;
    copy->job.cgroup = xstrdup(known->job.cgroup);
    copy->from = xmemdup(known->from, n_events * sizeof(*known->from));
    copy->until = xmemdup(known->until, n_events * sizeof(*known->until));
}

static void drop_if(struct roster *roster, bool (*goes)(const struct known_life *known, const void *context),
                    const void *context) {
    AUTO_FREE struct known_life *lives = TAKE(roster->lives);
    const size_t count = roster->count;
    roster->count = 0;
    for (size_t i = 0; i < count; i++)
        if (goes(&lives[i], context))
            known_life_done(&lives[i]);
        else
            *APPEND(roster->lives, roster->count) = lives[i];
}

static bool is_in_reading(const struct known_life *known, const void *reading) {
    const struct scope_totals *scope = reading_find_scope(reading, known->job.scope_id);
    return scope && (scope->lives.length == 0 || life_at(&scope->lives, 0)->start_ns <= known->job.life.start_ns);
}

static bool was_gone_by(const struct known_life *known, const void *time_ns) {
    return known->gone_ns <= *(const uint64_t *)time_ns;
}

void roster_add(struct roster *roster, const struct plan *plan, const struct reading *reading, bool is_forgotten) {
    /* A reading may still have lives that have been forgotten since, and they must not be here twice. */
    if (!is_forgotten)
        drop_if(roster, is_in_reading, reading);
    AUTO(sums_done) struct sums sums;
    sums_init(&sums, plan, reading, BY_CGROUP, NULL);
    AUTO_FREE struct tally *tallies = xcalloc(plan->n_events, sizeof(*tallies));
    for (size_t part = 0; part < sums.n_parts; part++) {
        const struct scope_totals *scope = reading_find_scope(reading, (uint64_t)sums.parts[part].key);
        struct known_life known = {{scope->name, scope->id, {.uid = NO_OWNER}, scope->nested, .is_rest = true},
                                   .gone_ns = is_forgotten ? reading->time_ns : 0,
                                   .from = tallies,
                                   .until = sums_entry(&sums, 0, part)};
        if (scope->lives.length == 0) {
            memset(tallies, 0, plan->n_events * sizeof(*tallies));
            add_copy(roster, &known, plan->n_events);
        }
        LIFE_FOREACH(life, &scope->lives) {
            const struct buffer base = life_base(life), end = life_end_cells(scope, life);
            known.job.life = *life;
            known.job.is_rest = false;
            cells_sum_by_event(&end, plan, tallies);
            for (size_t event = 0; event < plan->n_events; event++)
                known.until[event].tally = tallies[event];
            cells_sum_by_event(&base, plan, tallies);
            add_copy(roster, &known, plan->n_events);
        }
    }
}

void roster_copy(struct roster *ret, const struct roster *roster, size_t n_events) {
    *ret = (struct roster){.whole_since_ns = roster->whole_since_ns};
    for (size_t i = 0; i < roster->count; i++)
        add_copy(ret, &roster->lives[i], n_events);
}

void roster_drop_until(struct roster *roster, uint64_t time_ns) {
    roster->whole_since_ns = MAX(roster->whole_since_ns, time_ns);
    drop_if(roster, was_gone_by, &time_ns);
}

/* By cgroup and then by start, with each cgroup's rest last. */
static int compare_starts(const void *a, const void *b) {
    const struct job_info *first = a, *second = b;
    return compare_uint64(&first->scope_id, &second->scope_id)
               ?: (first->is_rest - second->is_rest) ?: compare_uint64(&first->life.start_ns, &second->life.start_ns);
}

static int compare_lives(const void *a, const void *b) {
    const struct job_info *first = a, *second = b;
    return compare_starts(a, b)
               ?: compare_uint64(&(uint64_t){first->life.end_ns ?: UINT64_MAX},
                                 &(uint64_t){second->life.end_ns ?: UINT64_MAX});
}

/* The totals that a cgroup had in ROW. LAST is its latest life. */
static struct tally total_in(const struct history_row *row, const struct tally *found, const struct known_life *last,
                             size_t event) {
    if (found)
        return found[event];
    return last->gone_ns && last->gone_ns <= row->moment.time_ns ? last->until[event].tally : (struct tally){0};
}

/* Adds a job, and a line for it unless its TALLIES are empty. */
static void add_job(struct record *record, const struct known_life *known, const struct job_info *job,
                    const struct tally *tallies) {
    static const struct tally nothing;
    const size_t n_events = record->plan->n_events, number = record->n_jobs;
    bool counted = false;
    for (size_t event = 0; event < n_events; event++)
        counted |= memcmp(&tallies[event], &nothing, sizeof(nothing)) != 0;
    if (job->is_rest && !counted)
        return;

    record->job_totals = array_grow(record->job_totals, number, n_events * sizeof(*record->job_totals));
    *APPEND(record->jobs, record->n_jobs) = *job;
    record->jobs[number].cgroup = xstrdup(job->cgroup);
    struct amount *amounts = record->job_totals + number * n_events;
    for (size_t event = 0; counted && event < n_events; event++)
        amounts[event] = amount_of(&known->until[event], &tallies[event], record->period.length_ns);
    if (counted)
        period_add_line(&record->period, number, amounts);

    for (size_t event = 0; event < n_events; event++) {
        struct tally whole = known->until[event].tally;
        tally_subtract(&whole, &known->from[event]);
        amounts[event] = amount_of(&known->until[event], &whole, 1);
        if (job->life.begun_late && amounts[event].present)
            amount_miss(&amounts[event], CAUSE_FOUND_LATE, LATE_BEGINNING_NS);
    }
    if (job->life.begun_late && job->life.uid != NO_OWNER && job->life.start_ns > record->start_ns &&
        job->life.start_ns <= record->end_ns)
        period_add_gap(&record->period,
                       &(struct period_gap){job->cgroup, LATE_BEGINNING_NS, job->life.uid, CAUSE_FOUND_LATE});
}

/* Divides what one cgroup counted among its LIVES. */
static void add_cgroup(struct record *record, const struct known_life *lives, size_t count,
                       const struct history_row *earlier, const struct history_row *later) {
    const size_t n_events = record->plan->n_events;
    const struct known_life *last = &lives[count - 1];
    const struct tally *found_before = history_row_find(earlier, last->job.scope_id, n_events);
    const struct tally *found_after = history_row_find(later, last->job.scope_id, n_events);
    AUTO_FREE struct tally *before = xcalloc(4 * n_events, sizeof(*before));
    struct tally *after = before + n_events, *rest = after + n_events, *own = rest + n_events;
    for (size_t event = 0; event < n_events; event++) {
        before[event] = total_in(earlier, found_before, last, event);
        after[event] = total_in(later, found_after, last, event);
        rest[event] = tally_between(&after[event], &before[event], &after[event]);
    }

    for (const struct known_life *known = lives; known <= last; known++) {
        if (known->job.is_rest || (!found_after && known->job.life.start_ns > record->end_ns))
            continue;
        for (size_t event = 0; event < n_events; event++) {
            const struct tally *from = &known->from[event], *until = &known->until[event].tally;
            const struct tally at_start = tally_between(&before[event], from, until);
            const struct tally at_end = tally_between(&after[event], from, until);
            own[event] = tally_between(&at_end, &at_start, &at_end);
            rest[event] = tally_between(&rest[event], &own[event], &rest[event]);
        }
        add_job(record, known, &known->job, own);
    }
    const struct job_info nobodys = {last->job.cgroup, last->job.scope_id, {.uid = NO_OWNER}, last->job.nested, true};
    add_job(record, last, &nobodys, rest);
}

static void add_gaps(struct record *record, const struct scope_totals *root, const struct roster *roster) {
    const bool misses_some = record->start_ns < roster->whole_since_ns;
    /* What was forgotten before the roster was whole had ended by then. */
    GAP_FOREACH(gap, &root->gaps) {
        const uint64_t overlap = gap_overlap(gap, record->start_ns, record->end_ns);
        if (overlap > 0 &&
            (gap->cause != CAUSE_FORGOTTEN || (misses_some && (gap->below || gap->until_ns <= roster->whole_since_ns))))
            period_add_gap(&record->period, &(struct period_gap){gap->name, overlap, NO_OWNER, gap->cause, gap->below});
    }
    LIFE_FOREACH(note, &root->lives) {
        const struct gap lost = {note->start_ns, MIN(note->end_ns, roster->whole_since_ns)};
        const uint64_t overlap =
            misses_some && lost.from_ns <= lost.until_ns ? gap_overlap(&lost, record->start_ns, record->end_ns) : 0;
        if (overlap > 0)
            period_add_gap(&record->period,
                           &(struct period_gap){(char *)"/", overlap, note->uid, CAUSE_FORGOTTEN, true});
    }
}

static void set_times(struct record *record, struct moment start, struct moment end) {
    struct period *period = &record->period;
    record->start_ns = start.time_ns;
    record->end_ns = end.time_ns;
    period->length_ns = end.time_ns - start.time_ns;
    period->start_ms = start.realtime_ms;
    period->end_ms = end.realtime_ms;

    const uint64_t start_by_later_clock = minus(end.realtime_ms, period->length_ns / NS_PER_MS);
    const int64_t step_ms = (int64_t)(start_by_later_clock - start.realtime_ms);
    if (llabs(step_ms) >= LEAST_STEP_MS || end.realtime_ms < start.realtime_ms)
        period->start_ms = start_by_later_clock;
    period->first_at = period->last_at = (period->start_ms + period->end_ms) / 2;
    period->load = end.load;
    load_subtract(&period->load, start.load);
}

void record_init(struct record *ret, const struct record_source *source, const struct history_row *earlier,
                 const struct history_row *later) {
    const struct plan *plan = source->plan;
    const struct meter_summary *summary = &source->reading->summary;
    *ret = (struct record){source->set, plan, summary->epoch, .whole_cpus = summary->whole_cpus,
                           .has_cgroups = source->has_cgroups};
    period_init(&ret->period, plan->n_events);
    set_times(ret, earlier->moment, later->moment);

    AUTO(sums_done) struct sums now;
    sums_init(&now, plan, source->reading, BY_NOTHING, NULL);
    for (size_t event = 0; event < plan->n_events; event++) {
        struct tally tally = later->tallies[event];
        tally_subtract(&tally, &earlier->tallies[event]);
        if (plan->events[event].gauge) {
            tally.value = later->tallies[event].value;
            tally.raw = later->tallies[event].raw;
        }
        ret->period.totals[event] = amount_of(sums_total(&now, event), &tally, ret->period.length_ns);
    }

    struct roster *roster = source->roster;
    if (!roster)
        return;
    if (roster->count > 1)
        qsort(roster->lives, roster->count, sizeof(*roster->lives), compare_lives);
    for (size_t first = 0, end = 0; first < roster->count; first = end) {
        while (end < roster->count && roster->lives[end].job.scope_id == roster->lives[first].job.scope_id)
            end++;
        add_cgroup(ret, &roster->lives[first], end - first, earlier, later);
    }
    add_gaps(ret, &source->reading->scopes[0], roster);
}

void record_done(struct record *record) {
    for (size_t i = 0; i < record->n_jobs; i++)
        free(record->jobs[i].cgroup);
    free(record->jobs);
    free(record->job_totals);
    period_done(&record->period);
    *record = (struct record){0};
}

const struct job_info *record_update_job(const struct record *record, uint64_t epoch, const struct job_info *job) {
    if (!record || record->epoch != epoch || record->n_jobs == 0 || job->is_rest)
        return job;
    return bsearch(job, record->jobs, record->n_jobs, sizeof(*job), compare_starts) ?: job;
}

size_t record_size(const struct record *record) {
    const size_t line = record->plan->n_events * sizeof(struct amount);
    return sizeof(*record) + (1 + record->n_jobs + record->period.n_lines) * line +
           (record->n_jobs + record->period.n_gaps) * (sizeof(struct job_info) + 64);
}
