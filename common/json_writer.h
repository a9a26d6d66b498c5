/*
 * Writes JSON straight into a buffer, with no tree between. Every string comes out as valid UTF-8, whatever went in.
 *
 * KEY names the member inside an object, and is NULL inside an array or at the top. The writer has no state: it
 * takes the need for a comma from the last byte written, so finished pieces can be cached and pasted.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

void json_open_object(struct buffer *out, const char *key);
void json_close_object(struct buffer *out);
void json_open_array(struct buffer *out, const char *key);
void json_close_array(struct buffer *out);

void json_put_null(struct buffer *out, const char *key);
void json_put_bool(struct buffer *out, const char *key, bool value);
void json_put_int(struct buffer *out, const char *key, int64_t value);
void json_put_uint(struct buffer *out, const char *key, uint64_t value);
/* The shortest digits that read back the same; null unless finite. */
void json_put_double(struct buffer *out, const char *key, double value);
/* null for NULL. */
void json_put_string(struct buffer *out, const char *key, const char *value);
/* Nothing at all for NULL. */
void json_put_optional(struct buffer *out, const char *key, const char *value);
void json_put_strings(struct buffer *out, const char *key, char *const *values, size_t count);
/* "0x…", for 64-bit patterns that a JSON number cannot carry. */
void json_put_hex(struct buffer *out, const char *key, uint64_t value);
/* Pastes JSON that is already encoded. */
void json_put_raw(struct buffer *out, const char *key, const char *json, size_t length);
