#include "server/prober_client.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/memory.h"
#include "common/wire.h"
#include "opener/prober.h"

enum {
    REPLY_TIMEOUT_S = 20
};

int prober_client_open(int prober_fd, const struct target *process, int file_fd, struct uprobe_place place,
                       bool all_threads, struct uprobe_counter *ret) {
    if (prober_fd < 0)
        return -ENOPROBER;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REPLY_TIMEOUT_S}, sizeof(struct timeval));

    const struct prober_request request = {place, process->rights, all_threads};
    const int fds[PROBER_FD_END] = {
        [PROBER_FD_REPLY] = theirs, [PROBER_FD_PIDFD] = process->pidfd, [PROBER_FD_FILE] = file_fd};
    const ssize_t sent = wire_send(prober_fd, &request, sizeof(request), fds, PROBER_FD_END);
    if (sent < 0)
        return sent == -ETOOMANYREFS ? -EMFILE : -ENOOPENER;
    closep(&theirs);

    int32_t result;
    AUTO(wire_fds_done) struct wire_fds counters = {.count = 0};
    if (wire_receive(ours, &result, sizeof(result), 0, &counters) != sizeof(result))
        return -ENOOPENER;
    if (result < 0 || counters.count != (all_threads ? 3 : 2))
        return result < 0 ? result : -EMFILE;
    *ret = (struct uprobe_counter){counters.items[0], counters.items[1], all_threads ? counters.items[2] : -1};
    counters.count = 0;
    return 0;
}

int prober_client_read(struct kernel *kernel, struct uprobe_counter counter, uint64_t *ret_hits) {
    struct group_values of_main;
    uint64_t of_others = 0;
    if (kernel->read(kernel, counter.fd, &of_main, sizeof(of_main)) != sizeof(of_main))
        return -EIO;

    const uint32_t key = 0;
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.map_fd = (uint32_t)counter.map_fd;
    attr.key = (uintptr_t)&key;
    attr.value = (uintptr_t)&of_others;
    if (counter.map_fd >= 0 && syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &attr, sizeof(attr)) < 0)
        return -errno;
    *ret_hits = of_main.sibling_value + of_others;
    return 0;
}
