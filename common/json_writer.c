#include "common/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"

static bool is_plain(unsigned char c) {
    return c >= 0x20 && c < 0x7f && c != '"' && c != '\\';
}

static void add_string(struct buffer *out, const char *text) {
    buffer_add_char(out, '"');
    for (;;) {
        const char *run = text;
        while (is_plain((unsigned char)*text))
            text++;
        buffer_add(out, run, (size_t)(text - run));
        if (*text == '\0')
            break;

        uint32_t code;
        const size_t length = text_decode(text, &code);
        if (length == 0)
            /* Spelled out, not replaced by U+FFFD, so that two names that differ in such a byte still differ. */
            buffer_printf(out, "\\\\x%02x", (unsigned char)*text);
        else if (code == '"' || code == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (code == '\n')
            buffer_add_text(out, "\\n");
        else if (text_is_control(code))
            buffer_printf(out, "\\u%04" PRIx32, code);
        else
            buffer_add(out, text, length);
        text += MAX(length, 1);
    }
    buffer_add_char(out, '"');
}

static inline void begin_value(struct buffer *out, const char *key) {
    if (out->length > 0) {
        const char last = out->data[out->length - 1];
        if (last != '{' && last != '[' && last != '\0' && last != '\n')
            buffer_add_char(out, ',');
    }
    if (key) {
        add_string(out, key);
        buffer_add_char(out, ':');
    }
}

void json_put_raw(struct buffer *out, const char *key, const char *json, size_t length) {
    begin_value(out, key);
    buffer_add(out, json, length);
}

static void put_word(struct buffer *out, const char *key, const char *word) {
    json_put_raw(out, key, word, strlen(word));
}

void json_open_object(struct buffer *out, const char *key) {
    put_word(out, key, "{");
}

void json_close_object(struct buffer *out) {
    buffer_add_char(out, '}');
}

void json_open_array(struct buffer *out, const char *key) {
    put_word(out, key, "[");
}

void json_close_array(struct buffer *out) {
    buffer_add_char(out, ']');
}

void json_put_null(struct buffer *out, const char *key) {
    put_word(out, key, "null");
}

void json_put_bool(struct buffer *out, const char *key, bool value) {
    put_word(out, key, value ? "true" : "false");
}

void json_put_int(struct buffer *out, const char *key, int64_t value) {
    put_word(out, key, value < 0 ? "-" : "");
    buffer_add_uint(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_put_uint(struct buffer *out, const char *key, uint64_t value) {
    begin_value(out, key);
    buffer_add_uint(out, value);
}

void json_put_double(struct buffer *out, const char *key, double value) {
    if (!isfinite(value)) {
        json_put_null(out, key);
        return;
    }

    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    put_word(out, key, text);
}

void json_put_string(struct buffer *out, const char *key, const char *value) {
    if (!value) {
        json_put_null(out, key);
        return;
    }
    begin_value(out, key);
    add_string(out, value);
}

void json_put_optional(struct buffer *out, const char *key, const char *value) {
    if (value)
        json_put_string(out, key, value);
}

void json_put_strings(struct buffer *out, const char *key, char *const *values, size_t count) {
    json_open_array(out, key);
    for (size_t i = 0; i < count; i++)
        json_put_string(out, NULL, values[i]);
    json_close_array(out);
}

void json_put_hex(struct buffer *out, const char *key, uint64_t value) {
    begin_value(out, key);
    buffer_printf(out, "\"0x%" PRIx64 "\"", value);
}
