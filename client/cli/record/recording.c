#include "client/cli/record/recording.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "client/cli/record/running.h"
#include "client/ui/output.h"
#include "common/json_writer.h"

enum {
    ATTR_RECORD_SIZE = sizeof(struct perf_event_header) + sizeof(struct recorded_event)
};

void recording_done(struct recording *recording) {
    record_settings_done(&recording->settings);
    data_file_done(&recording->file);
    json_object_put(recording->opened);
    json_object_put(recording->outcome);
}

static void tell_notes(const json_object *reply) {
    const json_object *notes = field(reply, "notes");
    for (size_t i = 0; i < item_count(notes); i++)
        output_notice_line(item_text(notes, i) ?: "");
}

static int call_sample(struct recording *recording, int child_pidfd) {
    struct invocation *invocation = recording->invocation;
    struct record_settings *settings = &recording->settings;
    const bool launches = settings->processes.pidfds.count == 0;
    const struct call call = {.method = "Sample",
                              .parameters = &settings->parameters,
                              .upgrade = true,
                              .fds = launches ? &child_pidfd : settings->processes.pidfds.items,
                              .n_fds = launches ? 1 : settings->processes.pidfds.count};
    json_put_uint(&settings->parameters, "pidfds", call.n_fds);
    json_put_bool(&settings->parameters, "on_exec", launches);
    const int r = connection_send(&invocation->connection, &call, &invocation->error);
    return r < 0 ? r : connection_await(&invocation->connection, &recording->opened, &invocation->error);
}

static int refuse_stream(const struct recording *recording) {
    return error_set(&recording->invocation->error, -EPROTO, "the daemon sent something that is not a record");
}

/* The stream starts with the attr of each event. */
static int begin_file(struct recording *recording) {
    struct connection *connection = &recording->invocation->connection;
    struct error *error = &recording->invocation->error;
    const json_object *names = field(recording->opened, "events");
    const size_t count = item_count(names);
    while (connection_raw_input(connection)->length < count * ATTR_RECORD_SIZE) {
        const int r = connection_receive_raw(connection, true, error);
        if (r < 0)
            return r;
    }
    if (count == 0)
        return refuse_stream(recording);

    struct buffer *input = connection_raw_input(connection);
    AUTO_FREE struct recorded_event *events = xcalloc(count, sizeof(*events));
    for (size_t i = 0; i < count; i++)
        memcpy(&events[i], input->data + i * ATTR_RECORD_SIZE + sizeof(struct perf_event_header), sizeof(*events));
    buffer_consume(input, count * ATTR_RECORD_SIZE);
    features_describe_events(&recording->file.features, events, count, names);

    const int r = recording->file.fd < 0 ? data_file_open(&recording->file, recording->settings.output, error) : 0;
    return r < 0 ? r : data_file_begin(&recording->file, events, count, error);
}

static int describe_processes(struct recording *recording) {
    const struct record_settings *settings = &recording->settings;
    AUTO(buffer_done) struct buffer records = {0};
    for (size_t i = 0; i < settings->processes.pidfds.count; i++) {
        const int r = running_add_records(&records, item(field(recording->opened, "processes"), i),
                                          settings->processes.pidfds.items[i], settings->dwarf);
        if (r < 0)
            output_notice("cannot read the mappings of process %d, so it has no symbols: %s",
                          settings->processes.pids[i], strerror(-r));
    }
    return data_file_add(&recording->file, records.data, records.length, &recording->invocation->error);
}

int recording_start(struct recording *recording, int child_pidfd) {
    AUTO_JSON json_object *host = NULL;
    int r = invocation_call(recording->invocation, "Host", NULL, &host);
    if (r == 0)
        r = call_sample(recording, child_pidfd);
    if (r < 0)
        return r;
    if (!recording->settings.quiet)
        tell_notes(recording->opened);

    features_describe_host(&recording->file.features, host);
    r = begin_file(recording);
    if (r == 0)
        r = describe_processes(recording);
    if (r < 0)
        data_file_withdraw(&recording->file);
    recording->is_streaming = r == 0;
    return r;
}

static int write_whole_records(struct recording *recording) {
    struct connection *connection = &recording->invocation->connection;
    struct error *error = &recording->invocation->error;
    struct buffer *input = connection_raw_input(connection);
    struct perf_event_header header;
    size_t whole = 0;
    bool at_end = false;
    for (; input->length - whole >= sizeof(header); whole += header.size) {
        memcpy(&header, input->data + whole, sizeof(header));
        if (header.size < sizeof(header))
            return refuse_stream(recording);
        at_end = header.type == PERF_DATA_RECORD_END;
        if (at_end || header.size > input->length - whole)
            break;
    }

    const int r = whole > 0 ? data_file_add(&recording->file, input->data, whole, error) : 0;
    buffer_consume(input, whole + (at_end ? sizeof(header) : 0));
    return r == 0 && at_end ? connection_receive(connection, &recording->outcome, error) : r;
}

static int take(struct recording *recording, bool wait) {
    struct connection *connection = &recording->invocation->connection;
    int r = write_whole_records(recording);
    if (r == 0 && !recording->outcome)
        r = connection_receive_raw(connection, wait, &recording->invocation->error);
    if (r == 0 && !recording->outcome)
        r = write_whole_records(recording);

    if (r < 0 || recording->outcome) {
        recording->is_streaming = false;
        connection_done(connection);
    }
    if (field_text(recording->outcome, "stopped"))
        output_notice("sampling has ended: %s", field_text(recording->outcome, "stopped"));
    return r;
}

int recording_take(struct recording *recording) {
    return take(recording, false);
}

int recording_finish(struct recording *recording) {
    int r = 0;
    if (recording->is_streaming)
        shutdown(recording->invocation->connection.fd, SHUT_WR);
    while (recording->is_streaming)
        r = take(recording, true);
    const int closed = data_file_finish(&recording->file, r < 0 ? NULL : &recording->invocation->error);
    return r < 0 ? r : closed;
}

void recording_sum_up(const struct recording *recording) {
    const struct data_file *file = &recording->file;
    const int64_t lost = field_int(recording->outcome, "lost"),
                  not_user = field_int(recording->outcome, "not_user_mode");
    tell_notes(recording->outcome);
    if (lost > 0)
        output_notice("%" PRId64 " samples were lost, as they came faster than they could be written; lower -F", lost);
    if (recording->settings.quiet)
        return;
    if (not_user > 0)
        output_notice("%" PRId64 " samples were dropped, as they were not from user mode", not_user);
    output_notice("wrote %" PRIu64 " sample%s to %s (%.2f MB)", file->n_samples, file->n_samples == 1 ? "" : "s",
                  file->path, (double)file->size / 1e6);
}
