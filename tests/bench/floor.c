/*
 * floor SOCKET TYPE:CONFIG,...  ...
 *
 * The least that serving counters can cost. Each argument is a group, opened on every CPU. Any request is answered with
 * the bytes of the group reads, with no parsing, no encoding and no event loop.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench.h"

enum {
    MAX_GROUPS = 8192,
    MAX_READ = 256,
};

/* Returns the leader, or -1 if this CPU is offline or lacks the events. */
static int open_group(char *text, int cpu) {
    int leader = -1;
    do {
        struct perf_event_attr attr = {
            .size = sizeof(attr),
            .disabled = leader < 0,
            .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        };
        attr.type = (uint32_t)strtoul(text, &text, 10);
        attr.config = strtoull(text + 1, &text, 10);
        const int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, leader, 0);
        if (fd < 0 && leader < 0 && (errno == ENOENT || errno == ENODEV))
            return -1;
        must(fd >= 0, "perf_event_open");
        leader = leader < 0 ? fd : leader;
    } while (*text++ == ',');
    must(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) == 0, "ioctl");
    return leader;
}

static void serve(int client, const int *groups, size_t n_groups) {
    static char request[256], reply[MAX_GROUPS * MAX_READ];
    while (read(client, request, sizeof(request)) > 0) {
        size_t size = 0;
        for (size_t i = 0; i < n_groups; i++) {
            const ssize_t got = read(groups[i], reply + size, MAX_READ);
            must(got > 0, "read");
            size += (size_t)got;
        }
        if (send(client, reply, size, MSG_NOSIGNAL) < 0)
            return;
    }
}

int main(int argc, char **argv) {
    if (argc < 3)
        errx(2, "usage: floor SOCKET TYPE:CONFIG,... ...");
    static int groups[MAX_GROUPS];
    size_t n_groups = 0;
    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
        for (int i = 2; i < argc && n_groups < MAX_GROUPS; i++)
            if ((groups[n_groups] = open_group(argv[i], cpu)) >= 0)
                n_groups++;

    const struct sockaddr_un address = unix_address(argv[1]);
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    must(bind(listener, (const struct sockaddr *)&address, sizeof(address)) == 0 && listen(listener, 8) == 0, argv[1]);
    for (;;) {
        const int client = accept(listener, NULL, NULL);
        must(client >= 0, "accept");
        serve(client, groups, n_groups);
        close(client);
    }
}
