/* The options of a catalog, and of resolving event text with it. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

struct plan;
struct probe_list;

/* Appends a line "system:name id" for each tracepoint, or says why it cannot. */
typedef int tracepoint_loader(void *userdata, struct buffer *lines, struct error *error);

struct catalog_options {
    const char *root;
    /* Called again when a tracepoint is named, at most once a second: modules and probes come and go, and their ids
     * are reused. */
    tracepoint_loader *load_tracepoints;
    void *userdata;
    /* The clock for expiring cached PMUs and tracepoints. NULL for CLOCK_MONOTONIC. */
    uint64_t (*now)(void *userdata);
    bool generic_names_pmu; /* the kernel takes a PMU's type in bits 63..32 of a generic event */
};

struct resolve_options {
    /* An event that is well formed but that this machine lacks becomes unsupported, where otherwise it is an error.
     * Generic hardware events always resolve: only opening them tells.
     * A typo in a generic name stays an error; any other unknown name may exist on another machine. */
    bool lenient;
    bool hide_tracepoints; /* anything shaped like one is -EACCES, so that no answer tells which exist */
    bool user_only;        /* events given no mode count in user mode */
    bool kernel_only;
    bool core_user_only; /* the same for core events and breakpoints, whose names then gain ":u" */
    bool kernel_closed;  /* as core_user_only, for every event */
    bool one_thread;     /* for tasks, which run on one SMT thread of a core: see metrics/topdown.c */
    bool without_libpfm; /* it is asked for no name and no code, and so is not loaded */
    bool all_topdown;    /* the built-in top-down groups bring the tables' metrics of that group too */
    const char *filter;  /* for the tracepoints of this text; an error if it has none */
    size_t max_events;   /* in the whole plan, glob matches included: -E2BIG beyond it. 0 for no limit */

    bool may_probe;                  /* Probe= admits the caller */
    const struct probe_list *probes; /* those that the text names; NULL where there can be none */

    /* An event that this PMU has counts on no other. If it is a core PMU, other cores' events are unsupported. */
    const char *only_pmu;
    bool only_pmu_is_core;
    bool metric_no_group, metric_no_merge, metric_no_threshold; /* as perf's options of those names */

    /* Unless NULL, says why the caller may not count the events of PLAN, or NULL. The tables' metrics do without those.
     */
    const char *(*refuse)(const void *userdata, const struct plan *plan);
    const void *userdata;
};
