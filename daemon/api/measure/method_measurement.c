/* The methods on a measurement that is open. */
#include <inttypes.h>

#include "api/measure/held_measurements.h"
#include "api/methods.h"
#include "api/parameters.h"
#include "api/probe_request.h"
#include "common/json_writer.h"

struct measurement_call {
    uint64_t id, interval_ns;
    enum by by;
    bool raw, window;

    struct call *call;
    struct held_measurement *held; /* it stays in place: no other call can run on the connection meanwhile */
    struct waiter waiter;
    struct reading *reading;
    call_step *answer;
    struct subscription subscription;
};

#define FIELD(name) offsetof(struct measurement_call, name)

/* Each method takes the rows from one of the indices below to the end. */
static const struct parameter parameters[] = {
    {"interval_ms", PARAMETER_MS, FIELD(interval_ns)},
    {"by", PARAMETER_BY, FIELD(by)},
    {"raw", PARAMETER_BOOL, FIELD(raw)},
    {"window", PARAMETER_BOOL, FIELD(window)},
    {"id", PARAMETER_NUMBER, FIELD(id)},
    {0},
};

enum {
    FOR_WATCHING = 0,
    FOR_READING = 1,
    ID_ALONE = 4
};

static void measurement_call_done(void *userdata) {
    struct measurement_call *state = userdata;
    waiter_cancel(&state->waiter);
    ticker_unsubscribe(&state->subscription);
    reading_unref(state->reading);
}

static void on_reading(struct waiter *waiter, struct reading *reading) {
    struct measurement_call *state = CONTAINER_OF(waiter, struct measurement_call, waiter);
    reading_hold(&state->reading, reading);
    call_resume(state->call, state->answer);
}

static bool suits(enum by by, enum meter_kind kind) {
    if (by == BY_NOTHING || by == BY_PMU)
        return true;
    if (by == BY_THREAD || by == BY_CGROUP)
        return kind == (by == BY_THREAD ? METER_TASKS : METER_CGROUPS);
    return kind != METER_TASKS;
}

/* Returns NULL if the call has failed. */
static struct measurement_call *measurement_call_new(struct call *call, size_t first_parameter) {
    struct measurement_call *state = call_state(call, sizeof(*state), measurement_call_done);
    *state = (struct measurement_call){.id = UNSET, .interval_ns = UNSET, .call = call, .waiter.ready = on_reading};
    if (!parameters_read(call, parameters + first_parameter, state))
        return NULL;

    state->held = held_measurements_find(call_connection(call), state->id);
    if (state->id == UNSET)
        parameters_miss(call, "id");
    else if (!state->held)
        call_fail(call, "NoSuchMeasurement", "this connection has no measurement %" PRIu64, state->id);
    else if (!suits(state->by, state->held->measurement->spec.kind))
        call_fail_value(call, "by", "this measurement cannot be split by %s: that takes a measurement of %s",
                        by_names[state->by],
                        state->by == BY_THREAD   ? "tasks"
                        : state->by == BY_CGROUP ? "cgroups"
                                                 : "CPUs");
    else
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
    const struct measurement_call *state = userdata;
    const struct held_measurement *held = state->held;
    const struct measurement_spec *spec = &held->measurement->spec;
    const struct set_view *view = held->measurement->view;
    const struct reading *mark = state->window ? held->mark : NULL;
    if (mark && mark->summary.epoch != state->reading->summary.epoch)
        mark = NULL;

    AUTO(sums_done) struct sums totals;
    AUTO(sums_done) struct sums window;
    sums_init(&totals, spec->plan, state->reading, state->by, NULL);
    sums_init_like(&window, &totals);
    if (mark)
        sums_add_reading(&window, mark);
    sums_make_window(&window, &totals);

    const uint64_t window_ns = state->reading->summary.active_ns - (mark ? mark->summary.active_ns : 0);
    const bool may_await_exec = (spec->attr_flags & ATTR_ENABLE_ON_EXEC) && !state->reading->summary.has_run;
    for (size_t event = 0; event < spec->plan->n_events; event++)
        if (window_ns == 0 || (may_await_exec && sums_total(&totals, event)->tally.enabled_ns == 0))
            sums_deny_idleness(&window, event);

    reading_json_write(out, "reading",
                       &(struct reading_json){.reading = state->reading,
                                              .totals = &window,
                                              .window = &window,
                                              .window_ns = window_ns,
                                              .window_has_parts = true,
                                              .raw = state->raw,
                                              .omitted_cpus = view ? set_view_omitted_cpus(view) : NULL});
    json_put_bool(out, "ended", state->reading->summary.ended);
    reading_json_write_notes(out, spec->plan, &spec->attachment.notes, state->reading);
}

static void send_reading(struct call *call) {
    struct measurement_call *state = call->state;
    if (state->window)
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
    if (reading_json_cost(state->held->measurement->spec.plan, state->reading, state->by, true) >
        MOST_COST_ON_THE_LOOP) {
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
    if (measurement_call_new(call, FOR_READING))
        take_reading(call);
}

static void on_tick(struct subscription *subscription, UNUSED uint64_t tick_ns) {
    struct measurement_call *state = CONTAINER_OF(subscription, struct measurement_call, subscription);
    if (!state->answer && !connection_is_behind(call_connection(state->call)))
        call_resume(state->call, take_reading);
}

void method_watch_measurement(struct call *call) {
    struct server *server = call_server(call);
    struct measurement_call *state = measurement_call_new(call, FOR_WATCHING);
    if (!state || !parameters_check_interval(call, &state->interval_ns))
        return;
    state->subscription.tick = on_tick;
    ticker_subscribe(&server->tickers, &server->engine, &state->subscription, state->interval_ns);
}

static void answer_empty(struct call *call) {
    if (!check_reading(call))
        return;
    call_begin_reply(call);
    call_reply(call);
}

static void set_paused(struct call *call, bool paused) {
    struct measurement_call *state = measurement_call_new(call, ID_ALONE);
    if (state)
        request(state, paused, answer_empty);
}

void method_pause_measurement(struct call *call) {
    set_paused(call, true);
}

void method_resume_measurement(struct call *call) {
    set_paused(call, false);
}

void method_close_measurement(struct call *call) {
    const struct measurement_call *state = measurement_call_new(call, ID_ALONE);
    if (!state)
        return;
    held_measurements_close(call_connection(call), state->held);
    call_begin_reply(call);
    call_reply(call);
}
