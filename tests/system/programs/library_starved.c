/*
 * Uses the static libperfcount again and again, and has its first allocation fail, then its second, and so on: that
 * one alone, and then all from there on. Prints how many there were. It is linked with --wrap for each allocator.
 */
#include <errno.h>
#include <perfcount.h>
#include <search.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long made, first_to_fail;
static bool stays_out;

static bool fails(void) {
    made++;
    if (made < first_to_fail || (made > first_to_fail && !stays_out))
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, ...)                                                                     \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters {                                                                                    \
        return fails() ? (failure) : __real_##name(__VA_ARGS__);                                                       \
    }

WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(void *, tsearch, NULL, (const void *key, void **tree, comparison_fn_t compare), key, tree, compare)
WRAP(int, vasprintf, -1, (char **ret, const char *format, va_list list), ret, format, list)
WRAP(int, __vasprintf_chk, -1, (char **ret, int flag, const char *format, va_list list), ret, flag, format, list)
WRAP(void *, mmap64, MAP_FAILED, (void *at, size_t size, int mode, int flags, int fd, off64_t offset), at, size, mode,
     flags, fd, offset)

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "allocation %ld failed: %s; last error: %s\n", first_to_fail, what, perfcount_error());
    exit(1);
}

/* Whether it gave EXPECTED. Otherwise only a lack of memory will do. */
static bool gives(int result, int expected) {
    require(result == expected || (result == -ENOMEM && made >= first_to_fail), "an unexpected result");
    require(result == 0 || *perfcount_error(), "no message");
    return result == expected;
}

/* A reading may be flawed, but not wrong. Frees it. */
static void check_reading(struct perfcount_reading *reading, uint64_t calls) {
    uint64_t value = 0;
    const int r = perfcount_reading_value(reading, 0, &value);
    const bool exact = perfcount_reading_state(reading, 0) == PERFCOUNT_COUNTED;
    require(perfcount_reading_events(reading) == 2, "events are missing");
    require(strcmp(perfcount_reading_name(reading, 0), "syscalls:sys_enter_getppid") == 0, "a wrong name");
    require(exact ? r == 0 && value == calls : value <= calls && *perfcount_reading_reason(reading, 0),
            "a wrong count");
    require(exact || made >= first_to_fail, "a flaw without a cause");
    perfcount_reading_free(reading);
}

static void use_library(void) {
    struct perfcount_reading *reading;
    if (gives(perfcount_set_read(NULL, "lacking", &reading), 0)) {
        require(perfcount_reading_events(reading) == 2 && *perfcount_reading_reason(reading, 1), "a set is cut short");
        perfcount_reading_free(reading);
    }
    gives(perfcount_set_read(NULL, "a \"strange\"\x01 name", &reading), -ENOENT);

    struct perfcount_counter *counter;
    if (!gives(perfcount_counter_open(NULL, PERFCOUNT_THREAD, "syscalls:sys_enter_getppid,task-clock", &counter), 0))
        return;
    const bool outer = gives(perfcount_region_begin(counter, "outer"), 0);
    const bool inner = gives(perfcount_region_begin(counter, "inner"), 0);
    getppid();
    if (gives(perfcount_region_end(counter, "inner", &reading), inner ? 0 : -ENOENT) && inner)
        check_reading(reading, 1);
    getppid();
    gives(perfcount_region_end(counter, "outer", NULL), outer ? 0 : -ENOENT);
    if (outer && gives(perfcount_region_read(counter, "outer", &reading), 0))
        check_reading(reading, 2);
    if (gives(perfcount_counter_read(counter, &reading), 0))
        check_reading(reading, 2);
    perfcount_counter_close(counter);
}

int main(void) {
    for (int pass = 0; pass < 2; pass++) {
        stays_out = pass == 1;
        first_to_fail = 0;
        do {
            first_to_fail++;
            made = 0;
            use_library();
        } while (made >= first_to_fail);
    }
    printf("%ld\n", made);
    return 0;
}
