/* Measure: checks the request, resolves it on a worker, and answers once the counters are open. */
#include <inttypes.h>
#include <json.h>

#include "api/json/measure_json.h"
#include "api/measure/held_measurements.h"
#include "api/measure/measure_request.h"
#include "api/method_lease.h"
#include "api/methods.h"
#include "api/parameters.h"
#include "common/json_writer.h"

struct opening {
    struct measure_request request;
    struct json_object *filtered;
    struct call *call;
    int events_result, target_result;
    struct measurement *measurement; /* until the connection holds it */
    struct waiter waiter;
    struct reading *first;
    size_t next_set; /* to bring up to date */
};

#define FIELD(name) offsetof(struct opening, request.name)

static const struct parameter parameters[] = {
    {"events", PARAMETER_STRINGS, FIELD(events)},
    {"filtered_events", PARAMETER_ARRAY, offsetof(struct opening, filtered)},
    {"metrics", PARAMETER_STRINGS, FIELD(metrics)},
    {"topdown", PARAMETER_BOOL, FIELD(topdown)},
    {"defaults", PARAMETER_BOOL, FIELD(defaults)},
    {"detail", PARAMETER_NUMBER, FIELD(detail)},
    {"metric_no_group", PARAMETER_BOOL, FIELD(metric_no_group)},
    {"metric_no_merge", PARAMETER_BOOL, FIELD(metric_no_merge)},
    {"metric_no_threshold", PARAMETER_BOOL, FIELD(metric_no_threshold)},
    {"only_pmu", PARAMETER_STRING, FIELD(only_pmu)},
    {"pids", PARAMETER_PIDS, FIELD(pids)},
    {"pidfds", PARAMETER_NUMBER, FIELD(n_pidfds)},
    {"probe_files", PARAMETER_STRINGS, FIELD(probes.paths)},
    {"threads", PARAMETER_PIDS, FIELD(spec.attachment.threads)},
    {"uid", PARAMETER_NUMBER, FIELD(uid)},
    {"all_processes", PARAMETER_BOOL, FIELD(all_processes)},
    {"cpus", PARAMETER_STRING, FIELD(cpus)},
    {"cgroups", PARAMETER_STRINGS, FIELD(cgroups)},
    {"units", PARAMETER_STRINGS, FIELD(units)},
    {"by_cpu", PARAMETER_BOOL, FIELD(spec.by_cpu)},
    {"cache_level", PARAMETER_NUMBER, FIELD(cache_level)},
    {"on_exec", PARAMETER_BOOL, FIELD(on_exec)},
    {"paused", PARAMETER_BOOL, FIELD(spec.paused)},
    {"inherit", PARAMETER_BOOL, FIELD(inherit)},
    {"all_user", PARAMETER_BOOL, FIELD(all_user)},
    {"all_kernel", PARAMETER_BOOL, FIELD(all_kernel)},
    {"verbose", PARAMETER_BOOL, FIELD(spec.verbose)},
    {0},
};

void measure_request_done(struct measure_request *request) {
    measurement_spec_done(&request->spec, request->kernel, request->account);
    probe_request_done(&request->probes);
    strings_done(&request->events);
    strings_done(&request->metrics);
    strings_done(&request->cgroups);
    strings_done(&request->units);
    pids_done(&request->pids);
    pids_done(&request->ancestors);
    free(request->filtered);
    closep(&request->peer_pidfd);
    setup_unref(request->setup);
    error_done(&request->error);
}

static void opening_done(void *state) {
    struct opening *opening = state;
    waiter_cancel(&opening->waiter);
    if (opening->measurement)
        measurement_close(opening->measurement);
    reading_unref(opening->first);

    measure_request_done(&opening->request);
}

void call_fail_target(struct call *call, int code, const struct error *error) {
    if (error->limit)
        call_fail_quota(call, error);
    else if (code == -EINVAL)
        call_fail_value(call, NULL, "%s", error->message);
    else
        call_fail(call,
                  code == -ESRCH    ? "NoSuchTarget"
                  : code == -EACCES ? "NotAllowed"
                                    : "Failed",
                  "%s", error->message);
}

static void answer(struct call *call) {
    struct opening *opening = call->state;
    const struct measurement *measurement = opening->measurement;
    if (measurement->spec.attachment.result < 0) {
        call_fail_target(call, measurement->spec.attachment.result, &measurement->spec.attachment.error);
        return;
    }
    if (!opening->first) {
        call_fail(call, "Failed", "the sets changed while the measurement was being opened; try again");
        return;
    }

    const uint64_t id =
        held_measurements_add(call_connection(call), TAKE(opening->measurement), opening->request.standing);
    struct buffer *out = call_begin_reply(call);
    measure_json_write(out, id, measurement, opening->first);
    if (opening->request.n_filtered > 0) {
        json_open_array(out, "event_counts");
        for (size_t i = 0; i < opening->request.n_filtered; i++)
            json_put_uint(out, NULL, opening->request.filtered[i].n_resolved);
        json_close_array(out);
    }
    call_reply(call);
}

static void on_opened(struct waiter *waiter, struct reading *reading) {
    struct opening *opening = CONTAINER_OF(waiter, struct opening, waiter);
    opening->first = reading_ref(reading);
    call_resume(opening->call, answer);
}

static void open_counters(struct call *call);

static void on_refreshed(struct waiter *waiter, UNUSED struct reading *reading) {
    call_resume(CONTAINER_OF(waiter, struct opening, waiter)->call, open_counters);
}

/* A view is of the cgroups and owners in each set's last reading, which may be older than they are. Returns whether
 * there was a set left to read. */
static bool refresh_next_set(struct opening *opening) {
    const struct engine *engine = &call_server(opening->call)->engine;
    while (opening->request.spec.kind == METER_CGROUPS && measure_request_is_for_sets(&opening->request) &&
           opening->next_set < engine->n_sets) {
        struct set *set = engine->sets[opening->next_set++];
        if (!set_view_awaits_reading(set, opening->request.caller, &opening->request.spec.cgroups))
            continue;
        opening->waiter.ready = on_refreshed;
        set_request(set, &opening->waiter,
                    &(struct demand){.not_before_ns = engine_now(engine), .settle_after_ns = NEVER_SETTLE});
        return true;
    }
    return false;
}

static void open_counters(struct call *call) {
    struct opening *opening = call->state;
    struct measure_request *request = &opening->request;
    if (opening->events_result < 0) {
        call_fail_events(call, opening->events_result, &request->error);
        return;
    }
    if (opening->target_result < 0) {
        call_fail_target(call, opening->target_result, &request->error);
        return;
    }

    if (refresh_next_set(opening))
        return;

    request->spec.lease = leases_find_enclosing(call_server(call), request->caller, &request->ancestors);
    const int r = measurement_new(&call_server(call)->engine, request->account, request->caller, request->standing,
                                  &request->spec, &opening->measurement, &request->error);
    if (r < 0) {
        call_fail_target(call, r, &request->error);
        return;
    }
    opening->waiter.ready = on_opened;
    measurement_request(opening->measurement, &opening->waiter, opening->measurement->paused);
}

static void resolve(void *state) {
    struct opening *opening = state;
    struct measure_request *request = &opening->request;
    opening->events_result = measure_request_resolve_events(request);
    if (opening->events_result >= 0)
        opening->target_result = measure_request_resolve_target(request);
    if (opening->events_result < 0 || opening->target_result < 0)
        return;

    const struct test_open test = {request->kernel, request->features, request->account};
    measurement_spec_fit(&request->spec, &test, request->setup, measure_request_is_for_sets(request));
    if (request->amid_leases)
        task_list_ancestors(request->caller->pid, &request->ancestors);
}

static bool read_filtered(struct call *call, struct opening *opening) {
    static const struct parameter table[] = {
        {"events", PARAMETER_STRING, offsetof(struct filtered_events, events)},
        {"filter", PARAMETER_STRING, offsetof(struct filtered_events, filter)},
        {0},
    };
    struct measure_request *request = &opening->request;
    for (size_t i = 0; opening->filtered && i < json_object_array_length(opening->filtered); i++) {
        struct json_object *item = json_object_array_get_idx(opening->filtered, i);
        struct filtered_events *events = APPEND(request->filtered, request->n_filtered);
        if (json_object_is_type(item, json_type_object) && !parameters_read_object(call, item, table, events))
            return false;
        if (!events->events) {
            call_fail_standard(call, "InvalidParameter", "parameter", "filtered_events",
                               "each of filtered_events must be an object with events");
            return false;
        }
    }
    return true;
}

static size_t count_cgroups(const struct measure_request *request) {
    return request->cgroups.count + request->units.count;
}

/* Sets the kind of meter. Returns why the parameters conflict, or NULL. */
static const char *choose_kind(struct measure_request *request) {
    const size_t n_processes = request->pids.count + request->n_pidfds;
    const bool some_tasks =
        n_processes > 0 || request->uid != UNSET || request->spec.attachment.threads.count > 0 || request->on_exec;
    const bool tasks = some_tasks || request->all_processes;

    request->spec.kind = count_cgroups(request) > 0 ? METER_CGROUPS : request->cpus ? METER_CPUS : METER_TASKS;
    if (tasks && request->spec.kind != METER_TASKS)
        return "a measurement is of tasks, or of CPUs and cgroups, but not of both";
    if (some_tasks && request->all_processes)
        return "all_processes cannot be combined with other tasks";
    if (request->cache_level != UNSET && (request->spec.kind == METER_TASKS || request->cache_level > INT8_MAX))
        return "cache_level is for CPUs and cgroups, and takes a level such as 2, or 0 for the last";
    if (request->uid != UNSET && (n_processes > 0 || request->spec.attachment.threads.count > 0))
        return "uid cannot be combined with pids, pidfds or threads";
    if (request->on_exec && (n_processes > 1 || request->uid != UNSET))
        return "on_exec takes one process";
    return request->all_user && request->all_kernel ? "all_user and all_kernel exclude each other" : NULL;
}

bool call_claim_pidfds(struct call *call, struct measure_request *request) {
    struct connection *connection = call_connection(call);
    bool good = request->n_pidfds <= connection->n_fds;
    for (size_t i = 0; good && i < request->n_pidfds; i++)
        good = pidfd_is_one(connection->fds[i]);
    if (!good) {
        call_fail_value(call, "pidfds", "as many pidfds as `pidfds` says must come with the request, as SCM_RIGHTS");
        return false;
    }

    for (size_t i = 0; i < request->n_pidfds; i++)
        attachment_add(&request->spec.attachment, connection->fds[i]);
    connection->n_fds -= request->n_pidfds;
    for (size_t i = 0; i < connection->n_fds; i++)
        connection->fds[i] = connection->fds[i + request->n_pidfds];
    return true;
}

void measure_request_init(struct measure_request *request, const struct call *call) {
    const struct connection *connection = call_connection(call);
    const struct engine *engine = &call_server(call)->engine;
    *request = (struct measure_request){.uid = UNSET,
                                        .cache_level = UNSET,
                                        .inherit = true,
                                        .caller = &connection->caller,
                                        .standing = call_standing(call),
                                        .peer_pidfd = -1,
                                        .account = connection->account,
                                        .kernel = engine->kernel,
                                        .features = engine->features,
                                        .setup = setup_ref(engine->setup),
                                        .amid_leases = engine->leases > 0,
                                        .spec = {.n_taken = sharing_count_taken(&engine->sharing)}};
}

void method_measure(struct call *call) {
    const struct connection *connection = call_connection(call);
    const struct engine *engine = &call_server(call)->engine;
    struct opening *opening = call_state(call, sizeof(*opening), opening_done);
    struct measure_request *request = &opening->request;
    opening->call = call;
    measure_request_init(request, call);
    if (!parameters_read(call, parameters, opening) || !read_filtered(call, opening) ||
        !call_claim_pidfds(call, request) || !probe_request_begin(&request->probes, call))
        return;

    const char *conflict = choose_kind(request);
    const uint64_t most_cgroups = server_limit(call_server(call), LIMIT_REQUEST_CGROUPS);
    if (conflict) {
        call_fail_value(call, NULL, "%s", conflict);
    } else if (count_cgroups(request) > most_cgroups) {
        call_fail_limit(call, limit_table[LIMIT_REQUEST_CGROUPS].key,
                        "the measurement names more cgroups and units than MaxRequestCGroups=%" PRIu64, most_cgroups);
    } else if (request->standing == STANDING_ORDINARY && !engine->setup->config->everyone_measures) {
        call_fail(call, "NotAllowed", MEASURE_IS_CLOSED);
    } else {
        measure_request_find_peer(request, connection->fd, connection->accepted_ns);
        call_offload(call, resolve, open_counters);
    }
}
