/* Which cache of one level each CPU has. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A cache goes by the first of the CPUs that share it, as in perf. The id is -1 where the kernel shows none. */
struct cpu_cache {
    int32_t level, id;
};

struct cpu_caches {
    size_t n_cpus;
    struct cpu_cache of[];
};

/* With a LEVEL of 0, each CPU's last. It blocks. The caller frees the result. */
struct cpu_caches *cpu_caches_read(const char *root, int32_t level);

static inline size_t cpu_caches_size(size_t n_cpus) {
    return sizeof(struct cpu_caches) + n_cpus * sizeof(struct cpu_cache);
}

static inline struct cpu_cache cpu_caches_find(const struct cpu_caches *caches, int cpu) {
    return cpu >= 0 && (size_t)cpu < caches->n_cpus ? caches->of[cpu] : (struct cpu_cache){0, -1};
}
