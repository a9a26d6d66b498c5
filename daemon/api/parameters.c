#include "api/parameters.h"

#include <json.h>

#include "api/server_state.h"

#define LONGEST_MS (INT64_C(100) * 366 * 86400 * 1000)

static const char *text_of(struct json_object *value) {
    if (!json_object_is_type(value, json_type_string))
        return NULL;
    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

static bool number_of(struct json_object *value, int64_t least, int64_t most, uint64_t *ret) {
    if (!json_object_is_type(value, json_type_int))
        return false;
    const int64_t number = json_object_get_int64(value);
    if (number < least || number > most)
        return false;
    *ret = (uint64_t)number;
    return true;
}

static bool read_bool(struct json_object *value, void *field) {
    *(bool *)field = json_object_get_boolean(value);
    return json_object_is_type(value, json_type_boolean);
}

static bool read_number(struct json_object *value, void *field) {
    return number_of(value, 0, UINT32_MAX, field);
}

static bool read_ms(struct json_object *value, void *field) {
    uint64_t ms;
    if (!number_of(value, 0, INT64_MAX, &ms))
        return false;
    *(uint64_t *)field = MIN(ms, (uint64_t)LONGEST_MS) * NS_PER_MS;
    return true;
}

static bool read_time(struct json_object *value, void *field) {
    return number_of(value, 0, INT64_MAX, field);
}

static bool read_string(struct json_object *value, void *field) {
    return (*(const char **)field = text_of(value)) != NULL;
}

static bool read_array(struct json_object *value, void *field) {
    *(struct json_object **)field = value;
    return json_object_is_type(value, json_type_array);
}

static bool read_strings(struct json_object *value, void *field) {
    if (!json_object_is_type(value, json_type_array))
        return false;
    for (size_t i = 0; i < json_object_array_length(value); i++) {
        const char *text = text_of(json_object_array_get_idx(value, i));
        if (!text)
            return false;
        strings_add(field, text);
    }
    return true;
}

static bool read_pids(struct json_object *value, void *field) {
    struct pids *pids = field;
    if (!json_object_is_type(value, json_type_array))
        return false;
    for (size_t i = 0; i < json_object_array_length(value); i++) {
        uint64_t pid;
        if (!number_of(json_object_array_get_idx(value, i), 1, INT32_MAX, &pid))
            return false;
        *APPEND(pids->items, pids->count) = (pid_t)pid;
    }
    pids_sort(pids);
    return true;
}

static bool read_by(struct json_object *value, void *field) {
    const char *text = text_of(value);
    for (enum by by = BY_CPU; text && by < BY_END; by++)
        if (streq(text, by_names[by])) {
            *(enum by *)field = by;
            return true;
        }
    return false;
}

static const struct {
    bool (*read)(struct json_object *value, void *field);
    const char *expected;
} types[] = {
    [PARAMETER_BOOL] = {read_bool, "true or false"},
    [PARAMETER_NUMBER] = {read_number, "a whole number from 0 to 4294967295"},
    [PARAMETER_MS] = {read_ms, "a whole number of milliseconds, 0 or more"},
    [PARAMETER_TIME] = {read_time, "a whole number of milliseconds since 1970"},
    [PARAMETER_STRING] = {read_string, "a string"},
    [PARAMETER_STRINGS] = {read_strings, "an array of strings"},
    [PARAMETER_PIDS] = {read_pids, "an array of positive whole numbers"},
    [PARAMETER_BY] = {read_by, "one of cpu, core, cluster, cache, die, socket, node, pmu, cgroup and thread"},
    [PARAMETER_ARRAY] = {read_array, "an array"},
};

static void refuse_unknown(struct call *call, const struct parameter *table, const char *key) {
    struct nearest nearest = {.word = key};
    for (const struct parameter *row = table; row && row->name; row++)
        nearest_offer(&nearest, row->name);
    AUTO_FREE char *hint = nearest_hint(&nearest);
    call_fail_standard(call, "InvalidParameter", "parameter", key, "this method has no parameter '%.64s'%s", key, hint);
}

bool parameters_read_object(struct call *call, struct json_object *object, const struct parameter *table, void *into) {
    json_object_object_foreach(object, key, value) {
        const struct parameter *row = table;
        while (row && row->name && !streq(row->name, key))
            row++;
        if (!row || !row->name) {
            refuse_unknown(call, table, key);
            return false;
        }
        if (value && !types[row->type].read(value, (char *)into + row->offset)) {
            call_fail_standard(call, "InvalidParameter", "parameter", key, "%s must be %s", key,
                               types[row->type].expected);
            return false;
        }
    }
    return true;
}

bool parameters_read(struct call *call, const struct parameter *table, void *into) {
    return !call->parameters || parameters_read_object(call, call->parameters, table, into);
}

void parameters_miss(struct call *call, const char *name) {
    call_fail_standard(call, "InvalidParameter", "parameter", name, "this method needs the parameter '%s'", name);
}

bool parameters_check_interval(struct call *call, uint64_t *interval_ns) {
    const uint64_t shortest = server_limit(call_server(call), LIMIT_SHORTEST_INTERVAL);
    if (*interval_ns == UNSET)
        *interval_ns = MAX(NS_PER_S, shortest);
    if (*interval_ns >= shortest)
        return true;
    call_fail_limit(call, limit_table[LIMIT_SHORTEST_INTERVAL].key, "the interval is below ShortestInterval=%s",
                    format_duration(shortest).text);
    return false;
}

void call_fail_events(struct call *call, int code, const struct error *error) {
    if (code == -EDQUOT)
        call_fail_quota(call, error);
    else if (code == -E2BIG)
        call_fail_limit(call, limit_table[LIMIT_REQUEST_EVENTS].key, "MaxRequestEvents= is reached: %s",
                        error->message);
    else
        call_fail(call, code == -EACCES || code == -EPERM ? "NotAllowed" : "BadEvent", "%s", error->message);
}
