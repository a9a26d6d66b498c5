/*
 * What passes between the server and the opener, one message to a packet.
 *
 * The opener speaks first: its build's name as text, and then its struct features. After that it only replies to
 * requests, which hold numbers and descriptors and never text. Only that first message is the same in every version,
 * since a server goes no further with an opener of another build.
 */
#pragma once

#include "common/wire.h"
#include "host/kernel.h"
#include "host/kernel_features.h"

/* The name of its file and of its process. Its one argument, if any, is a socket file to remove when it ends. */
#define OPENER_NAME "perfcountd-open"

/* Where it finds its end of the socket pair. */
enum {
    OPENER_SOCKET_FD = 3
};

/* The version, and a digest of the sources that define these messages. The build generates it. */
extern const char opener_build[];

enum opener_command {
    OPENER_OPEN,             /* the reply carries the counters that opened */
    OPENER_PID_OF,           /* takes a pidfd; the reply's value is its pid */
    OPENER_LIST_TRACEPOINTS, /* the reply carries a memfd that lists them */
    OPENER_SET_FILTER,       /* takes a counter, and a memfd with its filter */
    OPENER_LOAD_BPF,         /* the reply carries the descriptors of enum bpf_fd */
    OPENER_ASK_BPF,          /* the reply carries what enum bpf_question says */
    OPENER_GRANT,            /* works once, before any client is served; the reply may carry the prober's socket */
    OPENER_SAMPLE,           /* takes a pidfd; the reply carries the sampling events that opened */
    OPENER_EXIT,             /* has no reply */
};

/* Which descriptors come with a request, in this order. */
enum {
    WITH_GROUP = 1 << 0,
    WITH_CGROUP = 1 << 1,
    WITH_PIDFD = 1 << 2,
    WITH_FILTER = 1 << 3,
    WITH_ALL = (1 << 4) - 1,
};

struct opener_request {
    uint32_t command;
    uint32_t with;
    uint64_t n_attrs;
    struct attr attrs[OPEN_AT_ONCE];
    int32_t cpu;
    int32_t tid;
    struct task_rights rights; /* of the client that wants the thread measured */
    struct bpf_settings bpf;
    uint32_t bpf_question, bpf_after_id;
    struct grants grants;
    struct sampling sampling;
};

_Static_assert((int)SAMPLE_CPUS_AT_ONCE <= (int)OPEN_AT_ONCE, "a reply has an error for each CPU");

struct opener_reply {
    int32_t value;                /* not negative, or a negative errno */
    int32_t errors[OPEN_AT_ONCE]; /* for each attr, or CPU of a sampling event, 0 or a negative errno */
};

/* A reply and the descriptors that travel with it. */
struct opener_result {
    struct opener_reply reply;
    struct wire_fds fds;
};
