/*
 * The list after --for-each-cgroup. As in perf, it is one of regular expressions if it has any of their signs. They are
 * matched here, so that the daemon never compiles a client's expression.
 */
#pragma once

#include "common/error.h"
#include "common/text.h"

/* Adds the cgroups that LIST names or matches to NAMES, each once. -EINVAL, or -ENOENT if a pattern matches none. */
int cgroup_patterns_expand(const char *list, struct strings *names, struct error *error);
