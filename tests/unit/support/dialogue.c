#include "dialogue.h"

#include "common/json_strict.h"
#include "common/memory.h"
#include "common/text.h"

char *dialogue_format_call(const char *method, const char *parameters, va_list arguments) {
    AUTO_FREE char *filled = xvasprintf(parameters, arguments);
    char *call = xasprintf("{'method':'io.perfcount.%.*s','more':%s,'parameters':{%s}}", (int)strcspn(method, "+"),
                           method, strchr(method, '+') ? "true" : "false", filled);
    for (char *quote = call; (quote = strchr(quote, '\''));)
        *quote = '"';
    return call;
}

struct json_object *dialogue_take_reply(struct buffer *input, struct json_object *owner) {
    const char *end = input->length > 0 ? memchr(input->data, '\0', input->length) : NULL;
    if (!end)
        return NULL;

    /* Every reply that any test sees is checked against json-c. */
    const size_t length = (size_t)(end - input->data) + 1;
    struct json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, json_strict_flags(input->data, length));
    struct json_object *reply = json_tokener_parse_ex(tokener, input->data, (int)length);
    json_tokener_free(tokener);
    struct json_object *parameters = at(reply, "parameters");
    if (!parameters)
        abort();

    buffer_consume(input, length);
    json_object_array_add(owner, reply);
    if (at(reply, "error"))
        json_object_object_add(parameters, "error", json_object_new_string(strrchr(text_at(reply, "error"), '.') + 1));
    return parameters;
}

struct json_object *at(struct json_object *object, const char *path) {
    AUTO(strings_done) struct strings keys = {0};
    strings_add_words(&keys, path, "|");
    for (size_t i = 0; object && i < keys.count; i++)
        object = json_object_is_type(object, json_type_array)
                     ? json_object_array_get_idx(object, strtoul(keys.items[i], NULL, 10))
                     : json_object_object_get(object, keys.items[i]);
    return object;
}

int64_t number_at(struct json_object *object, const char *path) {
    return at(object, path) ? json_object_get_int64(at(object, path)) : -1;
}

const char *text_at(struct json_object *object, const char *path) {
    struct json_object *found = at(object, path);
    if (json_object_is_type(found, json_type_array))
        return json_object_to_json_string_ext(found, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    return found ? json_object_get_string(found) : "(null)";
}
