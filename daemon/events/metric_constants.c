#include "events/metric_constants.h"

#include <math.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "common/memory.h"
#include "host/pmu_traits.h"
#include "host/sysfs.h"
#include "host/topology.h"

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
};

static const char names[N_METRIC_CONSTANTS][16] = {
    [NUM_CPUS] = "num_cpus", [NUM_CPUS_ONLINE] = "num_cpus_online", [NUM_CORES] = "num_cores", [NUM_DIES] = "num_dies",
    [SMT_ON] = "smt_on",     [NUM_PACKAGES] = "num_packages",       [CORE_WIDE] = "core_wide", [HAS_PMEM] = "has_pmem",
    [SLOTS] = "slots",       [SYSTEM_TSC_FREQ] = "system_tsc_freq",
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

static void count_places(const char *root, const struct cpuset *online, double *values) {
    AUTO_FREE struct cpu_place *places = xcalloc(cpuset_count(online) + 1, sizeof(*places));
    size_t n_places = 0;

    CPUSET_FOREACH(cpu, online) {
        const struct cpu_place place = topology_read_place(root, cpu);
        bool new_socket = true, new_die = true, new_core = true;
        for (size_t i = 0; i < n_places; i++) {
            const bool same_socket = places[i].socket == place.socket;
            const bool same_die = same_socket && places[i].die == place.die;
            new_socket &= !same_socket;
            new_die &= !same_die;
            new_core &= !(same_die && place.core >= 0 && places[i].core == place.core);
        }
        values[NUM_PACKAGES] += new_socket;
        values[NUM_DIES] += new_die;
        values[NUM_CORES] += new_core;
        places[n_places++] = place;
    }
}

/* Arm cores state how many operations they can issue in a cycle. */
static double read_slots(const char *root) {
    AUTO(strings_done) struct strings pmus = {0};
    sysfs_list(root, &pmus, PMU_DIRECTORY);
    for (size_t i = 0; i < pmus.count; i++) {
        AUTO_FREE char *text = sysfs_read(root, PMU_DIRECTORY "/%s/caps/slots", pmus.items[i]);
        if (text && strtoul(text, NULL, 0) > 0)
            return (double)strtoul(text, NULL, 0);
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

    AUTO_FREE char *cpuinfo = sysfs_read(root, "/proc/cpuinfo");
    const char *model = cpuinfo ? sysfs_field(cpuinfo, "model name") : NULL;
    const char *at = model ? memchr(model, '@', strcspn(model, "\n")) : NULL;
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
    values[HAS_PMEM] = sysfs_exists(root, "/sys/firmware/acpi/tables/NFIT");
    values[SLOTS] = read_slots(root);
    values[SYSTEM_TSC_FREQ] = read_tsc_hz(root);
}
