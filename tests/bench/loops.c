/*
 * loops PROCS PROCS
 *
 * Does nothing but switch contexts, then nothing but fault, on one CPU, and prints the nanoseconds that one of each
 * took. The two processes that take turns join the cgroups whose cgroup.procs files are named.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

enum {
    ROUND_TRIPS = 15000,
    PAGES = 256,
    PASSES = 150,
};

static void join(const char *procs) {
    const int fd = open(procs, O_WRONLY);
    must(fd >= 0 && write(fd, "0", 1) == 1, procs);
    close(fd);
}

static double time_switches(const char *partner_procs) {
    int there[2], back[2];
    char byte = 0;
    must(pipe(there) == 0 && pipe(back) == 0, "pipe");
    const pid_t partner = fork();
    must(partner >= 0, "fork");
    if (partner == 0) {
        join(partner_procs);
        close(there[1]);
        while (write(back[1], &byte, 1) == 1 && read(there[0], &byte, 1) == 1)
            continue;
        _exit(0);
    }
    close(back[1]);
    must(read(back[0], &byte, 1) == 1, "read");
    const long start = now_ns();
    for (int i = 0; i < ROUND_TRIPS; i++)
        must(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "round trip");
    const long elapsed = now_ns() - start;
    close(there[1]);
    waitpid(partner, NULL, 0);
    return (double)elapsed / (2 * ROUND_TRIPS);
}

static double time_faults(void) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), size = PAGES * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    must(memory != MAP_FAILED, "mmap");
    const long start = now_ns();
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t offset = 0; offset < size; offset += page)
            ((volatile char *)memory)[offset] = 1;
        must(madvise(memory, size, MADV_DONTNEED) == 0, "madvise");
    }
    return (double)(now_ns() - start) / (PASSES * PAGES);
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: loops PROCS PROCS");
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    must(sched_setaffinity(0, sizeof(here), &here) == 0, "sched_setaffinity");
    join(argv[1]);
    const double per_switch = time_switches(argv[2]);
    printf("%.1f %.1f\n", per_switch, time_faults());
    return 0;
}
