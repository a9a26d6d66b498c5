#include "host/uprobe.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "common/memory.h"
#include "host/sysfs.h"
#include "host/tasks/user_namespace.h"

enum {
    LONGEST_MOUNT_LIST = 16 << 20
};

static bool sees_mount_of(int task_fd, int fd) {
    AUTO_FREE char *info = sysfs_read("", "/proc/self/fdinfo/%d", fd);
    const char *id = info ? sysfs_field(info, "mnt_id") : NULL;
    AUTO_CLOSE int list_fd = sysfs_open(task_fd, "mountinfo", O_RDONLY);
    AUTO(buffer_done) struct buffer list = {0};
    buffer_add_char(&list, '\n');
    if (!id || list_fd < 0 || buffer_read_all(&list, list_fd, LONGEST_MOUNT_LIST) < 0)
        return false;
    AUTO_FREE char *line_start = xasprintf("\n%ld ", strtol(id, NULL, 10));
    return strstr(buffer_text(&list), line_start);
}

/* In a user namespace anyone can lay an overlay over FUSE, and nothing shows what lies below it. A task outside any
 * such namespace sees only what root has mounted. */
static bool is_mounted_by_root(int fd, int task_fd) {
    AUTO(user_namespace_done) struct user_namespace space = {0};
    return user_namespace_read(task_fd, &space) == 0 && space.digest == 0 && sees_mount_of(task_fd, fd);
}

const char *uprobe_file_refusal(int fd, int task_fd) {
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_PATH) || (flags & O_ACCMODE) != O_RDONLY)
        return "its descriptor is not open for reading alone; open it with O_RDONLY";

    struct statfs system;
    struct stat file;
    if (fstatfs(fd, &system) < 0)
        return "its file system does not say what it is, as FUSE may not; copy it to a local one";
    if (system.f_type == FUSE_SUPER_MAGIC)
        return "it is on FUSE, whose server could hold up all tracing on the machine; copy it to a local file system";
    if (system.f_type == OVERLAYFS_SUPER_MAGIC && !is_mounted_by_root(fd, task_fd))
        return "it is on an overlay that a user may have mounted, over FUSE; copy it to a volume or a tmpfs";
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return "it is not a regular file; name a program or a shared library";
    return NULL;
}
