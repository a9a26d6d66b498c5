/*
 * Prints the totals of one of the daemon's sets, by default `system`.
 *
 *     cc read_set.c -o read_set $(pkg-config --cflags --libs perfcount)
 */
#include <perfcount.h>
#include <stdio.h>

int main(int argc, char **argv) {
    struct perfcount_reading *reading;
    if (perfcount_set_read(NULL, argc > 1 ? argv[1] : "system", &reading) < 0) {
        fprintf(stderr, "read_set: %s\n", perfcount_error());
        return 1;
    }

    for (size_t i = 0; i < perfcount_reading_events(reading); i++) {
        uint64_t value;
        printf("%-20s %-12s", perfcount_reading_name(reading, i),
               perfcount_state_name(perfcount_reading_state(reading, i)));
        if (perfcount_reading_value(reading, i, &value) == 0)
            printf("%.15g %s", (double)value * perfcount_reading_scale(reading, i), perfcount_reading_unit(reading, i));
        printf(" %s\n", perfcount_reading_reason(reading, i));
    }
    perfcount_reading_free(reading);
    return 0;
}
