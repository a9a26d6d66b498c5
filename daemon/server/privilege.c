#include "server/privilege.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "common/text.h"
#include "host/capabilities.h"
#include "runtime/log.h"
#include "server/confine.h"

#define SERVER_USER "perfcount"
#define UNCHANGED ((id_t) - 1)

enum {
    NOBODY = 65534
};

/* Returns false if it is nobody. */
static bool find_server_user(uid_t *ret_uid, gid_t *ret_gid) {
    const struct passwd *user = getpwnam(SERVER_USER);
    *ret_uid = user ? user->pw_uid : NOBODY;
    *ret_gid = user ? user->pw_gid : NOBODY;
    return user != NULL;
}

int privilege_try_as_server(void (*try)(void *userdata, uid_t uid), void *userdata) {
    const uid_t own_uid = getuid();
    const gid_t own_gid = getgid();
    const int room = MAX(getgroups(0, NULL), 0);
    AUTO_FREE gid_t *own_groups = xcalloc((size_t)room + 1, sizeof(*own_groups));
    const int n_groups = getgroups(room, own_groups);

    uid_t uid;
    gid_t gid;
    /* systemd gives User= the groups that it is a member of. */
    if (n_groups < 0 || (find_server_user(&uid, &gid) ? initgroups(SERVER_USER, gid) : setgroups(0, NULL)) < 0)
        return -errno;
    const int r = setresgid(gid, UNCHANGED, UNCHANGED) < 0 || setresuid(uid, UNCHANGED, UNCHANGED) < 0 ? -errno : 0;
    if (r == 0)
        try(userdata, uid);
    if (setresuid(own_uid, UNCHANGED, UNCHANGED) < 0 || setresgid(own_gid, UNCHANGED, UNCHANGED) < 0 ||
        setgroups((size_t)n_groups, own_groups) < 0)
        return -errno;
    return r;
}

static bool is_empty(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") && !streq(entry->d_name, "lost+found"))
            return false;
    return true;
}

void privilege_make_folder(const char *path) {
    mkdir(path, 0700);
    const int fd = geteuid() == 0 ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder)
        return;

    uid_t uid;
    gid_t gid;
    find_server_user(&uid, &gid);
    struct stat about;
    if (fstat(fd, &about) == 0 && about.st_uid == 0 && !(about.st_mode & S_IWOTH) && is_empty(folder) &&
        fchown(fd, uid, gid) < 0)
        log_warning("cannot give %s to uid %u: %m", path, uid);
    closedir(folder);
}

int privilege_leave_root(void) {
    if (getuid() != 0 && geteuid() != 0)
        return 0;

    uid_t uid;
    gid_t gid;
    if (!find_server_user(&uid, &gid))
        log_warning("there is no user " SERVER_USER ", so the server runs as nobody");

    capabilities_empty_bounding_set();
    if (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return log_error(-errno,
                         "cannot change to uid %u: %m; start as root with CAP_SETUID and CAP_SETGID, or as "
                         "another user",
                         uid);
    return 0;
}

int privilege_drop_capabilities(const char *root) {
    int r = capabilities_keep_only(0);
    if (r < 0)
        return log_error(r, "cannot drop the server's capabilities: %s", strerror(-r));
    r = confine_calls();
    if (r < 0 && r != -EOPNOTSUPP)
        log_warning("the server runs without its seccomp filter: %s", strerror(-r));

    if (*root && access(root, X_OK) < 0)
        return log_error(-errno, "--root %s cannot be read by uid %u without capabilities: %m", root, getuid());
    return 0;
}
