/* A set's globs as the tables with which the BPF program matches a path. They match what cgroup_globs_match() does. */
#pragma once

#include "bpf/maps.h"
#include "host/cgroups/cgroup_globs.h"

/* An array for the caller to free. */
struct bpf_glob_word *glob_automaton_new(const struct cgroup_globs *globs, uint32_t *ret_n_words);
