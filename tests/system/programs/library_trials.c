/* library_trials TRIAL [ARGUMENT...]: uses libperfcount with threads, forks and signals. Silent unless it says so. */
#include <errno.h>
#include <inttypes.h>
#include <perfcount.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define GETPPID "syscalls:sys_enter_getppid"
#define EXPECT(result, expected) expect((long)(result), (long)(expected), __LINE__)

enum {
    MOST_THREADS = 300
};

static char **arguments;
static struct perfcount_counter *shared;
static pthread_barrier_t barrier;
static atomic_bool stop;

static void expect(long result, long expected, int line) {
    if (result == expected)
        return;
    fprintf(stderr, "line %d: %ld in place of %ld; last error: %s\n", line, result, expected, perfcount_error());
    _exit(1);
}

static size_t number(size_t index) {
    return strtoul(arguments[index], NULL, 10);
}

static struct perfcount_counter *open_counter(enum perfcount_scope scope, const char *events) {
    struct perfcount_counter *counter = NULL;
    EXPECT(perfcount_counter_open(NULL, scope, events, &counter), 0);
    return counter;
}

/* The first event's exact count. Frees the reading. */
static uint64_t take_count(struct perfcount_reading *reading) {
    uint64_t value = 0;
    EXPECT(perfcount_reading_value(reading, 0, &value), 0);
    EXPECT(perfcount_reading_state(reading, 0), PERFCOUNT_COUNTED);
    perfcount_reading_free(reading);
    return value;
}

static uint64_t end_region(struct perfcount_counter *counter, const char *name) {
    struct perfcount_reading *pass = NULL;
    EXPECT(perfcount_region_end(counter, name, &pass), 0);
    return take_count(pass);
}

static uint64_t sum_of(struct perfcount_counter *counter, const char *name) {
    struct perfcount_reading *sum = NULL;
    EXPECT(perfcount_region_read(counter, name, &sum), 0);
    return take_count(sum);
}

static void call_getppid(size_t times) {
    while (times-- > 0)
        getppid();
}

/* Each is given a pointer to its index. */
static void run_threads(size_t count, void *(*function)(void *)) {
    pthread_t threads[MOST_THREADS];
    size_t indices[MOST_THREADS];
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++) {
        indices[i] = i;
        EXPECT(pthread_create(&threads[i], NULL, function, &indices[i]), 0);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
}

static void *count_own_calls(void *index) {
    const size_t calls = 1000 * (*(size_t *)index + 1);
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, GETPPID);
    pthread_barrier_wait(&barrier);
    EXPECT(perfcount_region_begin(counter, "outer"), 0);
    for (int pass = 0; pass < 3; pass++) {
        call_getppid(7);
        EXPECT(perfcount_region_begin(counter, "inner"), 0);
        call_getppid(calls);
        EXPECT(perfcount_region_end(counter, "inner", NULL), 0);
    }
    EXPECT(perfcount_region_end(counter, "outer", NULL), 0);
    call_getppid(5);
    printf("%zu %" PRIu64 " %" PRIu64 "\n", calls, sum_of(counter, "inner"), sum_of(counter, "outer"));
    perfcount_counter_close(counter);
    return NULL;
}

/* Prints, for each of four threads: the calls in one pass, and the counts of three passes and of a region round them.
 */
static void calls(void) {
    run_threads(4, count_own_calls);
}

static void *join_crowd(void *index) {
    struct perfcount_counter *counter = NULL;
    const int r = perfcount_counter_open(NULL, PERFCOUNT_THREAD, NULL, &counter);
    pthread_barrier_wait(&barrier);
    if (r == 0) {
        EXPECT(perfcount_region_begin(counter, "work"), 0);
        EXPECT(end_region(counter, "work") > 0, true);
    }
    printf("%d %s\n", r, r < 0 ? perfcount_error() : "");
    perfcount_counter_close(counter);
    (void)index;
    return NULL;
}

/* crowd THREADS: all hold a counter of the default events at once. Prints how each open went. */
static void crowd(void) {
    run_threads(number(0), join_crowd);
}

/* empty EVENT: prints the counts of 200 regions with nothing in them, each followed by that of a region round it. */
static void empty(void) {
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, arguments[0]);
    for (int i = 0; i < 200; i++) {
        const uint64_t inner = i > 0 ? sum_of(counter, "inner") : 0;
        EXPECT(perfcount_region_begin(counter, "outer"), 0);
        EXPECT(perfcount_region_begin(counter, "inner"), 0);
        EXPECT(perfcount_region_end(counter, "inner", NULL), 0);
        const uint64_t outer = end_region(counter, "outer");
        printf("%" PRIu64 " %" PRIu64 "\n", sum_of(counter, "inner") - inner, outer);
    }
    perfcount_counter_close(counter);
}

/* Between its two calls of getppid() are ten begins and ends, and nothing else. */
static void traced(void) {
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, "page-faults");
    EXPECT(perfcount_region_begin(counter, "a"), 0);
    EXPECT(perfcount_region_end(counter, "a", NULL), 0);
    getppid();
    for (int i = 0; i < 10; i++) {
        EXPECT(perfcount_region_begin(counter, "a"), 0);
        EXPECT(perfcount_region_end(counter, "a", NULL), 0);
    }
    getppid();
    perfcount_counter_close(counter);
}

static void *share_counter(void *index) {
    char name[32];
    snprintf(name, sizeof(name), "thread %zu", *(size_t *)index);
    for (int i = 0; i < 25; i++) {
        EXPECT(perfcount_region_begin(shared, name), 0);
        call_getppid(10);
        EXPECT(end_region(shared, name) >= 10, true);
        EXPECT(perfcount_region_end(shared, name, NULL), -EALREADY);
        EXPECT(strstr(perfcount_error(), name) != NULL, true);
    }
    return NULL;
}

static void sharing(void) {
    shared = open_counter(PERFCOUNT_PROCESS, GETPPID);
    EXPECT(perfcount_region_begin(shared, "all"), 0);
    run_threads(4, share_counter);
    EXPECT(end_region(shared, "all"), 4 * 25 * 10);

    struct perfcount_reading *total = NULL;
    EXPECT(perfcount_counter_read(shared, &total), 0);
    EXPECT(take_count(total), 4 * 25 * 10);
    EXPECT(strcmp(perfcount_region_name(shared, 0), "all"), 0);
    EXPECT(perfcount_region_name(shared, 4) && !perfcount_region_name(shared, 5), true);
    perfcount_counter_close(shared);
}

static void *open_and_leave(void *unused) {
    shared = open_counter(PERFCOUNT_THREAD, GETPPID);
    EXPECT(perfcount_region_begin(shared, "a"), 0);
    call_getppid(12);
    EXPECT(perfcount_region_end(shared, "a", NULL), 0);
    return unused;
}

static void *intrude(void *unused) {
    EXPECT(perfcount_region_begin(shared, "a"), -EPERM);
    EXPECT(perfcount_region_end(shared, "a", NULL), -EPERM);
    return unused;
}

/* The second thread is given the first one's stack and pthread_t. */
static void successor(void) {
    run_threads(1, open_and_leave);
    run_threads(1, intrude);
    struct perfcount_reading *total = NULL;
    EXPECT(perfcount_counter_read(shared, &total), 0);
    EXPECT(take_count(total), 12);
    EXPECT(sum_of(shared, "a"), 12);
    perfcount_counter_close(shared);
}

static void *read_until_stopped(void *unused) {
    while (!stop) {
        struct perfcount_reading *total = NULL;
        EXPECT(perfcount_counter_read(shared, &total), 0);
        perfcount_reading_free(total);
        pthread_testcancel();
        usleep(1);
    }
    return unused;
}

static void be_child(void) {
    EXPECT(perfcount_region_end(shared, "parent", NULL), -ECHILD);
    EXPECT(perfcount_region_name(shared, 0) == NULL, true);
    perfcount_counter_close(shared);
    struct perfcount_counter *own = open_counter(PERFCOUNT_THREAD, GETPPID);
    EXPECT(perfcount_region_begin(own, "child"), 0);
    call_getppid(33);
    EXPECT(end_region(own, "child"), 33);
    _exit(0);
}

/* forks BUSY: with 1, while another thread is inside the library. */
static void forks(void) {
    shared = open_counter(PERFCOUNT_THREAD, GETPPID);
    pthread_t reader;
    stop = number(0) == 0;
    EXPECT(pthread_create(&reader, NULL, read_until_stopped, NULL), 0);
    if (stop)
        pthread_join(reader, NULL);
    EXPECT(perfcount_region_begin(shared, "parent"), 0);
    for (int i = 0; i < 10; i++) {
        const pid_t child = fork();
        if (child == 0)
            be_child();
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT(status, 0);
        call_getppid(3);
    }
    EXPECT(end_region(shared, "parent"), 30);
    if (!atomic_exchange(&stop, true))
        pthread_join(reader, NULL);
    perfcount_counter_close(shared);
}

/* Closes its counter while a child has the connection, says so, and then both wait for the end of the input. */
static void orphan(void) {
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, "page-faults");
    const pid_t child = fork();
    if (child == 0)
        _exit(getchar() != EOF);
    perfcount_counter_close(counter);
    puts("closed");
    fflush(stdout);
    waitpid(child, NULL, 0);
}

static void *work_though_cancelled(void *unused) {
    struct perfcount_reading *reading = NULL;
    pthread_cancel(pthread_self());
    EXPECT(perfcount_set_read(NULL, "system", &reading), 0);
    perfcount_reading_free(reading);
    perfcount_counter_close(open_counter(PERFCOUNT_THREAD, "page-faults"));
    EXPECT(perfcount_region_begin(shared, "cancelled"), 0);
    pthread_testcancel();
    return unused;
}

static void cancels(void) {
    shared = open_counter(PERFCOUNT_PROCESS, GETPPID);
    pthread_t thread;
    void *result = NULL;
    EXPECT(pthread_create(&thread, NULL, work_though_cancelled, NULL), 0);
    pthread_join(thread, &result);
    EXPECT(result == PTHREAD_CANCELED, true);
    call_getppid(4);
    EXPECT(end_region(shared, "cancelled"), 4);
    perfcount_counter_close(shared);
}

static void ignore(int signal_number) {
    (void)signal_number;
}

/* signals RESULT: what an open gives under a profiler's timer. A counter that opens must count exactly. */
static void signals(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    struct perfcount_counter *counter = NULL;
    EXPECT(perfcount_counter_open(NULL, PERFCOUNT_THREAD, GETPPID, &counter), -(long)number(0));
    for (int i = 0; counter && i < 100; i++) {
        EXPECT(perfcount_region_begin(counter, "a"), 0);
        call_getppid(10);
        EXPECT(end_region(counter, "a"), 10);
    }
    perfcount_counter_close(counter);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void closed_streams(void) {
    close(STDOUT_FILENO);
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, "page-faults");
    EXPECT(write(STDOUT_FILENO, "stray", 5), -1);
    EXPECT(perfcount_region_begin(counter, "a"), 0);
    perfcount_counter_close(counter);
}

static void misuse(void) {
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, "page-faults"), *other = NULL;
    struct perfcount_reading *reading = NULL;
    uint64_t value = 77;
    size_t index = 77;
    EXPECT(perfcount_counter_open(NULL, (enum perfcount_scope)0, NULL, &other), -EINVAL);
    EXPECT(perfcount_counter_open("", PERFCOUNT_THREAD, NULL, &other), -EINVAL);
    EXPECT(perfcount_counter_open(NULL, PERFCOUNT_THREAD, NULL, NULL), -EINVAL);
    EXPECT(perfcount_set_read(NULL, "system", NULL), -EINVAL);
    EXPECT(perfcount_counter_read(counter, NULL), -EINVAL);
    EXPECT(perfcount_region_read(counter, "a", NULL), -EINVAL);
    EXPECT(perfcount_reading_value(NULL, 0, &value), -EINVAL);
    EXPECT(perfcount_reading_find(NULL, "a", &index), -EINVAL);
    EXPECT(perfcount_reading_events(NULL) + perfcount_reading_passes(NULL) + strlen(perfcount_reading_epoch(NULL)), 0);
    EXPECT(perfcount_counter_read(counter, &reading), 0);
    EXPECT(perfcount_reading_value(reading, 1, &value), -EINVAL);
    EXPECT(perfcount_reading_find(reading, "cycles", &index), -ENOENT);
    EXPECT(perfcount_reading_state(reading, 1), PERFCOUNT_FAILED);
    EXPECT(strcmp(perfcount_state_name((enum perfcount_state)7), "unknown"), 0);
    EXPECT(value == 77 && index == 77 && !other, true);
    perfcount_counter_close(counter);
    EXPECT(strcmp(perfcount_reading_name(reading, 0), "page-faults"), 0);
    perfcount_reading_free(reading);
    perfcount_counter_close(NULL);
    perfcount_reading_free(NULL);
}

/* Prints how many names a counter takes. */
static void names(void) {
    struct perfcount_counter *counter = open_counter(PERFCOUNT_THREAD, "page-faults");
    char name[32];
    int count = 0, r = 0;
    for (; r == 0; count += r == 0) {
        snprintf(name, sizeof(name), "%d", count);
        r = perfcount_region_begin(counter, name) ?: perfcount_region_end(counter, name, NULL);
    }
    EXPECT(r, -EDQUOT);
    EXPECT(perfcount_region_begin(counter, "0"), 0);
    printf("%d\n", count);
    perfcount_counter_close(counter);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } trials[] = {
        {"calls", calls},     {"crowd", crowd},         {"empty", empty},   {"traced", traced},
        {"sharing", sharing}, {"successor", successor}, {"forks", forks},   {"orphan", orphan},
        {"cancels", cancels}, {"signals", signals},     {"misuse", misuse}, {"closed_streams", closed_streams},
        {"names", names},
    };
    arguments = argv + 2;
    for (size_t i = 0; argc > 1 && i < sizeof(trials) / sizeof(trials[0]); i++)
        if (strcmp(argv[1], trials[i].name) == 0) {
            trials[i].run();
            return 0;
        }
    return 2;
}
