/* perf_event_open itself. Only the opener's process calls it. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "host/attr.h"

/* The kernel's attr with room for config3, which Debian 12's headers lack. */
union kernel_attr {
    struct perf_event_attr fields;
    uint64_t words[32];
};

enum {
    CONFIG3_WORD = 16,
    SIZE_WITH_CONFIG3 = 136
};

/* A counting event whose reads are a struct group_values. No field that makes an event sample can be reached. */
void kernel_attr_init(union kernel_attr *ret, const struct attr *attr);

/* A descriptor that closes on exec, or a negative errno. */
int perf_open(union kernel_attr *attr, pid_t pid, int cpu, int group_fd, unsigned long flags);
