#include "client/lib/connection.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/time.h>

#include "client/lib/environment.h"
#include "client/lib/json_scan.h"
#include "common/number.h"
#include "common/wire.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)

#ifdef IN_LIBRARY
#define SOCKET_OPTION ""
#else
#define SOCKET_OPTION "--socket or "
#endif

enum {
    READ_SIZE = 16384,
    RAW_READ_SIZE = 256 << 10,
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
    {"io.perfcount.BadEvent", -EBADMSG},
};

int poll_timeout(uint64_t deadline_ns) {
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    return now >= deadline_ns ? 0 : (int)MIN((deadline_ns - now - 1) / NS_PER_MS + 1, (uint64_t)INT_MAX);
}

static int no_memory(struct error *error) {
    return error_set(error, -ENOMEM, "out of memory");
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
                     errno == EACCES
                         ? "check the permissions of the socket and of its folders"
                         : "start it with 'systemctl start perfcountd.socket', or name its socket with " SOCKET_OPTION
                           "PERFCOUNT_SOCKET");
}

/* A program that has closed its standard streams may still write to them. */
static int new_socket(void) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && fd <= STDERR_FILENO ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : take_fd(&fd);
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
    AUTO_CLOSE int fd = new_socket();
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0)
        return error_set(error, errno == EMFILE || errno == ENOMEM ? -errno : -EIO, "cannot make a socket: %m");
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
    buffer_done(&connection->output);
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
    struct buffer *request = &connection->output;
    request->length = 0;
    encode_call(request, call);
    if (buffer_failed(request) || (call->parameters && buffer_failed(call->parameters)))
        return no_memory(error);

    for (size_t sent = 0; sent < request->length;) {
        const ssize_t n = wire_send(connection->fd, request->data + sent, request->length - sent, call->fds,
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

static int explain_refusal(const char *name, const char *parameters, struct error *error) {
    int code = -EREMOTEIO;
    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
        if (json_scan_equals(name, refusals[i].name))
            code = refusals[i].code;

    AUTO(buffer_done) struct buffer text = {0};
    if (!json_scan_string(json_scan_find(parameters, "message"), &text)) {
        buffer_add_text(&text, "the daemon refused the request with ");
        json_scan_string(name, &text);
        buffer_add_text(&text, " (");
        if (!json_scan_string(json_scan_find(parameters, "parameter"), &text) &&
            !json_scan_string(json_scan_find(parameters, "method"), &text))
            buffer_add_text(&text, "no details");
        buffer_add_text(&text, "); it may be another version than this client, which is " PERFCOUNT_VERSION);
    }
    buffer_add_char(&text, '\0');
    return buffer_failed(&text) ? no_memory(error) : error_set(error, code, "%s", text.data);
}

static int decode_reply(struct connection *connection, const char **ret, struct error *error) {
    const char *reply = json_scan_check(connection->input.data);
    if (!json_scan_is_object(reply))
        return error_set(error, -EPROTO, "what answers at %s does not speak Varlink", connection->path);

    const char *parameters = "{}", *refusal = NULL;
    connection->continues = false;
    JSON_SCAN_FOREACH(member, reply) {
        if (json_scan_equals(member.key, "parameters") && json_scan_is_object(member.value))
            parameters = member.value;
        else if (json_scan_equals(member.key, "continues"))
            connection->continues = json_scan_is_true(member.value);
        else if (json_scan_equals(member.key, "error") && json_scan_is_string(member.value))
            refusal = member.value;
    }
    if (refusal)
        return explain_refusal(refusal, parameters, error);
    *ret = parameters;
    return 1;
}

/* Returns 1, or 0 if nothing has arrived. */
static int read_more(struct connection *connection, size_t least_room, struct error *error) {
    struct buffer *input = &connection->input;
    if (!buffer_make_room(input, least_room)) {
        connection->searched = 0;
        return no_memory(error);
    }
    const ssize_t n = recv(connection->fd, input->data + input->length, input->capacity - input->length, MSG_DONTWAIT);
    if (n < 0 && errno == EAGAIN)
        return 0;
    if (n <= 0)
        return error_set(error, -ENOTCONN, "the daemon at %s closed the connection", connection->path);
    input->length += (size_t)n;
    return 1;
}

struct buffer *connection_raw_input(struct connection *connection) {
    buffer_consume(&connection->input, connection->lent);
    connection->lent = 0;
    return &connection->input;
}

int connection_receive_raw(struct connection *connection, bool wait, struct error *error) {
    if (wait && poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1,
                     poll_timeout(clock_ns(CLOCK_MONOTONIC) + connection->timeout_ns)) == 0)
        return timed_out(connection, error);
    const int r = read_more(connection, RAW_READ_SIZE, error);
    return MIN(r, 0);
}

int connection_next_text(struct connection *connection, const char **ret, struct error *error) {
    const struct buffer *input = connection_raw_input(connection);
    for (;;) {
        const size_t fresh = input->length - connection->searched;
        const char *end = fresh > 0 ? memchr(input->data + connection->searched, '\0', fresh) : NULL;
        connection->searched = end ? 0 : input->length;
        if (end) {
            connection->lent = (size_t)(end - input->data) + 1;
            return decode_reply(connection, ret, error);
        }
        if (input->length > LONGEST_REPLY)
            return error_set(error, -EPROTO, "what answers at %s sends a reply without end", connection->path);

        const int r = read_more(connection, READ_SIZE, error);
        if (r <= 0)
            return r;
    }
}

/* A wait in recv() would save a system call, but is slower: it is also woken when the daemon takes the request. */
int connection_receive_text(struct connection *connection, const char **ret, struct error *error) {
    const uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + connection->timeout_ns;
    for (;;) {
        const int left = poll_timeout(deadline);
        if (connection_raw_input(connection)->length == connection->searched)
            poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, left);
        const int r = connection_next_text(connection, ret, error);
        if (r != 0)
            return MIN(r, 0);
        if (left == 0)
            return timed_out(connection, error);
    }
}

int connection_call_text(struct connection *connection, const char *method, const struct buffer *parameters,
                         const char **ret, struct error *error) {
    const int r = connection_send(connection, &(struct call){.method = method, .parameters = parameters}, error);
    return r < 0 ? r : connection_receive_text(connection, ret, error);
}
