/*
 * Allocation and ownership.
 *
 * Allocation does not fail: the program ends instead. What a client can make the daemon allocate is bounded by its
 * quota, and under systemd a restart loses no count, so recovery paths that no test could reach would buy nothing.
 *
 * A local owns its object through AUTO(), and hands it on with TAKE() or take_fd().
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/macro.h"

/* Ends the program. libperfcount has a twin that returns, so buffers and errors, which it shares, go on after it. */
void out_of_memory(void);

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);
char *xstrdup_or_null(const char *text);

/* Makes room for element COUNT, zeroed. The capacity is implied by the count, so only APPEND may grow the array. */
NEVER_NULL void *array_grow(void *array, size_t count, size_t size);

/* Appends a zeroed element and yields a pointer to it. */
#define APPEND(array, count) ((array) = array_grow((array), (count), sizeof(*(array))), &(array)[(count)++])

/* AUTO(thing_done) for a struct; AUTO(thing_freep) for a pointer, after DEFINE_FREEP(struct thing, thing_free). */
#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(freep)
#define AUTO_CLOSE AUTO(closep)

#define DEFINE_FREEP(type, function)                                                                                   \
    UNUSED static inline void function##p(__typeof__(type) **pointer) {                                                \
        if (*pointer)                                                                                                  \
            function(*pointer);                                                                                        \
    }

#define TAKE(pointer)                                                                                                  \
    ({                                                                                                                 \
        __typeof__(pointer) taken_ = (pointer);                                                                        \
        (pointer) = NULL;                                                                                              \
        taken_;                                                                                                        \
    })

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline int take_fd(int *fd) {
    const int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void closep(int *fd) {
    const int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}
