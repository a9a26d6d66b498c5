#include "engine/view/set_choice.h"

#include "plan/formula.h"
#include "totals/owner_view.h"

/* Each repeat of an event copies its set once more. */
enum {
    MOST_REPEATS = 4
};

/* With an OWNER, it must be theirs. */
static bool counts_cgroup(const struct set *set, const char *name, const struct caller *owner) {
    for (size_t i = 0; set->async.last && i < set->async.last->n_scopes; i++) {
        const struct scope_totals *scope = &set->async.last->scopes[i];
        const struct life *life =
            scope->name && !scope->ended_ns && streq(scope->name, name) ? lives_last(&scope->lives) : NULL;
        if (life)
            return !owner || life->uid == owner->uid;
    }
    return false;
}

bool set_view_awaits_reading(const struct set *set, const struct caller *caller, const struct strings *cgroups) {
    const bool admits = set_admits(set, caller, STANDING_ORDINARY);
    bool matches = admits ? set_spec_uses_bpf(set->spec) : set_shows_owners(set), has_all = true;
    for (size_t i = 0; matches && i < cgroups->count; i++) {
        matches = cgroup_globs_match(&set->spec->cgroups, cgroups->items[i]);
        has_all = has_all && counts_cgroup(set, cgroups->items[i], admits ? NULL : caller);
    }
    return matches && !has_all;
}

static bool covers(const struct set *set, const struct set_view_request *request, bool as_owner) {
    if (set_has_cgroups(set) != (request->cgroups->count > 0) || (request->by_cpu && set_spec_uses_bpf(set->spec)))
        return false;
    for (size_t i = 0; i < request->cgroups->count; i++)
        if (!counts_cgroup(set, request->cgroups->items[i], as_owner ? request->caller : NULL))
            return false;

    struct cpuset missing = request->cpus ? *request->cpus : set->home->notices->online;
    cpuset_subtract(&missing, &set->spec->cpus);
    return cpuset_count(&missing) == 0 || (!request->cpus && set->spec->config->cpus.count == 0);
}

static char *choose(struct set_choice *choices, size_t event, struct set_choice choice) {
    size_t repeats = 0;
    for (size_t i = 0; i < event; i++)
        repeats += choices[i].set == choice.set && choices[i].event == choice.event;
    if (repeats == MOST_REPEATS)
        return xasprintf("the sets give an event at most %d times", MOST_REPEATS);
    choices[event] = choice;
    return NULL;
}

static const char *find_idle_set(const struct setup *setup, const char *event, bool by_cgroup) {
    for (size_t i = 0; i < setup->n_sets; i++) {
        const struct set_config *set = setup->sets[i].config;
        for (size_t line = 0; setup->sets[i].inactive && set->builtin && line < set->events.count; line++)
            if ((set->cgroups.count > 0) == by_cgroup && strstr(set->events.items[line].text, event))
                return set->name;
    }
    return NULL;
}

/* Returns why no set will do, or NULL. */
static char *choose_source(const struct engine *engine, const struct set_view_request *request,
                           struct set_choice *choices, size_t event) {
    const bool by_cgroup = request->cgroups->count > 0;
    const char *name = request->plan->events[event].name, *closed = NULL;
    bool has_owners = false;

    for (size_t i = 0; i < engine->n_sets; i++) {
        struct set *set = engine->sets[i];
        const size_t set_event = plan_find_same_event(set->spec->plan, request->plan, event);
        const bool admits = set_admits(set, request->caller, STANDING_ORDINARY),
                   as_owner = !admits && set_shows_owners(set);
        has_owners |= as_owner && by_cgroup && set_event != SIZE_MAX;
        if (set_event == SIZE_MAX || !covers(set, request, as_owner))
            continue;
        if (admits || as_owner)
            return choose(choices, event, (struct set_choice){set, set_event});
        closed = set_name(set);
    }

    if (closed)
        return xasprintf("the set '%s' counts %s, but its Access= does not admit you; ask the administrator", closed,
                         name);
    if (has_owners)
        return xasprintf("no set counts %s there%s as a job of yours; 'perfcount jobs' lists those, and for others ask "
                         "the administrator to admit you with Access=",
                         name, request->by_cpu ? " by CPU" : "");
    for (const struct set_spec *spec = engine->setup->sets; spec < engine->setup->sets + engine->setup->n_sets; spec++)
        if (engine_find_dormant(engine, spec->config->name) && audience_admits(&spec->audience, request->caller) &&
            plan_find_same_event(spec->plan, request->plan, event) != SIZE_MAX)
            return xasprintf("the set '%s' would count %s, but %s", spec->config->name, name, spec->dormant);
    const char *idle = find_idle_set(engine->setup, name, by_cgroup);
    if (idle)
        return xasprintf("no set that you may read counts %s there; ask the administrator to enable the set '%s' and "
                         "admit you with Access=",
                         name, idle);
    return xasprintf("no set that you may read counts %s there; ask the administrator for a set with Events=%s%s%s and "
                     "an Access= that admits you",
                     name, name, by_cgroup ? ", CGroups=" : "", by_cgroup ? request->cgroups->items[0] : "");
}

static bool needs_core_pmu(const struct plan *plan, size_t event) {
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++)
            if (plan->groups[g].members[m].event == event && member_is_core(&plan->groups[g].members[m]))
                return true;
    return false;
}

/* What nobody could count here has not been refused. */
static void mark_missing(const struct features *features, struct plan *plan, size_t index, const char *refusal) {
    struct plan_event *event = &plan->events[index];
    event->refused = features->hardware_pmu || !needs_core_pmu(plan, index);
    event->unsupported =
        event->refused
            ? xasprintf("not allowed: only trusted callers may count on CPUs or cgroups themselves, and %s", refusal)
            : xstrdup(cause_text(features->virtualized > 0 ? CAUSE_NO_PMU_IN_GUEST : CAUSE_NO_PMU));
}

/* Without an OBSTACLE, the machine has none of the plan's events, or its metrics have none. */
static int refuse_view(const struct plan *plan, const struct plan_event *obstacle, struct error *error) {
    if (obstacle && obstacle->refused)
        return error_set(error, -EACCES, "%s", obstacle->unsupported);
    if (plan->n_events > 0)
        return error_set(error, -EACCES, "%s: %s", (obstacle ?: plan->events)->name,
                         (obstacle ?: plan->events)->unsupported);
    const char *reason = plan->n_metrics > 0 ? formula_missing(plan->metrics[0].formula) : NULL;
    return reason
               ? error_set(error, -EACCES, "%s: %s", plan->metrics[0].name, reason)
               : error_set(
                     error, -EACCES,
                     "only trusted callers may count on CPUs or cgroups themselves, and nothing here comes from a set");
}

int set_choices_make(const struct engine *engine, const struct set_view_request *request, struct set_choice *choices,
                     struct error *error) {
    const struct plan_event *obstacle = NULL;
    bool has_any = false;
    for (size_t i = 0; i < request->plan->n_events; i++) {
        const struct plan_event *event = &request->plan->events[i];
        AUTO_FREE char *refusal = event->unsupported ? NULL : choose_source(engine, request, choices, i);
        has_any |= choices[i].set != NULL;
        if (!refusal)
            continue;
        mark_missing(engine->features, request->plan, i, refusal);
        if (i >= request->n_optional)
            return refuse_view(request->plan, event, error);
        obstacle = obstacle ?: event;
    }
    return has_any ? 0 : refuse_view(request->plan, obstacle, error);
}
