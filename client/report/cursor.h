/*
 * Takes fields from bytes that nobody vouches for, at any alignment. Past the end it yields zeros and remembers the
 * overrun, so a parser reads all its fields and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const char *data;
    size_t length;
    bool overrun;
};

/* The next COUNT items of SIZE bytes, as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t count, size_t size) {
    size_t length;
    if (cursor->overrun || __builtin_mul_overflow(count, size, &length) || length > cursor->length) {
        *cursor = (struct cursor){.data = "", .overrun = true};
        return *cursor;
    }
    const struct cursor taken = {.data = cursor->data, .length = length};
    cursor->data += length;
    cursor->length -= length;
    return taken;
}

static inline void cursor_copy(struct cursor *cursor, void *ret, size_t size) {
    const struct cursor taken = cursor_take(cursor, 1, size);
    if (taken.overrun)
        memset(ret, 0, size);
    else
        memcpy(ret, taken.data, size);
}

static inline uint32_t cursor_u32(struct cursor *cursor) {
    uint32_t value;
    cursor_copy(cursor, &value, sizeof(value));
    return value;
}

static inline uint64_t cursor_u64(struct cursor *cursor) {
    uint64_t value;
    cursor_copy(cursor, &value, sizeof(value));
    return value;
}

/* The string that starts here, which must end before the cursor does. The cursor stays where it is. */
static inline const char *cursor_text(struct cursor *cursor) {
    if (memchr(cursor->data, '\0', cursor->length))
        return cursor->data;
    cursor->overrun = true;
    return "";
}
