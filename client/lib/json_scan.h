/*
 * Reads JSON where it lies, and allocates nothing. Every reply goes through it, in libperfcount and in the programs.
 *
 * json-c's parser will not do for the library. When an allocation fails, version 0.16 crashes or drops members without
 * a word; and its allocations and their page faults would be counted in the caller's regions.
 *
 * A value is a pointer to its first character, in text that json_scan_check() has passed. As in field.h, NULL or a
 * value of the wrong type is taken as absent, so that paths can be chained.
 */
#pragma once

#include "common/buffer.h"

/* The value that makes up TEXT, or NULL if that is not JSON or lies more than 32 deep. */
const char *json_scan_check(const char *text);
/* Just past VALUE, which must be there. */
const char *json_scan_end(const char *value);

static inline bool json_scan_is_object(const char *value) {
    return value && *value == '{';
}

static inline bool json_scan_is_string(const char *value) {
    return value && *value == '"';
}

static inline bool json_scan_is_true(const char *value) {
    return value && *value == 't';
}

/* Whether VALUE is this very string. */
bool json_scan_equals(const char *value, const char *text);
/* Whether VALUE is a string. Its text is then appended, with no NUL after it. */
bool json_scan_string(const char *value, struct buffer *out);
/* Whether VALUE is a whole number that fits. */
bool json_scan_uint(const char *value, uint64_t *ret);
/* In any locale. NAN for what is absent. */
double json_scan_double(const char *value);

/* A member, whose key is a string value, or an element. The value is NULL past the end. */
struct json_entry {
    const char *key, *value;
};

/*
 * The cursor is at the start of an object (KEYED) or array, or just past one of its values. Returns the next entry and
 * moves to its value; or, after the last, moves past the closing bracket.
 */
struct json_entry json_scan_entry(const char **cursor, bool keyed);

struct json_entry json_scan_first(const char *object);
struct json_entry json_scan_next(struct json_entry member);
const char *json_scan_find(const char *object, const char *key);

#define JSON_SCAN_FOREACH(name, object)                                                                                \
    for (struct json_entry name = json_scan_first(object); (name).value; (name) = json_scan_next(name))
