/* What this kernel can do for us, found once at the start. Plain data: the opener sends it to the server whole. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/grants.h"

enum capability {
    CAPABILITY_NONE,
    CAPABILITY_PERFMON,
    CAPABILITY_SYS_ADMIN,
    CAPABILITY_NOT_ENOUGH
};

/* The events that the probe tries, in this order. */
enum probe_event {
    PROBE_CYCLES,
    PROBE_INSTRUCTIONS,
    PROBE_CPU_CLOCK,
    PROBE_EVENT_END
};

/* Fields of perf_event_attr that older kernels lack. */
enum attr_feature {
    FEATURE_SAMPLE_IDENTIFIER,
    FEATURE_COMM_EXEC,
    FEATURE_CONTEXT_SWITCH,
    FEATURE_TEXT_POKE,
    FEATURE_AUX_SAMPLE,
    FEATURE_AUX_OUTPUT,
    FEATURE_MMAP2,
    FEATURE_WRITE_BACKWARD,
    FEATURE_USE_CLOCKID,
    FEATURE_KSYMBOL,
    FEATURE_BPF_EVENT,
    FEATURE_CGROUP,
    FEATURE_INHERIT_THREAD,
    FEATURE_END
};

enum {
    PARANOID_UNKNOWN = INT32_MIN
};

struct features {
    /* Found by the opener, which opens events to find them. */
    bool cpu_wide, kernel_mode, hardware_pmu, group_read_inherit, cgroup_events, exclude_guest;
    bool generic_names_pmu; /* a generic event may name its PMU in the high half of config */
    bool lacks_generic;     /* the kernel knows no generic hardware event, so none need be tried */
    bool filtered;          /* a seccomp filter refuses perf_event_open */
    int8_t probe_event;     /* the first enum probe_event that opens, or -1 */
    enum capability needed; /* the least with which CPU-wide counting works */
    enum capability held;   /* what the opener kept */
    bool spare_sys_admin;   /* it was given CAP_SYS_ADMIN too, which counting does not need here */
    uint32_t max_precise_ip, attr_size;
    uint32_t attr_features; /* a bit for each enum attr_feature */
    int32_t bpf_error;      /* why the opener cannot load its BPF program, as far as it knows; or 0 */

    /* Read from /proc and /sys, which takes no privilege. */
    int32_t paranoid;
    bool selinux_enforcing;
    int8_t virtualized; /* -1 where unknown */

    struct grants granted; /* as the opener was told */
};

/* Whether the opener can list BPF programs. */
static inline bool features_have_sys_admin(const struct features *features) {
    return features->held == CAPABILITY_SYS_ADMIN ||
           (features->spare_sys_admin && features->granted.admits[GRANT_PROBE] != ADMIT_NOBODY);
}

/* Fills in those that take no privilege. */
void features_read_files(struct features *features, const char *root);
