#include "opener/serve.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "common/memory.h"
#include "host/tracefs.h"
#include "opener/allow_list.h"
#include "opener/bpf_loader.h"
#include "opener/opener.h"
#include "opener/privilege.h"
#include "opener/probe.h"
#include "opener/prober.h"

static int serve_one(struct opener *opener, int socket_fd, int *prober_fd) {
    char message[sizeof(struct opener_request) + 1];
    AUTO(wire_fds_done) struct wire_fds fds = {.count = 0};
    const ssize_t size = wire_receive(socket_fd, message, sizeof(message), 0, &fds);
    if (size <= 0)
        return -ECONNRESET;

    struct opener_result result;
    opener_handle(opener, message, (size_t)size, &fds, &result);
    if (result.reply.value == -ESHUTDOWN)
        return -ESHUTDOWN;

    /* The prober lives for as long as its socket is open. */
    if (*prober_fd >= 0 && opener_grants(opener, GRANT_PROBE))
        result.fds.items[result.fds.count++] = take_fd(prober_fd);
    if (opener->knows_grants)
        closep(prober_fd);

    /* The last close of a descriptor can block. Close ours now, while the server still holds its copies. */
    wire_fds_done(&fds);
    ssize_t sent = wire_send(socket_fd, &result.reply, sizeof(result.reply), result.fds.items, result.fds.count);
    wire_fds_done(&result.fds);
    if (sent == -ETOOMANYREFS)
        sent = wire_send(socket_fd, &(struct opener_reply){.value = -EMFILE}, sizeof(struct opener_reply), NULL, 0);
    return sent < 0 ? (int)sent : 0;
}

static int open_signal_fd(void) {
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGHUP, SIG_IGN);
    return signalfd(-1, &ending, SFD_CLOEXEC);
}

int serve_requests(int socket_fd) {
    if (wire_send(socket_fd, opener_build, strlen(opener_build), NULL, 0) < 0) {
        fputs(OPENER_NAME ": only perfcountd starts this program; see perfcountd(8)\n", stderr);
        return -ENOTCONN;
    }

    AUTO_CLOSE int signal_fd = open_signal_fd();
    /* These two take a capability that may be dropped next. */
    AUTO_CLOSE int prober_fd = prober_start();
    AUTO(opener_done) struct opener opener = {.tracefs_fd = tracefs_open()};
    int r = privilege_keep_needed(&opener.features);
    if (r < 0) {
        fprintf(stderr, "perfcountd: cannot drop the opener's capabilities: %s\n", strerror(-r));
        return r;
    }

    probe_run("", &opener.features);
    opener.features.bpf_error = bpf_probe();
    wire_send(socket_fd, &opener.features, sizeof(opener.features), NULL, 0);
    r = allow_list_enforce();
    if (r < 0 && r != -EOPNOTSUPP)
        fprintf(stderr, "perfcountd: warning: the opener runs without its seccomp filter: %s\n", strerror(-r));

    struct pollfd watched[] = {{.fd = socket_fd, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
    for (r = 0; r == 0;)
        if (poll(watched, ARRAY_SIZE(watched), -1) > 0)
            r = watched[1].revents ? -ESHUTDOWN : serve_one(&opener, socket_fd, &prober_fd);
    return r == -ESHUTDOWN ? 0 : r;
}
