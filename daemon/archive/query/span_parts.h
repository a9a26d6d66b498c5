/* A span's periods added up by cgroup, one window at a time. It is for span.c alone. */
#pragma once

#include "archive/query/timeline.h"

/* Which jobs a caller asks for, and may see. */
struct job_filter {
    const struct cgroup_globs *globs; /* or NULL */
    uid_t owner;                      /* whose jobs alone; or NO_OWNER */
};

static inline bool job_filter_selects(const struct job_filter *filter) {
    return filter->globs || filter->owner != NO_OWNER;
}

static inline bool job_filter_takes(const struct job_filter *filter, const char *cgroup, uid_t uid) {
    return (filter->owner == NO_OWNER || filter->owner == uid) &&
           (!filter->globs || cgroup_globs_match(filter->globs, cgroup));
}

/* On the span's clock. */
struct job_times {
    uint64_t start_ms, end_ms;
};

/* The jobs of one name. */
struct span_part {
    char *name;
    uid_t uid;
    bool nested;                /* some of what it counted is not in the total, as an outer part has it too */
    bool is_cut_off;            /* its last job was not seen to end */
    uint64_t start_ms, end_ms;  /* of its jobs in this window; LATEST_MS while one runs */
    struct job_times last_job;  /* of the last of those that had a line */
    uint64_t window, period;    /* the serial numbers of the last that it was in */
    const struct seen_job *job; /* in that period */
    size_t n_gaps_met;          /* how many of the window's it has been held against */
    struct amount amounts[];
};

struct span_parts {
    /* Fill in these, and zero the rest. */
    const struct past *past;
    const struct plan *plan;
    struct job_filter filter;

    struct span_part **listed; /* those of this window */
    size_t n_listed;
    struct amount *totals; /* of those, for each event */
    size_t bytes;          /* about how many it takes */

    struct past_gap *gaps; /* those of this window that are of any cgroup below some name */
    size_t n_gaps;
    void *jobs, *parts; /* trees */
    uint64_t window, period;
};

void span_parts_done(struct span_parts *parts);
/* Empties the list and the totals. */
void span_parts_begin_window(struct span_parts *parts);
/* PLACES says where each of the period's events is in the plan, or SIZE_MAX. */
void span_parts_add(struct span_parts *parts, const struct stretch *stretch, const struct period *period,
                    const size_t *places);
/* Completes the parts' holes. */
void span_parts_end_window(struct span_parts *parts);
/* Whether the set has had a job that the filter takes, in the epoch of STRETCH. */
bool span_parts_are_known(const struct span_parts *parts, const struct stretch *stretch);
