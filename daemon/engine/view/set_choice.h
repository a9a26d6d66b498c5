/* Which set each event of a view comes from, or why none will do. */
#pragma once

#include "engine/engine.h"

struct set_view_request {
    const struct caller *caller; /* must outlive the view */
    struct plan *plan;           /* likewise; events that no set holds are marked in it */
    size_t n_optional;           /* so many events at its start may be missing without a refusal */
    const struct cpuset *cpus;   /* or NULL for all that the sets count */
    const struct cpuset *reach;  /* with CPUS: for each group of the plan, the CPUs that it takes; it too must last */
    const struct strings *cgroups;
    bool by_cpu; /* only sets that tell CPUs apart will do */
};

/* Whether SET might serve CALLER with these cgroups after its next reading, though its last one would not. */
bool set_view_awaits_reading(const struct set *set, const struct caller *caller, const struct strings *cgroups);

struct set_choice {
    struct set *set; /* or NULL */
    size_t event;    /* in its plan */
};

/* CHOICES has a zeroed item for each event of the request's plan. -EACCES with a message that names what is missing. */
int set_choices_make(const struct engine *engine, const struct set_view_request *request, struct set_choice *choices,
                     struct error *error);
