/*
 * Globs over the names of cgroups. Nothing here makes a system call.
 *
 * A cgroup's name is its path below the hierarchy without a leading slash, and "/" for the root. In a glob, * ? and […]
 * stay within one level, and a level that is just ** stands for any number of levels (at the end, for one or more).
 * A backslash is an ordinary character, since systemd's names are full of them.
 */
#pragma once

#include "common/text.h"

enum {
    CGROUP_GLOB_MAX_LEVELS = 62,
    CGROUP_LONGEST_NAME = 1024
};

struct cgroup_globs {
    struct strings *levels;
    size_t count;
};

/* -EINVAL for a glob that is too deep or has a level ".." */
int cgroup_globs_add(struct cgroup_globs *globs, const char *glob);
/* Adds a glob that matches NAME and nothing else. */
int cgroup_globs_add_name(struct cgroup_globs *globs, const char *name);
void cgroup_globs_done(struct cgroup_globs *globs);

enum {
    GLOB_MATCHES = 1,
    GLOB_MAY_MATCH_BELOW = 2
};

/* Which of those hold for NAME. */
unsigned cgroup_globs_judge(const struct cgroup_globs *globs, const char *name);
bool cgroup_globs_match(const struct cgroup_globs *globs, const char *name);
bool cgroup_globs_match_ancestor(const struct cgroup_globs *globs, const char *name);
/* True only if WIDE matches every name that NARROW does. It may miss that they do. */
bool cgroup_globs_cover(const struct cgroup_globs *wide, const struct cgroup_globs *narrow);
/* Whether none has a wildcard, so that each matches one name. */
bool cgroup_globs_are_names(const struct cgroup_globs *globs);

/* Whether INNER lies below OUTER. */
bool cgroup_contains(const char *outer, const char *inner);
