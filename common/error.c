#include "common/error.h"

#include <stdio.h>

#include "common/memory.h"

void error_format(struct error *error, const char *format, ...) {
    if (!error)
        return;

    const int saved = errno;
    va_list arguments;
    va_start(arguments, format);
    char *message;
    if (vasprintf(&message, format, arguments) < 0) {
        out_of_memory();
        message = NULL;
    }
    va_end(arguments);
    free(error->message);
    *error = (struct error){.message = message};
    errno = saved;
}

void error_done(struct error *error) {
    free(error->message);
    *error = (struct error){0};
}
