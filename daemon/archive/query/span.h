/* What a set counted between two times, as sums: in one window, or in steps. It blocks. */
#pragma once

#include "archive/query/event_union.h"
#include "archive/query/span_parts.h"

struct span_request {
    const struct past *past;
    const struct sums *now;      /* the set's totals, unless it is closed. They lend their metrics and types of core */
    uint64_t since_ms, until_ms; /* the latter may be LATEST_MS */

    bool in_steps;
    uint64_t step_ms;       /* or 0, for one that suits the span */
    uint64_t least_step_ms; /* of those that may suit */
    uint64_t unit_ms;       /* unless 0, a step is a multiple of this */
    uint64_t from_ms;       /* the `next_ms` of the page before, or 0 */

    struct job_filter filter;
    bool by_cgroup;
    size_t top;       /* unless 0, keep so many parts of each window, the largest first */
    const char *sort; /* by this event or metric; NULL for the first event */
    struct account *account;
};

struct span_window {
    uint64_t since_ms, until_ms, length_ns;
    struct reading *reading; /* it has nothing but the names and owners of the parts */
    struct sums sums;
};

struct span {
    struct timeline timeline;
    struct event_union events;
    struct span_window *windows;
    size_t n_windows;
    uint64_t step_ms;
    uint64_t next_ms;           /* where the windows go on that did not fit, or 0 */
    int64_t clock_step_ms;      /* by how much the clock was set forward in it */
    uint64_t first_ms, last_ms; /* of all that there is of the set, or 0 */
    struct account *account;
    size_t charged_bytes;
};

/*
 * RET is to be freed whatever it returns: -ENODATA if the set has nothing of that time, -ESRCH if no cgroup matches,
 * -ENOKEY for an unknown `sort`, or -EDQUOT with ERROR. The caller checks the connection for failures of its own.
 */
int span_read(struct span *ret, const struct span_request *request, struct error *error);
void span_done(struct span *span);

/* Empty sums for the parts of READING, whose metrics go by the types of core of NOW, unless that is NULL. */
void span_sums_init(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
                    const struct sums *now);
