/* The part of connection.h that is for the programs alone: replies as json-c's trees, and exit statuses. */
#include "client/lib/reply_tree.h"

#include <signal.h>

#include "client/lib/connection.h"
#include "client/lib/json_scan.h"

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

static const char *decode(const char *string, struct buffer *space) {
    space->length = 0;
    json_scan_string(string, space);
    return buffer_text(space);
}

static json_object *build_number(const char *number, const char *end, struct buffer *space) {
    space->length = 0;
    buffer_add(space, number, (size_t)(end - number));
    const char *text = buffer_text(space);
    if (strpbrk(text, ".eE"))
        return json_object_new_double_s(json_scan_double(number), text);

    const uint64_t unsigned_value = *text == '-' ? 0 : strtoull(text, NULL, 10);
    return unsigned_value > INT64_MAX ? json_object_new_uint64(unsigned_value)
                                      : json_object_new_int64(strtoll(text, NULL, 10));
}

static json_object *build(const char **cursor, struct buffer *space);

/* Each value is passed over once, however deep it lies. */
static json_object *build_container(const char **cursor, struct buffer *space) {
    const bool keyed = json_scan_is_object(*cursor);
    json_object *container = keyed ? json_object_new_object() : json_object_new_array();
    if (!container)
        out_of_memory();

    for (struct json_entry entry; (entry = json_scan_entry(cursor, keyed)).value;) {
        json_object *value = build(cursor, space);
        if ((keyed ? json_object_object_add(container, decode(entry.key, space), value)
                   : json_object_array_add(container, value)) < 0)
            out_of_memory();
    }
    return container;
}

/* Moves the cursor from the start of a value to its end. */
static json_object *build(const char **cursor, struct buffer *space) {
    const char *value = *cursor;
    if (*value == '{' || *value == '[')
        return build_container(cursor, space);

    *cursor = json_scan_end(value);
    if (*value == 'n')
        return NULL;
    json_object *made = json_scan_is_string(value)       ? json_object_new_string(decode(value, space))
                        : *value == 't' || *value == 'f' ? json_object_new_boolean(json_scan_is_true(value))
                                                         : build_number(value, *cursor, space);
    if (!made)
        out_of_memory();
    return made;
}

json_object *reply_tree_new(const char *value) {
    AUTO(buffer_done) struct buffer space = {0};
    return build(&value, &space);
}

int connection_next(struct connection *connection, json_object **ret, struct error *error) {
    const char *parameters;
    const int r = connection_next_text(connection, &parameters, error);
    if (r > 0)
        *ret = reply_tree_new(parameters);
    return r;
}

int connection_receive(struct connection *connection, json_object **ret, struct error *error) {
    const char *parameters;
    const int r = connection_receive_text(connection, &parameters, error);
    if (r == 0)
        *ret = reply_tree_new(parameters);
    return r;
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
    const char *reply;
    const int r = connection_call_text(connection, method, parameters, &reply, error);
    if (r == 0 && ret)
        *ret = reply_tree_new(reply);
    return r;
}
