/* One [Set] section as it applies to this machine. */
#pragma once

#include "host/cgroups/cgroup.h"
#include "host/cpuset.h"
#include "metrics/metrics.h"
#include "policy/access.h"
#include "policy/config/config.h"

/* One of the metrics that an item of Metrics= stands for. */
struct set_metric {
    const struct config_line *line;
    char *name;
    const char *file;    /* NULL for a built-in */
    const char *missing; /* why it can have no value here, or NULL */
};

struct set_spec {
    const struct set_config *config;
    char *inactive;      /* why it is not to be opened, or NULL; if not NULL, the rest is empty */
    const char *dormant; /* why it is opened only once it is asked for, or NULL */
    struct plan *plan;
    const char **origins; /* for each event, the "file:line" that names it, or NULL */
    size_t n_origins;
    struct set_metric *metrics;
    size_t n_metrics;
    struct audience audience;
    struct cpuset cpus; /* those that it may use, present or not */
    char *omitted_cpus; /* or NULL */
    struct cgroup_globs cgroups;
    uint64_t interval_ns, public_interval_ns;
    uint64_t archive_ns; /* 0 if it is not archived */
    uint64_t archive_interval_ns;
    double share; /* of the time in which it holds core counters: above 0, up to 1 */
    size_t history_rows, max_cgroups, max_ended;
    uint64_t history_bytes;        /* the most that it takes */
    const struct set_spec *lender; /* whose counters it reads, or NULL */
    uint32_t lent_groups;          /* a bit for each of its groups that is counted so */
    uint64_t fingerprint;          /* of what it counts: sets with the same may share counters and totals */
};

/* What a set is resolved against, and the lists of struct setup to which its problems are added. */
struct set_context {
    const struct config *config;
    const char *root;
    struct catalog *catalog;
    const struct metrics *metrics;
    const struct cpuset *isolated;
    const char *no_bpf;             /* why Method=bpf cannot work here, or NULL */
    const struct set_spec *cpu_set; /* once it is resolved, unless it is off */
    struct strings *errors, *warnings, *lacks;
};

static inline bool set_spec_uses_bpf(const struct set_spec *spec) {
    return spec->config->method == METHOD_BPF;
}

static inline bool set_spec_opens_group(const struct set_spec *spec, size_t group) {
    return group >= 32 || !(spec->lent_groups >> group & 1);
}

/* With room for ended cgroups whose last counts are still to be collected. Changing it begins a new epoch. */
static inline uint32_t set_spec_count_slots(const struct set_spec *spec) {
    return (uint32_t)MAX(spec->max_cgroups, STANDARD_BPF_CGROUPS) + 256;
}

/* "file:line" for messages: ORIGIN, unless that is NULL, or else where the set begins. */
static inline const char *set_config_origin(const struct set_config *set, const char *origin) {
    return origin ?: set->origin ?: "built-in";
}

/* Leaves the audience, which setups may share. */
void set_spec_done(struct set_spec *spec);

/* The most descriptors that it can need at once. */
uint64_t set_spec_descriptors(const struct set_spec *spec, const char *root, const struct cpuset *present);

/* The memory that one reading takes in a set's history, as perfcountd.conf(5) gives it. */
static inline uint64_t history_row_bytes(uint64_t n_events, uint64_t n_cgroups) {
    return 40 + (1 + n_cgroups) * (8 + 48 * n_events);
}
