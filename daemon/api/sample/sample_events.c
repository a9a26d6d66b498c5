#include "api/sample/sample_events.h"

#include "plan/cause.h"

enum {
    MOST_EVENTS = 16,
    MOST_PRECISE_IP = 3
};

static const char *refuse_kind(const struct plan_member *member) {
    const struct attr *attr = &member->attr;
    if (member->class != EVENT_SOFTWARE && member->class != EVENT_CORE)
        return "only software and core events can be sampled; count it with 'perfcount stat'";
    if (member->class == EVENT_SOFTWARE && !sampling_takes_software(attr->config))
        return "it happens in the kernel, and only user mode can be sampled; count it with 'perfcount stat'";
    if ((attr->flags & (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_HOST)) || !(attr->flags & ATTR_EXCLUDE_KERNEL))
        return "Sample= admits only user mode, to root too; use :u, or perf itself";
    if (attr->flags & (ATTR_PINNED | ATTR_EXCLUSIVE))
        return "a sampling event cannot be pinned or exclusive; drop :D and :e";
    return member->topdown != TOPDOWN_NONE || attr->config3 ? "it can be counted, but not sampled" : NULL;
}

static int check_member(const struct plan *plan, const struct plan_member *member, const struct setup *setup,
                        enum standing standing, struct error *error) {
    const struct plan_event *event = &plan->events[member->event];
    const char *refusal = refuse_kind(member);
    if (refusal)
        return error_set(error, -EINVAL, "%s: %s", event->name, refusal);

    /* Anyone may ask for precise samples, as their addresses are checked like any others. */
    struct plan_member imprecise = *member;
    imprecise.attr.precise_ip = 0;
    imprecise.attr.flags = (imprecise.attr.flags & ~(uint32_t)ATTR_PRECISE_MAX) | ATTR_EXCLUDE_HV;
    refusal = access_refusal(standing, setup->no_guests, event, &imprecise);
    return refusal ? error_set(error, -EACCES, "%s: %s", event->name, refusal) : 0;
}

static struct sampled_event *add_event(struct sampler *sampler, struct attr attr, const char *name) {
    attr.flags = sampler->attr_flags | (sampler->features->exclude_guest ? ATTR_EXCLUDE_GUEST : 0);
    struct sampled_event *event = APPEND(sampler->events, sampler->n_events);
    *event = (struct sampled_event){.name = xstrdup(name), .sampling.event = attr, .cpus = sampler->cpus.present};
    return event;
}

static void add_software(struct sampler *sampler, uint64_t config, const char *name) {
    for (size_t i = 0; i < sampler->n_events; i++)
        if (!sampler->events[i].is_core && sampler->events[i].sampling.event.config == config)
            return;
    add_event(sampler, (struct attr){.type = PERF_TYPE_SOFTWARE, .config = config}, name);
}

/* Finds the highest precise_ip that opens, up to the one asked for. Returns the error of the last attempt. */
static int settle_precision(struct sampler *sampler, struct sampled_event *event, const struct attr *asked) {
    uint32_t *precise_ip = &event->sampling.event.precise_ip;
    *precise_ip = asked->flags & ATTR_PRECISE_MAX ? MOST_PRECISE_IP : asked->precise_ip;
    int r =
        sampler->features->lacks_generic && asked->type == PERF_TYPE_HARDWARE ? -ENOENT : sampler_try(sampler, event);
    for (; (r == -EINVAL || r == -EOPNOTSUPP) && *precise_ip > 0; r = sampler_try(sampler, event))
        --*precise_ip;
    if (r == 0 && *precise_ip < asked->precise_ip)
        strings_addf(&sampler->notes, "%s: precise_ip is lowered from %u to %u, the most that this CPU gives",
                     event->name, asked->precise_ip, *precise_ip);
    return r;
}

static int add_core(struct sampler *sampler, const struct plan *plan, const struct plan_group *group,
                    const struct plan_member *member, struct error *error) {
    const char *name = plan->events[member->event].name;
    const bool one_type = group->placement == PLACE_PMU_CPUS;
    AUTO_FREE char *of_type = one_type && !strchr(name, '/') ? xasprintf("%s/%s/", group->pmu, name) : NULL;
    struct sampled_event *event = add_event(sampler, member->attr, of_type ?: name);
    event->is_core = true;
    if (one_type && pmu_read_cpus(sampler->kernel->root, group->pmu, &event->cpus) == 0)
        cpuset_intersect(&event->cpus, &sampler->cpus.present);

    const int r = settle_precision(sampler, event, &member->attr);
    if (r == 0)
        return 0;
    free(sampler->events[--sampler->n_events].name);

    const enum cause cause = cause_of_open(r, sampler->features, member, &(struct target){.cpu = -1, .cgroup_fd = -1});
    const bool is_cycles =
        member->attr.type == PERF_TYPE_HARDWARE && (uint32_t)member->attr.config == PERF_COUNT_HW_CPU_CYCLES;
    if (!is_cycles || !cause_is_lack(cause))
        return error_set(error, -ENOENT, "cannot sample %s: %s", name, cause_text(cause));
    static const char fallback[] = "this machine cannot sample cycles, so cpu-clock is sampled in their place";
    if (!strings_contain(&sampler->notes, fallback))
        strings_add(&sampler->notes, fallback);
    add_software(sampler, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock:u");
    return 0;
}

static int resolve(const struct strings *texts, const struct setup *setup, enum standing standing, struct plan *plan,
                   struct error *error) {
    const struct resolve_options options = {.hide_tracepoints = standing == STANDING_ORDINARY,
                                            .kernel_closed = true,
                                            .one_thread = true,
                                            .max_events = MOST_EVENTS};
    int r = texts->count > 0 ? 0 : catalog_resolve(setup->catalog, "cycles:P", &options, plan, error);
    for (size_t i = 0; r >= 0 && i < texts->count; i++)
        r = catalog_resolve(setup->catalog, texts->items[i], &options, plan, error);
    if (r == -E2BIG) {
        error->limit = NULL;
        return error_set(error, -EINVAL, "at most %d events can be sampled at once", MOST_EVENTS);
    }
    for (size_t i = 0; r >= 0 && i < plan->n_events; i++)
        if (plan->events[i].unsupported)
            r = error_set(error, -ENOENT, "cannot sample %s: %s", plan->events[i].name, plan->events[i].unsupported);
    return MIN(r, 0);
}

/* One event on each CPU must tell of mappings and tasks. */
static void choose_tracker(struct sampler *sampler) {
    if (cpuset_count(&sampler->events[0].cpus) < cpuset_count(&sampler->cpus.present))
        add_software(sampler, PERF_COUNT_SW_DUMMY, "dummy:u");
    struct sampled_event *event = sampler->events;
    while (cpuset_count(&event->cpus) < cpuset_count(&sampler->cpus.present))
        event++;
    event->sampling.tracks = true;
}

int sample_events_choose(struct sampler *sampler, const struct strings *texts, const struct setup *setup,
                         enum standing standing, struct error *error) {
    AUTO(plan_freep) struct plan *plan = plan_new();
    int r = resolve(texts, setup, standing, plan, error);
    strings_add_all(&sampler->notes, &plan->notes);

    for (const struct plan_group *group = plan->groups; r == 0 && group < plan->groups + plan->n_groups; group++)
        for (const struct plan_member *member = group->members; r == 0 && member < group->members + group->n_members;
             member++) {
            r = check_member(plan, member, setup, standing, error);
            if (r == 0 && member_is_core(member))
                r = add_core(sampler, plan, group, member, error);
            else if (r == 0)
                add_software(sampler, member->attr.config, plan->events[member->event].name);
        }
    if (r == 0 && sampler->n_events == 0)
        return error_set(error, -EINVAL, "there is no event to sample");
    if (r == 0)
        choose_tracker(sampler);
    return r;
}
