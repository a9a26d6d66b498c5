/*
 * Calls libperfcount as each line of its input says, and answers with the result, the message or the reading, and a
 * line with a dot. An argument is the rest of the line, and NULL if there is none.
 */
#include <inttypes.h>
#include <locale.h>
#include <perfcount.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct perfcount_counter *counter;

static void print_reading(const struct perfcount_reading *reading) {
    printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", perfcount_reading_epoch(reading),
           perfcount_reading_time_ns(reading), perfcount_reading_window_ns(reading), perfcount_reading_passes(reading));
    for (size_t i = 0; i < perfcount_reading_events(reading); i++) {
        size_t found;
        uint64_t value;
        if (perfcount_reading_find(reading, perfcount_reading_name(reading, i), &found) < 0 || found != i)
            abort();
        printf("%s\t%s\t", perfcount_reading_name(reading, i),
               perfcount_state_name(perfcount_reading_state(reading, i)));
        if (perfcount_reading_value(reading, i, &value) == 0)
            printf("%" PRIu64, value);
        printf("\t%.0f\t%s\t%s\n", perfcount_reading_scale(reading, i) * 1e9, perfcount_reading_unit(reading, i),
               perfcount_reading_reason(reading, i));
    }
}

static int open_counter(enum perfcount_scope scope, const char *events) {
    perfcount_counter_close(counter);
    counter = NULL;
    return perfcount_counter_open(NULL, scope, events, &counter);
}

static int call(const char *verb, const char *argument, struct perfcount_reading **ret) {
    if (strcmp(verb, "set") == 0)
        return perfcount_set_read(NULL, argument, ret);
    if (strcmp(verb, "thread") == 0)
        return open_counter(PERFCOUNT_THREAD, argument);
    if (strcmp(verb, "process") == 0)
        return open_counter(PERFCOUNT_PROCESS, argument);
    if (strcmp(verb, "total") == 0)
        return perfcount_counter_read(counter, ret);
    if (strcmp(verb, "begin") == 0)
        return perfcount_region_begin(counter, argument);
    if (strcmp(verb, "end") == 0)
        return perfcount_region_end(counter, argument, ret);
    if (strcmp(verb, "sum") == 0)
        return perfcount_region_read(counter, argument, ret);
    if (strcmp(verb, "getppid") != 0 || !argument)
        abort();
    for (long n = strtol(argument, NULL, 10); n > 0; n--)
        getppid();
    return 0;
}

int main(void) {
    setlocale(LC_ALL, "");
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *argument = strchr(line, ' ');
        if (argument)
            *argument++ = '\0';

        struct perfcount_reading *reading = NULL;
        const int r = call(line, argument, &reading);
        printf("%d\n", r);
        if (r < 0)
            puts(perfcount_error());
        if (reading)
            print_reading(reading);
        perfcount_reading_free(reading);
        puts(".");
        fflush(stdout);
    }
    perfcount_counter_close(counter);
    free(line);
    return 0;
}
