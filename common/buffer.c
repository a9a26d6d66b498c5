#include "common/buffer.h"

#include <stdio.h>

#include "common/memory.h"

enum {
    FIRST_CAPACITY = 256,
    UINT64_DIGITS = 20
};

void buffer_done(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra) {
    buffer->capacity = MAX(buffer->length + extra, MAX(2 * buffer->capacity, FIRST_CAPACITY));
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void buffer_add_uint(struct buffer *buffer, uint64_t value) {
    /* Two digits a division and a copy of fixed size: a wide reading spends most of its encoding time here. */
    char digits[2 * UINT64_DIGITS] = {0};
    char *const end = digits + UINT64_DIGITS;
    char *first = end;
    do {
        const unsigned pair = (unsigned)(value % 100);
        value /= 100;
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
    } while (value > 0);
    if (*first == '0')
        first++;

    memcpy(buffer_reserve(buffer, UINT64_DIGITS), first, UINT64_DIGITS);
    buffer->length += (size_t)(end - first);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
}

void buffer_consume(struct buffer *buffer, size_t length) {
    buffer->length -= length;
    if (buffer->length > 0 && length > 0)
        memmove(buffer->data, buffer->data + length, buffer->length);
}

const char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

char *buffer_take(struct buffer *buffer) {
    char *text = xstrdup(buffer_text(buffer));
    buffer_done(buffer);
    return text;
}

int buffer_read_all(struct buffer *buffer, int fd, size_t limit) {
    const size_t start = buffer->length;
    for (;;) {
        char *end = buffer_reserve(buffer, FIRST_CAPACITY);
        const ssize_t n = read(fd, end, buffer->capacity - buffer->length);
        if (n == 0)
            return 0;
        if (n < 0 && errno != EINTR)
            return -errno;
        buffer->length += (size_t)MAX(n, 0);
        if (buffer->length - start > limit)
            return -EFBIG;
    }
}
