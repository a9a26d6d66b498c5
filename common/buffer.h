/*
 * A growing run of bytes. A zeroed one is empty.
 *
 * In the programs, a buffer that cannot grow ends the process. In libperfcount it fails instead: it loses its contents,
 * and takes no more until buffer_done(). So the library asks buffer_failed() once, after it has added everything, and
 * uses only the functions down to buffer_consume().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/macro.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

void buffer_done(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

static inline bool buffer_failed(const struct buffer *buffer) {
    return !buffer->data && buffer->capacity == SIZE_MAX;
}

/* Whether there is now room for EXTRA more bytes. */
static inline bool buffer_make_room(struct buffer *buffer, size_t extra) {
    if (!buffer->data || buffer->capacity - buffer->length < extra)
        buffer_grow(buffer, extra);
    return buffer->data;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t length) {
    if (length == 0 || !buffer_make_room(buffer, length))
        return;
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
}

static inline void buffer_add_char(struct buffer *buffer, char c) {
    if (buffer_make_room(buffer, 1))
        buffer->data[buffer->length++] = c;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_uint(struct buffer *buffer, uint64_t value);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Removes the first LENGTH bytes. */
void buffer_consume(struct buffer *buffer, size_t length);

/* Returns the end of the data, with room for EXTRA more bytes. The caller adds what it wrote to the length. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (!buffer_make_room(buffer, extra))
        __builtin_unreachable();
    return buffer->data + buffer->length;
}

/* Gives memory back if most of it is unused: all of it, if the buffer is empty. */
void buffer_trim(struct buffer *buffer);

/* The contents as a string: valid until the next change, or, from buffer_take(), the caller's to free. */
const char *buffer_text(struct buffer *buffer);
char *buffer_take(struct buffer *buffer);

/* Appends all that FD holds. -EFBIG if that is more than LIMIT bytes. */
int buffer_read_all(struct buffer *buffer, int fd, size_t limit);
