/* The events of a set that has changed: those that it has now, with their metrics, and then those that it had. */
#pragma once

#include "plan/plan.h"

struct event_union {
    struct plan plan;   /* it borrows from every plan that was added */
    const char **names; /* as each was called in its own plan */
    struct strings made_names;
};

/* NOW may be NULL. */
void event_union_init(struct event_union *ret, const struct plan *now);
void event_union_done(struct event_union *all);
/* Returns where each event of PLAN is among them. The caller frees that. */
size_t *event_union_add(struct event_union *all, const struct plan *plan);
