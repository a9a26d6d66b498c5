#include "client/lib/json_scan.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

enum {
    DEEPEST = 32,
    LONGEST_CHARACTER = 4,
    REPLACEMENT_CHARACTER = 0xfffd
};

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_space(const char *p) {
    while (*p == ' ' || *p == '\n' || *p == '\t' || *p == '\r')
        p++;
    return p;
}

/* The UTF-16 code unit of a \uXXXX at P, or -1 if there is none. */
static int32_t code_unit(const char *p) {
    if (p[0] != '\\' || p[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        const int lower = p[i] | 0x20;
        if (!is_digit(p[i]) && (lower < 'a' || lower > 'f'))
            return -1;
        unit = unit << 4 | (is_digit(p[i]) ? p[i] - '0' : lower - 'a' + 10);
    }
    return unit;
}

/* These return the end of what starts at P, or NULL if it is malformed. */
static const char *skip_string(const char *p) {
    if (*p != '"')
        return NULL;
    for (p++; *p != '"'; p++) {
        if (*p == '\0')
            return NULL;
        if (*p != '\\')
            continue;
        if (p[1] == '\0' || (!strchr(escape_letters, p[1]) && code_unit(p) < 0))
            return NULL;
        p++;
    }
    return p + 1;
}

static const char *skip_digits(const char *p) {
    if (!is_digit(*p))
        return NULL;
    while (is_digit(*p))
        p++;
    return p;
}

static const char *skip_number(const char *p) {
    p += *p == '-';
    p = *p == '0' ? p + 1 : skip_digits(p);
    if (p && *p == '.')
        p = skip_digits(p + 1);
    if (p && (*p == 'e' || *p == 'E'))
        p = skip_digits(p + 1 + (p[1] == '+' || p[1] == '-'));
    return p;
}

static const char *skip_word(const char *p, const char *word) {
    return strncmp(p, word, strlen(word)) == 0 ? p + strlen(word) : NULL;
}

/* A key with its colon. */
static const char *skip_key(const char *p) {
    p = skip_string(p);
    p = p ? skip_space(p) : NULL;
    return p && *p == ':' ? skip_space(p + 1) : NULL;
}

static const char *skip_value(const char *p, unsigned depth);

static const char *skip_container(const char *p, char closer, unsigned depth) {
    if (depth > DEEPEST)
        return NULL;
    p = skip_space(p + 1);
    if (*p == closer)
        return p + 1;
    for (;; p = skip_space(p + 1)) {
        p = closer == '}' ? skip_key(p) : p;
        p = p ? skip_value(p, depth) : NULL;
        if (!p)
            return NULL;
        p = skip_space(p);
        if (*p != ',')
            return *p == closer ? p + 1 : NULL;
    }
}

static const char *skip_value(const char *p, unsigned depth) {
    switch (*p) {
    case '{':
        return skip_container(p, '}', depth + 1);
    case '[':
        return skip_container(p, ']', depth + 1);
    case '"':
        return skip_string(p);
    case 't':
        return skip_word(p, "true");
    case 'f':
        return skip_word(p, "false");
    case 'n':
        return skip_word(p, "null");
    default:
        return skip_number(p);
    }
}

const char *json_scan_check(const char *text) {
    const char *value = skip_space(text), *end = skip_value(value, 0);
    return end && *skip_space(end) == '\0' ? value : NULL;
}

const char *json_scan_end(const char *value) {
    return skip_value(value, 0);
}

static size_t encode_utf8(uint32_t code, char out[LONGEST_CHARACTER]) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    const size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[length] | code);
    return length;
}

/* Moves past the escape at the cursor, and returns the length of what it stands for. */
static size_t unescape(const char **cursor, char out[LONGEST_CHARACTER]) {
    const char *p = *cursor;
    const int32_t unit = code_unit(p);
    *cursor = p + (unit < 0 ? 2 : 6);
    if (unit < 0) {
        out[0] = escaped_bytes[strchrnul(escape_letters, p[1]) - escape_letters];
        return 1;
    }
    if (unit < 0xd800 || unit > 0xdfff)
        return encode_utf8((uint32_t)unit, out);

    const int32_t low = code_unit(*cursor);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return encode_utf8(REPLACEMENT_CHARACTER, out);
    *cursor += 6;
    return encode_utf8((uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00)), out);
}

bool json_scan_equals(const char *value, const char *text) {
    if (!json_scan_is_string(value))
        return false;
    for (const char *p = value + 1; *p != '"';) {
        if (*p != '\\') {
            if (*p++ != *text++)
                return false;
            continue;
        }
        char character[LONGEST_CHARACTER];
        const size_t length = unescape(&p, character);
        if (character[0] == '\0' || strncmp(text, character, length) != 0)
            return false;
        text += length;
    }
    return *text == '\0';
}

bool json_scan_string(const char *value, struct buffer *out) {
    if (!json_scan_is_string(value))
        return false;
    for (const char *p = value + 1;;) {
        const size_t plain = strcspn(p, "\"\\");
        buffer_add(out, p, plain);
        p += plain;
        if (*p == '"')
            return true;
        char character[LONGEST_CHARACTER];
        buffer_add(out, character, unescape(&p, character));
    }
}

bool json_scan_uint(const char *value, uint64_t *ret) {
    if (!value || !is_digit(*value))
        return false;
    uint64_t number = 0;
    for (; is_digit(*value); value++)
        if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, *value - '0', &number))
            return false;
    if (*value == '.' || *value == 'e' || *value == 'E')
        return false;
    *ret = number;
    return true;
}

/* Neither glibc nor musl allocates or locks for the C locale. */
double json_scan_double(const char *value) {
    const locale_t plain = value && (*value == '-' || is_digit(*value)) ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return (double)NAN;
    const double number = strtod_l(value, NULL, plain);
    freelocale(plain);
    return number;
}

struct json_entry json_scan_entry(const char **cursor, bool keyed) {
    const char *p = skip_space(*cursor);
    if (*p != '}' && *p != ']')
        p = skip_space(p + 1);
    if (*p == '}' || *p == ']') {
        *cursor = p + 1;
        return (struct json_entry){0};
    }
    *cursor = keyed ? skip_key(p) : p;
    return (struct json_entry){keyed ? p : NULL, *cursor};
}

struct json_entry json_scan_first(const char *object) {
    return json_scan_is_object(object) ? json_scan_entry(&object, true) : (struct json_entry){0};
}

struct json_entry json_scan_next(struct json_entry member) {
    const char *cursor = json_scan_end(member.value);
    return cursor ? json_scan_entry(&cursor, true) : (struct json_entry){0};
}

const char *json_scan_find(const char *object, const char *key) {
    JSON_SCAN_FOREACH(member, object)
        if (json_scan_equals(member.key, key))
            return member.value;
    return NULL;
}
