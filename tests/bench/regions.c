/*
 * regions SOCKET EVENTS MILLISECONDS WHAT
 *
 * Passes through an empty region again and again. Prints, in nanoseconds, how long each begin and end `took` together,
 * or what the first event, a clock, `counted` between them.
 */
#include <inttypes.h>
#include <perfcount.h>

#include "bench.h"

static void check(int result) {
    if (result < 0)
        errx(1, "%s", perfcount_error());
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "usage: regions SOCKET EVENTS MILLISECONDS took|counted");
    const bool took = strcmp(argv[4], "took") == 0;
    struct perfcount_counter *counter = NULL;
    check(perfcount_counter_open(argv[1], PERFCOUNT_THREAD, argv[2], &counter));

    for (const long end = now_ns() + strtol(argv[3], NULL, 10) * 1000000; now_ns() < end;) {
        struct perfcount_reading *pass = NULL;
        const long start = now_ns();
        check(perfcount_region_begin(counter, "empty"));
        check(perfcount_region_end(counter, "empty", took ? NULL : &pass));
        uint64_t ns = (uint64_t)(now_ns() - start);
        if (!took)
            check(perfcount_reading_value(pass, 0, &ns));
        printf("%" PRIu64 "\n", ns);
        perfcount_reading_free(pass);
    }
    perfcount_counter_close(counter);
    return 0;
}
