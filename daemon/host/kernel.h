/*
 * The seams between counting and the system: the sysfs root, the perf operations and the clock. opener_client.h is
 * the real one, and the tests have a fake. Every operation may block, may be called from any thread, and fails with a
 * negative errno.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/types.h>

#include "bpf/maps.h"
#include "host/attr.h"
#include "host/bpf/records.h"
#include "host/sampling.h"
#include "host/tasks/task_rights.h"
#include "host/uprobe.h"

/* The opener's own refusals and its silence, as errnos that perf_event_open never gives. */
enum {
    EFORBIDDEN = EKEYREJECTED, /* nobody may count this */
    ENOTOWNER = EKEYREVOKED,   /* the caller may not measure that task */
    ENOOPENER = EKEYEXPIRED,   /* the opener did not answer */
    ENOPROBER = ENOKEY,        /* nothing holds the capability to place probes */
    ENOTHELD = EMEDIUMTYPE,    /* the task is not a command that awaits its probes */
};

/* Where to count: a CPU, a cgroup on a CPU, or a thread. */
struct target {
    int cpu;       /* -1 for a thread on any CPU */
    int cgroup_fd; /* or -1 */
    int pidfd;     /* the thread's process, or -1 */
    pid_t tid;
    struct task_rights rights; /* of who asks for the thread */
};

#define TARGET_CPU(number) ((struct target){.cpu = (number), .cgroup_fd = -1, .pidfd = -1})

/* What reading a leader gives: its whole group, itself first. A sibling gives its own value and times, and no more. */
struct group_values {
    union {
        uint64_t count;
        uint64_t sibling_value;
    };
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t values[];
};

/* The kernel refuses a group whose read would pass 16 KiB. */
enum {
    GROUP_READ_MAX = 16 * 1024
};

enum {
    OPEN_AT_ONCE = 16
};

struct kernel {
    const char *root;
    /* Opens up to OPEN_AT_ONCE counters, and gives each a descriptor or an error in FDS. GROUP_FD is the leader's, or
     * -1. */
    void (*open)(struct kernel *kernel, const struct attr *attrs, size_t count, const struct target *target,
                 int group_fd, int *fds);
    /* Returns the bytes read: 0 for a pinned group that lost its counters. */
    ssize_t (*read)(struct kernel *kernel, int fd, struct group_values *values, size_t size);
    int (*enable)(struct kernel *kernel, int fd, bool on);
    int (*set_filter)(struct kernel *kernel, int fd, const char *filter);
    /* The number that names this counter for as long as the machine runs. */
    int (*identify)(struct kernel *kernel, int fd, uint64_t *ret_id);
    void (*close)(struct kernel *kernel, int fd);
    /* The pid behind a pidfd, in the daemon's namespace. -ESRCH once it is gone, -EBADF if it is no pidfd. */
    int (*pid_of)(struct kernel *kernel, int pidfd);
    /* CLOCK_BOOTTIME. */
    uint64_t (*now)(struct kernel *kernel);
    /* What CLOCK_REALTIME is ahead of that. It changes only when the clock is set. */
    int64_t (*wall_offset)(struct kernel *kernel);
    /* Loads the program that counts by cgroup, and fills FDS. It is called only where ROOT has the kernel's BTF. */
    int (*load_bpf)(struct kernel *kernel, const struct bpf_settings *settings, int fds[static BPF_FD_END]);
    /* Opens a sampling event on a thread, and gives each of its CPUs a descriptor or an error in FDS. */
    void (*open_sampling)(struct kernel *kernel, const struct sampling *sampling, const struct target *target,
                          int *fds);
    /* Returns a descriptor. A batch begins after AFTER_ID. It is called only where CAP_SYS_ADMIN is held. */
    int (*ask_bpf)(struct kernel *kernel, enum bpf_question question, uint32_t after_id);
    /* Places a uprobe in a command that awaits its exec. Closing it takes a tenth of a second or so. */
    int (*open_uprobe)(struct kernel *kernel, const struct target *process, int file_fd, struct uprobe_place place,
                       bool all_threads, struct uprobe_counter *ret);
    int (*read_uprobe)(struct kernel *kernel, struct uprobe_counter counter, uint64_t *ret_hits);
};

static inline int kernel_open_one(struct kernel *kernel, const struct attr *attr, const struct target *target,
                                  int group_fd) {
    int fd;
    kernel->open(kernel, attr, 1, target, group_fd, &fd);
    return fd;
}

/* What the wall clock, as it is set now, shows at TIME_NS of CLOCK_BOOTTIME. */
static inline uint64_t kernel_wall_ns(struct kernel *kernel, uint64_t time_ns) {
    return time_ns + (uint64_t)kernel->wall_offset(kernel);
}
