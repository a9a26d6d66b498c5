#include "client/cli/stat/measurement.h"

#include <inttypes.h>

#include "client/ui/attr.h"
#include "client/ui/output.h"
#include "common/json_writer.h"
#include "common/number.h"

static void add_notes(struct measurement *measurement, const json_object *reply) {
    const json_object *notes = field(reply, "notes");
    for (size_t i = 0; i < item_count(notes); i++)
        footnotes_add(measurement->footnotes, NULL, item_text(notes, i) ?: "", false);
}

static void show_attrs(const json_object *opened) {
    AUTO(buffer_done) struct buffer out = {0};
    for (size_t i = 0; i < item_count(opened); i++) {
        const json_object *event = item(opened, i);
        AUTO_FREE char *attr = attr_describe(field(event, "attr"));
        output_add_line(&out, "# %s: pmu=%s group=%" PRId64 " %s", field_text(event, "name") ?: "",
                        field_text(event, "pmu") ?: "", field_int(event, "group"), attr);
    }
    output_flush(&out, STDERR_FILENO, NULL);
}

static void note_public_interval(struct measurement *measurement) {
    const uint64_t asked_ns = measurement->settings->interval_ns;
    const int64_t least_ms = field_int(measurement->opened, "public_interval_ms");
    if (asked_ns == 0 || asked_ns >= (uint64_t)least_ms * NS_PER_MS)
        return;
    AUTO_FREE char *text = xasprintf("the intervals are %" PRId64 " ms, not as -I asks: the sets' PublicInterval= "
                                     "allows an ordinary user none shorter",
                                     least_ms);
    footnotes_add(measurement->footnotes, NULL, text, true);
}

/* Metrics that have no events here would make an empty report. */
static int refuse_if_empty(struct measurement *measurement) {
    if (item_count(field(measurement->opened, "events")) > 0 || measurement->settings->clocks.count > 0)
        return 0;
    /* While it is paused a metric has no value, and no reason but that. */
    if (measurement->settings->start_paused)
        measurement_pause(measurement, false);
    AUTO_JSON json_object *reading = measurement_read(measurement, false);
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
    for (size_t i = 0; r == 0 && i < settings->n_requests; i++)
        r = probe_files_add(&measurement->probe_files, settings->requests[i].events, settings->command[0],
                            &measurement->invocation->error);
    return r;
}

int measurement_open(struct measurement *measurement, const struct target *target, int command_pidfd) {
    struct invocation *invocation = measurement->invocation;
    if (!settings_need_daemon(measurement->settings))
        return 0;

    AUTO(buffer_done) struct buffer parameters = {0};
    buffer_add(&parameters, target->parameters.data, target->parameters.length);
    settings_add_parameters(measurement->settings, &parameters);
    const bool command = target->kind == TARGET_COMMAND;
    struct wire_fds of_command = {{command_pidfd}, 1};
    probe_files_put(&measurement->probe_files, &parameters, &of_command);
    const struct call call = {
        .method = "Measure",
        .parameters = &parameters,
        .fds = command ? of_command.items : target->pidfds.items,
        .n_fds = command ? of_command.count : target->pidfds.count,
    };

    const bool first = !invocation->connection.open;
    int r = invocation_connect(invocation);
    if (r == 0)
        r = connection_send(&invocation->connection, &call, &invocation->error);
    /* From the sets, a measurement starts at their next public reading, and probes wait for others' closing. */
    const bool is_quick = call.n_fds > 0 && measurement->probe_files.paths.count == 0;
    if (r == 0)
        r = (is_quick ? connection_receive : connection_await)(&invocation->connection, &measurement->opened,
                                                               &invocation->error);
    if (r < 0)
        return r;

    measurement->open = true;
    if (first)
        show_attrs(field(measurement->opened, "opened"));
    add_notes(measurement, measurement->opened);
    const int64_t skipped = field_int(measurement->opened, "skipped");
    if (skipped > 0) {
        AUTO_FREE char *text = xasprintf("threads skipped, as they exited during the attach: %" PRId64, skipped);
        footnotes_add(measurement->footnotes, NULL, text, false);
    }
    note_public_interval(measurement);
    return refuse_if_empty(measurement);
}

static void lose(struct measurement *measurement, const struct error *error) {
    AUTO_FREE char *text = xasprintf("counting was cut short: %s", error->message);
    footnotes_add(measurement->footnotes, NULL, text, true);
    connection_done(&measurement->invocation->connection);
    measurement->open = false;
    measurement->lost = true;
}

/* PARAMETERS gains the id. Returns the reply, or NULL if the measurement is not open or has just been lost. */
static json_object *call(struct measurement *measurement, const char *method, struct buffer *parameters) {
    if (!measurement->open)
        return NULL;
    json_put_int(parameters, "id", field_int(measurement->opened, "id"));

    struct connection *connection = &measurement->invocation->connection;
    AUTO(error_done) struct error error = {0};
    json_object *reply = NULL;
    if (connection_send(connection, &(struct call){.method = method, .parameters = parameters}, &error) < 0 ||
        connection_await(connection, &reply, &error) < 0)
        lose(measurement, &error);
    return reply;
}

static void tell(struct measurement *measurement, const char *method) {
    AUTO(buffer_done) struct buffer parameters = {0};
    json_object_put(call(measurement, method, &parameters));
}

void measurement_close(struct measurement *measurement) {
    tell(measurement, "CloseMeasurement");
    measurement->open = false;
}

void measurement_done(struct measurement *measurement) {
    json_object_put(TAKE(measurement->opened));
    probe_files_done(&measurement->probe_files);
}

void measurement_pause(struct measurement *measurement, bool paused) {
    tell(measurement, paused ? "PauseMeasurement" : "ResumeMeasurement");
}

static json_object *reading_without_values(const json_object *names) {
    json_object *reading = json_object_new_object(), *events = json_object_new_object();
    json_object_object_add(reading, "events", events);
    for (size_t i = 0; i < item_count(names); i++)
        json_object_object_add(events, item_text(names, i) ?: "", json_tokener_parse("{\"state\":\"not_counted\"}"));
    return reading;
}

json_object *measurement_read(struct measurement *measurement, bool window) {
    const struct settings *settings = measurement->settings;
    AUTO(buffer_done) struct buffer parameters = {0};
    json_put_optional(&parameters, "by", settings->by);
    json_put_bool(&parameters, "raw", settings->by || settings->no_scale);
    json_put_bool(&parameters, "window", window);

    AUTO_JSON json_object *reply = call(measurement, "ReadMeasurement", &parameters);
    if (measurement->lost)
        return reading_without_values(field(measurement->opened, "events"));
    add_notes(measurement, reply);
    measurement->ended = field_bool(reply, "ended");
    return json_object_get(field(reply, "reading"));
}

void measurement_check_connection(struct measurement *measurement) {
    AUTO(error_done) struct error error = {0};
    AUTO_JSON json_object *unasked = NULL;
    if (measurement->open && connection_next(&measurement->invocation->connection, &unasked, &error) < 0)
        lose(measurement, &error);
}
