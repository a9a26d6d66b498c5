/* The jobs of a set that ran between two times, from the archive and from memory, a page at a time. It blocks. */
#pragma once

#include "archive/query/span.h"

struct past_jobs_request {
    const struct past *past;
    const struct plan *plan; /* as the set has it now, or NULL */
    struct job_filter filter;
    uint64_t uid; /* or UINT64_MAX */
    uint64_t since_ms, until_ms, now_ms;
    uint64_t from_ms; /* those that started before this have been listed */
    size_t most;      /* it ends at the first change of start_ms after so many */
};

struct past_job {
    struct job_info info; /* its `end_ms` is 0 while it runs */
    uint64_t epoch, length_ns;
    bool is_cut_off; /* it still ran when its set was closed, which is then its end */
    struct amount *amounts;
    size_t n_amounts;
    const size_t *places; /* of those in the union of events */
    size_t rank;          /* what is known of it later has a higher one */
};

struct past_jobs {
    struct timeline timeline;
    struct event_union events;
    size_t **places;        /* for each stretch, once it is needed */
    struct past_job *items; /* oldest first */
    size_t count;
    bool has_time;         /* the set counted in some of the span */
    uint64_t uncounted_ms; /* the span's holes */
    uint64_t next_ms;      /* the `from_ms` of the next page, or 0 */
};

void past_jobs_read(struct past_jobs *ret, const struct past_jobs_request *request);
void past_jobs_done(struct past_jobs *jobs);
