#include "varlink/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "common/wire.h"
#include "varlink/peer.h"

enum {
    ACCEPTS_PER_PASS = 16,
    MOST_WAITING_TO_CLOSE = 64
};

static int clear_stale(const struct sockaddr_un *address, struct error *error) {
    const char *path = address->sun_path;
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, -EEXIST, "%s exists and is not a socket; remove it, or give another --socket", path);

    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe >= 0 && (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN))
        return error_set(error, -EADDRINUSE, "a daemon is already listening on %s; stop it, or give another --socket",
                         path);
    if (errno != ECONNREFUSED || unlink(path) < 0)
        return error_set(error, -errno, "cannot replace the socket %s: %m; give another --socket", path);
    return 0;
}

int listener_bind(const char *path, struct error *error) {
    struct sockaddr_un address;
    int r = wire_address(path, &address);
    if (r < 0)
        return error_set(error, r, "'%s' cannot be a socket's path, which has 1 to %zu bytes", path,
                         sizeof(address.sun_path) - 1);
    r = clear_stale(&address, error);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_FREE char *copy = xstrdup(path);
    const mode_t mask = umask(0);
    mkdir(dirname(copy), 0755);
    umask(0111);
    r = fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0 ? -errno
                                                                                                                : 0;
    umask(mask);
    if (r < 0)
        return error_set(error, r, "cannot listen on %s: %s; give a --socket in a folder that you may write to", path,
                         strerror(-r));
    return take_fd(&fd);
}

static void pause_accepting(struct listener *listener, uint64_t delay_ns) {
    event_del(&listener->event);
    alarm_set_after(&listener->pause, delay_ns);
}

static void resume_accepting(struct alarm *alarm) {
    event_add(&CONTAINER_OF(alarm, struct listener, pause)->event, NULL);
}

static void admit(struct endpoint *endpoint, int fd) {
    struct caller caller;
    if (caller_init(&caller, fd) == 0) {
        peer_open(endpoint, fd, &caller);
        return;
    }
    /* Without credentials there is no account to charge, so the sets' own pays until the socket is closed. */
    struct account *account = quota_sets_account(endpoint->quota);
    account_force(account, RESOURCE_DESCRIPTORS, 1);
    closer_take_connection(&endpoint->closer, account, fd);
}

static void on_connection(evutil_socket_t listen_fd, UNUSED short what, void *userdata) {
    struct listener *listener = userdata;
    struct endpoint *endpoint = listener->endpoint;

    for (int i = 0; i < ACCEPTS_PER_PASS; i++) {
        if (endpoint->closer.n_connections > MOST_WAITING_TO_CLOSE) {
            pause_accepting(listener, NS_PER_MS);
            return;
        }
        const int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            admit(endpoint, fd);
            continue;
        }
        /* Out of descriptors or memory, the socket stays readable: trying again at once would spin. */
        if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            if (log_limit_allows(&endpoint->client_log))
                log_warning("cannot accept a client: %m");
            pause_accepting(listener, 100 * NS_PER_MS);
        }
        return;
    }
}

void listener_init(struct listener *listener, struct endpoint *endpoint, int fd) {
    *listener = (struct listener){.endpoint = endpoint, .fd = fd};
    fcntl(fd, F_SETFL, O_NONBLOCK);
    alarm_init(&listener->pause, endpoint->loop, endpoint->kernel, resume_accepting);
    event_assign(&listener->event, endpoint->loop, fd, EV_READ | EV_PERSIST, on_connection, listener);
    event_add(&listener->event, NULL);
}

void listener_done(struct listener *listener) {
    if (!TAKE(listener->endpoint))
        return;
    alarm_cancel(&listener->pause);
    event_del(&listener->event);
    closep(&listener->fd);
}
