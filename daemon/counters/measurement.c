#include "counters/measurement.h"

#include "host/sysfs.h"

/* Between a client's reads, counters on CPUs must still be looked after. */
#define CHECK_INTERVAL_NS (10 * NS_PER_S)

void measurement_spec_done(struct measurement_spec *spec, struct kernel *kernel, struct account *account) {
    attachment_done(&spec->attachment, kernel, account);
    strings_done(&spec->cgroups);
    plan_freep(&spec->plan);
    spec->plan = NULL;
}

static void prepare(void *owner) {
    struct measurement *measurement = owner;
    struct meter *meter = measurement->reader.meter;
    if (meter->kind != METER_TASKS)
        return;

    if (measurement->attached) {
        attachment_inspect(&measurement->spec.attachment, meter);
        return;
    }
    measurement->attached = true;
    const unsigned mark = sysfs_mark();
    measurement->result = attachment_open(&measurement->spec.attachment, meter, &measurement->error);
    const int shortage = sysfs_shortage_since(mark);
    if (shortage < 0)
        measurement->result = error_set(&measurement->error, shortage, SHORTAGE_FORMAT, strerror(-shortage));
    while (measurement->result < 0 && meter->n_scopes > 0)
        meter_drop_scope(meter, meter->n_scopes - 1);
}

static void on_taken(void *owner, UNUSED struct reading *reading) {
    struct measurement *measurement = owner;
    if (!measurement->used)
        measurement->used = TAKE(measurement->reader.meter->used);
}

static void release(void *owner) {
    struct measurement *measurement = owner;
    attachment_done(&measurement->spec.attachment, measurement->engine->kernel, measurement->account);
}

static void destroy(void *owner) {
    struct measurement *measurement = owner;
    excerpt_free(measurement->excerpt);
    measurement_spec_done(&measurement->spec, measurement->engine->kernel, measurement->account);
    cgroup_globs_done(&measurement->globs);
    error_done(&measurement->error);
    free(measurement->used);
    account_refund(measurement->account, RESOURCE_MEASUREMENTS, 1);
    account_refund(measurement->account, RESOURCE_HELD_BYTES, measurement->held_bytes);
    account_unref(measurement->account);
    free(measurement);
}

static uint64_t check_interval(const struct measurement *measurement) {
    const uint64_t longest = measurement->spec.plan->longest_interval_ns;
    return longest > 0 ? longest : measurement->spec.kind == METER_TASKS ? 0 : CHECK_INTERVAL_NS;
}

static void on_tick(struct alarm *alarm) {
    struct measurement *measurement = CONTAINER_OF(alarm, struct measurement, tick);
    alarm_set_aligned(alarm, check_interval(measurement));
    reader_update(&measurement->reader, NULL);
}

static void start_reader(struct measurement *measurement, enum standing standing) {
    static const struct reader_hooks hooks = {
        .prepare = prepare, .taken = on_taken, .release = release, .closed = destroy};
    struct engine *engine = measurement->engine;
    const struct measurement_spec *spec = &measurement->spec;

    for (size_t i = 0; i < spec->cgroups.count; i++)
        cgroup_globs_add_name(&measurement->globs, spec->cgroups.items[i]);
    struct meter *meter = meter_new(&(struct meter){
        .kernel = engine->kernel,
        .features = engine->features,
        .account = measurement->account,
        .plan = spec->plan,
        .kind = spec->kind,
        .cpus = spec->cpus,
        .attr_flags = spec->attr_flags,
        .cgroups = &measurement->globs,
        .inotify_fd = spec->kind == METER_CGROUPS ? engine_inotify(engine) : -1,
        .orders = {.paused = spec->paused, .max_cgroups = SIZE_MAX, .max_ended = SIZE_MAX},
    });
    if (spec->verbose)
        meter->used = xcalloc(spec->plan->n_events, sizeof(*meter->used));

    const bool ordinary = standing == STANDING_ORDINARY;
    reader_init(&measurement->reader, engine, meter, &hooks, measurement,
                ordinary ? (void *)measurement->account : (void *)measurement, ordinary ? RANK_ORDINARY : RANK_TRUSTED);
    alarm_init(&measurement->tick, engine->loop, engine->kernel, on_tick);
    if (check_interval(measurement) > 0)
        alarm_set_aligned(&measurement->tick, check_interval(measurement));
}

static int hold(struct measurement *measurement, struct error *error) {
    const struct measurement_spec *spec = &measurement->spec;
    size_t bytes = sizeof(*measurement) + sizeof(struct meter) + plan_size(spec->plan) +
                   spec->attachment.threads.count * sizeof(pid_t);
    if (spec->verbose)
        bytes += spec->plan->n_events * sizeof(*measurement->used);
    if (measurement->excerpt)
        bytes += excerpt_size(measurement->excerpt);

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
    *spec = (struct measurement_spec){.attachment.witness_fd = -1};
    spec = &measurement->spec;

    if (standing == STANDING_ORDINARY && spec->kind != METER_TASKS) {
        const struct excerpt_wish wish = {caller, spec->plan, spec->n_defaults, spec->all_cpus ? NULL : &spec->cpus,
                                          &spec->cgroups};
        r = excerpt_new(engine, &wish, &measurement->excerpt, error);
    }
    if (r == 0)
        r = hold(measurement, error);
    if (r < 0) {
        destroy(measurement);
        return r;
    }

    if (!measurement->excerpt)
        start_reader(measurement, standing);
    *ret = measurement;
    return 0;
}

void measurement_close(struct measurement *measurement) {
    if (measurement->excerpt) {
        destroy(measurement);
        return;
    }
    alarm_cancel(&measurement->tick);
    reader_close(&measurement->reader, true);
}

void measurement_request(struct measurement *measurement, struct waiter *waiter, bool paused) {
    const bool changes = paused != measurement->paused;
    measurement->paused = paused;
    if (measurement->excerpt) {
        excerpt_request(measurement->excerpt, waiter, paused);
        return;
    }

    measurement->reader.orders.paused = paused;
    if (changes || measurement->spec.kind == METER_CGROUPS)
        reader_update(&measurement->reader, waiter);
    else
        reader_request(&measurement->reader, waiter, UINT64_MAX);
}
