/* What to count, as plain numbers: the part of perf_event_attr that a counting event needs. It has no padding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum attr_flag {
    ATTR_EXCLUDE_USER = 1 << 0,
    ATTR_EXCLUDE_KERNEL = 1 << 1,
    ATTR_EXCLUDE_HV = 1 << 2,
    ATTR_EXCLUDE_IDLE = 1 << 3,
    ATTR_EXCLUDE_HOST = 1 << 4,
    ATTR_EXCLUDE_GUEST = 1 << 5,
    ATTR_PINNED = 1 << 6,
    ATTR_EXCLUSIVE = 1 << 7,
    ATTR_INHERIT = 1 << 8,
    ATTR_NO_INHERIT = 1 << 9,   /* the event opts out of its measurement's inheritance; not a bit of the kernel's */
    ATTR_PRECISE_MAX = 1 << 10, /* :P, the highest precise_ip that opens; not a bit of the kernel's */
    ATTR_DISABLED = 1 << 11,
    ATTR_ENABLE_ON_EXEC = 1 << 12,
    ATTR_INHERIT_THREAD = 1 << 13,
    ATTR_PROBE = 1 << 14, /* it stands for a uprobe, which is not opened from its attr; not a bit of the kernel's */
};

struct attr {
    uint32_t type;
    uint32_t flags;
    uint64_t config;
    uint64_t config1; /* a breakpoint's address */
    uint64_t config2; /* a breakpoint's length */
    uint64_t config3;
    uint32_t bp_type;
    uint32_t precise_ip;
};

static inline bool attr_same_configs(const struct attr *a, const struct attr *b) {
    return a->config == b->config && a->config1 == b->config1 && a->config2 == b->config2 && a->config3 == b->config3;
}
