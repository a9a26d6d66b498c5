/*
 * The source of a meter on cgroups: a scope for each, followed as they start, stop and start again. The root holds the
 * witnesses, and the totals of cgroups that have been forgotten.
 */
#pragma once

#include "host/cgroups/cgroup.h"
#include "host/cgroups/cgroup_owner.h"
#include "meter/meter.h"

/* How long an ended cgroup's final totals stay readable. */
#define ENDED_KEPT_NS (600 * NS_PER_S)

/* GLOBS must outlive the meter. */
struct meter *cgroup_meter_new(const struct counters *counters, const struct cpuset *cpus,
                               const struct cgroup_globs *globs, enum owner_rule owner);
