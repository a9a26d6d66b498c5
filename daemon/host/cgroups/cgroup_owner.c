#include "host/cgroups/cgroup_owner.h"

#include <sys/stat.h>

#include "common/memory.h"
#include "common/number.h"
#include "host/cgroups/cgroup.h"
#include "host/sysfs.h"
#include "host/tasks/task.h"

const char *const owner_rule_names[OWNER_RULE_END] = {"none", "directory", "tasks"};

uid_t cgroup_owner_by_folder(const char *name, uid_t folder_uid) {
    if (folder_uid != 0)
        return folder_uid;
    AUTO(strings_done) struct strings levels = {0};
    strings_add_words(&levels, name, "/");
    for (size_t i = 0; i < levels.count; i++) {
        const char *digits = text_after(levels.items[i], "user-");
        const size_t length = digits ? strspn(digits, "0123456789") : 0;
        if (length > 0 && length <= 10 && streq(digits + length, ".slice"))
            return (uid_t)MIN(strtoull(digits, NULL, 10), NO_OWNER);
    }
    return 0;
}

uid_t cgroup_read_folder_uid(const char *hierarchy, const char *name) {
    AUTO_FREE char *path = xasprintf("%s/%s", hierarchy, name);
    for (;;) {
        struct stat status;
        if (stat(path, &status) == 0 && status.st_uid != 0)
            return status.st_uid;
        char *slash = strrchr(path + strlen(hierarchy), '/');
        if (!slash)
            return 0;
        *slash = '\0';
    }
}

static uid_t add_own_tasks(const char *hierarchy, const char *name, uid_t owner, size_t *n_tasks) {
    AUTO_FREE char *list = sysfs_read("", "%s/%s/cgroup.procs", hierarchy, name);
    for (char *next = list; owner != NO_OWNER && next && *next;) {
        const char *start = next;
        const pid_t pid = (pid_t)strtol(start, &next, 10);
        struct task_status status;
        if (next == start)
            break;
        if (task_status_of(pid, pid, &status) == 0)
            owner = cgroup_owner_with_task(owner, status.uids[0]);
        ++*n_tasks;
    }
    return owner;
}

uid_t cgroup_read_tasks_owner(const char *hierarchy, const char *name, uid_t owner, size_t *n_tasks) {
    AUTO_FREE char *top = xasprintf("%s/%s", hierarchy, name);
    AUTO(cgroup_globs_done) struct cgroup_globs all = {0};
    AUTO(cgroups_done) struct cgroups found = {0};
    cgroup_globs_add(&all, "**");
    cgroup_scan(top, &all, (struct cgroup_notify){.fd = -1}, &found);
    for (size_t i = 0; i < found.count; i++)
        owner = found.items[i].closed ? NO_OWNER : add_own_tasks(top, found.items[i].name, owner, n_tasks);
    return owner;
}
