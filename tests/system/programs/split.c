/*
 * split SECONDS: spends that much CPU time, 75% of it in major_part() and 25% in minor_part().
 *
 * Each part runs until the thread's own CPU clock reaches a mark, so the shares hold whatever else the machine does.
 * The marks are absolute: what one part overshoots is taken from the next, and does not add up.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ROUND_SECONDS 0.04

/* Between two looks at the clock, each of which is a system call. */
enum {
    STEPS = 50000
};

/* Not static, so that the compiler makes no copies of them under other names. */
__attribute__((noinline)) void major_part(double until);
__attribute__((noinline)) void minor_part(double until);
__attribute__((noinline)) void work(double seconds);

static volatile uint64_t state;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void major_part(double until) {
    while (cpu_seconds() < until)
        for (int i = 0; i < STEPS; i++)
            state = state * 6364136223846793005U + 3;
}

void minor_part(double until) {
    while (cpu_seconds() < until)
        for (int i = 0; i < STEPS; i++)
            state = state * 6364136223846793005U + 1;
}

void work(double seconds) {
    const long n_rounds = (long)(seconds / ROUND_SECONDS) + 1;
    const double start = cpu_seconds(), round = seconds / (double)n_rounds;
    for (long i = 0; i < n_rounds; i++) {
        major_part(start + ((double)i + 0.75) * round);
        minor_part(start + ((double)i + 1) * round);
    }
}

int main(int argc, char **argv) {
    const double seconds = argc == 2 ? strtod(argv[1], NULL) : 0;
    if (!(seconds > 0 && seconds < 1e6)) {
        fputs("usage: split SECONDS\n", stderr);
        return 2;
    }
    work(seconds);
    return 0;
}
