#include "client/lib/connection.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "client/lib/environment.h"
#include "common/number.h"
#include "common/text.h"
#include "common/wire.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)

enum {
    READ_SIZE = 16384,
    RAW_READ_SIZE = 256 << 10,
    /* json-c takes lengths as int. */
    LONGEST_REPLY = 1 << 30
};

static const struct {
    const char *name;
    int code;
} refusals[] = {
    {"io.perfcount.NotAllowed", -EACCES},    {"io.perfcount.BadValue", -EINVAL},
    {"io.perfcount.NoSuchSet", -ENOENT},     {"io.perfcount.NoSuchEvent", -ENOKEY},
    {"io.perfcount.NoSuchTarget", -ENOENT},  {"io.perfcount.NoSuchMeasurement", -ENOENT},
    {"io.perfcount.LimitExceeded", -EDQUOT}, {"io.perfcount.NotArchived", -ENODATA},
};

int exit_status(int code) {
    switch (code) {
    case 0:
        return EXIT_SUCCESS;
    case -EINVAL:
        return EXIT_USAGE;
    case -ENOTCONN:
    case -ETIMEDOUT:
        return EXIT_UNREACHABLE;
    case -EACCES:
        return EXIT_NOT_ALLOWED;
    case -ENODATA:
        return EXIT_NO_VALUE;
    default:
        return EXIT_FAILURE;
    }
}

int poll_timeout(uint64_t deadline_ns) {
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    return now >= deadline_ns ? 0 : (int)MIN((deadline_ns - now - 1) / NS_PER_MS + 1, (uint64_t)INT_MAX);
}

static int timed_out(const struct connection *connection, struct error *error) {
    return error_set(error, -ETIMEDOUT,
                     "the daemon at %s did not answer within %s; see 'systemctl status perfcountd', or allow it "
                     "longer with PERFCOUNT_TIMEOUT",
                     connection->path, format_duration(connection->timeout_ns).text);
}

static int connect_failed(const struct connection *connection, struct error *error) {
    if (errno == EAGAIN)
        return timed_out(connection, error);
    return error_set(error, -ENOTCONN, "cannot reach the daemon at %s: %m; %s", connection->path,
                     errno == EACCES ? "check the permissions of the socket and of its folders"
                                     : "start it with 'systemctl start perfcountd.socket', or name its socket with "
                                       "--socket or PERFCOUNT_SOCKET");
}

const char *connection_path(const char *path) {
    return path ?: environment_value("PERFCOUNT_SOCKET") ?: PERFCOUNT_SOCKET;
}

int connection_open(struct connection *connection, const char *path, struct error *error) {
    connection_done(connection);
    connection->path = connection_path(path);
    connection->timeout_ns = DEFAULT_TIMEOUT_NS;

    const char *timeout = environment_value("PERFCOUNT_TIMEOUT");
    if (timeout &&
        (parse_duration(timeout, NS_PER_S, &connection->timeout_ns) < 0 || connection->timeout_ns < NS_PER_MS))
        return error_set(error, -EINVAL, "PERFCOUNT_TIMEOUT is '%s', but must be a time such as 500ms or 30s", timeout);

    struct sockaddr_un address;
    if (wire_address(connection->path, &address) < 0)
        return error_set(error, -EINVAL, "the socket's path must have 1 to %zu bytes: '%s'",
                         sizeof(address.sun_path) - 1, connection->path);

    /* The send time-out also bounds connect(), which blocks while a stopped daemon's backlog is full. */
    const struct timeval limit = {.tv_sec = (time_t)(connection->timeout_ns / NS_PER_S),
                                  .tv_usec = (suseconds_t)(connection->timeout_ns % NS_PER_S / NS_PER_US)};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0)
        return error_set(error, -EIO, "cannot make a socket: %m");
    if (TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr *)&address, sizeof(address))) < 0)
        return connect_failed(connection, error);

    connection->fd = take_fd(&fd);
    connection->open = true;
    return 0;
}

void connection_done(struct connection *connection) {
    if (connection->open)
        close(connection->fd);
    buffer_done(&connection->input);
    *connection = (struct connection){.fd = -1};
}

static void encode_call(struct buffer *out, const struct call *call) {
    buffer_add_text(out, strchr(call->method, '.') ? "{\"method\":\"" : "{\"method\":\"io.perfcount.");
    buffer_add_text(out, call->method);
    buffer_add_text(out, call->more ? "\",\"more\":true" : call->upgrade ? "\",\"upgrade\":true" : "\"");
    buffer_add_text(out, ",\"parameters\":{");
    if (call->parameters)
        buffer_add(out, call->parameters->data, call->parameters->length);
    buffer_add(out, "}}", sizeof("}}"));
}

int connection_send(struct connection *connection, const struct call *call, struct error *error) {
    AUTO(buffer_done) struct buffer request = {0};
    encode_call(&request, call);

    for (size_t sent = 0; sent < request.length;) {
        const ssize_t n = wire_send(connection->fd, request.data + sent, request.length - sent, call->fds,
                                    sent == 0 ? call->n_fds : 0);
        /* A daemon that hangs up says why first, and the receive that follows finds it. */
        if (n == -EPIPE || n == -ECONNRESET)
            return 0;
        if (n == -EAGAIN)
            return timed_out(connection, error);
        if (n < 0)
            return error_set(error, -ENOTCONN, "cannot write to the daemon: %s", strerror((int)-n));
        sent += (size_t)n;
    }
    return 0;
}

static int explain_refusal(const char *name, const json_object *parameters, struct error *error) {
    int code = -EREMOTEIO;
    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
        if (streq(name, refusals[i].name))
            code = refusals[i].code;

    const char *message = field_text(parameters, "message");
    if (message)
        return error_set(error, code, "%s", message);
    const char *subject = field_text(parameters, "parameter") ?: field_text(parameters, "method");
    return error_set(error, code,
                     "the daemon refused the request with %s (%s); it may be another version than this "
                     "client, which is " PERFCOUNT_VERSION,
                     name, subject ?: "no details");
}

static int decode_reply(struct connection *connection, size_t length, json_object **ret, struct error *error) {
    AUTO_JSON json_object *reply = json_tokener_parse(connection->input.data);
    buffer_consume(&connection->input, length + 1);
    connection->searched = 0;
    if (!json_object_is_type(reply, json_type_object))
        return error_set(error, -EPROTO, "what answers at %s does not speak Varlink", connection->path);

    json_object *parameters = field_object(reply, "parameters");
    connection->continues = field_bool(reply, "continues");
    const char *refusal = field_text(reply, "error");
    if (refusal)
        return explain_refusal(refusal, parameters, error);
    *ret = parameters ? json_object_get(parameters) : json_object_new_object();
    return 1;
}

/* Returns 1, or 0 if nothing has arrived. */
static int read_more(struct connection *connection, size_t least_room, struct error *error) {
    struct buffer *input = &connection->input;
    char *room = buffer_reserve(input, least_room);
    const ssize_t n = recv(connection->fd, room, input->capacity - input->length, MSG_DONTWAIT);
    if (n < 0 && errno == EAGAIN)
        return 0;
    if (n <= 0)
        return error_set(error, -ENOTCONN, "the daemon at %s closed the connection", connection->path);
    input->length += (size_t)n;
    return 1;
}

int connection_next(struct connection *connection, json_object **ret, struct error *error) {
    struct buffer *input = &connection->input;
    for (;;) {
        const size_t fresh = input->length - connection->searched;
        const char *end = fresh > 0 ? memchr(input->data + connection->searched, '\0', fresh) : NULL;
        if (end)
            return decode_reply(connection, (size_t)(end - input->data), ret, error);
        if (input->length > LONGEST_REPLY)
            return error_set(error, -EPROTO, "what answers at %s sends a reply without end", connection->path);
        connection->searched = input->length;

        const int r = read_more(connection, READ_SIZE, error);
        if (r <= 0)
            return r;
    }
}

struct buffer *connection_raw_input(struct connection *connection) {
    return &connection->input;
}

int connection_receive_raw(struct connection *connection, bool wait, struct error *error) {
    if (wait && poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1,
                     poll_timeout(clock_ns(CLOCK_MONOTONIC) + connection->timeout_ns)) == 0)
        return timed_out(connection, error);
    const int r = read_more(connection, RAW_READ_SIZE, error);
    return MIN(r, 0);
}

int connection_receive(struct connection *connection, json_object **ret, struct error *error) {
    const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + connection->timeout_ns;
    for (;;) {
        const int left = poll_timeout(deadline);
        if (connection->input.length == connection->searched)
            poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, left);
        const int r = connection_next(connection, ret, error);
        if (r != 0)
            return MIN(r, 0);
        if (left == 0)
            return timed_out(connection, error);
    }
}

/* Even a refusal, as of one connection too many, shows that the daemon is at work. */
static bool daemon_answers(const char *path) {
    AUTO(connection_done) struct connection probe = {0};
    int r = connection_open(&probe, path, NULL);
    if (r == 0)
        r = connection_call(&probe, "org.varlink.service.GetInfo", NULL, NULL, NULL);
    return exit_status(r) != EXIT_UNREACHABLE;
}

/* A command that holds signals back for its child must not hold them for as long as the daemon likes. */
static bool asked_to_stop(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

int connection_await(struct connection *connection, json_object **ret, struct error *error) {
    int r;
    do
        r = connection_receive(connection, ret, error);
    while (r == -ETIMEDOUT && !asked_to_stop() && daemon_answers(connection->path));
    return r;
}

int connection_call(struct connection *connection, const char *method, const struct buffer *parameters,
                    json_object **ret, struct error *error) {
    AUTO_JSON json_object *unwanted = NULL;
    const int r = connection_send(connection, &(struct call){.method = method, .parameters = parameters}, error);
    return r < 0 ? r : connection_receive(connection, ret ?: &unwanted, error);
}
