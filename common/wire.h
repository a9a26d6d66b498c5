/* UNIX sockets: addresses, and bytes with descriptors attached. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/un.h>

#define PERFCOUNT_SOCKET "/run/perfcount/io.perfcount"

/* The most descriptors that the kernel lets one message carry. */
enum {
    WIRE_MAX_FDS = 253
};

struct wire_fds {
    int items[WIRE_MAX_FDS];
    size_t count;
};

/* -ENAMETOOLONG if PATH does not fit, -EINVAL if it is empty. */
int wire_address(const char *path, struct sockaddr_un *ret);

/* Both return the bytes moved or a negative errno, and try again after a signal. Sending never raises SIGPIPE. */
ssize_t wire_send(int socket_fd, const void *data, size_t size, const int *fds, size_t n_fds);
/* The caller owns the descriptors, which are close-on-exec. Those that found no room in the process are left out. */
ssize_t wire_receive(int socket_fd, void *data, size_t size, int flags, struct wire_fds *ret_fds);

void wire_fds_done(struct wire_fds *fds);
