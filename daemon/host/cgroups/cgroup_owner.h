/* Whose a cgroup is: Owner= in perfcountd.conf(5). Calls that take the hierarchy block. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum owner_rule {
    OWNER_NONE,
    OWNER_DIRECTORY,
    OWNER_TASKS,
    OWNER_RULE_END
};

extern const char *const owner_rule_names[OWNER_RULE_END];

/* A cgroup that no user has a claim to is root's. One that several have, or in a set without Owner=, is nobody's. */
#define NO_OWNER ((uid_t)-1)

/* FOLDER_UID is the owner of its folder, or of the nearest above it that is not root's. */
uid_t cgroup_owner_by_folder(const char *name, uid_t folder_uid);
/* Finds that uid. Folders that are gone or closed are passed over. */
uid_t cgroup_read_folder_uid(const char *hierarchy, const char *name);

/* The owner once a task of UID has run there too. */
static inline uid_t cgroup_owner_with_task(uid_t owner, uid_t uid) {
    return uid == 0 || uid == owner ? owner : owner == 0 ? uid : NO_OWNER;
}

/* The same for all tasks that are in it or below it just now. Adds their number to *N_TASKS. */
uid_t cgroup_read_tasks_owner(const char *hierarchy, const char *name, uid_t owner, size_t *n_tasks);
