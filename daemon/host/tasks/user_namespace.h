/*
 * A task's user namespace, as far as /proc shows it to a process that may not trace the task: by its maps of ids. Two
 * namespaces with the same map look alike, and nothing shows which is whose parent, or who made one.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NO_UID ((uid_t)-1)

/* A zeroed one is the daemon's own. */
struct user_namespace {
    uint64_t digest; /* of its map of uids; 0 for the daemon's own, of which the rest says nothing */
    struct uid_range {
        uid_t inside, first, count; /* FIRST is as the daemon numbers it */
    } *ranges;
    size_t n_ranges;
    bool may_set_groups; /* it has gids and allows setgroups(), which takes privilege or a range of subgid(5) */
};

/* TASK_FD is from task_open(). -ESRCH once the task is gone. */
int user_namespace_read(int task_fd, struct user_namespace *ret);
int user_namespace_of(pid_t pid, struct user_namespace *ret);
/* For a map that is not the daemon's own. -EBADMSG. */
int user_namespace_parse(const char *uid_map, struct user_namespace *ret);
void user_namespace_done(struct user_namespace *space);

bool user_namespace_looks_like(const struct user_namespace *space, const struct user_namespace *other);
/* Whether OUTER has every uid of SPACE, as it would if SPACE lay below it. */
bool user_namespace_fits_in(const struct user_namespace *space, const struct user_namespace *outer);
/* The uid that is root in it, or NO_UID. */
uid_t user_namespace_root(const struct user_namespace *space);
