#include "common/wire.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * WIRE_MAX_FDS)];
};

int wire_address(const char *path, struct sockaddr_un *ret) {
    const size_t length = strlen(path);
    if (length == 0)
        return -EINVAL;
    if (length >= sizeof(ret->sun_path))
        return -ENAMETOOLONG;
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(ret->sun_path, path, length + 1);
    return 0;
}

ssize_t wire_send(int socket_fd, const void *data, size_t size, const int *fds, size_t n_fds) {
    if (n_fds > WIRE_MAX_FDS)
        return -EINVAL;

    union control control;
    struct iovec vector = {.iov_base = (void *)data, .iov_len = size};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    if (n_fds > 0) {
        message.msg_control = memset(&control, 0, sizeof(control));
        message.msg_controllen = CMSG_SPACE(sizeof(int) * n_fds);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof(int) * n_fds);
        memcpy(control.space + CMSG_LEN(0), fds, sizeof(int) * n_fds);
    }

    const ssize_t n = TEMP_FAILURE_RETRY(sendmsg(socket_fd, &message, MSG_NOSIGNAL));
    return n < 0 ? -errno : n;
}

ssize_t wire_receive(int socket_fd, void *data, size_t size, int flags, struct wire_fds *ret_fds) {
    union control control;
    struct iovec vector = {.iov_base = data, .iov_len = size};
    struct msghdr message = {
        .msg_iov = &vector, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};

    ret_fds->count = 0;
    const ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, flags | MSG_CMSG_CLOEXEC));
    if (n < 0)
        return -errno;

    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header))
        if (header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
            ret_fds->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(ret_fds->items, CMSG_DATA(header), ret_fds->count * sizeof(int));
        }
    return n;
}

void wire_fds_done(struct wire_fds *fds) {
    while (fds->count > 0)
        close(fds->items[--fds->count]);
}
