#include "opener/prober.h"

#include <signal.h>
#include <sys/prctl.h>

#include "common/memory.h"
#include "common/wire.h"
#include "host/capabilities.h"
#include "opener/allow_list.h"
#include "opener/message.h"

/* Returns false once the other end is closed. */
static bool serve_one(int socket_fd) {
    union {
        struct prober_request request;
        char bytes[sizeof(struct prober_request) + 1];
    } message;
    AUTO(wire_fds_done) struct wire_fds fds = {.count = 0};
    const ssize_t size = wire_receive(socket_fd, &message, sizeof(message), 0, &fds);
    if (size != sizeof(message.request) || fds.count != PROBER_FD_END)
        return size > 0;

    AUTO(wire_fds_done) struct wire_fds counters = {.count = 0};
    const int32_t result =
        uprobe_open(&message.request, fds.items[PROBER_FD_PIDFD], fds.items[PROBER_FD_FILE], &counters);
    wire_send(fds.items[PROBER_FD_REPLY], &result, sizeof(result), counters.items, result < 0 ? 0 : counters.count);
    return true;
}

static int run(int socket_fd) {
    if (dup2(socket_fd, OPENER_SOCKET_FD) < 0)
        return EXIT_FAILURE;
    closefrom(OPENER_SOCKET_FD + 1);
    prctl(PR_SET_NAME, PROBER_NAME);

    capabilities_empty_bounding_set();
    if (capabilities_keep_only(CAPABILITY_BIT(CAP_SYS_ADMIN)) < 0 || allow_list_enforce_for_prober() < 0)
        return EXIT_FAILURE;
    while (serve_one(OPENER_SOCKET_FD))
        continue;
    return EXIT_SUCCESS;
}

int prober_start(void) {
    if (!(capabilities_permitted() & CAPABILITY_BIT(CAP_SYS_ADMIN)))
        return -EPERM;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];

    /* The kernel then reaps it. */
    signal(SIGCHLD, SIG_IGN);
    const pid_t pid = fork();
    if (pid == 0)
        exit(run(theirs));
    return pid < 0 ? -errno : take_fd(&ours);
}
