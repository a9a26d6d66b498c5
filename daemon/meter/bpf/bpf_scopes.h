/*
 * The source of a Method=bpf set. Its root is a meter on CPUs, whose counters a BPF program divides among the cgroups.
 * counter_feed.h gives the program those counters, and collector.h makes scopes of what it has counted.
 */
#pragma once

#include "host/cgroups/cgroup_globs.h"
#include "host/cgroups/cgroup_owner.h"
#include "meter/meter.h"
#include "store/program_store.h"

struct bpf_meter_spec {
    const struct cpuset *cpus;
    const struct cgroup_globs *globs; /* must outlive the meter */
    enum owner_rule owner;
    uint32_t n_slots;
    uint32_t lent_groups; /* a bit for each group whose counters another set is to give the meter's feed */
    bool counts_rest;     /* `other` has all else that the machine does */
};

struct meter *bpf_meter_new(const struct counters *counters, const struct bpf_meter_spec *spec);
/* Call it after recovery_take_meter(), or in its place. It goes on with STORED, unless that is NULL or cannot be used.
 */
void bpf_meter_resume(struct meter *meter, struct stored_program *stored);
