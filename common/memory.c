#include "common/memory.h"

#include <stdio.h>
#include <string.h>

void out_of_memory(void) {
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    abort();
}

static void *checked(void *pointer) {
    if (!pointer)
        out_of_memory();
    return pointer;
}

void *xcalloc(size_t count, size_t size) {
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size) {
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xmemdup(const void *data, size_t size) {
    void *copy = xreallocarray(NULL, 1, size);
    return size > 0 ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text) {
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length) {
    return checked(strndup(text, length));
}

char *xstrdup_or_null(const char *text) {
    return text ? xstrdup(text) : NULL;
}

char *xvasprintf(const char *format, va_list arguments) {
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(void *array, size_t count, size_t size) {
    if (!array || (count & (count - 1)) == 0)
        array = xreallocarray(array, MAX(2 * count, 1), size);
    memset((char *)array + count * size, 0, size);
    return array;
}
