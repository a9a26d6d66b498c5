/*
 * A thread's message is under a pthread key, and not in a thread-local variable: in a library that was loaded with
 * dlopen(), glibc allocates those at first use, and aborts if it cannot.
 */
#include "client/lib/api/entry.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "client/lib/api/exported.h"

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t message_key;
static bool has_key;

/* The twin of the one in common/memory.c, which ends the program. */
void out_of_memory(void) {
}

/* The destructor is libc's, so it outlives a plugin that has the static library in it. */
static void create_key(void) {
    has_key = pthread_key_create(&message_key, free) == 0;
}

static char *last_message(void) {
    pthread_once(&key_once, create_key);
    return has_key ? pthread_getspecific(message_key) : NULL;
}

static void keep_message(char *message) {
    char *old = last_message();
    free(has_key && pthread_setspecific(message_key, message) == 0 ? old : message);
}

const char *perfcount_error(void) {
    return last_message() ?: "out of memory, or nothing has failed in this thread";
}

int entry_finish(int code, struct error *error) {
    if (code < 0)
        keep_message(TAKE(error->message));
    error_done(error);
    return code == -EBADMSG ? -EINVAL : code;
}

void entry_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message;
    keep_message(vasprintf(&message, format, arguments) < 0 ? NULL : message);
    va_end(arguments);
}

int entry_hold_cancellation(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

void entry_restore_cancellation(const int *state) {
    pthread_setcancelstate(*state, &(int){0});
}
