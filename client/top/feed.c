/*
 * A Watch has one `by` and takes its connection for good, so there are two connections. The first asks Status, then
 * pipelines History for each set, a Read, which gives a picture at once, and the Watch.
 */
#include "client/top/feed.h"

#include "common/json_writer.h"
#include "common/number.h"

#define RETRY_NS (500 * NS_PER_MS)

static void disconnect(struct feed *feed) {
    for (size_t i = 0; i < N_STREAMS; i++) {
        connection_done(&feed->streams[i].connection);
        feed->streams[i].n_histories = 0;
    }
    json_object_put(TAKE(feed->status));
}

void feed_done(struct feed *feed) {
    disconnect(feed);
    for (size_t i = 0; i < N_STREAMS; i++)
        json_object_put(feed->streams[i].reply);
    strings_done(&feed->sets);
    trends_done(&feed->trends);
    error_done(&feed->trouble);
}

const json_object *feed_readings(const struct feed *feed, enum stream_kind kind) {
    return field(feed->streams[kind].reply, "sets");
}

int feed_prepare_poll(const struct feed *feed, struct pollfd *fds) {
    for (size_t i = 0; i < N_STREAMS; i++) {
        const struct connection *connection = &feed->streams[i].connection;
        fds[i] = (struct pollfd){.fd = connection->open ? connection->fd : -1, .events = POLLIN};
    }
    return poll_timeout(feed->deadline_ns);
}

static int ask_history(struct feed *feed, const char *set) {
    AUTO(buffer_done) struct buffer parameters = {0};
    json_put_string(&parameters, "set", set);
    json_put_uint(&parameters, "last_ms", feed->interval_ns / NS_PER_MS * TREND_SAMPLES);
    feed->streams[STREAM_CPUS].n_histories++;
    return connection_send(&feed->streams[STREAM_CPUS].connection,
                           &(struct call){.method = "History", .parameters = &parameters}, &feed->trouble);
}

static int watch(struct feed *feed, enum stream_kind kind, const struct strings *sets) {
    AUTO(buffer_done) struct buffer parameters = {0};
    if (sets->count > 0)
        json_put_strings(&parameters, "sets", sets->items, sets->count);
    json_put_string(&parameters, "by", kind == STREAM_CPUS ? "cpu" : "cgroup");
    const size_t shared = parameters.length;
    struct connection *connection = &feed->streams[kind].connection;

    json_put_uint(&parameters, "last_ms", feed->interval_ns / NS_PER_MS);
    const int r =
        connection_send(connection, &(struct call){.method = "Read", .parameters = &parameters}, &feed->trouble);
    if (r < 0)
        return r;

    parameters.length = shared;
    json_put_uint(&parameters, "interval_ms", feed->interval_ns / NS_PER_MS);
    return connection_send(connection, &(struct call){.method = "Watch", .parameters = &parameters, .more = true},
                           &feed->trouble);
}

static int subscribe(struct feed *feed) {
    AUTO(strings_done) struct strings cgroup_sets = {0};
    uint64_t slowest_ns = feed->interval_ns;
    int r = 0;

    MEMBER_FOREACH(set, field(feed->status, "sets")) {
        if (r < 0 || !field_bool(set.value, "allowed") ||
            (feed->sets.count > 0 && !strings_contain(&feed->sets, set.key)))
            continue;
        if (field(set.value, "max_cgroups"))
            strings_add(&cgroup_sets, set.key);
        slowest_ns = MAX(slowest_ns, (uint64_t)field_int(set.value, "public_interval_ms") * NS_PER_MS);
        r = ask_history(feed, set.key);
    }
    feed->patience_ns += slowest_ns;
    if (r >= 0)
        r = watch(feed, STREAM_CPUS, &feed->sets);
    if (r < 0 || cgroup_sets.count == 0) {
        json_object_put(TAKE(feed->streams[STREAM_CGROUPS].reply));
        return r;
    }
    r = connection_open(&feed->streams[STREAM_CGROUPS].connection, feed->socket, &feed->trouble);
    return r < 0 ? r : watch(feed, STREAM_CGROUPS, &cgroup_sets);
}

static void take_reading(struct feed *feed, enum stream_kind kind, json_object *reply) {
    json_object_put(feed->streams[kind].reply);
    feed->streams[kind].reply = json_object_get(reply);
    if (kind != STREAM_CPUS)
        return;
    MEMBER_FOREACH(set, field(reply, "sets")) {
        trends_add_reading(&feed->trends, set);
    }
    error_done(&feed->trouble);
    feed->trouble = (struct error){0};
    feed->deadline_ns = clock_ns(CLOCK_MONOTONIC) + feed->patience_ns;
}

static int drain(struct feed *feed, enum stream_kind kind) {
    struct stream *stream = &feed->streams[kind];
    while (stream->connection.open) {
        AUTO(error_done) struct error error = {0};
        AUTO_JSON json_object *reply = NULL;
        int r = connection_next(&stream->connection, &reply, &error);
        if (r == 0)
            break;

        /* Without its history, a sparkline only starts empty. */
        if (stream->n_histories > 0 && r != -ENOTCONN && r != -EPROTO) {
            stream->n_histories--;
            trends_add_history(&feed->trends, reply);
        } else if (r < 0) {
            return error_set(&feed->trouble, r, "%s", error.message);
        } else if (feed->status) {
            take_reading(feed, kind, reply);
        } else {
            feed->status = TAKE(reply);
            r = subscribe(feed);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

static int step(struct feed *feed) {
    struct connection *connection = &feed->streams[STREAM_CPUS].connection;
    int r = 0;
    for (enum stream_kind kind = 0; r >= 0 && kind < N_STREAMS; kind++)
        r = drain(feed, kind);
    if (r < 0 || poll_timeout(feed->deadline_ns) > 0)
        return r;
    if (connection->open)
        return error_set(&feed->trouble, -ETIMEDOUT, "the daemon at %s does not answer", connection->path);

    r = connection_open(connection, feed->socket, &feed->trouble);
    if (r < 0)
        return r;
    feed->patience_ns = connection->timeout_ns;
    feed->deadline_ns = clock_ns(CLOCK_MONOTONIC) + feed->patience_ns;
    return connection_send(connection, &(struct call){.method = "Status"}, &feed->trouble);
}

int feed_advance(struct feed *feed) {
    const int r = step(feed);
    if (r < 0) {
        disconnect(feed);
        feed->deadline_ns = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
    }
    return r;
}
