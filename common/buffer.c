#include "common/buffer.h"

#include <endian.h>
#include <stdio.h>

#include "common/memory.h"

enum {
    FIRST_CAPACITY = 256,
    LEAST_READ = 2048,
    EIGHT_DIGITS = 100000000
};

void buffer_done(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

static void fail(struct buffer *buffer) {
    out_of_memory();
    buffer_done(buffer);
    buffer->capacity = SIZE_MAX;
}

void buffer_grow(struct buffer *buffer, size_t extra) {
    if (buffer_failed(buffer))
        return;
    const size_t capacity = MAX(buffer->length + extra, MAX(2 * buffer->capacity, FIRST_CAPACITY));
    char *data = realloc(buffer->data, capacity);
    if (data)
        *buffer = (struct buffer){data, buffer->length, capacity};
    else
        fail(buffer);
}

/* The eight digits of a number below 10^8, a byte each, the first lowest. All are worked out at once: each step halves
 * the lanes, dividing by multiplication. */
static uint64_t eight_digits(uint64_t number) {
    const uint64_t fours = number / 10000 | number % 10000 << 32;
    const uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    return tens | (twos - 10 * tens) << 8;
}

/* Writes eight bytes, of which the digits after the first SKIPPED count. */
static char *put_digits(char *end, uint64_t digits, unsigned skipped) {
    const uint64_t text = htole64((digits | UINT64_C(0x3030303030303030)) >> 8 * skipped);
    memcpy(end, &text, sizeof(text));
    return end + 8 - skipped;
}

/* A wide reading spends more of its time here than anywhere else: see tests/bench/README.md. */
void buffer_add_uint(struct buffer *buffer, uint64_t value) {
    uint64_t lower[2];
    size_t n_lower = 0;
    for (; value >= EIGHT_DIGITS; value /= EIGHT_DIGITS)
        lower[n_lower++] = value % EIGHT_DIGITS;

    const uint64_t digits = eight_digits(value);
    if (!buffer_make_room(buffer, 3 * sizeof(digits)))
        return;
    char *end =
        put_digits(buffer->data + buffer->length, digits, value == 0 ? 7 : (unsigned)__builtin_ctzll(digits) / 8);
    while (n_lower > 0)
        end = put_digits(end, eight_digits(lower[--n_lower]), 0);
    buffer->length = (size_t)(end - buffer->data);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        fail(buffer);
        return;
    }
    buffer_add_text(buffer, text);
    free(text);
}

void buffer_consume(struct buffer *buffer, size_t length) {
    buffer->length -= length;
    if (buffer->length > 0 && length > 0)
        memmove(buffer->data, buffer->data + length, buffer->length);
}

void buffer_trim(struct buffer *buffer) {
    if (buffer->length == 0) {
        buffer_done(buffer);
    } else if (buffer->capacity > MAX(2 * buffer->length, FIRST_CAPACITY)) {
        buffer->capacity = buffer->length;
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    }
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
    buffer_reserve(buffer, 2 * LEAST_READ);
    for (;;) {
        char *end = buffer_reserve(buffer, LEAST_READ);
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
