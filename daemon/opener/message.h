/*
 * What passes between the server and the opener, one message to a packet. The opener speaks first, with its struct
 * features; after that it only answers. A request holds numbers and descriptors, never text.
 */
#pragma once

#include "host/kernel.h"

enum operation {
    OPERATION_OPEN,        /* answered with the counters that opened */
    OPERATION_PID_OF,      /* takes a pidfd; answered with its pid */
    OPERATION_TRACEPOINTS, /* answered with a memfd that lists them */
    OPERATION_FILTER,      /* takes a counter, and a memfd with its filter */
    OPERATION_QUIT,
};

/* Which descriptors come with a request, in this order. */
enum {
    WITH_GROUP = 1 << 0,
    WITH_CGROUP = 1 << 1,
    WITH_PIDFD = 1 << 2,
    WITH_FILTER = 1 << 3,
    WITH_ALL = (1 << 4) - 1,
};

struct request {
    uint32_t operation;
    uint32_t with;
    uint64_t n_attrs;
    struct attr attrs[OPEN_AT_ONCE];
    int32_t cpu;
    int32_t tid;
    uint32_t uid;
    uint32_t gid;
};

struct answer {
    int32_t result;               /* not negative, or an errno negated */
    int32_t errors[OPEN_AT_ONCE]; /* for each attr, the same */
};
