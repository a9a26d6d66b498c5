/*
 * Counts a region of code in each of four threads.
 *
 *     cc regions.c -o regions -pthread $(pkg-config --cflags --libs perfcount)
 */
#include <inttypes.h>
#include <perfcount.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    THREADS = 4
};

static void check(int result) {
    if (result < 0) {
        fprintf(stderr, "regions: %s\n", perfcount_error());
        _exit(1);
    }
}

static void print(size_t pages, const struct perfcount_reading *reading) {
    for (size_t i = 0; i < perfcount_reading_events(reading); i++) {
        const char *name = perfcount_reading_name(reading, i);
        const char *state = perfcount_state_name(perfcount_reading_state(reading, i));
        uint64_t value;
        if (perfcount_reading_value(reading, i, &value) == 0)
            printf("%zu pages: %s %" PRIu64 " (%s)\n", pages, name, value, state);
        else
            printf("%zu pages: %s is %s: %s\n", pages, name, state, perfcount_reading_reason(reading, i));
    }
}

static void *work(void *argument) {
    const size_t pages = *(const size_t *)argument, page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = (char *)mmap(NULL, pages * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, pages * page_size, MADV_NOHUGEPAGE);

    struct perfcount_counter *counter;
    struct perfcount_reading *reading;
    check(perfcount_counter_open(NULL, PERFCOUNT_THREAD, "page-faults,instructions", &counter));

    check(perfcount_region_begin(counter, "touch"));
    for (size_t i = 0; i < pages; i++)
        memory[i * page_size] = 1;
    check(perfcount_region_end(counter, "touch", &reading));

    print(pages, reading);
    perfcount_reading_free(reading);
    perfcount_counter_close(counter);
    munmap(memory, pages * page_size);
    return NULL;
}

int main(void) {
    size_t pages[THREADS] = {1000, 2000, 3000, 4000};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, &pages[i]) != 0)
            abort();
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
