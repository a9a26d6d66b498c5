/* The methods on a measurement that is open. */
#include <inttypes.h>

#include "api/json/reading_json.h"
#include "api/measure/measurement_reply.h"
#include "api/methods.h"
#include "api/parameters.h"
#include "api/probe_request.h"
#include "common/json_writer.h"

struct measurement_call {
    uint64_t id, interval_ns;
    struct measurement_reply reply;
    bool too_long;
    struct strings events;
    bool *off; /* for each event, whether it is to be off after a pause or a resumption */
    bool paused;

    struct call *call;
    struct held_measurement *held; /* it stays in place: no other call can run on the connection meanwhile */
    struct waiter waiter;
    struct reading *reading;
    call_step *answer;
    struct subscription subscription;
};

#define FIELD(name) offsetof(struct measurement_call, name)

/* Reading takes all rows but the first. */
static const struct parameter for_watching[] = {
    {"interval_ms", PARAMETER_MS, FIELD(interval_ns)},
    {"by", PARAMETER_BY, FIELD(reply.by)},
    {"raw", PARAMETER_BOOL, FIELD(reply.raw)},
    {"window", PARAMETER_BOOL, FIELD(reply.window)},
    {"each_cgroup", PARAMETER_BOOL, FIELD(reply.each_cgroup)},
    {"each_pmu", PARAMETER_BOOL, FIELD(reply.each_pmu)},
    {"id", PARAMETER_NUMBER, FIELD(id)},
    {0},
};

/* Closing takes all rows but the first. */
static const struct parameter for_pausing[] = {
    {"events", PARAMETER_STRINGS, FIELD(events)},
    {"id", PARAMETER_NUMBER, FIELD(id)},
    {0},
};

static void measurement_call_done(void *userdata) {
    struct measurement_call *state = userdata;
    waiter_cancel(&state->waiter);
    ticker_unsubscribe(&state->subscription);
    reading_unref(state->reading);
    strings_done(&state->events);
    free(state->off);
}

static void on_reading(struct waiter *waiter, struct reading *reading) {
    struct measurement_call *state = CONTAINER_OF(waiter, struct measurement_call, waiter);
    reading_hold(&state->reading, reading);
    call_resume(state->call, state->answer);
}

/* What a measurement must be to be split in this way, or NULL if it is. */
static const char *lack_for(enum by by, const struct measurement_spec *spec) {
    if (by == BY_NOTHING || by == BY_PMU)
        return NULL;
    if (by == BY_THREAD)
        return spec->kind == METER_TASKS ? NULL : "of tasks";
    if (by == BY_CGROUP)
        return spec->kind == METER_CGROUPS ? NULL : "of cgroups";
    if (spec->kind == METER_TASKS)
        return "of CPUs";
    return by == BY_CACHE && !spec->caches ? "that was opened with cache_level" : NULL;
}

static bool check_split(struct call *call, const char *parameter, enum by by) {
    const struct measurement_call *state = call->state;
    const char *lack = lack_for(by, &state->held->measurement->spec);
    if (lack)
        call_fail_value(call, parameter, "this measurement cannot be split by %s: that takes a measurement %s",
                        by_names[by], lack);
    return !lack;
}

/* Returns NULL if the call has failed. */
static struct measurement_call *measurement_call_new(struct call *call, const struct parameter *parameters) {
    struct measurement_call *state = call_state(call, sizeof(*state), measurement_call_done);
    *state = (struct measurement_call){.id = UNSET, .interval_ns = UNSET, .call = call, .waiter.ready = on_reading};
    if (!parameters_read(call, parameters, state))
        return NULL;

    state->reply.held = state->held = held_measurements_find(call_connection(call), state->id);
    if (state->id == UNSET)
        parameters_miss(call, "id");
    else if (!state->held)
        call_fail(call, "NoSuchMeasurement", "this connection has no measurement %" PRIu64, state->id);
    else if (check_split(call, "by", state->reply.by) &&
             (!state->reply.each_cgroup || check_split(call, "each_cgroup", BY_CGROUP)))
        return state;
    return NULL;
}

/* A reload may have removed the caller's rights, or a set that serves the measurement. Returns false if the call has
 * failed. */
static bool check_reading(struct call *call) {
    const struct measurement_call *state = call->state;
    const enum standing standing = call_standing(call);
    const bool closed = standing == STANDING_ORDINARY && !call_server(call)->engine.setup->config->everyone_measures;
    const struct measurement *measurement = state->held->measurement;
    const bool unprobed = !measurement->view && probe_grant_is_lost(call, measurement->spec.plan);
    if (state->reading && standing >= state->held->standing && !closed && !unprobed)
        return true;

    held_measurements_close(call_connection(call), state->held);
    call_fail(call, "NotAllowed", "the measurement has been closed, because a reload changed %s",
              state->reading ? "what you may measure" : "a set that it was served from");
    return false;
}

static void request(struct measurement_call *state, bool paused, call_step *answer) {
    state->answer = answer;
    measurement_request(state->held->measurement, &state->waiter, paused);
}

static void write_reading(void *userdata, struct buffer *out) {
    struct measurement_call *state = userdata;
    state->too_long = !measurement_reply_write(&state->reply, out);
}

static void send_reading(struct call *call) {
    struct measurement_call *state = call->state;
    if (state->too_long) {
        call_fail_limit(call, limit_table[LIMIT_QUEUED_BYTES].key,
                        "the slices take more than MaxQueuedBytes=%zu; ask for fewer events, cgroups or parts",
                        state->reply.most_bytes);
        return;
    }
    if (state->reply.window)
        reading_hold(&state->held->mark, state->reading);
    state->answer = NULL;
    if (state->subscription.ticker && !state->reading->summary.ended)
        call_reply_and_continue(call);
    else
        call_reply(call);
}

static void answer_reading(struct call *call) {
    struct measurement_call *state = call->state;
    if (!check_reading(call))
        return;
    AUTO(reading_unrefp) struct reading *whole = state->reading;
    state->reading = event_switches_apply(&state->held->switches, state->held->measurement->spec.plan, whole);
    state->reply.reading = state->reading;
    state->reply.most_bytes = server_limit(call_server(call), LIMIT_QUEUED_BYTES);
    if (measurement_reply_cost(&state->reply) > MOST_COST_ON_THE_LOOP) {
        call_offload_reply(call, write_reading, send_reading);
    } else {
        write_reading(state, call_begin_reply(call));
        send_reading(call);
    }
}

static void take_reading(struct call *call) {
    struct measurement_call *state = call->state;
    request(state, state->held->measurement->paused, answer_reading);
}

void method_read_measurement(struct call *call) {
    if (measurement_call_new(call, for_watching + 1))
        take_reading(call);
}

static void on_tick(struct subscription *subscription, UNUSED uint64_t tick_ns) {
    struct measurement_call *state = CONTAINER_OF(subscription, struct measurement_call, subscription);
    if (!state->answer && !connection_is_behind(call_connection(state->call)))
        call_resume(state->call, take_reading);
}

void method_watch_measurement(struct call *call) {
    struct server *server = call_server(call);
    struct measurement_call *state = measurement_call_new(call, for_watching);
    if (!state || !parameters_check_interval(call, &state->interval_ns))
        return;
    state->subscription.tick = on_tick;
    ticker_subscribe(&server->tickers, &server->engine, &state->subscription, state->interval_ns);
}

static void answer_pausing(struct call *call) {
    const struct measurement_call *state = call->state;
    if (!check_reading(call))
        return;
    struct buffer *out = call_begin_reply(call);
    if (state->events.count > 0)
        json_put_bool(out, "paused", state->paused);
    call_reply(call);
}

static void switch_events(struct call *call) {
    struct measurement_call *state = call->state;
    if (!check_reading(call))
        return;
    struct measurement *measurement = state->held->measurement;
    AUTO(error_done) struct error error = {0};
    if (event_switches_set(&state->held->switches, measurement->spec.plan, state->reading, state->off,
                           measurement->account, &error) < 0)
        call_fail_quota(call, &error);
    else if (measurement->paused)
        request(state, false, answer_pausing);
    else
        answer_pausing(call);
}

/* Fills in what is to be off. Returns false if the call has failed. */
static bool choose_events(struct measurement_call *state, bool paused) {
    const struct measurement *measurement = state->held->measurement;
    const struct plan *plan = measurement->spec.plan;
    state->off = xcalloc(plan->n_events + 1, sizeof(*state->off));
    AUTO_FREE bool *named = xcalloc(plan->n_events + 1, sizeof(*named));
    if (state->events.count > plan->n_events) {
        call_fail_value(state->call, "events", "these are more events than the measurement has");
        return false;
    }
    for (size_t i = 0; i < state->events.count; i++) {
        size_t event = 0;
        while (event < plan->n_events && !streq(plan->events[event].name, state->events.items[i]))
            event++;
        if (event == plan->n_events) {
            call_fail(state->call, "NoSuchEvent", "the measurement has no event '%.200s'", state->events.items[i]);
            return false;
        }
        event_switches_mark(plan, event, named);
    }

    state->paused = plan->n_events > 0 || paused;
    for (size_t i = 0; i < plan->n_events; i++) {
        const bool was_off = measurement->paused || event_switches_is_off(&state->held->switches, i);
        state->off[i] = named[i] || state->events.count == 0 ? paused : was_off;
        state->paused &= state->off[i];
    }
    return true;
}

/* With every event off, the counters themselves stop, and the switches are set when they go on. */
static void set_paused(struct call *call, bool paused) {
    struct measurement_call *state = measurement_call_new(call, for_pausing);
    if (!state || !choose_events(state, paused))
        return;
    const struct measurement *measurement = state->held->measurement;
    bool switches = false;
    for (size_t i = 0; !state->paused && i < measurement->spec.plan->n_events; i++)
        switches |= state->off[i] != event_switches_is_off(&state->held->switches, i);
    if (switches)
        request(state, measurement->paused, switch_events);
    else
        request(state, state->paused, answer_pausing);
}

void method_pause_measurement(struct call *call) {
    set_paused(call, true);
}

void method_resume_measurement(struct call *call) {
    set_paused(call, false);
}

void method_close_measurement(struct call *call) {
    const struct measurement_call *state = measurement_call_new(call, for_pausing + 1);
    if (!state)
        return;
    held_measurements_close(call_connection(call), state->held);
    call_begin_reply(call);
    call_reply(call);
}
