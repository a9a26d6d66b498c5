#include <linux/perf_event.h>

#include "api/measure/measure_request.h"
#include "host/hardware/pmu.h"
#include "host/hardware/pmu_traits.h"
#include "host/sysfs.h"
#include "metrics/topdown.h"
#include "plan/modes.h"

/* What each -d adds. */
static const char *const details[] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

static char *default_events(const struct measure_request *request) {
    static const char *const stalls[] = {"stalled-cycles-frontend", "stalled-cycles-backend"};
    struct buffer text = {0};
    buffer_printf(&text, "%s,context-switches,cpu-migrations,page-faults,cycles,",
                  request->spec.kind == METER_TASKS ? "task-clock" : "cpu-clock");
    for (size_t i = 0; i < ARRAY_SIZE(stalls); i++)
        if (sysfs_exists(request->kernel->root, PMU_DIRECTORY "/cpu/events/%s", stalls[i]))
            buffer_printf(&text, "%s,", stalls[i]);
    buffer_add_text(&text, "instructions,branches,branch-misses");
    return buffer_take(&text);
}

static int add_events(struct measure_request *request, const char *text, const struct resolve_options *options) {
    return catalog_resolve(request->setup->catalog, text, options, request->spec.plan, &request->error);
}

static bool is_in_a_readable_set(const struct measure_request *request, const struct plan *plan, size_t event) {
    for (size_t s = 0; s < request->setup->n_sets; s++) {
        const struct set_spec *spec = &request->setup->sets[s];
        if (!spec->inactive && audience_admits(&spec->audience, request->caller) &&
            plan_find_same_event(spec->plan, plan, event) != SIZE_MAX)
            return true;
    }
    return false;
}

/* An ordinary caller may name the tracepoints of the sets that they may read. Of any other, no answer says whether it
 * exists. */
static bool sets_hold_all(const struct measure_request *request, const char *text, struct resolve_options options) {
    AUTO(plan_freep) struct plan *plan = plan_new();
    AUTO(error_done) struct error ignored = {0};
    options.hide_tracepoints = false;
    bool held = catalog_resolve(request->setup->catalog, text, &options, plan, &ignored) >= 0;
    for (size_t i = 0; held && i < plan->n_events; i++)
        held = is_in_a_readable_set(request, plan, i);
    return held;
}

/* What is asked for by name must exist, as in perf. */
static int add_named(struct measure_request *request, const char *text, const char *filter,
                     struct resolve_options options) {
    options.lenient = false;
    options.filter = filter;
    if (options.hide_tracepoints && request->spec.kind != METER_TASKS && sets_hold_all(request, text, options))
        options.hide_tracepoints = false;
    return add_events(request, text, &options);
}

static int add_derived(struct measure_request *request, const struct resolve_options *options) {
    int r = 0;
    for (size_t i = 0; r >= 0 && i < MIN(request->detail, ARRAY_SIZE(details)); i++)
        r = add_events(request, details[i], options);

    AUTO_FREE char *topdown = NULL;
    if (r >= 0 && request->topdown)
        r = topdown_events(request->setup->catalog, options->one_thread ? TOPDOWN_OF_TASKS : TOPDOWN_OF_CPUS, &topdown,
                           &request->error);
    if (r >= 0 && topdown)
        r = add_events(request, topdown, options);
    for (size_t i = 0; r >= 0 && i < request->metrics.count; i++)
        r = metrics_add(request->setup->metrics, request->metrics.items[i], options, request->spec.plan,
                        &request->error);
    return r;
}

static const char *refuse_events(const void *userdata, const struct plan *plan) {
    const struct measure_request *request = userdata;
    const struct plan_member *refused;
    return access_plan_refusal(request->standing, request->setup->no_guests, plan, &refused);
}

static void find_probes(struct measure_request *request, struct resolve_options *options) {
    for (size_t i = 0; i < request->events.count; i++)
        probe_request_add_text(&request->probes, request->events.items[i]);
    for (size_t i = 0; i < request->n_filtered; i++)
        probe_request_add_text(&request->probes, request->filtered[i].events);
    probe_request_resolve(&request->probes, request->on_exec, options);
}

/* As in perf, the name may leave out what all kinds of core, or all uncore PMUs, start with. */
static int find_only_pmu(struct measure_request *request, char **ret) {
    static const char *const prefixes[] = {"", "cpu_", "uncore_"};
    AUTO(strings_done) struct strings pmus = {0};
    sysfs_list(request->kernel->root, &pmus, PMU_DIRECTORY);
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        AUTO_FREE char *name = xasprintf("%s%s", prefixes[i], request->only_pmu);
        if (strings_contain(&pmus, name)) {
            *ret = TAKE(name);
            return 0;
        }
    }
    /* perf calls the cores that even where they show no PMU, and then there is nothing to choose among. */
    if (streq(request->only_pmu, "cpu") && !request->features->hardware_pmu)
        return 0;
    return error_set(&request->error, -ENOENT,
                     "this machine has no kind of core and no PMU called '%.64s'; 'perfcount info' names them",
                     request->only_pmu);
}

static bool is_cpu_time(const struct attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static const struct plan_event *find_cpu_time(const struct plan *plan, const struct attr *like) {
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++) {
            const struct plan_member *member = &plan->groups[g].members[m];
            if (is_cpu_time(&member->attr) && !((member->attr.flags ^ like->flags) & ATTR_MODES))
                return &plan->events[member->event];
        }
    return NULL;
}

/* On CPUs and in cgroups, task-clock and cpu-clock count the same. So each passes for the one that the sets have. */
static void adopt_cpu_time(const struct measure_request *request, const struct plan_member *member) {
    struct plan *plan = request->spec.plan;
    const struct plan_event *twin = NULL;
    for (size_t s = 0; s < request->setup->n_sets; s++) {
        const struct set_spec *spec = &request->setup->sets[s];
        if (spec->inactive || (spec->cgroups.count > 0) != (request->spec.kind == METER_CGROUPS) ||
            (!audience_admits(&spec->audience, request->caller) && spec->config->owner == OWNER_NONE))
            continue;
        if (plan_find_same_event(spec->plan, plan, member->event) != SIZE_MAX)
            return;
        twin = twin ?: find_cpu_time(spec->plan, &member->attr);
    }
    if (twin)
        plan->events[member->event].identity = twin->identity;
}

static void adopt_cpu_times(const struct measure_request *request) {
    const struct plan *plan = request->spec.plan;
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++)
            if (is_cpu_time(&plan->groups[g].members[m].attr))
                adopt_cpu_time(request, &plan->groups[g].members[m]);
}

int measure_request_resolve_events(struct measure_request *request) {
    AUTO_FREE char *only_pmu = NULL;
    int r = request->only_pmu ? find_only_pmu(request, &only_pmu) : 0;
    if (r < 0)
        return r;

    const bool ordinary = request->standing == STANDING_ORDINARY;
    const bool from_sets = measure_request_is_for_sets(request);
    struct resolve_options options = {
        .lenient = true,
        .hide_tracepoints = ordinary,
        .user_only = request->all_user,
        .kernel_closed = !request->features->kernel_mode,
        .kernel_only = request->all_kernel,
        .core_user_only = ordinary && !from_sets,
        .one_thread = request->spec.kind != METER_CPUS,
        .all_topdown = !from_sets,
        .only_pmu = only_pmu,
        .only_pmu_is_core = only_pmu && pmu_read_kind(request->kernel->root, only_pmu) == PMU_CORE,
        .metric_no_group = request->metric_no_group,
        .metric_no_merge = request->metric_no_merge,
        .metric_no_threshold = request->metric_no_threshold,
        .refuse = from_sets ? NULL : refuse_events,
        .userdata = request,
        .max_events = request->setup->config->limits[LIMIT_REQUEST_EVENTS],
    };
    struct plan *plan = request->spec.plan = plan_new();
    find_probes(request, &options);

    if (request->defaults ||
        request->events.count + request->n_filtered + request->metrics.count + request->topdown == 0) {
        AUTO_FREE char *text = default_events(request);
        r = add_events(request, text, &options);
        request->spec.n_defaults = plan->n_events;
    }
    for (size_t i = 0; r >= 0 && i < request->events.count; i++)
        r = add_named(request, request->events.items[i], NULL, options);
    for (size_t i = 0; r >= 0 && i < request->n_filtered; i++) {
        const size_t before = plan->n_events;
        r = add_named(request, request->filtered[i].events, request->filtered[i].filter, options);
        request->filtered[i].n_resolved = plan->n_events - before;
    }
    if (r >= 0)
        r = add_derived(request, &options);
    if (r < 0)
        return r;

    metrics_finish_plan(request->setup->metrics, plan);
    if (plan_has_class(plan, EVENT_PROBE))
        command_probes_init(&request->spec.attachment.probes, &request->probes.list);
    if (from_sets)
        adopt_cpu_times(request);
    /* What comes from the sets opens nothing: their own Access= is the rule. */
    return from_sets ? 0 : access_check_plan(request->standing, request->setup->no_guests, plan, &request->error);
}
