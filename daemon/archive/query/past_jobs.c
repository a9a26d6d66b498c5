#include "archive/query/past_jobs.h"

#include "archive/period_format.h"

/* All that the archive has of one epoch. */
struct epoch_sum {
    struct walk walk;
    uint64_t epoch;
    struct period sum;
};

struct lister {
    const struct past_jobs_request *request;
    struct past_jobs *jobs;
    const struct record *live; /* the newest record, if the set is open */
    struct epoch_sum *sums;
    size_t n_sums;
    struct timeline span; /* the stretches that the span has */
    bool is_stepped;      /* the clock was, so that jobs cannot be found by it */
};

static void job_done(struct past_job *job) {
    free(job->info.cgroup);
    free(job->amounts);
}

void past_jobs_done(struct past_jobs *jobs) {
    for (size_t i = 0; i < jobs->count; i++)
        job_done(&jobs->items[i]);
    for (size_t i = 0; jobs->places && i < jobs->timeline.count + jobs->timeline.past->n_records; i++)
        free(jobs->places[i]);
    free(jobs->places);
    free(jobs->items);
    event_union_done(&jobs->events);
    timeline_done(&jobs->timeline);
    *jobs = (struct past_jobs){0};
}

/* By the time since boot. */
static bool ran_in_span(const struct lister *lister, const struct past_job *job) {
    const struct past_jobs_request *request = lister->request;
    for (const struct stretch *stretch = lister->span.stretches; stretch != lister->span.stretches + lister->span.count;
         stretch++) {
        if (stretch->run.epoch != job->epoch)
            continue;
        const int64_t boot_ms =
            (int64_t)(stretch_time(stretch, stretch->run.last_ms) - stretch->run.last_ns / NS_PER_MS);
        const int64_t start_ms = boot_ms + (int64_t)(job->info.life.start_ns / NS_PER_MS);
        return start_ms < (int64_t)request->until_ms &&
               (!job->info.life.end_ms ||
                start_ms + (int64_t)(job->length_ns / NS_PER_MS) >= (int64_t)request->since_ms);
    }
    return false;
}

static bool is_wanted(const struct lister *lister, const struct past_job *job) {
    const struct past_jobs_request *request = lister->request;
    const struct life *life = &job->info.life;
    const bool is_in_span =
        lister->is_stepped ? ran_in_span(lister, job)
                           : life->start_ms < request->until_ms && (!life->end_ms || life->end_ms >= request->since_ms);
    return is_in_span && lister->jobs->has_time && !job->info.is_rest && life->start_ms >= request->from_ms &&
           (request->uid == UINT64_MAX || request->uid == life->uid) &&
           job_filter_takes(&request->filter, job->info.cgroup, life->uid);
}

/* SOURCE is the number of a stretch, or after those, of a record. */
static void add_job(struct past_jobs *jobs, struct past_job job, const struct amount *amounts, const struct plan *plan,
                    size_t source) {
    if (!jobs->places[source])
        jobs->places[source] = event_union_add(&jobs->events, plan);
    job.info.cgroup = xstrdup(job.info.cgroup);
    job.amounts = xmemdup(amounts, plan->n_events * sizeof(*amounts));
    job.n_amounts = plan->n_events;
    job.places = jobs->places[source];
    job.rank = source;
    *APPEND(jobs->items, jobs->count) = job;
}

static bool add_to_epoch(struct walk *walk, UNUSED uint64_t window, const struct stretch *stretch,
                         const struct period *period) {
    period_add(&CONTAINER_OF(walk, struct epoch_sum, walk)->sum, period, stretch->plan);
    return true;
}

static bool pass_hole(UNUSED struct walk *walk, UNUSED uint64_t window, UNUSED uint64_t from_ms,
                      UNUSED uint64_t until_ms, UNUSED enum cause cause) {
    return true;
}

static const struct period *sum_epoch(struct lister *lister, const struct stretch *last) {
    for (size_t i = 0; i < lister->n_sums; i++)
        if (lister->sums[i].epoch == last->run.epoch)
            return &lister->sums[i].sum;

    struct epoch_sum *sum = APPEND(lister->sums, lister->n_sums);
    *sum = (struct epoch_sum){{0, LATEST_MS, .with_jobs = true, .on_period = add_to_epoch, .on_hole = pass_hole},
                              last->run.epoch};
    period_init(&sum->sum, last->plan->n_events);
    for (const struct stretch *stretch = lister->jobs->timeline.stretches; stretch <= last; stretch++) {
        struct stretch alone = {stretch->run, .plan = last->plan};
        if (stretch->run.epoch == sum->epoch)
            timeline_walk(&(struct timeline){lister->request->past, &alone, 1}, &sum->walk);
    }
    return &sum->sum;
}

/* The daemon died while it ran, or its totals are damaged. It has counted at least what its lines have. */
static void recover_totals(struct lister *lister, const struct stretch *stretch, uint64_t id, bool has_ended,
                           struct period *totals) {
    const struct period *sum = sum_epoch(lister, stretch);
    const uint64_t *line = sum->n_lines > 0 ? bsearch(&id, sum->jobs, sum->n_lines, sizeof(id), compare_uint64) : NULL;
    for (size_t event = 0; event < totals->n_events; event++) {
        totals->totals[event] = line ? period_line(sum, (size_t)(line - sum->jobs))[event] : (struct amount){0};
        if (!stretch->plan->events[event].unsupported)
            amount_miss(&totals->totals[event], has_ended ? CAUSE_NOT_ARCHIVED : CAUSE_STOPPED, 1);
    }
}

static int compare_run_id(const void *id, const void *stretch) {
    return compare_uint64(id, &(uint64_t){(uint64_t)((const struct stretch *)stretch)->run.id ?: UINT64_MAX});
}

static void add_row(struct lister *lister, struct sql_rows *rows) {
    struct timeline *timeline = &lister->jobs->timeline;
    struct past_job job = {run_take_job(rows), (uint64_t)sql_int(rows, JOB_EPOCH)};
    struct stretch *stretch = bsearch(&(uint64_t){(uint64_t)sql_int(rows, N_JOB_COLUMNS)}, timeline->stretches,
                                      timeline->count, sizeof(*stretch), compare_run_id);
    if (!stretch || record_update_job(lister->live, job.epoch, &job.info) != &job.info)
        return;
    job.is_cut_off = !job.info.life.end_ms;
    job.info.life.end_ms = job.info.life.end_ms ?: stretch->run.last_ms;

    timeline_load_events(timeline, stretch);
    AUTO(period_done) struct period totals;
    period_init(&totals, stretch->plan->n_events);
    const bool has_totals = period_decode_totals(sql_blob(rows, N_JOB_COLUMNS + 2), &totals);
    job.length_ns = has_totals       ? totals.length_ns
                    : job.is_cut_off ? minus(stretch->run.last_ns, job.info.life.start_ns)
                                     : minus(job.info.life.end_ms, job.info.life.start_ms) * NS_PER_MS;
    if (!is_wanted(lister, &job))
        return;
    if (!has_totals)
        recover_totals(lister, stretch, (uint64_t)sql_int(rows, N_JOB_COLUMNS + 1), !job.is_cut_off, &totals);
    add_job(lister->jobs, job, totals.totals, stretch->plan, (size_t)(stretch - timeline->stretches));
}

static bool is_page_full(const struct past_job *items, size_t count, size_t most, uint64_t next_start_ms) {
    return count >= most && next_start_ms != items[count - 1].info.life.start_ms;
}

static void list_archived(struct lister *lister) {
    const struct past_jobs_request *request = lister->request;
    struct past_jobs *jobs = lister->jobs;
    AUTO_ROWS *rows = SQL_SELECT(
        request->past->sql,
        "SELECT " JOB_COLUMNS ", run, id, totals FROM jobs WHERE set_name = ?1 AND start_ms >= "
        "?2 AND start_ms < ?3 AND ifnull(end_ms, ?4) >= ?4 ORDER BY start_ms",
        TEXT(request->past->set), INT(request->from_ms), INT(lister->is_stepped ? LATEST_MS : request->until_ms),
        INT(lister->is_stepped ? 0 : request->since_ms));
    /* One more than fit shows where the next page begins. */
    while (sql_next(rows) && !(jobs->count > 1 && is_page_full(jobs->items, jobs->count - 1, request->most,
                                                               jobs->items[jobs->count - 1].info.life.start_ms)))
        add_row(lister, rows);
}

static void list_recorded(struct lister *lister, size_t index) {
    const struct record *record = lister->request->past->records[index];
    for (size_t i = 0; i < record->n_jobs; i++) {
        struct past_job job = {record->jobs[i], record->epoch};
        const struct life *life = &record->jobs[i].life;
        job.length_ns = minus(life->end_ns ?: record->end_ns, life->start_ns);
        job.is_cut_off = !life->end_ns && record != lister->live;
        job.info.life.end_ms = life->end_ns ? life->end_ms : job.is_cut_off ? record->period.end_ms : 0;
        const bool is_known_better =
            record != lister->live && record_update_job(lister->live, job.epoch, &job.info) != &job.info;
        if (!is_known_better && is_wanted(lister, &job))
            add_job(lister->jobs, job, record->job_totals + i * record->plan->n_events, record->plan,
                    lister->jobs->timeline.count + index);
    }
}

static int compare_identities(const struct past_job *a, const struct past_job *b) {
    return compare_uint64(&a->info.life.start_ms, &b->info.life.start_ms)
               ?: compare_uint64(&a->info.life.start_ns, &b->info.life.start_ns)
               ?: strcmp(a->info.cgroup, b->info.cgroup) ?: compare_uint64(&a->epoch, &b->epoch);
}

static int compare_jobs(const void *a, const void *b) {
    const struct past_job *first = a, *second = b;
    return compare_identities(first, second) ?: (first->rank < second->rank) - (first->rank > second->rank);
}

/* Keeps the latest that is known of each, up to the end of the page. */
static void cut_page(struct past_jobs *jobs, size_t most) {
    if (jobs->count > 1)
        qsort(jobs->items, jobs->count, sizeof(*jobs->items), compare_jobs);
    size_t kept = 0;
    for (size_t i = 0; i < jobs->count; i++) {
        struct past_job *job = &jobs->items[i];
        if (!jobs->next_ms && is_page_full(jobs->items, kept, most, job->info.life.start_ms))
            jobs->next_ms = job->info.life.start_ms;
        if (jobs->next_ms || (kept > 0 && compare_identities(job, &jobs->items[kept - 1]) == 0 &&
                              job->rank != jobs->items[kept - 1].rank))
            job_done(job);
        else
            jobs->items[kept++] = *job;
    }
    jobs->count = kept;
}

static void survey_span(struct lister *lister) {
    const struct past_jobs_request *request = lister->request;
    struct past_jobs *jobs = lister->jobs;
    struct timeline *span = &lister->span;
    timeline_init(span, request->past);
    for (size_t i = 0; i < span->count; i++)
        lister->is_stepped |= llabs(span->stretches[i].run.step_ms) >= LEAST_STEP_MS;
    const uint64_t latest_ms = span->count > 0 ? span->stretches[span->count - 1].run.last_ms : 0;
    /* What runs now is taken to run on until the next reading. */
    const bool is_beyond =
        lister->live && request->since_ms >= latest_ms && request->since_ms <= request->now_ms + LEAST_STEP_MS;
    if (!timeline_narrow(span, is_beyond ? minus(latest_ms, 1) : request->since_ms, request->until_ms))
        span->count = 0;

    jobs->has_time = is_beyond;
    for (const struct stretch *stretch = span->stretches; stretch != span->stretches + span->count; stretch++) {
        const uint64_t first_ms = stretch_time(stretch, stretch->run.first_ms);
        jobs->has_time |= first_ms < request->until_ms;
        jobs->uncounted_ms +=
            minus(MIN(first_ms, request->until_ms), MAX(minus(first_ms, stretch->run.lost_ms), request->since_ms));
    }
}

void past_jobs_read(struct past_jobs *ret, const struct past_jobs_request *request) {
    const struct past *past = request->past;
    *ret = (struct past_jobs){0};
    timeline_init(&ret->timeline, past);
    event_union_init(&ret->events, request->plan);
    ret->places = xcalloc(ret->timeline.count + past->n_records, sizeof(*ret->places));

    struct lister lister = {request, ret,
                            request->plan && past->n_records > 0 ? past->records[past->n_records - 1] : NULL};
    survey_span(&lister);
    if (past->sql && ret->timeline.count > 0)
        list_archived(&lister);
    for (size_t i = 0; i < past->n_records; i++)
        list_recorded(&lister, i);
    cut_page(ret, request->most);
    for (size_t i = 0; i < lister.n_sums; i++)
        period_done(&lister.sums[i].sum);
    free(lister.sums);
    timeline_done(&lister.span);
}
