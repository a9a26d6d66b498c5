#include "varlink/request.h"

#include <inttypes.h>

#include "common/json_strict.h"

enum {
    LONGEST_CACHED_REQUEST = 512
};

/* What a request costs while its call is open, in json-c's tree and in the method's copies. */
enum {
    BYTES_PER_CONTAINER = 800,
    BYTES_PER_ITEM = 200,
    COPIES_OF_TEXT = 3
};

static struct json_tokener *fresh_tokener(struct endpoint *endpoint) {
    const uint64_t depth = endpoint_limit(endpoint, LIMIT_REQUEST_DEPTH);
    if (endpoint->tokener && endpoint->tokener_depth != depth)
        json_tokener_free(TAKE(endpoint->tokener));
    if (!endpoint->tokener) {
        endpoint->tokener = json_tokener_new_ex((int)depth);
        if (!endpoint->tokener)
            abort();
        endpoint->tokener_depth = depth;
    }
    json_tokener_reset(endpoint->tokener);
    return endpoint->tokener;
}

/* Returns false, with the call failed, if even parsing it would take too much. */
static bool estimate_memory(struct call *call, const char *text, size_t length, size_t *ret_bytes) {
    size_t containers = 0, items = 0;
    for (size_t i = 0; i < length; i++) {
        containers += text[i] == '{' || text[i] == '[';
        items += text[i] == ',' || text[i] == '/';
    }

    /* No valid request has more than an object and a group for each event. */
    if (containers > 2 * endpoint_limit(call->connection->endpoint, LIMIT_REQUEST_EVENTS) + 256) {
        call_fail_limit(call, limit_table[LIMIT_REQUEST_EVENTS].key,
                        "the request holds more braces and brackets than MaxRequestEvents= could need");
        return false;
    }
    *ret_bytes = containers * BYTES_PER_CONTAINER + items * BYTES_PER_ITEM + length * COPIES_OF_TEXT;
    return true;
}

static bool parse_request(struct call *call, const char *text, size_t length) {
    struct endpoint *endpoint = call->connection->endpoint;
    struct json_tokener *tokener = fresh_tokener(endpoint);
    json_tokener_set_flags(tokener, json_strict_flags(text, length));
    call->request = json_tokener_parse_ex(tokener, text, (int)length);

    const enum json_tokener_error problem = json_tokener_get_error(tokener);
    if (problem == json_tokener_error_depth)
        call_fail_limit(call, limit_table[LIMIT_REQUEST_DEPTH].key,
                        "the request nests deeper than MaxRequestDepth=%" PRIu64, endpoint->tokener_depth);
    else if (problem != json_tokener_success)
        call_fail(call, "BadRequest", "the request is not JSON: %s at byte %zu",
                  problem == json_tokener_continue ? "it ends early" : json_tokener_error_desc(problem),
                  json_tokener_get_parse_end(tokener));
    else if (!json_object_is_type(call->request, json_type_object))
        call_fail(call, "BadRequest", "a request is an object, such as {\"method\":\"io.perfcount.Read\"}");
    return !call->answered;
}

static bool parse_cached(struct call *call, const char *text, size_t length) {
    struct endpoint *endpoint = call->connection->endpoint;
    struct buffer *last = &endpoint->last_text;
    if (endpoint->last_request && last->length == length && memcmp(last->data, text, length) == 0 &&
        endpoint->tokener_depth == endpoint_limit(endpoint, LIMIT_REQUEST_DEPTH)) {
        call->request = json_object_get(endpoint->last_request);
        return true;
    }

    json_object_put(TAKE(endpoint->last_request));
    if (!parse_request(call, text, length))
        return false;
    if (length <= LONGEST_CACHED_REQUEST) {
        last->length = 0;
        buffer_add(last, text, length);
        endpoint->last_request = json_object_get(call->request);
    }
    return true;
}

/* Varlink leaves keys in reverse-domain form, such as "com.example.trace", to whoever knows them. */
static bool is_extension(const char *key) {
    return strchr(key, '.');
}

/* Returns the method's name, or NULL if the call has failed. */
static const char *read_envelope(struct call *call) {
    const char *method = NULL;
    /* Read this first: a oneway call must get no error either, or the client takes it for the next call's reply. */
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
        else if (streq(key, "upgrade") && is_bool)
            call->upgrade = json_object_get_boolean(value);
        else if ((streq(key, "oneway") && is_bool) || is_extension(key))
            continue;
        else if (value) {
            call_fail(call, "BadRequest",
                      "'%.64s' is unknown or has the wrong type; a request has method (a string), parameters (an "
                      "object), more, oneway and upgrade (booleans)",
                      key);
            return NULL;
        }
    }
    if (!method)
        call_fail(call, "BadRequest", "the request has no method, such as \"io.perfcount.Read\"");
    return method;
}

void request_start(struct call *call, struct connection *connection, const struct frame *frame) {
    /* The newline that `echo` leaves after the last NUL is not a request. */
    size_t blank = 0;
    while (blank < frame->length && strchr(" \t\r\n", frame->text[blank]))
        blank++;
    if (blank == frame->length && frame->unterminated)
        return;

    call_begin(call, connection, frame->unterminated);
    connection->endpoint->n_requests++;
    size_t bytes = 0;
    if (!estimate_memory(call, frame->text, frame->length, &bytes) || !parse_cached(call, frame->text, frame->length))
        return;
    const char *method = read_envelope(call);
    if (method && call_hold(call, bytes))
        connection->endpoint->handler->dispatch(call, method);
}
