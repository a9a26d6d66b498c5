#include "client/cli/stat/measurement.h"

#include <inttypes.h>

#include "common/json_writer.h"
#include "common/number.h"

static void add_notes(struct measurement *measurement, const json_object *reply) {
    const json_object *notes = field(reply, "notes");
    for (size_t i = 0; i < item_count(notes); i++)
        footnotes_add(measurement->footnotes, NULL, item_text(notes, i) ?: "", false);
}

static void note_public_interval(struct measurement *measurement, const json_object *opened) {
    const uint64_t asked_ns = measurement->settings->interval_ns;
    const int64_t least_ms = field_int(opened, "public_interval_ms");
    if (asked_ns == 0 || asked_ns >= (uint64_t)least_ms * NS_PER_MS)
        return;
    AUTO_FREE char *text = xasprintf("the intervals are %" PRId64 " ms, not as -I asks: the sets' PublicInterval= "
                                     "allows an ordinary user none shorter",
                                     least_ms);
    footnotes_add(measurement->footnotes, NULL, text, true);
}

/* Metrics that have no events here would make an empty report. */
static int refuse_if_empty(struct measurement *measurement) {
    if (item_count(field(measurement->opened[SIDE_TARGET], "events")) > 0 || measurement->settings->events.n_slots > 0)
        return 0;
    /* While it is paused a metric has no value, and no reason but that. */
    if (measurement->settings->start_paused)
        measurement_pause(measurement, false);
    AUTO(readings_done) struct readings readings = measurement_read(measurement, false);
    const json_object *reading = readings_of_side(&readings, SIDE_TARGET);
    if (measurement->settings->start_paused)
        measurement_pause(measurement, true);

    AUTO(footnotes_done) struct footnotes reasons = {0};
    MEMBER_FOREACH(metric, field(reading, "metrics")) {
        const struct value value = value_of_metric(reading, metric, WHOLE);
        if (value.number)
            return 0;
        footnotes_add_value(&reasons, &value);
    }
    AUTO_FREE char *reason =
        reasons.count > 0 ? footnote_line(&reasons.items[0]) : xstrdup("there is nothing to count");
    return error_set(&measurement->invocation->error, -ENOENT, "%s", reason);
}

int measurement_open_probe_files(struct measurement *measurement) {
    const struct settings *settings = measurement->settings;
    int r = 0;
    for (size_t i = 0; r == 0 && i < settings->events.n_requests; i++)
        r = probe_files_add(&measurement->probe_files, settings->events.requests[i].events, settings->command[0],
                            &measurement->invocation->error);
    return r;
}

static int open_side(struct measurement *measurement, enum side side, const struct target *target, int command_pidfd) {
    struct invocation *invocation = measurement->invocation;
    AUTO(buffer_done) struct buffer parameters = {0};
    if (side == SIDE_TARGET)
        buffer_add(&parameters, target->parameters.data, target->parameters.length);
    else
        json_put_string(&parameters, "cpus", target->cpus ?: "all");
    settings_add_parameters(measurement->settings, side, &parameters);
    const bool command = target->kind == TARGET_COMMAND;
    struct wire_fds of_command = {{command_pidfd}, 1};
    probe_files_put(&measurement->probe_files, &parameters, &of_command);
    const struct call call = {
        .method = "Measure",
        .parameters = &parameters,
        .fds = command ? of_command.items : target->processes.pidfds.items,
        .n_fds = command ? of_command.count : target->processes.pidfds.count,
    };

    json_object **opened = &measurement->opened[side];
    int r = invocation_connect(invocation);
    if (r == 0)
        r = connection_send(&invocation->connection, &call, &invocation->error);
    /* From the sets, a measurement starts at their next public reading, and probes wait for others' closing. */
    const bool is_quick = call.n_fds > 0 && measurement->probe_files.paths.count == 0;
    if (r == 0)
        r = (is_quick ? connection_receive : connection_await)(&invocation->connection, opened, &invocation->error);
    if (r < 0)
        return r;

    measurement->open = true;
    measurement->paused[side] = measurement->settings->start_paused;
    add_notes(measurement, *opened);
    const int64_t skipped = field_int(*opened, "skipped");
    if (skipped > 0) {
        AUTO_FREE char *text = xasprintf("threads skipped, as they exited during the attach: %" PRId64, skipped);
        footnotes_add(measurement->footnotes, NULL, text, false);
    }
    note_public_interval(measurement, *opened);
    return 0;
}

int measurement_open(struct measurement *measurement, const struct target *target, int command_pidfd) {
    int r = 0;
    measurement->has_cgroups = target->kind == TARGET_CGROUPS;
    for (enum side side = 0; r == 0 && side < N_SIDES; side++)
        if (settings_need_daemon(measurement->settings, side))
            r = open_side(measurement, side, target, command_pidfd);
    return r < 0 || !measurement->open ? r : refuse_if_empty(measurement);
}

static void lose(struct measurement *measurement, const struct error *error) {
    AUTO_FREE char *text = xasprintf("counting was cut short: %s", error->message);
    footnotes_add(measurement->footnotes, NULL, text, true);
    connection_done(&measurement->invocation->connection);
    measurement->open = false;
    measurement->lost = true;
}

/* PARAMETERS gains the id. Returns the reply, or NULL if the measurement is not open or has just been lost. */
static json_object *call(struct measurement *measurement, enum side side, const char *method,
                         struct buffer *parameters) {
    if (!measurement->open || !measurement->opened[side])
        return NULL;
    json_put_int(parameters, "id", field_int(measurement->opened[side], "id"));

    struct connection *connection = &measurement->invocation->connection;
    AUTO(error_done) struct error error = {0};
    json_object *reply = NULL;
    if (connection_send(connection, &(struct call){.method = method, .parameters = parameters}, &error) < 0 ||
        connection_await(connection, &reply, &error) < 0)
        lose(measurement, &error);
    return reply;
}

static void tell(struct measurement *measurement, const char *method) {
    for (enum side side = 0; side < N_SIDES; side++) {
        AUTO(buffer_done) struct buffer parameters = {0};
        json_object_put(call(measurement, side, method, &parameters));
    }
}

void measurement_close(struct measurement *measurement) {
    tell(measurement, "CloseMeasurement");
    measurement->open = false;
}

void measurement_done(struct measurement *measurement) {
    for (enum side side = 0; side < N_SIDES; side++)
        json_object_put(TAKE(measurement->opened[side]));
    probe_files_done(&measurement->probe_files);
}

static const char *pausing_method(bool paused) {
    return paused ? "PauseMeasurement" : "ResumeMeasurement";
}

void measurement_pause(struct measurement *measurement, bool paused) {
    tell(measurement, pausing_method(paused));
    for (enum side side = 0; side < N_SIDES; side++)
        measurement->paused[side] = paused;
}

bool measurement_pause_event(struct measurement *measurement, const char *name, bool paused) {
    bool found = false;
    for (enum side side = 0; side < N_SIDES; side++) {
        const json_object *keys = field(measurement->opened[side], "events");
        AUTO(strings_done) struct strings chosen = {0};
        for (size_t i = 0; i < item_count(keys); i++) {
            AUTO_FREE char *shown = event_shown_name(keys, item_text(keys, i) ?: "");
            if (streq(shown, name))
                strings_add(&chosen, item_text(keys, i) ?: "");
        }
        if (chosen.count == 0)
            continue;

        AUTO(buffer_done) struct buffer parameters = {0};
        json_put_strings(&parameters, "events", chosen.items, chosen.count);
        AUTO_JSON json_object *reply = call(measurement, side, pausing_method(paused), &parameters);
        measurement->paused[side] = field_bool(reply, "paused");
        found = true;
    }
    return found;
}

bool measurement_is_paused(const struct measurement *measurement) {
    for (enum side side = 0; side < N_SIDES; side++)
        if (measurement->opened[side] && !measurement->paused[side])
            return false;
    return true;
}

static json_object *reply_without_values(const json_object *names) {
    json_object *reply = json_tokener_parse("{\"reading\":{\"events\":{}}}");
    json_object *events = field(field(reply, "reading"), "events");
    for (size_t i = 0; i < item_count(names); i++)
        json_object_object_add(events, item_text(names, i) ?: "", json_tokener_parse("{\"state\":\"not_counted\"}"));
    return reply;
}

static json_object *read_side(struct measurement *measurement, enum side side, struct buffer *parameters) {
    json_object *reply = call(measurement, side, "ReadMeasurement", parameters);
    add_notes(measurement, reply);
    /* The machine never ends. */
    if (reply)
        measurement->ended = field_bool(reply, "ended");
    return reply;
}

/* Cgroups are a reading's parts, unless something else is: then each has a reading of its own. */
static void add_split(const struct settings *settings, bool cgroups, struct buffer *parameters) {
    const bool each_cgroup = cgroups && (settings->by || settings->by_pmu);
    const char *by = cgroups && !each_cgroup ? "cgroup" : settings->by;
    json_put_optional(parameters, "by", by);
    json_put_bool(parameters, "raw", by || settings->no_scale);
    if (each_cgroup)
        json_put_bool(parameters, "each_cgroup", true);
    if (settings->by_pmu)
        json_put_bool(parameters, "each_pmu", true);
}

struct readings measurement_read(struct measurement *measurement, bool window) {
    struct readings readings = {0};
    for (enum side side = 0; side < N_SIDES; side++) {
        if (!measurement->opened[side])
            continue;
        AUTO(buffer_done) struct buffer parameters = {0};
        add_split(measurement->settings, measurement->has_cgroups && side == SIDE_TARGET, &parameters);
        json_put_bool(&parameters, "window", window);
        readings.opened[side] = measurement->opened[side];
        readings.replies[side] = read_side(measurement, side, &parameters)
                                     ?: reply_without_values(field(measurement->opened[side], "events"));
    }
    return readings;
}

void measurement_check_targets(struct measurement *measurement) {
    if (measurement->opened[SIDE_MACHINE])
        return;
    AUTO(buffer_done) struct buffer parameters = {0};
    json_object_put(read_side(measurement, SIDE_TARGET, &parameters));
}

void measurement_check_connection(struct measurement *measurement) {
    AUTO(error_done) struct error error = {0};
    AUTO_JSON json_object *unasked = NULL;
    if (measurement->open && connection_next(&measurement->invocation->connection, &unasked, &error) < 0)
        lose(measurement, &error);
}
