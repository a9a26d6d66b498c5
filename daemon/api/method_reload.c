/* A reload reads and resolves on a worker, and then takes effect in one step, or not at all. It outlives its caller. */
#include "api/method_lease.h"
#include "api/methods.h"
#include "api/name_watch.h"
#include "api/parameters.h"
#include "api/pmu_watch.h"
#include "common/json_writer.h"
#include "policy/metric_record.h"

struct outcome {
    struct reload *reload; /* until it is done */
    struct setup *setup;
    struct changes changes;
    struct call *call;
    struct waiter opened;
};

struct reload {
    struct job job;
    struct server *server;
    struct call *call; /* or NULL */
    struct setup *setup;
};

static void outcome_done(void *state) {
    struct outcome *outcome = state;
    if (outcome->reload)
        outcome->reload->call = NULL;
    waiter_cancel(&outcome->opened);
    setup_unref(outcome->setup);
    changes_done(&outcome->changes);
}

static void answer(struct call *call) {
    const struct outcome *outcome = call->state;
    const struct setup *setup = outcome->setup;
    if (setup->errors.count > 0) {
        AUTO_FREE char *errors = strings_join(&setup->errors, "\n");
        call_fail(call, "BadConfiguration", "%s", errors);
        return;
    }

    AUTO(strings_done) struct strings warnings = {0};
    strings_add_all(&warnings, &setup->warnings);
    strings_add_all(&warnings, &setup->lacks);
    struct buffer *out = call_begin_reply(call);
    json_put_strings(out, "kept", outcome->changes.kept.items, outcome->changes.kept.count);
    json_put_strings(out, "opened", outcome->changes.opened.items, outcome->changes.opened.count);
    json_put_strings(out, "closed", outcome->changes.closed.items, outcome->changes.closed.count);
    json_put_strings(out, "warnings", warnings.items, warnings.count);
    call_reply(call);
}

static void await_sets(struct call *call);

static void on_opened(struct waiter *waiter, UNUSED struct reading *reading) {
    call_resume(CONTAINER_OF(waiter, struct outcome, opened)->call, await_sets);
}

/* Replies only once every set is open, so that whatever the caller does next is counted. */
static void await_sets(struct call *call) {
    struct outcome *outcome = call->state;
    const struct engine *engine = &call_server(call)->engine;
    for (size_t i = 0; i < engine->n_sets; i++)
        if (!engine->sets[i]->async.last) {
            async_meter_request(&engine->sets[i]->async, &outcome->opened, 0);
            return;
        }
    answer(call);
}

static void load(struct job *job) {
    struct reload *reload = CONTAINER_OF(job, struct reload, job);
    reload->setup = setup_load(&reload->server->source);
    setup_verify_tables(reload->setup);
}

static void check_metrics(struct setup *next, const struct setup *running) {
    AUTO(buffer_done) struct buffer record = {0};
    metric_record_write(running, &record);
    setup_refuse_broken_files(next, running);
    metric_record_check(&record, REFUSE_ANY_LOSS, next);
}

static void apply(struct job *job) {
    AUTO_FREE struct reload *reload = CONTAINER_OF(job, struct reload, job);
    struct server *server = reload->server;
    AUTO(outcome_done) struct outcome unasked = {0};
    struct outcome *outcome = reload->call ? reload->call->state : &unasked;
    *outcome = (struct outcome){.setup = reload->setup, .call = reload->call, .opened.ready = on_opened};
    if (server->stopping)
        return;

    check_metrics(outcome->setup, server->engine.setup);
    access_warn_of_widening(&outcome->setup->config->grants, &server->engine.features->granted,
                            &outcome->setup->warnings);
    if (setup_log(outcome->setup) < 0) {
        log_write(LOG_ERR, NULL, "the configuration was not reloaded, and nothing has changed");
    } else {
        const struct changes *changes = &outcome->changes;
        engine_reload(&server->engine, outcome->setup, &outcome->changes);
        leases_check_holders(server);
        log_info("reloaded: %zu sets kept, %zu opened, %zu closed", changes->kept.count, changes->opened.count,
                 changes->closed.count);
        server_tell_status(server);
        pmu_watch_check(server->pmu_watch);
        name_watch_restart(server->name_watch);
    }
    if (reload->call)
        call_resume(reload->call, await_sets);
}

static struct reload *submit(struct server *server, struct call *call) {
    struct reload *reload = xcalloc(1, sizeof(*reload));
    *reload = (struct reload){{.run = load, .done = apply, .lane = &server->source, .rank = RANK_SETS}, server, call};
    workers_submit(server->engine.workers, &reload->job);
    return reload;
}

void reload_begin(struct server *server) {
    submit(server, NULL);
}

bool reload_is_allowed(const struct call *call) {
    const uid_t uid = call_connection(call)->caller.uid;
    return uid == 0 || uid == call_server(call)->source.owner;
}

void method_reload(struct call *call) {
    struct server *server = call_server(call);
    if (!parameters_read(call, NULL, NULL))
        return;
    if (!reload_is_allowed(call)) {
        call_fail(call, "NotAllowed", "only root, or the user who started perfcountd, may reload it");
        return;
    }
    struct outcome *outcome = call_state(call, sizeof(*outcome), outcome_done);
    outcome->reload = submit(server, call);
}
