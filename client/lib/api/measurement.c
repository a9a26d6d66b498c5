#include "client/lib/api/measurement.h"

#include <sys/socket.h>

#include "client/lib/api/entry.h"
#include "client/lib/json_scan.h"
#include "common/json_writer.h"

int measurement_init(struct measurement *measurement, const char *socket_path, pid_t thread, const char *events,
                     struct error *error) {
    *measurement = (struct measurement){.socket_path = strdup(connection_path(socket_path))};
    struct buffer *out = &measurement->to_open;
    json_put_bool(out, "inherit", thread == 0);
    if (thread > 0) {
        json_open_array(out, "threads");
        json_put_int(out, NULL, thread);
        json_close_array(out);
    }
    if (events) {
        json_open_array(out, "events");
        json_put_string(out, NULL, events);
        json_close_array(out);
    }
    return measurement->socket_path && !buffer_failed(out) ? 0 : entry_no_memory(error);
}

void measurement_done(struct measurement *measurement) {
    connection_done(&measurement->connection);
    buffer_done(&measurement->to_open);
    buffer_done(&measurement->to_read);
    perfcount_reading_free(measurement->model);
    reasons_done(&measurement->reasons);
    free(measurement->window);
    free(measurement->socket_path);
}

void measurement_hang_up(struct measurement *measurement) {
    if (measurement->connection.open)
        shutdown(measurement->connection.fd, SHUT_RDWR);
    connection_done(&measurement->connection);
}

static int open_counters(struct measurement *measurement, struct error *error) {
    struct connection *connection = &measurement->connection;
    const char *reply = NULL;
    int r = connection_open(connection, measurement->socket_path, error);
    if (r == 0)
        r = connection_call_text(connection, "Measure", &measurement->to_open, &reply, error);
    if (r < 0)
        return r;

    uint64_t id;
    if (!json_scan_uint(json_scan_find(reply, "id"), &id))
        return error_set(error, -EPROTO, "the daemon's reply has no measurement in it");
    buffer_done(&measurement->to_read);
    json_put_uint(&measurement->to_read, "id", id);
    json_put_bool(&measurement->to_read, "window", true);
    return 0;
}

static int events_changed(struct error *error) {
    return error_set(error, -ESTALE, "the daemon now counts other events than at first; open a new counter");
}

static int take_first_reading(struct measurement *measurement, const char *reading, struct error *error) {
    /* Replies grow with their numbers, and must not then fault in a page of the buffer. */
    const struct buffer *input = &measurement->connection.input;
    memset(input->data + input->length, 0, input->capacity - input->length);

    if (measurement->model)
        return reading_has_events_of(measurement->model, reading) ? 0 : events_changed(error);
    AUTO(perfcount_reading_freep) struct perfcount_reading *model = NULL;
    const int r = reading_from_reply(reading, &model, error);
    if (r < 0)
        return r;
    measurement->window = counts_new(perfcount_reading_events(model));
    if (!measurement->window)
        return entry_no_memory(error);
    measurement->model = TAKE(model);
    return 0;
}

static int take_window(struct measurement *measurement, struct error *error) {
    const bool opens = !measurement->connection.open;
    const char *reply = NULL;
    int r = opens ? open_counters(measurement, error) : 0;
    if (r == 0)
        r = connection_call_text(&measurement->connection, "ReadMeasurement", &measurement->to_read, &reply, error);
    if (r < 0)
        return r;

    const char *reading = json_scan_find(reply, "reading");
    r = opens ? take_first_reading(measurement, reading, error) : 0;
    if (r < 0)
        return r;
    return counts_scan(measurement->window, reading, &measurement->reasons) ? 0 : events_changed(error);
}

int measurement_read(struct measurement *measurement, struct error *error) {
    const int r = take_window(measurement, error);
    if (r < 0)
        measurement_hang_up(measurement);
    return r;
}
