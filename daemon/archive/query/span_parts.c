#include "archive/query/span_parts.h"

#include "archive/tree.h"

/* Cgroups that are removed together may be seen to end in either order. */
enum {
    END_SLACK_MS = 1000
};

struct seen_job {
    uint64_t id;            /* in the table `jobs` */
    struct span_part *part; /* NULL if the filter does not take it */
    uid_t uid;
    bool nested, is_unknown, is_cut_off;
    uint64_t start_ms, end_ms; /* by its own clock; LATEST_MS while it runs */
};

struct past_gap {
    char *name;
    uint64_t period, from_ms, until_ms; /* the serial number and the times of the period that has it */
    uint64_t length_ns;
    enum cause cause;
};

static size_t gap_bytes(const struct past_gap *gap) {
    return sizeof(*gap) + strlen(gap->name);
}

static void drop_gaps(struct span_parts *parts) {
    for (size_t i = 0; i < parts->n_gaps; i++) {
        parts->bytes -= gap_bytes(&parts->gaps[i]);
        free(parts->gaps[i].name);
    }
    parts->n_gaps = 0;
    free(TAKE(parts->gaps));
}

static void free_part(void *part) {
    free(((struct span_part *)part)->name);
    free(part);
}

void span_parts_done(struct span_parts *parts) {
    drop_gaps(parts);
    tree_free(parts->jobs, free);
    tree_free(parts->parts, free_part);
    free(parts->listed);
    free(parts->totals);
    *parts = (struct span_parts){0};
}

void span_parts_begin_window(struct span_parts *parts) {
    drop_gaps(parts);
    free(TAKE(parts->listed));
    free(parts->totals);
    parts->totals = xcalloc(parts->plan->n_events, sizeof(*parts->totals));
    parts->n_listed = 0;
    parts->window++;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct span_part *find_part(const struct span_parts *parts, const char *name) {
    return tree_find(&parts->parts, &name, compare_names);
}

static struct span_part *part_named(struct span_parts *parts, const char *name) {
    struct span_part *part = find_part(parts, name);
    if (part)
        return part;
    const size_t size = sizeof(*part) + parts->plan->n_events * sizeof(*part->amounts);
    part = xcalloc(1, size);
    part->name = xstrdup(name);
    parts->bytes += size + strlen(name) + 64;
    tree_add(&parts->parts, part, compare_names);
    return part;
}

/* Its owner and its end are taken from the newest record, if that has the job. OPEN_END_MS is the end of one that was
 * never seen to end, and no longer runs. */
static struct seen_job see_job(struct span_parts *parts, uint64_t epoch, const struct job_info *known,
                               uint64_t open_end_ms) {
    const struct past *past = parts->past;
    const struct job_info *job =
        record_update_job(past->n_records ? past->records[past->n_records - 1] : NULL, epoch, known);
    const bool is_taken = job_filter_takes(&parts->filter, job->cgroup, job->life.uid);
    const uint64_t end_ms = job->life.end_ms ?: job != known ? LATEST_MS : open_end_ms;
    return (struct seen_job){.part = is_taken ? part_named(parts, job->cgroup) : NULL,
                             .uid = job->life.uid,
                             .nested = job->nested,
                             .is_cut_off = !job->life.end_ms,
                             .start_ms = job->life.start_ms,
                             .end_ms = job->is_rest ? LATEST_MS : end_ms};
}

static const struct seen_job *load_job(struct span_parts *parts, uint64_t id) {
    const struct seen_job *found = tree_find(&parts->jobs, &id, compare_uint64);
    if (found)
        return found;

    struct seen_job *seen = xmemdup(&(struct seen_job){.is_unknown = true}, sizeof(*seen));
    AUTO_ROWS *rows = SQL_SELECT(parts->past->sql,
                                 "SELECT " JOB_COLUMNS ", CASE WHEN end_ms IS NULL THEN (SELECT last_ms FROM runs "
                                 "WHERE id = run) END FROM jobs WHERE id = ?",
                                 INT(id));
    if (sql_next(rows)) {
        const struct job_info job = run_take_job(rows);
        *seen = see_job(parts, (uint64_t)sql_int(rows, JOB_EPOCH), &job, (uint64_t)sql_int(rows, N_JOB_COLUMNS));
    }
    seen->id = id;
    parts->bytes += sizeof(*seen) + 64;
    tree_add(&parts->jobs, seen, compare_uint64);
    return seen;
}

static void miss(const struct span_parts *parts, struct amount *amounts, enum cause cause, uint64_t length_ns) {
    for (size_t event = 0; event < parts->plan->n_events; event++)
        if (!parts->plan->events[event].unsupported)
            amount_miss(&amounts[event], cause, length_ns);
}

/* A gap below some name took nothing from a cgroup whose job was counted all through it, unless the archive itself has
 * lost that time. */
static bool spares(const struct past_gap *gap, struct job_times job) {
    return gap->cause != CAUSE_NOT_ARCHIVED && job.start_ms <= gap->from_ms && job.end_ms >= gap->until_ms;
}

/* Books the gaps that PART has not met yet. NEXT_MS is the start of the job that it is about to get a line for, or
 * LATEST_MS. A gap of the whole hierarchy counts only in a period with a line of the part, or between two of its jobs,
 * or it would mark every job of a month. */
static void meet_gaps(const struct span_parts *parts, struct span_part *part, uint64_t next_ms) {
    const bool is_between = part->end_ms > 0 && next_ms != LATEST_MS;
    for (; part->n_gaps_met < parts->n_gaps; part->n_gaps_met++) {
        const struct past_gap *gap = &parts->gaps[part->n_gaps_met];
        const bool is_near =
            gap->period == part->period || is_between || !streq(gap->name, "/") || gap->cause == CAUSE_NOT_ARCHIVED;
        if (is_near && !spares(gap, part->last_job) && !spares(gap, (struct job_times){next_ms, LATEST_MS}) &&
            cgroup_contains(gap->name, part->name))
            miss(parts, part->amounts, gap->cause, gap->length_ns);
    }
}

void span_parts_end_window(struct span_parts *parts) {
    for (size_t i = 0; i < parts->n_listed; i++)
        meet_gaps(parts, parts->listed[i], LATEST_MS);
}

static void list_part(struct span_parts *parts, const struct stretch *stretch, const struct seen_job *job) {
    struct span_part *part = job->part;
    if (part->window != parts->window) {
        *part = (struct span_part){part->name, .start_ms = LATEST_MS, .window = parts->window};
        memset(part->amounts, 0, parts->plan->n_events * sizeof(*part->amounts));
        *APPEND(parts->listed, parts->n_listed) = part;
    }
    const struct job_times times = {stretch_time(stretch, job->start_ms), stretch_time(stretch, job->end_ms)};
    meet_gaps(parts, part, times.start_ms);
    part->last_job = times;
    part->uid = job->uid == NO_OWNER && job->start_ms == 0 && part->job ? part->uid : job->uid;
    part->start_ms = MIN(part->start_ms, times.start_ms);
    part->end_ms = MAX(part->end_ms, times.end_ms);
    part->is_cut_off = job->is_cut_off;
    part->period = parts->period;
    part->job = job;
}

/* The part of this period that has the cgroup NAME among its descendants, or NULL. */
static const struct span_part *find_outer(const struct span_parts *parts, const char *name) {
    AUTO_FREE char *path = xstrdup(name);
    for (bool more = !streq(name, "/"); more;) {
        char *slash = strrchr(path, '/');
        more = slash;
        if (slash)
            *slash = '\0';
        const struct span_part *outer = find_part(parts, more ? path : "/");
        if (outer && outer->period == parts->period)
            return outer;
    }
    return NULL;
}

/* An owner's total takes an outer job in place of those inside it, though it may have been theirs for less time. */
static bool outlives(const struct seen_job *inner, const struct seen_job *outer, const struct period *period) {
    return (outer->start_ms > MAX(inner->start_ms, period->start_ms)) ||
           (outer->end_ms < period->end_ms && outer->end_ms + END_SLACK_MS < inner->end_ms);
}

static void add_line(struct span_parts *parts, const struct seen_job *job, const struct period *period,
                     const struct amount *amounts, const size_t *places) {
    const struct span_part *outer = job->nested ? find_outer(parts, job->part->name) : NULL;
    job->part->nested |= outer != NULL;
    if (outer && parts->filter.owner != NO_OWNER && outlives(job, outer->job, period))
        miss(parts, parts->totals, CAUSE_FOUND_LATE, 1);
    for (size_t i = 0; i < period->n_events; i++) {
        if (places[i] == SIZE_MAX)
            continue;
        amount_add(&job->part->amounts[places[i]], &amounts[i], &parts->plan->events[places[i]]);
        if (!outer)
            amount_add(&parts->totals[places[i]], &amounts[i], &parts->plan->events[places[i]]);
    }
}

static bool concerns_total(const struct span_parts *parts, const struct past_gap *gap, bool below) {
    const struct cgroup_globs *globs = parts->filter.globs;
    if (globs && !(cgroup_globs_judge(globs, gap->name) & (below ? GLOB_MAY_MATCH_BELOW : GLOB_MATCHES)))
        return false;
    const struct span_part *same = below ? find_part(parts, gap->name) : NULL;
    if (gap->cause != CAUSE_NOT_ARCHIVED && (find_outer(parts, gap->name) || (same && same->period == parts->period)))
        return false;
    size_t n_spared = 0;
    for (size_t i = 0; below && globs && cgroup_globs_are_names(globs) && i < parts->n_listed; i++)
        n_spared += parts->listed[i]->period == gap->period && spares(gap, parts->listed[i]->last_job);
    return !globs || n_spared < globs->count;
}

/* As in totals/owner_view.c, an owner is shown no gap that would tell of others. */
static bool adapt_gap(const struct span_parts *parts, struct period_gap *gap) {
    if (gap->uid != NO_OWNER || parts->filter.owner == NO_OWNER)
        return gap->uid == parts->filter.owner;
    const struct span_part *own = gap->below ? NULL : find_part(parts, gap->name);
    if (gap->cause == CAUSE_NOT_ARCHIVED || (own && own->window == parts->window && gap->cause != CAUSE_FORGOTTEN))
        return true;
    const bool may_be_anyones = gap->cause == CAUSE_LEFT_OUT && (!gap->below || streq(gap->name, "/"));
    gap->name = (char *)"/";
    gap->below = true;
    return may_be_anyones;
}

static void add_gap(struct span_parts *parts, const struct stretch *stretch, const struct period *period,
                    struct period_gap gap) {
    if (!adapt_gap(parts, &gap))
        return;
    struct past_gap past = {
        gap.name,      parts->period, stretch_time(stretch, period->start_ms), stretch_time(stretch, period->end_ms),
        gap.length_ns, gap.cause};
    if (concerns_total(parts, &past, gap.below))
        miss(parts, parts->totals, gap.cause, gap.length_ns);

    if (!gap.below && job_filter_takes(&parts->filter, gap.name, parts->filter.owner)) {
        struct span_part *part = part_named(parts, gap.name);
        if (part->window != parts->window) {
            list_part(parts, &(struct stretch){0},
                      &(struct seen_job){.part = part, .uid = parts->filter.owner, .start_ms = LATEST_MS});
            part->period = 0;
            part->job = NULL;
        }
        miss(parts, part->amounts, gap.cause, gap.length_ns);
    }
    if (!gap.below)
        return;

    past.name = xstrdup(gap.name);
    *APPEND(parts->gaps, parts->n_gaps) = past;
    parts->bytes += gap_bytes(&past);
    for (size_t i = 0; i < parts->n_listed; i++)
        if (parts->listed[i]->period == parts->period)
            meet_gaps(parts, parts->listed[i], LATEST_MS);
}

void span_parts_add(struct span_parts *parts, const struct stretch *stretch, const struct period *period,
                    const size_t *places) {
    parts->period++;
    AUTO_FREE struct seen_job *jobs = xcalloc(period->n_lines, sizeof(*jobs));
    for (size_t i = 0; i < period->n_lines; i++) {
        jobs[i] = stretch->record ? see_job(parts, stretch->run.epoch, &stretch->record->jobs[period->jobs[i]],
                                            stretch->run.last_ms)
                                  : *load_job(parts, period->jobs[i]);
        /* It ran in this period, whatever a clock that was stepped says of its ends. */
        jobs[i].start_ms = jobs[i].start_ms > period->end_ms + LEAST_STEP_MS ? 0 : jobs[i].start_ms;
        jobs[i].end_ms = jobs[i].end_ms + LEAST_STEP_MS < period->start_ms ? LATEST_MS : jobs[i].end_ms;
        if (jobs[i].part)
            list_part(parts, stretch, &jobs[i]);
    }
    bool any_unknown = false;
    for (size_t i = 0; i < period->n_lines; i++) {
        any_unknown |= jobs[i].is_unknown;
        if (jobs[i].part)
            add_line(parts, &jobs[i], period, period_line(period, i), places);
    }
    if (any_unknown)
        add_gap(parts, stretch, period, (struct period_gap){(char *)"/", 1, NO_OWNER, CAUSE_FORGOTTEN, true});
    for (size_t i = 0; i < period->n_gaps; i++)
        add_gap(parts, stretch, period, period->gaps[i]);
}

bool span_parts_are_known(const struct span_parts *parts, const struct stretch *stretch) {
    const struct past *past = parts->past;
    for (size_t i = 0; i < past->n_records; i++)
        for (size_t n = 0; past->records[i]->epoch == stretch->run.epoch && n < past->records[i]->n_jobs; n++)
            if (job_filter_takes(&parts->filter, past->records[i]->jobs[n].cgroup, past->records[i]->jobs[n].life.uid))
                return true;
    if (!past->sql)
        return false;
    AUTO_ROWS *rows = SQL_SELECT(past->sql,
                                 "SELECT cgroup, ifnull(uid, ?3) FROM jobs WHERE run IN (SELECT id FROM runs WHERE "
                                 "set_name = ?1 AND epoch = ?2)",
                                 TEXT(past->set), INT(stretch->run.epoch), INT(NO_OWNER));
    while (sql_next(rows))
        if (job_filter_takes(&parts->filter, sql_text(rows, 0) ?: "", (uid_t)sql_int(rows, 1)))
            return true;
    return false;
}
