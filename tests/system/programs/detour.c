/* Spins below the frames that are hardest to unwind: a realigned stack, a callback from libc, and a signal handler. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Not static, so that the compiler makes no copies of them under other names. */
__attribute__((noinline)) void spin(void);
__attribute__((noinline)) int realign(size_t count);

void spin(void) {
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void handle(__attribute__((unused)) int number) {
    spin();
}

static int compare(const void *a, const void *b) {
    raise(SIGUSR1);
    return memcmp(a, b, 1);
}

int realign(size_t count) {
    _Alignas(256) volatile char aligned = 0;
    char *items = memset(alloca(count), aligned, count);
    qsort(items, count, 1, compare);
    return items[0] + aligned;
}

int main(int argc, __attribute__((unused)) char **argv) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    return realign((size_t)argc + 1);
}
