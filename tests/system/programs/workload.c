/*
 * Work whose counts are known exactly. Each argument pair is done in turn:
 *
 *   getppid N    calls getppid N times          pages N     touches N fresh pages
 *   spread N     the same, over 4 threads and 4 children (N must divide by 8)
 *   write N      writes a variable N times      address 0   prints that variable's address
 *   loop N       runs N instructions (x86-64 and arm64)
 *   spin MS      uses MS of CPU time            sleep MS    sleeps
 *   churn MS     starts and ends 1,000 threads a second
 *   threads N    starts N sleeping threads      dumpable N  sets whether it is dumpable
 *   syscalls MS  uses MS of system time         pingpong N  switches to a child and back N times
 *   brood N      starts N threads that wait     breed US    then adds one every US microseconds
 *   release N    then has each of them call getppid N times, and prints the sum
 *   busy N       starts N threads that never sleep until then
 *   leave 0      ends the main thread alone
 *   wait 0       prints "ready", then waits for a byte or the end of standard input
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t watched;

static void must(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static long now_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void call_getppid(long n) {
    while (n-- > 0)
        syscall(SYS_getppid);
}

static void *getppid_thread(void *n) {
    call_getppid(*(const long *)n);
    return NULL;
}

static void spread(long n) {
    long share = n / 8;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        if (fork() == 0) {
            call_getppid(share);
            _exit(0);
        }
    for (int i = 0; i < 4; i++)
        must(pthread_create(&threads[i], NULL, getppid_thread, &share) == 0, "pthread_create");
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        wait(NULL);
    }
}

static void touch_pages(long n) {
    if (n == 0)
        return;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)n * page;
    volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(memory != MAP_FAILED, "mmap");
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    munmap((void *)memory, size);
}

static void write_watched(long n) {
    while (n-- > 0)
        watched = 1;
}

static void print_address(long unused) {
    (void)unused;
    printf("%p\n", (void *)&watched);
}

static void loop(long n) {
    long turns = n / 2;
#if defined(__x86_64__)
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#elif defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    must(turns == 0, "loop");
#endif
}

static void spin(long ms) {
    const long end = now_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
    while (now_us(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void sleep_ms(long ms) {
    usleep((useconds_t)ms * 1000);
}

static void *nap(void *us) {
    usleep(*(const useconds_t *)us);
    return NULL;
}

static void start_napper(useconds_t *us) {
    pthread_t thread;
    must(pthread_create(&thread, NULL, nap, us) == 0, "pthread_create");
    pthread_detach(thread);
}

static void churn(long ms) {
    static useconds_t life = 5000;
    const long start = now_us(CLOCK_MONOTONIC);
    for (long started = 0; started < ms; started++) {
        start_napper(&life);
        const long ahead = start + started * 1000 - now_us(CLOCK_MONOTONIC);
        if (ahead > 0)
            usleep((useconds_t)ahead);
    }
}

static void start_threads(long n) {
    static useconds_t life = 600000000;
    while (n-- > 0)
        start_napper(&life);
}

static void use_system_time(long ms) {
    static char space[1 << 16];
    const int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    const long end = now_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
    while (now_us(CLOCK_THREAD_CPUTIME_ID) < end)
        must(read(fd, space, sizeof(space)) > 0, "read");
    close(fd);
}

static void play_pingpong(long n) {
    int there[2], back[2];
    char ball = 0;
    must(pipe(there) == 0 && pipe(back) == 0, "pipe");
    const int serves = fork() != 0;
    while (n-- > 0)
        must(serves ? write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1
                    : read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1,
             "pingpong");
    if (!serves)
        _exit(0);
    wait(NULL);
}

enum {
    LARGEST_BROOD = 4000
};

static struct {
    pthread_rwlock_t gate;
    pthread_t threads[LARGEST_BROOD], breeder;
    long count, calls, period_us;
    atomic_bool over;
} brood = {.gate = PTHREAD_RWLOCK_INITIALIZER};

static void *await_release(void *unused) {
    pthread_rwlock_rdlock(&brood.gate);
    call_getppid(brood.calls);
    return unused;
}

static void grow_brood(long n) {
    for (; n > 0 && brood.count < LARGEST_BROOD; n--)
        must(pthread_create(&brood.threads[brood.count++], NULL, await_release, NULL) == 0, "pthread_create");
}

static void start_brood(long n) {
    pthread_rwlock_wrlock(&brood.gate);
    grow_brood(n);
}

static void *breed(void *unused) {
    for (; !brood.over; usleep((useconds_t)brood.period_us))
        grow_brood(1);
    return unused;
}

static void start_breeder(long us) {
    brood.period_us = us;
    must(pthread_create(&brood.breeder, NULL, breed, NULL) == 0, "pthread_create");
}

static void release_brood(long n) {
    brood.over = 1;
    pthread_join(brood.breeder, NULL);
    brood.calls = n;
    pthread_rwlock_unlock(&brood.gate);
    for (long i = 0; i < brood.count; i++)
        pthread_join(brood.threads[i], NULL);
    printf("%ld\n", brood.count * n);
    fflush(stdout);
}

static void *keep_busy(void *unused) {
    while (!brood.over)
        continue;
    return unused;
}

static void start_busy(long n) {
    for (pthread_t thread; n > 0; n--)
        must(pthread_create(&thread, NULL, keep_busy, NULL) == 0 && pthread_detach(thread) == 0, "pthread_create");
}

static void set_dumpable(long n) {
    must(prctl(PR_SET_DUMPABLE, n) == 0, "prctl");
}

static void leave(long unused) {
    (void)unused;
    pthread_exit(NULL);
}

static void await_input(long unused) {
    (void)unused;
    char byte;
    must(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0, "wait");
}

static const struct {
    const char *name;
    void (*run)(long n);
} steps[] = {
    {"getppid", call_getppid},
    {"spread", spread},
    {"pages", touch_pages},
    {"write", write_watched},
    {"address", print_address},
    {"loop", loop},
    {"spin", spin},
    {"sleep", sleep_ms},
    {"churn", churn},
    {"threads", start_threads},
    {"dumpable", set_dumpable},
    {"wait", await_input},
    {"syscalls", use_system_time},
    {"pingpong", play_pingpong},
    {"brood", start_brood},
    {"breed", start_breeder},
    {"release", release_brood},
    {"busy", start_busy},
    {"leave", leave},
};

int main(int argc, char **argv) {
    const size_t n_steps = sizeof(steps) / sizeof(steps[0]);
    for (int i = 1; i < argc; i += 2) {
        size_t step = 0;
        while (step < n_steps && strcmp(argv[i], steps[step].name) != 0)
            step++;
        if (step == n_steps || i + 1 == argc) {
            fprintf(stderr, "workload: cannot do '%s'\n", argv[i]);
            return 2;
        }
        steps[step].run(strtol(argv[i + 1], NULL, 10));
    }
    return 0;
}
