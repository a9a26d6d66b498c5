/*
 * Sampling events on a caller's processes. An inherited event can have a ring only if it is bound to a CPU, so there
 * is one for each event, thread and CPU, and those of a CPU share its ring.
 *
 * All of it blocks, and one thread at a time may use it.
 */
#pragma once

#include "host/cpuset.h"
#include "meter/sampling/ring.h"
#include "meter/sampling/task_guard.h"
#include "meter/sources/tasks/attachment.h"

struct sampled_event {
    char *name;
    struct sampling sampling; /* only its event, and whether that tracks */
    struct cpuset cpus;
    bool is_core;
};

struct sampled_thread {
    size_t process;
    pid_t tid;
    char name[16];
};

struct sampler {
    /* What is asked for. */
    struct kernel *kernel;
    const struct features *features;
    struct account *account;
    struct attachment attachment; /* only its tracer and its processes */
    uint32_t attr_flags;          /* ATTR_INHERIT and ATTR_ENABLE_ON_EXEC */
    struct sample_format format;
    struct sampled_event *events;
    size_t n_events;

    /* What is open. */
    struct cpu_lists cpus;
    struct sampled_thread *threads;
    size_t n_threads;
    struct sampling_fd {
        uint64_t id; /* the kernel's; they are sorted by it */
        int fd;
        uint32_t event;
    } *fds;
    size_t n_fds;
    struct sample_ring *rings; /* by CPU number */
    size_t n_rings, ring_size;
    int epoll_fd; /* readable when a ring is a quarter full; or -1 */
    uint64_t charged[RESOURCE_END];

    /* What has come of it. */
    struct task_guard guard;
    struct record_origin latest; /* with the id that clients see */
    uint64_t n_overruns;         /* records that found a ring full, as the events count them; 0 until they stop */
    uint64_t n_overruns_seen;    /* as the rings have told */
    uint64_t n_lost, n_lost_told, n_not_user_mode, n_withheld, n_throttles;
    struct strings notes;
};

/* Takes the account's reference. */
void sampler_init(struct sampler *sampler, struct kernel *kernel, const struct features *features,
                  struct account *account);
/* Closes everything, and refunds it. */
void sampler_done(struct sampler *sampler);

/* Identifies the processes, and checks that the caller may sample their threads. -ESRCH, -EACCES or -EINVAL. */
int sampler_find_threads(struct sampler *sampler, struct error *error);
/* The event with the format, and no CPUs. */
struct sampling sampler_sampling_of(const struct sampler *sampler, const struct sampled_event *event);
/* Opens EVENT on the first thread and closes it again. Returns what the kernel said. */
int sampler_try(const struct sampler *sampler, const struct sampled_event *event);
/* Opens the events, and starts them unless they wait for an exec. It also fails with -EDQUOT. */
int sampler_open(struct sampler *sampler, struct error *error);

bool sampler_processes_have_exited(const struct sampler *sampler);
/* Stops the events, so that the next drain is the last. */
void sampler_stop(struct sampler *sampler);

/* The id that clients see: the place of the event, from 1. 0 if the kernel's ID is of none. */
uint64_t sampler_public_id(const struct sampler *sampler, uint64_t id);
