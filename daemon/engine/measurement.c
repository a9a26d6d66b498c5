#include "engine/measurement.h"

#include "host/hardware/domain.h"
#include "meter/sources/cgroup_scopes.h"
#include "meter/sources/cpu_scopes.h"
#include "meter/sources/tasks/task_scopes.h"
#include "meter/sources/tasks/thread_clock.h"

/* Between a client's reads, counters on CPUs must still be reopened after hotplug. */
#define CHECK_INTERVAL_NS (10 * NS_PER_S)
/* A pinned group that has lost its counters tries again only when it is read. */
#define PINNED_INTERVAL_NS (4 * NS_PER_S)

static struct cpuset *find_reach(const char *root, const struct plan *plan, const struct cpuset *cpus) {
    AUTO(domains_done) struct domains domains = {.root = root};
    struct cpuset *reach = xcalloc(plan->n_groups, sizeof(*reach)), online;
    topology_read_online(root, &online);
    for (size_t g = 0; g < plan->n_groups; g++) {
        const struct plan_group *group = &plan->groups[g];
        struct cpuset mask = {0};
        reach[g] = group->placement < PLACE_PMU_MASK ? *cpus : online;
        if (group->placement == PLACE_PMU_MASK)
            pmu_read_cpus(root, group->pmu, &mask);
        if (group->placement >= PLACE_PMU_MASK)
            domains_keep_covering(&domains, group->pmu, domains_find_level(&domains, &mask), cpus, &reach[g]);
    }
    return reach;
}

void measurement_spec_fit(struct measurement_spec *spec, const struct test_open *test, const struct setup *setup,
                          bool is_view) {
    const char *root = test->kernel->root;
    if (is_view) {
        spec->reach = spec->all_cpus ? NULL : find_reach(root, spec->plan, &spec->cpus);
        return;
    }

    const struct plan_fit found = fit_plan(test, setup, spec->plan, spec->n_taken);
    const bool hybrid = spec->plan->n_core_types > 0;
    spec->fit = found.fit;
    if (spec->kind == METER_TASKS && (hybrid || found.fit == FIT_ALONE))
        spec->clock = thread_clock_new(root, spec->plan, hybrid && (found.fit != FIT_BESIDE_SETS || !found.even));
}

void measurement_spec_done(struct measurement_spec *spec, struct kernel *kernel, struct account *account) {
    attachment_done(&spec->attachment, kernel, account);
    strings_done(&spec->cgroups);
    free(TAKE(spec->clock));
    free(TAKE(spec->reach));
    free(TAKE(spec->caches));
    plan_freep(&spec->plan);
    spec->plan = NULL;
}

static void on_taken(void *owner, struct reading *reading) {
    struct measurement *measurement = owner;
    if (!measurement->used)
        measurement->used = TAKE(measurement->async.meter->counters.used);
    if (measurement->contender.needs)
        sharing_note_reading(&measurement->engine->sharing, &measurement->contender, reading);
}

static void destroy(void *owner) {
    struct measurement *measurement = owner;
    set_view_free(measurement->view);
    measurement_spec_done(&measurement->spec, measurement->engine->kernel, measurement->account);
    cgroup_globs_done(&measurement->globs);
    free(measurement->used);
    account_refund(measurement->account, RESOURCE_MEASUREMENTS, 1);
    account_refund(measurement->account, RESOURCE_HELD_BYTES, measurement->held_bytes);
    account_unref(measurement->account);
    free(measurement);
}

static uint64_t check_interval(const struct measurement *measurement) {
    const uint64_t longest = measurement->spec.plan->longest_interval_ns;
    if (plan_has_class(measurement->spec.plan, EVENT_PROBE))
        return PROBE_REACH_INTERVAL_NS;
    if (longest > 0 || measurement->contender.room == ROOM_BY_PINNING)
        return longest ?: PINNED_INTERVAL_NS;
    return measurement->spec.kind == METER_TASKS ? 0 : CHECK_INTERVAL_NS;
}

static void on_tick(struct alarm *alarm) {
    struct measurement *measurement = CONTAINER_OF(alarm, struct measurement, tick);
    alarm_set_aligned(alarm, check_interval(measurement));
    async_meter_update(&measurement->async, NULL);
}

/* A pinned group cannot take turns, so nothing of the same measurement may need its counters at the same time; and its
 * loss shows only against a clock that follows the same tasks. */
static bool may_pin(const struct measurement_spec *spec) {
    for (size_t i = 0; i < spec->cgroups.count; i++)
        for (size_t k = 0; k < spec->cgroups.count; k++)
            if (cgroup_contains(spec->cgroups.items[i], spec->cgroups.items[k]))
                return false;
    const uint32_t unlike = spec->attr_flags & ATTR_INHERIT ? ATTR_NO_INHERIT : ATTR_INHERIT;
    for (size_t g = 0; g < spec->plan->n_groups; g++)
        if (spec->plan->groups[g].members[0].attr.flags & (unlike | ATTR_EXCLUSIVE))
            return false;
    return true;
}

static void on_admitted(struct contender *contender) {
    struct measurement *measurement = CONTAINER_OF(contender, struct measurement, contender);
    if (check_interval(measurement) > 0)
        alarm_set_aligned(&measurement->tick, check_interval(measurement));
    struct waiter *waiter = TAILQ_FIRST(&measurement->awaiting_room);
    if (waiter) {
        waiter_cancel(waiter);
        async_meter_update(&measurement->async, waiter);
    }
}

static struct meter *new_meter(struct measurement *measurement) {
    struct engine *engine = measurement->engine;
    struct measurement_spec *spec = &measurement->spec;
    const struct counters counters = {
        .kernel = engine->kernel,
        .features = engine->features,
        .account = measurement->account,
        .plan = spec->plan,
        .fit = spec->fit,
        .pins = measurement->contender.room == ROOM_BY_PINNING,
        .orders = {.paused = spec->paused, .max_cgroups = SIZE_MAX, .max_ended = SIZE_MAX},
        .used = spec->verbose ? xcalloc(spec->plan->n_events, sizeof(*counters.used)) : NULL,
    };
    if (spec->kind == METER_TASKS)
        return task_meter_new(&counters, &spec->attachment, spec->attr_flags, TAKE(spec->clock));
    if (spec->kind == METER_CPUS)
        return cpu_meter_new(&counters, &spec->cpus);

    for (size_t i = 0; i < spec->cgroups.count; i++)
        cgroup_globs_add_name(&measurement->globs, spec->cgroups.items[i]);
    return cgroup_meter_new(&counters, &spec->cpus, &measurement->globs, OWNER_NONE);
}

/* Probes are slow to close. So a uid's have a lane of their own, where they take one thread and delay no other job. */
static const void *choose_lane(const struct measurement *measurement, bool ordinary) {
    if (plan_has_class(measurement->spec.plan, EVENT_PROBE))
        return account_lane(measurement->account, LANE_PROBES);
    return ordinary ? (const void *)measurement->account : (const void *)measurement;
}

static void start_meter(struct measurement *measurement, enum standing standing) {
    static const struct async_meter_hooks hooks = {.taken = on_taken, .closed = destroy};
    struct engine *engine = measurement->engine;
    struct measurement_spec *spec = &measurement->spec;
    const bool ordinary = standing == STANDING_ORDINARY;

    struct contender *contender = &measurement->contender;
    *contender = (struct contender){.needs = engine->features->hardware_pmu ? plan_needs(spec->plan) : 0,
                                    .ordinary = ordinary,
                                    .n_counters = fit_count_counters(spec->plan),
                                    .kind = spec->kind,
                                    .paused = spec->paused,
                                    .cpus = &spec->cpus,
                                    .async = &measurement->async};
    contender->room = sharing_choose_room(&engine->sharing, contender, spec->fit, may_pin(spec));

    async_meter_init(&measurement->async, &engine->pool, new_meter(measurement), &hooks, measurement,
                     choose_lane(measurement, ordinary), ordinary ? RANK_ORDINARY : RANK_TRUSTED);
    if (spec->lease)
        async_meter_exempt(&measurement->async, TAKE(spec->lease));
    alarm_init(&measurement->tick, engine->loop, engine->kernel, on_tick);
    TAILQ_INIT(&measurement->awaiting_room);

    if (!contender->needs) {
        on_admitted(contender);
        return;
    }
    contender->admitted = on_admitted;
    sharing_add(&engine->sharing, contender);
}

static int hold(struct measurement *measurement, struct error *error) {
    const struct measurement_spec *spec = &measurement->spec;
    size_t bytes = sizeof(*measurement) + sizeof(struct cpu_meter) + plan_size(spec->plan) +
                   spec->attachment.threads.count * sizeof(pid_t);
    if (spec->verbose)
        bytes += spec->plan->n_events * sizeof(*measurement->used);
    if (spec->reach)
        bytes += spec->plan->n_groups * sizeof(*spec->reach);
    if (spec->caches)
        bytes += cpu_caches_size(spec->caches->n_cpus);
    if (spec->clock)
        bytes += sizeof(*spec->clock) + spec->clock->n_cpus * sizeof(*spec->clock->cpus);
    if (measurement->view)
        bytes += set_view_size(measurement->view);

    const int r = account_charge(measurement->account, RESOURCE_HELD_BYTES, bytes, error);
    if (r == 0)
        measurement->held_bytes = bytes;
    return r;
}

int measurement_new(struct engine *engine, struct account *account, const struct caller *caller, enum standing standing,
                    struct measurement_spec *spec, struct measurement **ret, struct error *error) {
    int r = account_charge(account, RESOURCE_MEASUREMENTS, 1, error);
    if (r < 0)
        return r;

    struct measurement *measurement = xcalloc(1, sizeof(*measurement));
    *measurement =
        (struct measurement){.engine = engine, .account = account_ref(account), .spec = *spec, .paused = spec->paused};
    *spec = (struct measurement_spec){0};
    spec = &measurement->spec;

    if (standing == STANDING_ORDINARY && spec->kind != METER_TASKS) {
        const struct set_view_request request = {caller,
                                                 spec->plan,
                                                 spec->n_defaults,
                                                 spec->all_cpus ? NULL : &spec->cpus,
                                                 spec->reach,
                                                 &spec->cgroups,
                                                 spec->by_cpu || !spec->all_cpus};
        r = set_view_new(engine, &request, &measurement->view, error);
    }
    if (r == 0)
        r = hold(measurement, error);
    if (r < 0) {
        destroy(measurement);
        return r;
    }

    if (!measurement->view)
        start_meter(measurement, standing);
    *ret = measurement;
    return 0;
}

void measurement_close(struct measurement *measurement) {
    if (measurement->view) {
        destroy(measurement);
        return;
    }
    alarm_cancel(&measurement->tick);
    if (measurement->contender.needs)
        sharing_remove(&measurement->engine->sharing, &measurement->contender);
    waiters_tell(&measurement->awaiting_room, NULL);
    async_meter_close(&measurement->async, true);
}

void measurement_request(struct measurement *measurement, struct waiter *waiter, bool paused) {
    const bool changes = paused != measurement->paused;
    measurement->paused = paused;
    if (measurement->view) {
        set_view_read(measurement->view, waiter, paused);
        return;
    }

    measurement->async.orders.paused = paused;
    /* The sets have their counters back during a pause, and must make room again after it. */
    struct contender *contender = &measurement->contender;
    if (changes && contender->needs) {
        contender->paused = paused;
        contender->admitted = on_admitted;
        waiters_add(&measurement->awaiting_room, waiter);
        sharing_review(&measurement->engine->sharing);
    } else if (contender->admitted)
        waiters_add(&measurement->awaiting_room, waiter);
    else if (changes || measurement->spec.kind == METER_CGROUPS)
        async_meter_update(&measurement->async, waiter);
    else
        async_meter_request(&measurement->async, waiter, UINT64_MAX);
}
