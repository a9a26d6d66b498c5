/*
 * A program whose probes are hit a known number of times. A round calls counted() and its like in the library, and
 * passes probed:plain, probed:guarded and library:guarded once, and probed:twice at each of its two places.
 * Each argument pair is done in turn:
 *
 *   rounds N    runs N rounds                     threads N  the same, over 4 threads (N must divide by 4)
 *   child N     the same, in a child              orphan N   the same, after the main thread has ended
 *   usurp N     the same, after a thread's exec   state 0    prints its semaphore, its code's first byte, and its euid
 *   wait 0      prints "ready", then waits for a byte or the end of standard input
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probed.h"

SEMAPHORE(probed_guarded);
SEMAPHORE(probed_twice);

enum {
    N_THREADS = 4
};

/* Its name is all modifier letters. */
KEPT void keep(void);
KEPT void keep(void) {
    __asm__ volatile("nop");
}

KEPT void counted(void);
KEPT void counted(void) {
    __asm__ volatile("nop");
    STAP_PROBE(probed, twice);
    if (probed_guarded_semaphore)
        STAP_PROBE(probed, guarded);
    STAP_PROBE(probed, twice);
}

/* It starts with an instruction that the kernel cannot probe. */
#ifdef __x86_64__
#define UNPROBEABLE "hlt"
#else
#define UNPROBEABLE "ldxr x0, [x0]"
#endif
__asm__(".pushsection .text.unprobeable, \"axR\"\n"
        ".balign 4\n"
        ".type unprobeable, %function\n"
        "unprobeable: " UNPROBEABLE "\n"
        ".popsection\n");

static void must(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void *run_rounds(void *count) {
    for (long n = strtol(count, NULL, 10); n > 0; n--) {
        counted();
        keep();
        pass_plain();
        counted_in_library();
    }
    return NULL;
}

static pthread_t start_thread(void *(*run)(void *), char *count) {
    pthread_t thread;
    must(pthread_create(&thread, NULL, run, count) == 0, "pthread_create");
    return thread;
}

static void run_threads(char *count) {
    char share[24];
    pthread_t threads[N_THREADS];
    snprintf(share, sizeof(share), "%ld", strtol(count, NULL, 10) / N_THREADS);
    for (int i = 0; i < N_THREADS; i++)
        threads[i] = start_thread(run_rounds, share);
    for (int i = 0; i < N_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void run_child(char *count) {
    const pid_t child = fork();
    if (child == 0) {
        run_rounds(count);
        _exit(0);
    }
    int status;
    must(child > 0 && waitpid(child, &status, 0) == child && status == 0, "fork");
}

static void wait_for_input(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

static pthread_t main_thread;

static void *run_as_orphan(void *count) {
    pthread_join(main_thread, NULL);
    run_rounds(count);
    wait_for_input();
    return NULL;
}

static void *usurp(void *count) {
    execl("/proc/self/exe", "probed", "rounds", count, "wait", "0", "wait", "0", NULL);
    must(0, "exec");
    return NULL;
}

int main(int argc, char **argv) {
    main_thread = pthread_self();
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *verb = argv[i];
        char *count = argv[i + 1];
        if (strcmp(verb, "rounds") == 0) {
            run_rounds(count);
        } else if (strcmp(verb, "threads") == 0) {
            run_threads(count);
        } else if (strcmp(verb, "child") == 0) {
            run_child(count);
        } else if (strcmp(verb, "orphan") == 0) {
            start_thread(run_as_orphan, count);
            pthread_exit(NULL);
        } else if (strcmp(verb, "usurp") == 0) {
            pthread_join(start_thread(usurp, count), NULL);
        } else if (strcmp(verb, "state") == 0) {
            printf("%d %02x %d\n", probed_guarded_semaphore, *(const volatile unsigned char *)keep, geteuid());
            fflush(stdout);
        } else {
            must(strcmp(verb, "wait") == 0, verb);
            wait_for_input();
        }
    }
    return 0;
}
