#include "api/measure/measure_request.h"
#include "host/hardware/pmu_traits.h"
#include "host/sysfs.h"
#include "metrics/topdown.h"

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

int measure_request_resolve_events(struct measure_request *request) {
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
        .refuse = from_sets ? NULL : refuse_events,
        .userdata = request,
        .max_events = request->setup->config->limits[LIMIT_REQUEST_EVENTS],
    };
    struct plan *plan = request->spec.plan = plan_new();
    find_probes(request, &options);

    int r = 0;
    if (request->defaults ||
        request->events.count + request->n_filtered + request->metrics.count + request->topdown == 0) {
        AUTO_FREE char *text = default_events(request);
        r = add_events(request, text, &options);
        request->spec.n_defaults = plan->n_events;
    }
    for (size_t i = 0; r >= 0 && i < request->events.count; i++)
        r = add_named(request, request->events.items[i], NULL, options);
    for (size_t i = 0; r >= 0 && i < request->n_filtered; i++)
        r = add_named(request, request->filtered[i].events, request->filtered[i].filter, options);
    if (r >= 0)
        r = add_derived(request, &options);
    if (r < 0)
        return r;

    metrics_finish_plan(request->setup->metrics, plan);
    if (plan_has_class(plan, EVENT_PROBE))
        command_probes_init(&request->spec.attachment.probes, &request->probes.list);
    /* What comes from the sets opens nothing: their own Access= is the rule. */
    return from_sets ? 0 : access_check_plan(request->standing, request->setup->no_guests, plan, &request->error);
}
