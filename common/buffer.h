/* A growing run of bytes. A zeroed one is empty. */
#pragma once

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

/* Returns the end of the data, with room for EXTRA more bytes. The caller adds what it wrote to the length. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (!buffer->data || buffer->capacity - buffer->length < extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->length;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t length) {
    if (length == 0)
        return;
    memcpy(buffer_reserve(buffer, length), data, length);
    buffer->length += length;
}

static inline void buffer_add_char(struct buffer *buffer, char c) {
    *buffer_reserve(buffer, 1) = c;
    buffer->length++;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_uint(struct buffer *buffer, uint64_t value);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Removes the first LENGTH bytes. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Gives memory back if most of it is unused: all of it, if the buffer is empty. */
void buffer_trim(struct buffer *buffer);

/* The contents as a string: valid until the next change, or, from buffer_take(), the caller's to free. */
const char *buffer_text(struct buffer *buffer);
char *buffer_take(struct buffer *buffer);

/* Appends all that FD holds. -EFBIG if that is more than LIMIT bytes. */
int buffer_read_all(struct buffer *buffer, int fd, size_t limit);
