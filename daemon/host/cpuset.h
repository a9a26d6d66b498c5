/* A set of CPU numbers, as a plain value. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kernel's own ceiling on NR_CPUS. */
enum {
    CPUSET_MAX = 8192
};

struct cpuset {
    uint64_t words[CPUSET_MAX / 64];
};

/* CPU must lie in [0, CPUSET_MAX). */
void cpuset_add(struct cpuset *set, int cpu);
void cpuset_remove(struct cpuset *set, int cpu);
bool cpuset_has(const struct cpuset *set, int cpu);
size_t cpuset_count(const struct cpuset *set);
/* The lowest member that is FROM or more, or -1. */
int cpuset_next(const struct cpuset *set, int from);

void cpuset_unite(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);

/* "0-3,8", with commas or white space between. An empty text is the empty set. -EINVAL or -ERANGE. */
int cpuset_parse(const char *text, struct cpuset *ret);
char *cpuset_format(const struct cpuset *set);

#define CPUSET_FOREACH(cpu, set)                                                                                       \
    for (int(cpu) = cpuset_next((set), 0); (cpu) >= 0; (cpu) = cpuset_next((set), (cpu) + 1))
