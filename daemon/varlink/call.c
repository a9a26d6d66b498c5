#include "varlink/call.h"

#include <assert.h>
#include <json.h>

#include "common/json_writer.h"
#include "host/sysfs.h"

/* A call holds this much free of charge, so that a user at the limit can still ask for Status or close something. */
enum {
    FREE_BYTES = 8 << 10
};

/* The shared buffer is given back once a large reply has stretched it past this. */
enum {
    KEPT_REPLY_BYTES = 256 << 10
};

void call_begin(struct call *call, struct connection *connection, bool newline) {
    *call = (struct call){.connection = connection, .open = true, .newline = newline};
}

static void call_end(struct call *call) {
    if (call->free_state)
        call->free_state(call->state);
    free(call->state);
    buffer_done(&call->written);
    json_object_put(call->request);
    if (call->held_bytes > FREE_BYTES)
        account_refund(call->connection->account, RESOURCE_HELD_BYTES, call->held_bytes - FREE_BYTES);
    *call = (struct call){0};
}

static int send_message(struct call *call, struct buffer *out, bool force, struct error *error) {
    assert(!call->answered);
    buffer_add_char(out, call->newline ? '\n' : '\0');
    const int r = call->oneway ? 0 : connection_send(call->connection, out, force, error);
    if (out->capacity > KEPT_REPLY_BYTES && out->length < out->capacity / 4)
        buffer_done(out);
    return r;
}

PRINTF_LIKE(6, 0)
static void fail(struct call *call, const char *interface, const char *name, const char *key, const char *value,
                 const char *format, va_list arguments) {
    AUTO_FREE char *message = xvasprintf(format, arguments);
    AUTO_FREE char *full_name = xasprintf("%s.%s", interface, name);
    struct buffer *out = &call->connection->endpoint->reply;
    out->length = 0;
    json_open_object(out, NULL);
    json_put_string(out, "error", full_name);
    json_open_object(out, "parameters");
    if (key)
        json_put_optional(out, key, value);
    json_put_string(out, "message", message);
    json_close_object(out);
    json_close_object(out);
    send_message(call, out, true, NULL);
    call->answered = true;
}

#define FAIL(interface, name, key, value)                                                                              \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        fail(call, (interface), (name), (key), (value), format, arguments);                                            \
        va_end(arguments);                                                                                             \
    } while (0)

void call_fail(struct call *call, const char *name, const char *format, ...) {
    FAIL(call->connection->endpoint->handler->interface, name, NULL, NULL);
}

void call_fail_value(struct call *call, const char *parameter, const char *format, ...) {
    FAIL(call->connection->endpoint->handler->interface, "BadValue", "parameter", parameter);
}

void call_fail_limit(struct call *call, const char *limit, const char *format, ...) {
    FAIL(call->connection->endpoint->handler->interface, "LimitExceeded", "limit", limit);
}

void call_fail_standard(struct call *call, const char *name, const char *key, const char *value, const char *format,
                        ...) {
    FAIL(STANDARD_INTERFACE, name, key, value);
}

void call_fail_quota(struct call *call, const struct error *error) {
    call_fail_limit(call, error->limit, "%s", error->message);
}

static struct buffer *begin_reply_in(struct buffer *out) {
    out->length = 0;
    buffer_add_text(out, "{\"parameters\":{");
    return out;
}

struct buffer *call_begin_reply(struct call *call) {
    return begin_reply_in(&call->connection->endpoint->reply);
}

static bool send_reply(struct call *call, const char *ending) {
    struct buffer *out = &call->connection->endpoint->reply;
    AUTO(error_done) struct error error = {0};
    buffer_add_text(out, ending);
    if (send_message(call, out, false, &error) == 0)
        return true;
    call_fail_quota(call, &error);
    return false;
}

void call_reply(struct call *call) {
    if (send_reply(call, "}}"))
        call->answered = true;
}

bool call_reply_and_continue(struct call *call) {
    return send_reply(call, "},\"continues\":true}");
}

void *call_state(struct call *call, size_t size, void (*free_state)(void *state)) {
    call->free_state = free_state;
    return call->state = xcalloc(1, size);
}

bool call_hold(struct call *call, size_t bytes) {
    const size_t due = minus(call->held_bytes + bytes, MAX(call->held_bytes, FREE_BYTES));
    AUTO(error_done) struct error error = {0};
    if (due > 0 && account_charge(call->connection->account, RESOURCE_HELD_BYTES, due, &error) < 0) {
        call_fail_quota(call, &error);
        return false;
    }
    call->held_bytes += bytes;
    return true;
}

void call_resume(struct call *call, call_step *step) {
    struct connection *connection = call->connection;
    call->next = step;
    if (!connection->in_turn)
        turn_request(&connection->turn);
}

void call_run(struct call *call) {
    while (call->next && !call->offloaded && !call->answered)
        TAKE(call->next)(call);
    if (call->at_input_end && call->connection->at_end && !call->answered)
        TAKE(call->at_input_end)(call);
    if (call->answered)
        call_end(call);
}

bool call_cancel(struct call *call) {
    if (call->offloaded && !workers_cancel(call->connection->endpoint->workers, &call->job))
        return false;
    call_end(call);
    return true;
}

static void run_work(struct job *job) {
    struct call *call = CONTAINER_OF(job, struct call, job);
    const unsigned mark = sysfs_mark();
    if (call->work) {
        call->work(call->state);
    } else {
        call->write(call->state, begin_reply_in(&call->written));
        /* For the ending, so that the loop need not move it all. */
        buffer_reserve(&call->written, 64);
    }
    call->shortage = sysfs_shortage_since(mark);
}

static void fail_for_shortage(struct call *call) {
    call_fail(call, "Failed", SHORTAGE_FORMAT, strerror(-call->shortage));
}

static void finish_work(struct job *job) {
    struct call *call = CONTAINER_OF(job, struct call, job);
    call->offloaded = false;
    if (call->shortage < 0)
        call->next = fail_for_shortage;
    turn_request(&call->connection->turn);
}

void call_offload(struct call *call, void (*work)(void *state), call_step *step) {
    struct connection *connection = call->connection;
    const bool ordinary = call_standing(call) == STANDING_ORDINARY;
    call->offloaded = true;
    call->work = work;
    call->next = step;
    call->job = (struct job){.run = run_work,
                             .done = finish_work,
                             .lane = ordinary ? (void *)connection->account : (void *)connection,
                             .rank = ordinary ? RANK_ORDINARY : RANK_TRUSTED};
    workers_submit(connection->endpoint->workers, &call->job);
}

static void take_written(struct call *call) {
    struct buffer *reply = &call->connection->endpoint->reply;
    buffer_done(reply);
    *reply = call->written;
    call->written = (struct buffer){0};
    call->send(call);
}

void call_offload_reply(struct call *call, call_writer *write, call_step *send) {
    call->write = write;
    call->send = send;
    call_offload(call, NULL, take_written);
}
