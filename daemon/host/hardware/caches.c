#include "host/hardware/caches.h"

#include "common/memory.h"
#include "host/hardware/topology.h"
#include "host/sysfs.h"

static struct cpu_cache read_cache(const char *root, int cpu, int32_t level) {
    struct cpu_cache cache = {level, -1};
    int chosen = -1;
    for (int index = 0;; index++) {
        const int64_t own = sysfs_read_int(root, 0, CPU_DIRECTORY "/cpu%d/cache/index%d/level", cpu, index);
        if (own <= 0 || own > INT32_MAX)
            break;
        if (level > 0 ? own == level && chosen < 0 : own > cache.level) {
            cache.level = (int32_t)own;
            chosen = index;
        }
    }

    struct cpuset sharers;
    if (chosen >= 0 &&
        sysfs_read_cpus(root, &sharers, CPU_DIRECTORY "/cpu%d/cache/index%d/shared_cpu_list", cpu, chosen) == 0)
        cache.id = cpuset_next(&sharers, 0);
    return cache;
}

struct cpu_caches *cpu_caches_read(const char *root, int32_t level) {
    struct cpu_lists lists;
    topology_read_lists(root, &lists);
    size_t n_cpus = 0;
    CPUSET_FOREACH(cpu, &lists.present)
        n_cpus = (size_t)cpu + 1;

    struct cpu_caches *caches = xcalloc(1, cpu_caches_size(n_cpus));
    caches->n_cpus = n_cpus;
    for (size_t cpu = 0; cpu < n_cpus; cpu++)
        caches->of[cpu] = read_cache(root, (int)cpu, level);
    return caches;
}
