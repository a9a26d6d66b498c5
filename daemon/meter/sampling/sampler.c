#include "meter/sampling/sampler.h"

#include <stdio.h>
#include <sys/epoll.h>

#include "common/number.h"
#include "plan/cause.h"

enum {
    PASSES = 3,
    /* A ring should hold a quarter of a second, and a burst of mappings as a large program starts. */
    RINGS_A_SECOND = 4,
    SMALLEST_WANTED_RING = 128 << 10,
    SMALLEST_RING = 64 << 10, /* the largest record must fit */
    LARGEST_RING = 4 << 20,
    PLAIN_SAMPLE_BYTES = 48,
    USUAL_CALL_GRAPH_BYTES = 256,
};

void sampler_init(struct sampler *sampler, struct kernel *kernel, const struct features *features,
                  struct account *account) {
    *sampler = (struct sampler){.kernel = kernel, .features = features, .account = account, .epoll_fd = -1};
    sampler->guard = (struct task_guard){&sampler->attachment.tracer, kernel->root};
}

static int charge(struct sampler *sampler, enum resource resource, uint64_t amount, struct error *error) {
    const int r = account_charge(sampler->account, resource, amount, error);
    if (r == 0)
        sampler->charged[resource] += amount;
    return r;
}

static void refund(struct sampler *sampler, enum resource resource) {
    account_refund(sampler->account, resource, sampler->charged[resource]);
    sampler->charged[resource] = 0;
}

static void close_events(struct sampler *sampler) {
    for (size_t i = 0; i < sampler->n_rings; i++)
        sample_ring_done(&sampler->rings[i]);
    for (size_t i = 0; i < sampler->n_fds; i++)
        sampler->kernel->close(sampler->kernel, sampler->fds[i].fd);
    free(TAKE(sampler->fds));
    sampler->n_fds = 0;
    closep(&sampler->epoll_fd);
    refund(sampler, RESOURCE_DESCRIPTORS);
}

void sampler_done(struct sampler *sampler) {
    close_events(sampler);
    for (enum resource resource = 0; resource < RESOURCE_END; resource++)
        refund(sampler, resource);
    for (size_t i = 0; i < sampler->n_events; i++)
        free(sampler->events[i].name);
    free(sampler->events);
    free(sampler->threads);
    free(sampler->rings);
    task_guard_done(&sampler->guard);
    strings_done(&sampler->notes);
    attachment_done(&sampler->attachment, sampler->kernel, sampler->account);
    account_unref(sampler->account);
}

static int add_threads(struct sampler *sampler, size_t index, struct error *error) {
    const struct process *process = &sampler->attachment.processes[index];
    AUTO(pids_done) struct pids tids = {0};
    int r = task_list_threads(process->pid, &tids);
    if (r < 0 && r != -ESRCH)
        return error_set(error, r, "cannot list the threads of %d: %s", process->pid, strerror(-r));

    for (size_t i = 0; i < tids.count; i++) {
        struct task_status status;
        r = task_status_of(process->pid, tids.items[i], &status);
        if (r == -ESRCH || (r == 0 && status.zombie))
            continue;
        const char *refusal = r < 0 ? "it cannot be checked"
                                    : task_rights_refusal(&process->rights, &status, process->rights.namespace_digest);
        const size_t level = sampler->attachment.tracer.level;
        if (refusal)
            return error_set(error, -EACCES, "Sample= is for your own tasks, and task %d may not be sampled: %s",
                             r == 0 && level < status.n_levels ? status.numbers[level] : tids.items[i], refusal);
        struct sampled_thread *thread = APPEND(sampler->threads, sampler->n_threads);
        *thread = (struct sampled_thread){index, tids.items[i]};
        snprintf(thread->name, sizeof(thread->name), "%.15s", status.name);
    }
    return 0;
}

int sampler_find_threads(struct sampler *sampler, struct error *error) {
    free(TAKE(sampler->threads));
    sampler->n_threads = 0;
    for (size_t i = 0; i < sampler->attachment.n_processes; i++) {
        int r = attachment_identify(&sampler->attachment, sampler->kernel, &sampler->attachment.processes[i], error);
        if (r == 0)
            r = add_threads(sampler, i, error);
        if (r < 0 && r != -ESRCH && r != -EEXIST)
            return r;
    }
    return sampler->n_threads > 0 ? 0 : error_set(error, -ESRCH, "there is no such process, or it has exited");
}

static struct target target_of(const struct sampler *sampler, const struct sampled_thread *thread) {
    const struct process *process = &sampler->attachment.processes[thread->process];
    return (struct target){-1, -1, process->pidfd, thread->tid, process->rights};
}

struct sampling sampler_sampling_of(const struct sampler *sampler, const struct sampled_event *event) {
    struct sampling sampling = event->sampling;
    sampling.format = sampler->format;
    return sampling;
}

int sampler_try(const struct sampler *sampler, const struct sampled_event *event) {
    struct cpuset cpus = event->cpus;
    cpuset_intersect(&cpus, &sampler->cpus.online);
    struct sampling sampling = sampler_sampling_of(sampler, event);
    sampling.cpus[sampling.n_cpus++] = MAX(cpuset_next(&cpus, 0), 0);

    int fd = -ESRCH;
    for (size_t i = 0; fd == -ESRCH && i < sampler->n_threads; i++) {
        const struct target target = target_of(sampler, &sampler->threads[i]);
        sampler->kernel->open_sampling(sampler->kernel, &sampling, &target, &fd);
    }
    if (fd >= 0)
        sampler->kernel->close(sampler->kernel, fd);
    return MIN(fd, 0);
}

/* Takes FD, which is a descriptor or the error of opening one. */
static int add_fd(struct sampler *sampler, uint32_t event, int cpu, int fd, struct error *error) {
    if (fd == -ESRCH || (fd < 0 && !cpuset_has(&sampler->cpus.online, cpu)))
        return 0;
    if (fd < 0) {
        const struct plan_member member = {.attr = sampler->events[event].sampling.event,
                                           .class = sampler->events[event].is_core ? EVENT_CORE : EVENT_SOFTWARE};
        const struct target target = {.cpu = -1, .cgroup_fd = -1};
        return error_set(error, fd == -ENOTOWNER ? -EACCES : -EIO, "cannot sample %s: %s", sampler->events[event].name,
                         cause_text(cause_of_open(fd, sampler->features, &member, &target)));
    }

    struct sampling_fd *added = APPEND(sampler->fds, sampler->n_fds);
    *added = (struct sampling_fd){.fd = fd, .event = event};
    int r = sampler->kernel->identify(sampler->kernel, fd, &added->id);
    if (r == 0)
        r = sample_ring_join(&sampler->rings[cpu], fd, sampler->ring_size, sampler->epoll_fd);
    if (r == -EPERM)
        return error_set(error, -EIO,
                         "the kernel lets perfcountd lock no more memory; raise LimitMEMLOCK= in its unit");
    return r < 0 ? error_set(error, -EIO, "cannot map a ring for the samples: %s", strerror(-r)) : 0;
}

static int open_event(struct sampler *sampler, uint32_t event, const struct target *target, struct error *error) {
    const struct cpuset *cpus = &sampler->events[event].cpus;
    struct sampling sampling = sampler_sampling_of(sampler, &sampler->events[event]);
    int r = 0;
    for (int cpu = cpuset_next(cpus, 0); r == 0 && cpu >= 0;) {
        for (sampling.n_cpus = 0; cpu >= 0 && sampling.n_cpus < SAMPLE_CPUS_AT_ONCE; cpu = cpuset_next(cpus, cpu + 1))
            sampling.cpus[sampling.n_cpus++] = cpu;
        int fds[SAMPLE_CPUS_AT_ONCE];
        sampler->kernel->open_sampling(sampler->kernel, &sampling, target, fds);
        for (size_t i = 0; i < sampling.n_cpus; i++) {
            if (r == 0)
                r = add_fd(sampler, event, sampling.cpus[i], fds[i], error);
            else if (fds[i] >= 0)
                sampler->kernel->close(sampler->kernel, fds[i]);
        }
    }
    return r;
}

static int open_events(struct sampler *sampler, struct error *error) {
    uint64_t a_thread = 0;
    for (size_t i = 0; i < sampler->n_events; i++)
        a_thread += cpuset_count(&sampler->events[i].cpus);
    int r = charge(sampler, RESOURCE_DESCRIPTORS, a_thread * sampler->n_threads + 1, error);
    if (r < 0)
        return r;
    sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sampler->epoll_fd < 0)
        return error_set(error, -EIO, "cannot watch the rings: %m");

    for (size_t i = 0; r == 0 && i < sampler->n_threads; i++) {
        const struct target target = target_of(sampler, &sampler->threads[i]);
        for (uint32_t event = 0; r == 0 && event < sampler->n_events; event++)
            r = open_event(sampler, event, &target, error);
    }
    return r;
}

static bool has_new_threads(const struct sampler *sampler) {
    for (size_t i = 0; i < sampler->n_threads;) {
        const size_t process = sampler->threads[i].process;
        AUTO(pids_done) struct pids listed = {0};
        for (; i < sampler->n_threads && sampler->threads[i].process == process; i++)
            *APPEND(listed.items, listed.count) = sampler->threads[i].tid;
        /* A main thread that has exited is not sampled, and yet stays in the list. */
        const pid_t pid = sampler->attachment.processes[process].pid;
        *APPEND(listed.items, listed.count) = pid;
        pids_sort(&listed);
        if (task_has_other_threads(pid, &listed))
            return true;
    }
    return false;
}

/* A thread that is born meanwhile may or may not have inherited the events, so opening it too could sample it twice. */
static int attach(struct sampler *sampler, struct error *error) {
    for (int pass = 1;; pass++) {
        int r = open_events(sampler, error);
        if (r < 0 || !(sampler->attr_flags & ATTR_INHERIT) || !has_new_threads(sampler))
            return r;
        if (pass == PASSES) {
            strings_add(&sampler->notes,
                        "threads kept starting during the attach, and some of those may not be sampled");
            return 0;
        }
        close_events(sampler);
        r = sampler_find_threads(sampler, error);
        if (r < 0)
            return r;
    }
}

static uint64_t count_rate(const struct sampler *sampler, int cpu) {
    uint64_t rate = 0;
    for (const struct sampled_event *event = sampler->events; event < sampler->events + sampler->n_events; event++)
        if (cpuset_has(&event->cpus, cpu) && (event->is_core || event->sampling.event.config != PERF_COUNT_SW_DUMMY))
            rate += sampler->format.frequency;
    return rate;
}

/* Takes smaller rings if the quota has no room for those that RATE calls for. */
static int charge_rings(struct sampler *sampler, uint64_t rate, struct error *error) {
    const struct sample_format *format = &sampler->format;
    const uint64_t sample_bytes =
        PLAIN_SAMPLE_BYTES + format->stack_bytes + (format->call_graph == CALL_GRAPH_NONE ? 0 : USUAL_CALL_GRAPH_BYTES);
    size_t size = SMALLEST_WANTED_RING;
    while (size < LARGEST_RING && size < rate * sample_bytes / RINGS_A_SECOND)
        size *= 2;

    const size_t n_cpus = cpuset_count(&sampler->cpus.present);
    while (size > SMALLEST_RING &&
           charge(sampler, RESOURCE_RING_BYTES, n_cpus * sample_ring_locked_bytes(size), NULL) < 0)
        size /= 2;
    const int r =
        size > SMALLEST_RING ? 0 : charge(sampler, RESOURCE_RING_BYTES, n_cpus * sample_ring_locked_bytes(size), error);
    sampler->ring_size = size;
    sampler->format.wakeup_bytes = (uint32_t)(size / 4);
    /* A drain copies all the rings. */
    return r < 0 ? r : charge(sampler, RESOURCE_HELD_BYTES, n_cpus * size + sizeof(*sampler), error);
}

int sampler_open(struct sampler *sampler, struct error *error) {
    uint64_t rate = 0;
    CPUSET_FOREACH(cpu, &sampler->cpus.present) {
        rate = MAX(rate, count_rate(sampler, cpu));
        sampler->n_rings = (size_t)cpu + 1;
    }
    sampler->rings = xcalloc(sampler->n_rings, sizeof(*sampler->rings));

    int r = charge(sampler, RESOURCE_MEASUREMENTS, 1, error);
    if (r == 0 && (r = charge(sampler, RESOURCE_SAMPLE_RATE, rate, error)) < 0)
        return error_set(error, r, "the frequency is over what Sample= allows: %s", error->message);
    if (r == 0)
        r = charge_rings(sampler, rate, error);
    if (r == 0)
        r = attach(sampler, error);
    if (r < 0)
        return r;
    if (sampler->n_fds == 0)
        return error_set(error, -ESRCH, "the process has exited");

    qsort(sampler->fds, sampler->n_fds, sizeof(*sampler->fds), compare_uint64);
    for (size_t i = 0; !(sampler->attr_flags & ATTR_ENABLE_ON_EXEC) && i < sampler->n_fds; i++)
        sampler->kernel->enable(sampler->kernel, sampler->fds[i].fd, true);
    return 0;
}

bool sampler_processes_have_exited(const struct sampler *sampler) {
    for (size_t i = 0; i < sampler->attachment.n_processes; i++)
        if (!pidfd_has_exited(sampler->attachment.processes[i].pidfd))
            return false;
    return true;
}

struct event_times {
    uint64_t enabled_ns, running_ns;
    uint64_t n_overruns; /* 0 before Linux 6.0 */
};

static struct event_times read_times(struct kernel *kernel, int fd) {
    union {
        struct group_values values;
        char with_lost[sizeof(struct group_values) + sizeof(uint64_t)];
    } read = {.with_lost = {0}};
    kernel->read(kernel, fd, &read.values, sizeof(read));
    return (struct event_times){read.values.enabled_ns, read.values.running_ns, read.values.values[0]};
}

/* An event is enabled whenever its thread runs, on any CPU, but runs only on its own, and only if it has a counter. */
static void note_starvation(struct sampler *sampler, uint32_t event) {
    uint64_t enabled_ns = 0, running_ns = 0;
    for (const struct sampling_fd *fd = sampler->fds; fd < sampler->fds + sampler->n_fds; fd++) {
        const struct event_times times =
            fd->event == event ? read_times(sampler->kernel, fd->fd) : (struct event_times){0};
        enabled_ns += times.enabled_ns;
        running_ns += times.running_ns;
    }
    enabled_ns /= cpuset_count(&sampler->cpus.present);
    if (running_ns < enabled_ns / 10 * 9)
        strings_addf(&sampler->notes,
                     "%s had a hardware counter, and was sampled, only %.0f%% of the time; sample fewer events, or see "
                     "perfcount-sharing(7)",
                     sampler->events[event].name, 100 * (double)running_ns / (double)enabled_ns);
}

void sampler_stop(struct sampler *sampler) {
    for (size_t i = 0; i < sampler->n_fds; i++) {
        sampler->kernel->enable(sampler->kernel, sampler->fds[i].fd, false);
        sampler->n_overruns += read_times(sampler->kernel, sampler->fds[i].fd).n_overruns;
    }
    /* On one type of core among several, the times also leave out the others. */
    for (uint32_t i = 0; i < sampler->n_events; i++)
        if (sampler->events[i].is_core &&
            cpuset_count(&sampler->events[i].cpus) == cpuset_count(&sampler->cpus.present))
            note_starvation(sampler, i);
}

uint64_t sampler_public_id(const struct sampler *sampler, uint64_t id) {
    const struct sampling_fd *found = bsearch(&id, sampler->fds, sampler->n_fds, sizeof(*found), compare_uint64);
    return found ? (uint64_t)found->event + 1 : 0;
}
