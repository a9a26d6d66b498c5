/*
 * Kernel versions and sysctls mislead: distributions backport features and add paranoid levels of their own. So each
 * feature is found by opening one event that is known to open, with that feature added. All are opened disabled.
 */
#include "opener/probe.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "common/memory.h"
#include "host/cgroups/cgroup.h"
#include "host/hardware/pmu_traits.h"
#include "host/sysfs.h"
#include "opener/syscall.h"

static const struct attr probe_events[PROBE_EVENT_END] = {
    [PROBE_CYCLES] = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES},
    [PROBE_INSTRUCTIONS] = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS},
    [PROBE_CPU_CLOCK] = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK},
};

/* A feature is there if the event opens with it, or if the refusal shows that the kernel understood the request. */
enum proof {
    OPENS,
    IS_NOT_E2BIG,
    IS_NOT_EINVAL
};

static const struct {
    union kernel_attr added;
    enum proof proof;
} attr_features[FEATURE_END] = {
    [FEATURE_SAMPLE_IDENTIFIER] = {{{.sample_type = PERF_SAMPLE_IDENTIFIER}}, OPENS},
    [FEATURE_COMM_EXEC] = {{{.comm_exec = 1}}, OPENS},
    [FEATURE_CONTEXT_SWITCH] = {{{.context_switch = 1}}, OPENS},
    [FEATURE_TEXT_POKE] = {{{.text_poke = 1}}, OPENS},
    /* Both need an AUX leader to open. A kernel that knows them says so with another error than one that does not. */
    [FEATURE_AUX_SAMPLE] = {{{.aux_sample_size = 1}}, IS_NOT_E2BIG},
    [FEATURE_AUX_OUTPUT] = {{{.aux_output = 1}}, IS_NOT_EINVAL},
    [FEATURE_MMAP2] = {{{.mmap2 = 1}}, OPENS},
    [FEATURE_WRITE_BACKWARD] = {{{.write_backward = 1}}, OPENS},
    [FEATURE_USE_CLOCKID] = {{{.use_clockid = 1, .clockid = CLOCK_MONOTONIC}}, OPENS},
    [FEATURE_KSYMBOL] = {{{.ksymbol = 1}}, OPENS},
    [FEATURE_BPF_EVENT] = {{{.bpf_event = 1}}, OPENS},
    [FEATURE_CGROUP] = {{{.cgroup = 1}}, OPENS},
    [FEATURE_INHERIT_THREAD] = {{{.inherit = 1, .inherit_thread = 1}}, OPENS},
};

/* An event, and where it is tried. */
struct probe {
    union kernel_attr attr;
    pid_t pid;
    int cpu;
    unsigned long flags;
};

static struct probe make_probe(enum probe_event event, bool cpu_wide, bool kernel_mode) {
    struct probe probe = {.pid = cpu_wide ? -1 : 0, .cpu = cpu_wide ? MAX(sched_getcpu(), 0) : -1};
    struct attr attr = probe_events[event];
    attr.flags = ATTR_DISABLED | (kernel_mode ? 0 : ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV);
    kernel_attr_init(&probe.attr, &attr);
    return probe;
}

static int attempt(struct probe probe) {
    AUTO_CLOSE int fd = perf_open(&probe.attr, probe.pid, probe.cpu, -1, probe.flags);
    return MIN(fd, 0);
}

static int attempt_with(struct probe probe, const union kernel_attr *added) {
    for (size_t i = 0; i < ARRAY_SIZE(added->words); i++)
        probe.attr.words[i] |= added->words[i];
    probe.attr.fields.size = sizeof(probe.attr);
    return attempt(probe);
}

#define OPENS_WITH(probe, ...) (attempt_with((probe), &(const union kernel_attr){{__VA_ARGS__}}) == 0)

bool probe_cpu_wide(void) {
    return attempt(make_probe(PROBE_CPU_CLOCK, true, true)) == 0;
}

static bool choose_event(struct features *features, struct probe *ret) {
    size_t n_unknown = 0;
    for (enum probe_event i = 0; i < PROBE_EVENT_END; i++) {
        struct probe probe = make_probe(i, features->cpu_wide, features->kernel_mode);
        int r = attempt(probe);
        if (r == -EOPNOTSUPP) {
            probe.attr.fields.exclude_guest = 1;
            r = attempt(probe);
        }
        /* On big.LITTLE, a generic event that names no PMU may count on other CPUs only. */
        if (r == -ENOENT && features->cpu_wide && i != PROBE_CPU_CLOCK) {
            probe = make_probe(i, false, features->kernel_mode);
            r = attempt(probe);
        }
        n_unknown += r == -ENOENT;
        if (r == 0) {
            features->lacks_generic = n_unknown == PROBE_CPU_CLOCK;
            features->probe_event = (int8_t)i;
            *ret = probe;
            return true;
        }
    }
    return false;
}

static uint32_t find_attr_size(struct probe probe) {
    /* When a field beyond its own struct is set, the kernel fails with E2BIG and writes back that struct's size. */
    probe.attr.fields.size = sizeof(probe.attr);
    probe.attr.words[ARRAY_SIZE(probe.attr.words) - 1] = 1;
    AUTO_CLOSE int fd = perf_open(&probe.attr, probe.pid, probe.cpu, -1, 0);
    return fd == -E2BIG ? probe.attr.fields.size : 0;
}

static uint32_t find_attr_features(const struct features *features, struct probe probe) {
    uint32_t found = 0;
    for (size_t i = 0; i < ARRAY_SIZE(attr_features); i++) {
        const enum proof proof = attr_features[i].proof;
        /* A PMU with an AUX area could refuse these for reasons of its own, so they are tried on a software event. */
        const struct probe base = proof == OPENS ? probe : make_probe(PROBE_CPU_CLOCK, false, features->kernel_mode);
        const int r = attempt_with(base, &attr_features[i].added);
        if (r == 0 || (proof == IS_NOT_E2BIG && r == -EINVAL) || (proof == IS_NOT_EINVAL && r == -EOPNOTSUPP))
            found |= 1U << i;
    }
    return found;
}

/* A core PMU is called cpu, or lists its CPUs. */
static void probe_core_pmus(const char *root, struct features *features, struct probe probe) {
    AUTO(strings_done) struct strings names = {0};
    sysfs_list(root, &names, PMU_DIRECTORY);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (!streq(name, "cpu") && !sysfs_exists(root, PMU_DIRECTORY "/%s/cpus", name))
            continue;

        /* x86 refuses precise_ip on an event that does not sample, so its limit is read instead. */
        const int64_t limit = sysfs_read_int(root, 0, PMU_DIRECTORY "/%s/caps/max_precise", name);
        features->max_precise_ip = MAX(features->max_precise_ip, (uint32_t)limit & 3);

        struct probe named = probe;
        named.pid = 0;
        named.cpu = -1;
        named.attr.fields.config |= (uint64_t)sysfs_read_int(root, 0, PMU_DIRECTORY "/%s/type", name) << 32;
        features->generic_names_pmu |= attempt(named) == 0;
    }
    for (uint32_t level = 3; level > features->max_precise_ip; level--)
        if (OPENS_WITH(probe, .precise_ip = level & 3))
            features->max_precise_ip = level;
}

static bool probe_cgroup_events(const char *root) {
    AUTO_FREE char *hierarchy = cgroup_find_hierarchy(root);
    AUTO_CLOSE int fd = hierarchy ? open(hierarchy, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct probe probe = make_probe(PROBE_CPU_CLOCK, true, true);
    probe.pid = fd;
    probe.flags = PERF_FLAG_PID_CGROUP;
    return fd >= 0 && attempt(probe) == 0;
}

void probe_run(const char *root, struct features *features) {
    features->probe_event = -1;

    /* The kernel rejects an unknown flag before it asks who is calling, so any other answer is a filter's. */
    struct probe probe = make_probe(PROBE_CPU_CLOCK, false, false);
    probe.flags = 1UL << 30;
    features->filtered = attempt(probe) != -EINVAL && prctl(PR_GET_SECCOMP) > 0;

    features->cpu_wide = probe_cpu_wide();
    features->kernel_mode = features->cpu_wide || attempt(make_probe(PROBE_CPU_CLOCK, false, true)) == 0;
    if (!choose_event(features, &probe))
        return;

    features->hardware_pmu = features->probe_event != PROBE_CPU_CLOCK;
    features->attr_size = find_attr_size(probe);
    features->attr_features = find_attr_features(features, probe);
    features->exclude_guest = OPENS_WITH(probe, .exclude_guest = 1);
    features->group_read_inherit = OPENS_WITH(probe, .inherit = 1);
    features->cgroup_events = probe_cgroup_events(root);
    /* cpu-clock accepts any precise_ip and means nothing by it. */
    if (features->hardware_pmu)
        probe_core_pmus(root, features, probe);
}
