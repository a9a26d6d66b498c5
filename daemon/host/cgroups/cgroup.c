#include "host/cgroups/cgroup.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/number.h"
#include "host/sysfs.h"

/* Users make cgroups of their own, so a scan goes only so deep. */
enum {
    DEEPEST_SCAN = 32
};

char *cgroup_find_unified(const char *root) {
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        if (sysfs_exists(root, "%s/cgroup.procs", places[i]))
            return xasprintf("%s%s", root, places[i]);
    return NULL;
}

char *cgroup_find_hierarchy(const char *root) {
    /* A v1 mount takes the controller away from the unified hierarchy, so it comes first. */
    if (sysfs_exists(root, "/sys/fs/cgroup/perf_event/tasks"))
        return xasprintf("%s/sys/fs/cgroup/perf_event", root);
    return cgroup_find_unified(root);
}

void cgroups_done(struct cgroups *cgroups) {
    for (size_t i = 0; i < cgroups->count; i++)
        free(cgroups->items[i].name);
    free(cgroups->items);
    *cgroups = (struct cgroups){0};
}

/* A name sorts before those that it begins. */
static int compare_names(const void *a, const void *b) {
    const char *first = ((const struct cgroup *)a)->name, *second = ((const struct cgroup *)b)->name;
    return strcmp(first + streq(first, "/"), second + streq(second, "/"));
}

void cgroups_sort(struct cgroups *cgroups) {
    if (cgroups->count > 1)
        qsort(cgroups->items, cgroups->count, sizeof(*cgroups->items), compare_names);
}

const struct cgroup *cgroups_find(const struct cgroups *cgroups, const char *name) {
    const struct cgroup key = {.name = (char *)name};
    return cgroups->count > 0 ? bsearch(&key, cgroups->items, cgroups->count, sizeof(key), compare_names) : NULL;
}

struct scan {
    const char *hierarchy;
    const struct cgroup_globs *globs;
    struct cgroup_notify notify;
    struct cgroups found;
};

static int unless_gone(int error) {
    return error == ENOENT || error == ENODEV ? 0 : -error;
}

static int list_folders(const char *path, struct strings *names) {
    DIR *dir = sysfs_open_folder(path);
    if (!dir)
        return unless_gone(errno);
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strings_add(names, entry->d_name);
    closedir(dir);
    return 0;
}

/* -EACCES if it is out of reach, which makes its parent closed. */
static int visit(struct scan *scan, const char *name, unsigned depth, bool nested) {
    const unsigned verdict = cgroup_globs_judge(scan->globs, name);
    if (!verdict)
        return 0;
    if (depth > DEEPEST_SCAN || strlen(name) >= CGROUP_LONGEST_NAME)
        return -EACCES;
    AUTO_FREE char *path = xasprintf("%s/%s", scan->hierarchy, name);
    struct stat status;
    if (stat(path, &status) < 0)
        return unless_gone(errno);

    const size_t index = scan->found.count;
    const bool matches = verdict & GLOB_MATCHES, is_parent = verdict & GLOB_MAY_MATCH_BELOW;
    *APPEND(scan->found.items, scan->found.count) =
        (struct cgroup){xstrdup(name), status.st_ino, nested, matches, is_parent, .watch = -1};

    /* Watch before listing, so that no cgroup is created unseen between the two. */
    const uint32_t events = (is_parent ? IN_CREATE | IN_DELETE | IN_MOVE : 0) |
                            (is_parent && scan->notify.of_chowns ? IN_ATTRIB : 0) |
                            (matches && scan->notify.of_tasks ? IN_MODIFY : 0);
    if (scan->notify.fd >= 0 && events) {
        const int watch = inotify_add_watch(scan->notify.fd, path, events | IN_ONLYDIR);
        if (watch < 0 && unless_gone(errno) == 0) {
            free(scan->found.items[--scan->found.count].name);
            return 0;
        }
        scan->found.items[index].watch = watch;
    }
    if (!is_parent)
        return 0;

    AUTO(strings_done) struct strings children = {0};
    int r = list_folders(path, &children);
    for (size_t i = 0; (r == 0 || r == -EACCES) && i < children.count; i++) {
        AUTO_FREE char *child = depth == 0 ? xstrdup(children.items[i]) : xasprintf("%s/%s", name, children.items[i]);
        r = visit(scan, child, depth + 1, nested || matches) ?: r;
    }
    scan->found.items[index].closed = r == -EACCES;
    return r == -EACCES ? 0 : r;
}

int cgroup_scan(const char *hierarchy, const struct cgroup_globs *globs, struct cgroup_notify notify,
                struct cgroups *ret) {
    struct scan scan = {.hierarchy = hierarchy, .globs = globs, .notify = notify};
    const int r = visit(&scan, "/", 0, false);
    if (r < 0) {
        cgroups_done(&scan.found);
        return r;
    }
    cgroups_sort(&scan.found);
    *ret = scan.found;
    return 0;
}

int cgroup_open(const char *hierarchy, const char *name, uint64_t inode) {
    AUTO_FREE char *path = xasprintf("%s/%s", hierarchy, name);
    AUTO_CLOSE int fd = sysfs_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_ino == inode ? take_fd(&fd) : -ENOENT;
}

bool cgroup_exists(const char *hierarchy, const char *name, uint64_t inode) {
    /* Its files go first. */
    AUTO_CLOSE int fd = cgroup_open(hierarchy, name, inode);
    return fd >= 0 ? faccessat(fd, "cgroup.procs", F_OK, 0) == 0 || errno != ENOENT : unless_gone(-fd) < 0;
}

int cgroup_read_usage(const char *hierarchy, const char *name, uint64_t *ret_ns) {
    AUTO_FREE char *text = sysfs_read("", "%s/%s/cpu.stat", hierarchy, name);
    const char *number = text ? text_after(text, "usage_usec ") : NULL;
    if (!number)
        return -ENODATA;
    *ret_ns = strtoull(number, NULL, 10) * NS_PER_US;
    return 0;
}

bool cgroup_may_have_tasks(const char *hierarchy, const char *name) {
    AUTO_FREE char *processes = sysfs_read("", "%s/%s/cgroup.procs", hierarchy, name);
    return !processes || *processes;
}
