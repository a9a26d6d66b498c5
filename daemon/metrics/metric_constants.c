#include "metrics/metric_constants.h"

#include <math.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "common/memory.h"
#include "host/hardware/pmu.h"
#include "host/hardware/pmu_traits.h"
#include "host/hardware/processor.h"
#include "host/hardware/topology.h"
#include "host/sysfs.h"

enum constant {
    NUM_CPUS,
    NUM_CPUS_ONLINE,
    NUM_CORES,
    NUM_DIES,
    NUM_PACKAGES,
    SMT_ON,
    CORE_WIDE,
    HAS_PMEM,
    SLOTS,
    SYSTEM_TSC_FREQ,
    TARGET_CPU,
};

static const char names[N_METRIC_CONSTANTS][16] = {
    [NUM_CPUS] = "num_cpus",     [NUM_CPUS_ONLINE] = "num_cpus_online",
    [NUM_CORES] = "num_cores",   [NUM_DIES] = "num_dies",
    [SMT_ON] = "smt_on",         [NUM_PACKAGES] = "num_packages",
    [CORE_WIDE] = "core_wide",   [HAS_PMEM] = "has_pmem",
    [SLOTS] = "slots",           [SYSTEM_TSC_FREQ] = "system_tsc_freq",
    [TARGET_CPU] = "target_cpu",
};

int metric_constant_find(const char *name, struct nearest *nearest) {
    for (int i = 0; i < N_METRIC_CONSTANTS; i++) {
        if (strcasecmp(name, names[i]) == 0)
            return i;
        if (nearest)
            nearest_offer(nearest, names[i]);
    }
    return -ENOENT;
}

/* By the siblings, since core_id starts again in each cluster, node or book of a package. */
static size_t count_cores(const char *root, const struct cpuset *online) {
    struct cpuset seen = {0};
    size_t cores = 0;
    CPUSET_FOREACH(cpu, online) {
        struct cpuset siblings;
        if (cpuset_has(&seen, cpu))
            continue;
        cores++;
        if (topology_read_siblings(root, cpu, &siblings) == 0)
            cpuset_unite(&seen, &siblings);
    }
    return cores;
}

static void count_places(const char *root, const struct cpuset *online, double *values) {
    AUTO_FREE struct cpu_place *dies = NULL;
    size_t n_dies = 0;

    CPUSET_FOREACH(cpu, online) {
        const struct cpu_place place = topology_read_place(root, cpu);
        bool new_socket = true, new_die = true;
        for (size_t i = 0; i < n_dies; i++) {
            new_socket &= dies[i].socket != place.socket;
            new_die &= dies[i].socket != place.socket || dies[i].die != place.die;
        }
        values[NUM_PACKAGES] += new_socket;
        if (new_die)
            *APPEND(dies, n_dies) = place;
    }
    values[NUM_DIES] = (double)n_dies;
    values[NUM_CORES] = (double)count_cores(root, online);
}

/* Arm cores state how many operations they can issue in a cycle. */
static double read_slots(const char *root) {
    AUTO(strings_done) struct strings pmus = {0};
    sysfs_list(root, &pmus, PMU_DIRECTORY);
    for (size_t i = 0; i < pmus.count; i++) {
        const unsigned slots = pmu_read_slots(root, pmus.items[i]);
        if (slots > 0)
            return slots;
    }
    return NAN;
}

static double tsc_hz_from_cpu(void) {
#if defined(__x86_64__) || defined(__i386__)
    unsigned denominator = 0, numerator = 0, crystal_hz = 0, unused = 0;
    if (__get_cpuid(0x15, &denominator, &numerator, &crystal_hz, &unused) && denominator)
        return (double)crystal_hz * numerator / denominator;
#endif
    return 0;
}

/* Skylake servers and older do not give their crystal's rate, but end their model name with "@ 2.10GHz". */
static double read_tsc_hz(const char *root) {
    const double hz = *root ? 0 : tsc_hz_from_cpu();
    if (hz > 0)
        return hz;

    AUTO(processor_done) struct processor processor;
    processor_init(&processor, root);
    const char *at = processor.model ? strchr(processor.model, '@') : NULL;
    char *unit = NULL;
    const double ghz = at ? strtod(at + 1, &unit) : 0;
    return ghz > 0 && text_after(unit, "GHz") ? ghz * 1e9 : NAN;
}

void metric_constants_read(const char *root, struct metric_constants *ret) {
    struct cpu_lists lists;
    topology_read_lists(root, &lists);

    *ret = (struct metric_constants){0};
    double *values = ret->values;
    values[NUM_CPUS] = (double)cpuset_count(&lists.present);
    values[NUM_CPUS_ONLINE] = (double)cpuset_count(&lists.online);
    count_places(root, &lists.online, values);
    values[SMT_ON] = values[NUM_CPUS_ONLINE] > values[NUM_CORES];
    /* A plan does not know its target, and the branch for single threads holds for whole cores too. */
    values[CORE_WIDE] = values[SMT_ON] == 0;
    /* perf's metrics choose cpu-clock by it, which counts for tasks as well. */
    values[TARGET_CPU] = 1;
    values[HAS_PMEM] = sysfs_exists(root, "/sys/firmware/acpi/tables/NFIT");
    values[SLOTS] = read_slots(root);
    values[SYSTEM_TSC_FREQ] = read_tsc_hz(root);
}
