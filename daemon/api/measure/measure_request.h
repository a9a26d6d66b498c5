/* The parameters of Measure, and how they become a measurement's spec. */
#pragma once

#include "api/probe_request.h"
#include "engine/measurement.h"
#include "varlink/call.h"

struct filtered_events {
    const char *events, *filter;
    size_t n_resolved; /* how many events they came to */
};

struct measure_request {
    struct strings events, metrics, cgroups, units;
    struct filtered_events *filtered;
    size_t n_filtered;
    struct pids pids;
    uint64_t detail, n_pidfds;
    uint64_t uid, cache_level; /* may be UNSET */
    const char *cpus, *only_pmu;
    bool topdown, defaults, on_exec, inherit, all_user, all_kernel, all_processes;
    bool metric_no_group, metric_no_merge, metric_no_threshold;
    struct probe_request probes;

    /* The caller, and what the worker needs of the server. */
    const struct caller *caller;
    enum standing standing;
    int peer_pidfd;       /* negative if it is not needed, or not to be had */
    uint64_t accepted_ns; /* unless 0, the pidfd was found by number, and must be of a process older than this */
    struct account *account;
    struct kernel *kernel;
    const struct features *features;
    struct setup *setup;
    bool amid_leases;      /* some lease is held */
    struct pids ancestors; /* of the caller, listed only if some lease is held */

    struct measurement_spec spec;
    struct error error;
};

/* With the defaults, and the caller of CALL. */
void measure_request_init(struct measure_request *request, const struct call *call);
void measure_request_done(struct measure_request *request);

/* An ordinary caller may open no counters on CPUs or cgroups. */
static inline bool measure_request_is_for_sets(const struct measure_request *request) {
    return request->standing == STANDING_ORDINARY && request->spec.kind != METER_TASKS;
}

/* Opens a pidfd of the process that connected, if the request is for tasks. */
void measure_request_find_peer(struct measure_request *request, int socket_fd, uint64_t accepted_ns);

/* Both block. The first fails as catalog_resolve() does. The second: -ESRCH, -EACCES, -EDQUOT or -EINVAL. */
int measure_request_resolve_events(struct measure_request *request);
int measure_request_resolve_target(struct measure_request *request);

/* Moves the pidfds that came with the call into the request. Returns false if the call has failed. */
bool call_claim_pidfds(struct call *call, struct measure_request *request);
/* Fails the call with what resolving or opening its target returned. */
void call_fail_target(struct call *call, int code, const struct error *error);
