#include "client/report/regular_file.h"

#include <fcntl.h>
#include <string.h>

#include "common/memory.h"

static int check(const struct stat *status) {
    return !S_ISREG(status->st_mode) ? -EMEDIUMTYPE : status->st_size == 0 ? -ENODATA : 0;
}

int regular_file_open(const char *path, int flags, struct stat *ret_status) {
    struct stat status;
    int r =
        fstatat(AT_FDCWD, path, &status, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0) < 0 ? -errno : check(&status);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | flags);
    r = fd < 0 || fstat(fd, &status) < 0 ? -errno : check(&status);
    if (r < 0)
        return r;
    *ret_status = status;
    return take_fd(&fd);
}

const char *regular_file_cause(int code) {
    return code == -EMEDIUMTYPE ? "it is not a regular file" : code == -ENODATA ? "it is empty" : strerror(-code);
}
