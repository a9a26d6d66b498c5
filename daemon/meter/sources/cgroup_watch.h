/*
 * Keeps track of which cgroups match, and of where one may have lived unseen. Each call blocks.
 *
 * A scan of the hierarchy tells what there is. inotify tells what has been removed, and a cgroup that was removed
 * without any scan having found it was missed. The inotify descriptor outlasts a restart, so that holds for the time
 * without a daemon too.
 */
#pragma once

#include "host/cgroups/cgroup.h"
#include "host/cgroups/cgroup_owner.h"
#include "plan/cause.h"

/* Cgroups that may have run, and that no scan has found. */
struct sighting {
    char *name;
    bool below;  /* they lie below NAME; else it is NAME itself */
    bool nested; /* inside a cgroup that matches */
    bool lasts;  /* more may be missed until the next scan */
    enum cause cause;
};

struct sightings {
    struct sighting *items;
    size_t count;
};

void sightings_done(struct sightings *sightings);

struct cgroup_watch {
    const struct cgroup_globs *globs;
    enum owner_rule owner;
    char *hierarchy;               /* NULL until one is found */
    struct cgroups known, earlier; /* as of the last scan, and the one before */
    bool has_scanned;
    struct buffer events;   /* from inotify, and not yet accounted for */
    struct strings awaited; /* the last scan found them gone, and inotify has yet to say so */
};

void cgroup_watch_done(struct cgroup_watch *watch);
/* Before the first scan: a cgroup that an earlier daemon counted. */
void cgroup_watch_recall(struct cgroup_watch *watch, const char *name, uint64_t inode);
/* Renews `known`, where what lies in a closed folder stays as it was last seen. INOTIFY_FD is negative if there is
 * none. A failure changes nothing. */
int cgroup_watch_scan(struct cgroup_watch *watch, int inotify_fd, struct sightings *ret);
/* Whether the cgroup is new since the scan before the last, and inotify was there to tell of it at once. */
bool cgroup_watch_heard_of(const struct cgroup_watch *watch, const struct cgroup *cgroup);
/* Whether something has come or gone since the last scan. */
bool cgroup_watch_has_news(int inotify_fd);
