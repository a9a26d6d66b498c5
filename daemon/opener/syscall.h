/* perf_event_open and bpf themselves. Only the opener's program calls them. */
#pragma once

#include <linux/bpf.h>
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

/* The kernel wants every byte of the union zero that the command does not use. Returns ATTR. */
union bpf_attr *bpf_attr_clear(union bpf_attr *attr);

/* What the command gives, or a negative errno. */
int call_bpf(enum bpf_cmd command, union bpf_attr *attr);
