/* The message that goes with a negative errno, where a person will read it. */
#pragma once

#include "common/macro.h"

struct error {
    char *message;
    const char *limit; /* the key of the limit that was reached, if that is the cause */
};

/* Replaces the message, which may be among the arguments. ERROR may be NULL. Keeps errno, so %m and -errno work. */
PRINTF_LIKE(2, 3) void error_format(struct error *error, const char *format, ...);
void error_done(struct error *error);

/* Sets the message and yields CODE: return error_set(error, -EINVAL, "…"). */
#define error_set(error, code, ...) (error_format((error), __VA_ARGS__), (code))
