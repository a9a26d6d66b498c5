/* Which scopes of a reading a request's cgroup globs take in, and which gaps concern them. */
#pragma once

#include "host/cgroups/cgroup_globs.h"
#include "totals/gap.h"
#include "totals/reading.h"

struct pick {
    const struct scope_totals *scope;
    bool in_total; /* it lies inside no other pick */
};

struct selection {
    bool whole;         /* every scope is picked */
    struct pick *picks; /* in the order of their ids */
    size_t n_picks;
    bool is_named; /* each glob is a name, and has a pick */
    const struct gap **gaps;
    size_t n_gaps;
    const struct buffer *all_gaps; /* of the reading, or NULL */
};

/* With no GLOBS it is whole. It borrows from READING. */
void selection_init(struct selection *ret, const struct reading *reading, const struct cgroup_globs *globs);
void selection_done(struct selection *selection);

const struct pick *selection_find(const struct selection *selection, uint64_t scope_id);
/* Whether no cgroup matches, nor is known to have. */
bool selection_is_empty(const struct selection *selection);
