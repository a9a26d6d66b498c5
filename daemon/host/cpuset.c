#include "host/cpuset.h"

#include <assert.h>
#include <ctype.h>

#include "common/buffer.h"
#include "common/memory.h"

void cpuset_add(struct cpuset *set, int cpu) {
    assert(cpu >= 0 && cpu < CPUSET_MAX);
    set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

void cpuset_remove(struct cpuset *set, int cpu) {
    assert(cpu >= 0 && cpu < CPUSET_MAX);
    set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

bool cpuset_has(const struct cpuset *set, int cpu) {
    return cpu >= 0 && cpu < CPUSET_MAX && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

size_t cpuset_count(const struct cpuset *set) {
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        if (set->words[i])
            count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

int cpuset_next(const struct cpuset *set, int from) {
    for (int cpu = from; cpu < CPUSET_MAX; cpu = (cpu / 64 + 1) * 64) {
        const uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other) {
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] |= other->words[i];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other) {
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] &= other->words[i];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other) {
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] &= ~other->words[i];
}

static int take_cpu(const char **cursor) {
    if (!isdigit((unsigned char)**cursor))
        return -EINVAL;
    char *end;
    const unsigned long cpu = strtoul(*cursor, &end, 10);
    *cursor = end;
    return cpu < CPUSET_MAX ? (int)cpu : -ERANGE;
}

/* A word at a time, since a client's list may repeat the widest range thousands of times. */
static void add_range(struct cpuset *set, unsigned first, unsigned last) {
    for (unsigned word = first / 64; word <= last / 64; word++) {
        const uint64_t from_first = word == first / 64 ? UINT64_MAX << (first % 64) : UINT64_MAX;
        const uint64_t to_last = word == last / 64 ? UINT64_MAX >> (63 - last % 64) : UINT64_MAX;
        set->words[word] |= from_first & to_last;
    }
}

int cpuset_parse(const char *text, struct cpuset *ret) {
    struct cpuset set = {0};
    while (*(text += strspn(text, ", \t\n"))) {
        const int first = take_cpu(&text);
        if (first < 0)
            return first;

        int last = first;
        if (*text == '-') {
            text++;
            last = take_cpu(&text);
        }
        if (last < first)
            return last < 0 ? last : -EINVAL;
        add_range(&set, (unsigned)first, (unsigned)last);
    }
    *ret = set;
    return 0;
}

char *cpuset_format(const struct cpuset *set) {
    struct buffer out = {0};
    for (int first = cpuset_next(set, 0); first >= 0;) {
        int last = first;
        while (cpuset_has(set, last + 1))
            last++;
        buffer_printf(&out, "%s%d", out.length > 0 ? "," : "", first);
        if (last > first)
            buffer_printf(&out, "-%d", last);
        first = cpuset_next(set, last + 1);
    }
    return buffer_take(&out);
}
