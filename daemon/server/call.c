#include "server/call.h"

#include <inttypes.h>
#include <json.h>

#include "common/json_writer.h"
#include "server/connection.h"
#include "server/methods.h"

enum {
    RECALLED_BYTES = 512
};

/* The shared buffer is given back once a large reply has stretched it past this. */
enum {
    KEPT_REPLY_BYTES = 256 << 10
};

void call_end(struct call *call) {
    if (call->free_state)
        call->free_state(call->state);
    free(call->state);
    json_object_put(call->request);
    *call = (struct call){0};
}

static int send_message(struct call *call, struct buffer *out, bool force, struct error *error) {
    buffer_add_char(out, call->newline ? '\n' : '\0');
    const int r = call->oneway ? 0 : connection_send(call_connection(call), out, force, error);
    if (out->capacity > KEPT_REPLY_BYTES && out->length < out->capacity / 4)
        buffer_done(out);
    return r;
}

PRINTF_LIKE(6, 0)
static void fail(struct call *call, const char *interface, const char *name, const char *key, const char *value,
                 const char *format, va_list arguments) {
    AUTO_FREE char *message = xvasprintf(format, arguments);
    AUTO_FREE char *full_name = xasprintf("%s.%s", interface, name);
    struct buffer *out = &call_server(call)->reply;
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
    call_end(call);
}

#define FAIL(interface, name, key, value)                                                                              \
    do {                                                                                                               \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        fail(call, (interface), (name), (key), (value), format, arguments);                                            \
        va_end(arguments);                                                                                             \
    } while (0)

void call_fail(struct call *call, const char *name, const char *format, ...) {
    FAIL(OUR_INTERFACE, name, NULL, NULL);
}

void call_fail_value(struct call *call, const char *parameter, const char *format, ...) {
    FAIL(OUR_INTERFACE, "BadValue", "parameter", parameter);
}

void call_fail_limit(struct call *call, const char *limit, const char *format, ...) {
    FAIL(OUR_INTERFACE, "LimitExceeded", "limit", limit);
}

void call_fail_standard(struct call *call, const char *name, const char *key, const char *value, const char *format,
                        ...) {
    FAIL(STANDARD_INTERFACE, name, key, value);
}

void call_fail_events(struct call *call, int code, const struct error *error) {
    if (code == -E2BIG)
        call_fail_limit(call, limit_table[LIMIT_REQUEST_EVENTS].key, "MaxRequestEvents= is reached: %s",
                        error->message);
    else
        call_fail(call, code == -EACCES || code == -EPERM ? "NotAllowed" : "BadEvent", "%s", error->message);
}

struct buffer *call_begin_reply(struct call *call) {
    struct buffer *out = &call_server(call)->reply;
    out->length = 0;
    buffer_add_text(out, "{\"parameters\":{");
    return out;
}

static bool send_reply(struct call *call, const char *ending) {
    struct buffer *out = &call_server(call)->reply;
    AUTO(error_done) struct error error = {0};
    buffer_add_text(out, ending);
    if (send_message(call, out, false, &error) == 0)
        return true;
    call_fail_limit(call, limit_table[LIMIT_QUEUED_BYTES].key, "%s", error.message);
    return false;
}

void call_reply(struct call *call) {
    if (send_reply(call, "}}"))
        call_end(call);
}

bool call_reply_and_continue(struct call *call) {
    return send_reply(call, "},\"continues\":true}");
}

void *call_state(struct call *call, size_t size, void (*free_state)(void *state)) {
    call->free_state = free_state;
    return call->state = xcalloc(1, size);
}

void call_resume(struct call *call, call_step *step) {
    struct connection *connection = call_connection(call);
    call->next = step;
    if (connection->fd >= 0 && !connection->serving)
        turn_request(&connection->turn);
}

void call_continue(struct call *call) {
    while (call->next && !call->offloaded)
        TAKE(call->next)(call);
}

static void run_work(struct job *job) {
    const struct call *call = CONTAINER_OF(job, struct call, job);
    call->work(call->state);
}

static void finish_work(struct job *job) {
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct connection *connection = call_connection(call);
    call->offloaded = false;
    if (connection->fd < 0)
        connection_release(connection);
    else
        turn_request(&connection->turn);
}

void call_offload(struct call *call, void (*work)(void *state), call_step *step) {
    struct connection *connection = call_connection(call);
    const bool ordinary = call_standing(call) == STANDING_ORDINARY;
    call->offloaded = true;
    call->work = work;
    call->next = step;
    call->job = (struct job){.run = run_work,
                             .done = finish_work,
                             .lane = ordinary ? (void *)connection->account : (void *)connection,
                             .rank = ordinary ? RANK_ORDINARY : RANK_TRUSTED};
    workers_submit(connection->server->engine.workers, &call->job);
}

static struct json_tokener *fresh_tokener(struct server *server) {
    const uint64_t depth = server_limit(server, LIMIT_REQUEST_DEPTH);
    if (server->tokener && server->tokener_depth != depth)
        json_tokener_free(TAKE(server->tokener));
    if (!server->tokener) {
        server->tokener = json_tokener_new_ex((int)depth);
        if (!server->tokener)
            abort();
        server->tokener_depth = depth;
        json_tokener_set_flags(server->tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    }
    json_tokener_reset(server->tokener);
    return server->tokener;
}

/* An empty object takes json-c two bytes to read and 800 to hold. No sound request has more than one for each event. */
static bool has_too_many_objects(const struct server *server, const char *text, size_t length) {
    const uint64_t most = 2 * server_limit(server, LIMIT_REQUEST_EVENTS) + 256;
    size_t count = 0;
    for (size_t i = 0; length > most && i < length; i++)
        count += text[i] == '{' || text[i] == '[';
    return count > most;
}

static bool parse_request(struct call *call, const char *text, size_t length) {
    struct server *server = call_server(call);
    if (has_too_many_objects(server, text, length)) {
        call_fail_limit(call, limit_table[LIMIT_REQUEST_EVENTS].key,
                        "the request holds more objects and arrays than MaxRequestEvents= could need");
        return false;
    }
    struct json_tokener *tokener = fresh_tokener(server);
    call->request = json_tokener_parse_ex(tokener, text, (int)length);

    const enum json_tokener_error problem = json_tokener_get_error(tokener);
    if (problem == json_tokener_error_depth)
        call_fail_limit(call, limit_table[LIMIT_REQUEST_DEPTH].key,
                        "the request nests deeper than MaxRequestDepth=%" PRIu64, server->tokener_depth);
    else if (problem != json_tokener_success)
        call_fail(call, "BadRequest", "the request is not JSON: %s at byte %zu",
                  problem == json_tokener_continue ? "it ends early" : json_tokener_error_desc(problem),
                  json_tokener_get_parse_end(tokener));
    else if (!json_object_is_type(call->request, json_type_object))
        call_fail(call, "BadRequest", "a request is an object, such as {\"method\":\"io.perfcount.Read\"}");
    return call->open;
}

static bool parse_or_recall(struct call *call, const char *text, size_t length) {
    struct server *server = call_server(call);
    struct buffer *last = &server->last_text;
    if (server->last_request && last->length == length && memcmp(last->data, text, length) == 0 &&
        server->tokener_depth == server_limit(server, LIMIT_REQUEST_DEPTH)) {
        call->request = json_object_get(server->last_request);
        return true;
    }

    json_object_put(TAKE(server->last_request));
    if (!parse_request(call, text, length))
        return false;
    if (length <= RECALLED_BYTES) {
        last->length = 0;
        buffer_add(last, text, length);
        server->last_request = json_object_get(call->request);
    }
    return true;
}

/* Returns the method's name, or NULL if the call has failed. */
static const char *read_envelope(struct call *call) {
    const char *method = NULL;
    /* Even a refusal must not go to one who waits for none: it would be taken for the next call's reply. */
    struct json_object *oneway = json_object_object_get(call->request, "oneway");
    call->oneway = json_object_is_type(oneway, json_type_boolean) && json_object_get_boolean(oneway);
    json_object_object_foreach(call->request, key, value) {
        const bool is_bool = json_object_is_type(value, json_type_boolean);
        if (streq(key, "method") && json_object_is_type(value, json_type_string) &&
            strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value))
            method = json_object_get_string(value);
        else if (streq(key, "parameters") && json_object_is_type(value, json_type_object))
            call->parameters = value;
        else if (streq(key, "more") && is_bool)
            call->more = json_object_get_boolean(value);
        else if (streq(key, "oneway") && is_bool)
            continue;
        else if (value && !(streq(key, "upgrade") && is_bool && !json_object_get_boolean(value))) {
            call_fail(call, "BadRequest",
                      "'%.64s' is unknown or has the wrong type; a request has method (a string), parameters (an "
                      "object), more and oneway (booleans)",
                      key);
            return NULL;
        }
    }
    if (!method)
        call_fail(call, "BadRequest", "the request has no method, such as \"io.perfcount.Read\"");
    return method;
}

void call_start(struct call *call, const char *text, size_t length, bool newline) {
    /* What `echo` leaves after the last NUL is no request. */
    size_t blank = 0;
    while (blank < length && strchr(" \t\r\n", text[blank]))
        blank++;
    if (blank == length && newline)
        return;

    *call = (struct call){.open = true, .newline = newline};
    call_server(call)->n_requests++;
    const char *method = parse_or_recall(call, text, length) ? read_envelope(call) : NULL;
    if (method)
        methods_dispatch(call, method);
}
