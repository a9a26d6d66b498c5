/* The cgroup hierarchy that perf counts in. Each call blocks. */
#pragma once

#include "host/cgroups/cgroup_globs.h"

/* The folder of the hierarchy, for the caller to free, or NULL if none is mounted. */
char *cgroup_find_hierarchy(const char *root);
/* The same for cgroup v2, even where perf counts in another. */
char *cgroup_find_unified(const char *root);

struct cgroup {
    char *name;
    uint64_t inode; /* differs once the cgroup has been removed and made again */
    bool nested;    /* one of its ancestors matches */
    bool matches;
    bool is_parent; /* a cgroup below it could match */
    bool closed;    /* it is a parent, and what is in it could not be seen */
    int watch;      /* inotify's watch descriptor, or -1 */
};

/* In the order of their names, and so parents before their children. */
struct cgroups {
    struct cgroup *items;
    size_t count;
};

void cgroups_done(struct cgroups *cgroups);
void cgroups_sort(struct cgroups *cgroups);
const struct cgroup *cgroups_find(const struct cgroups *cgroups, const char *name);

/* What inotify is to tell of, besides cgroups that come and go. */
struct cgroup_notify {
    int fd; /* or -1 */
    bool of_chowns, of_tasks;
};

/* Finds the cgroups that match, and the parents, and has NOTIFY watch them. It fails rather than return only some. */
int cgroup_scan(const char *hierarchy, const struct cgroup_globs *globs, struct cgroup_notify notify,
                struct cgroups *ret);

/* A descriptor for perf_event_open. -ENOENT if the cgroup with this inode is gone. */
int cgroup_open(const char *hierarchy, const char *name, uint64_t inode);
bool cgroup_exists(const char *hierarchy, const char *name, uint64_t inode);
/* The CPU time that it and its descendants have used, up to their last tick or switch. Only cgroup v2 tells it. */
int cgroup_read_usage(const char *hierarchy, const char *name, uint64_t *ret_ns);
/* False only if it is known to have none. */
bool cgroup_may_have_tasks(const char *hierarchy, const char *name);
