#include "opener/opener.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "common/memory.h"
#include "host/address_space.h"
#include "host/hardware/pmu_traits.h"
#include "host/kernel.h"
#include "host/sysfs.h"
#include "host/tasks/task.h"
#include "host/tasks/user_namespace.h"
#include "host/tracefs.h"
#include "opener/bpf_inventory.h"
#include "opener/bpf_loader.h"
#include "opener/privilege.h"
#include "opener/syscall.h"

enum {
    LONGEST_FILTER = 4095
};

/* It may have been mounted since the start. */
static int find_tracefs(struct opener *opener) {
    if (opener->tracefs_fd < 0)
        opener->tracefs_fd = tracefs_open_mounted();
    return opener->tracefs_fd;
}

static bool has_type(const char *pmu, uint32_t type) {
    return sysfs_read_int("", -1, PMU_DIRECTORY "/%s/type", pmu) == type;
}

static bool pmu_counts(const char *pmu) {
    return !pmu_refusal("", pmu);
}

static bool pmu_is_core(const char *pmu) {
    return pmu_counts(pmu) && sysfs_exists("", PMU_DIRECTORY "/%s/cpus", pmu);
}

/* A type that no PMU has is refused too: a forbidden PMU could take it between this check and the open. */
static int check_pmu(struct opener *opener, uint32_t type, bool (*admits)(const char *pmu)) {
    if (type < PERF_TYPE_MAX)
        return 0;

    /* Large machines have hundreds of PMUs, so their types are cached, and only the one that matches is read again. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < opener->pmus.count; i++)
            if (opener->pmu_types[i] == type && has_type(opener->pmus.items[i], type))
                return admits(opener->pmus.items[i]) ? 0 : -EFORBIDDEN;

        strings_done(&opener->pmus);
        sysfs_list("", &opener->pmus, PMU_DIRECTORY);
        opener->pmu_types = xreallocarray(opener->pmu_types, opener->pmus.count, sizeof(*opener->pmu_types));
        for (size_t i = 0; i < opener->pmus.count; i++)
            opener->pmu_types[i] = sysfs_read_int("", -1, PMU_DIRECTORY "/%s/type", opener->pmus.items[i]);
    }
    return -ENOENT;
}

static int check_tracepoint(struct opener *opener, uint64_t id) {
    if (find_tracefs(opener) < 0)
        return -EFORBIDDEN;

    /* The kernel ignores an id's high bits, so a large one could stand for ftrace:function. */
    uint64_t function = 0;
    const int r = tracefs_read_id(opener->tracefs_fd, "ftrace", "function", &function);
    return id > UINT16_MAX || (r == 0 ? id == function : r != -ENOENT) ? -EFORBIDDEN : 0;
}

static int check_attr(struct opener *opener, const struct attr *attr) {
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return check_pmu(opener, (uint32_t)(attr->config >> 32), pmu_counts);
    case PERF_TYPE_TRACEPOINT:
        return check_tracepoint(opener, attr->config);
    case PERF_TYPE_BREAKPOINT:
        return range_is_in_user_space(attr->config1, attr->config2) ? 0 : -EFORBIDDEN;
    default:
        return check_pmu(opener, attr->type, pmu_counts);
    }
}

static int check_sampled(struct opener *opener, const struct attr *attr) {
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return check_pmu(opener, (uint32_t)(attr->config >> 32), pmu_is_core);
    case PERF_TYPE_SOFTWARE:
        return sampling_takes_software(attr->config) ? 0 : -EFORBIDDEN;
    case PERF_TYPE_TRACEPOINT:
    case PERF_TYPE_BREAKPOINT:
        return -EFORBIDDEN;
    default:
        return check_pmu(opener, attr->type, pmu_is_core);
    }
}

static int check_task(int task_fd, const struct opener_request *request) {
    struct task_status status;
    int r = task_read_status(task_fd, &status);
    if (r < 0)
        return r;
    if (status.zombie)
        return -ESRCH;

    AUTO(user_namespace_done) struct user_namespace space = {0};
    r = request->rights.uid == 0 ? 0 : user_namespace_read(task_fd, &space);
    if (r < 0)
        return r;
    return task_rights_refusal(&request->rights, &status, space.digest) ? -ENOTOWNER : 0;
}

/* Adds FD to the result and returns 0, or returns FD if it is a negative errno. */
static int attach_fd(int fd, struct opener_result *result) {
    if (fd >= 0)
        result->fds.items[result->fds.count++] = fd;
    return MIN(fd, 0);
}

static void open_each(struct opener *opener, const struct opener_request *request, pid_t pid, int cpu, int group_fd,
                      unsigned long flags, struct opener_result *result) {
    for (size_t i = 0; i < request->n_attrs; i++) {
        union kernel_attr attr;
        kernel_attr_init(&attr, &request->attrs[i]);
        if (!opener->features.exclude_guest && opener->features.probe_event >= 0)
            attr.fields.exclude_guest = 0;

        const unsigned mark = sysfs_mark();
        const int refusal = check_attr(opener, &request->attrs[i]), shortage = sysfs_shortage_since(mark);
        const int fd = refusal == 0 ? perf_open(&attr, pid, cpu, group_fd, flags) : shortage < 0 ? shortage : refusal;
        result->reply.errors[i] = attach_fd(fd, result);
    }
}

static void open_sampling(const struct opener_request *request, struct opener_result *result) {
    for (size_t i = 0; i < request->sampling.n_cpus; i++) {
        union kernel_attr attr = {.words = {0}};
        sampling_attr_init(&attr.fields, &request->sampling);
        attr.fields.read_format |= READ_FORMAT_LOST;
        int fd = perf_open(&attr, request->tid, request->sampling.cpus[i], -1, 0);
        if (fd == -EINVAL) {
            attr.fields.read_format &= ~READ_FORMAT_LOST;
            fd = perf_open(&attr, request->tid, request->sampling.cpus[i], -1, 0);
        }
        result->reply.errors[i] = attach_fd(fd, result);
    }
}

/* With our capability the kernel makes no check of its own. A thread can change its ids, or die and leave its number
 * to another, at any moment: so it is held by its /proc folder, and checked again before the counters leave this
 * process. */
static int open_on_task(struct opener *opener, const struct opener_request *request, int pidfd, int group_fd,
                        struct opener_result *result) {
    const int pid = pidfd_read_pid(pidfd);
    if (pid < 0)
        return pid;
    AUTO_CLOSE int task_fd = task_open(pid, request->tid);
    if (task_fd < 0)
        return task_fd;
    if (pidfd_has_exited(pidfd))
        return -ESRCH;

    const int r = check_task(task_fd, request);
    if (r < 0)
        return r;
    if (request->command == OPENER_SAMPLE)
        open_sampling(request, result);
    else
        open_each(opener, request, request->tid, MAX(request->cpu, -1), group_fd, 0, result);
    return check_task(task_fd, request);
}

static int open_counters(struct opener *opener, const struct opener_request *request, const struct wire_fds *fds,
                         struct opener_result *result) {
    size_t next = 0;
    const int group_fd = request->with & WITH_GROUP ? fds->items[next++] : -1;
    const int cgroup_fd = request->with & WITH_CGROUP ? fds->items[next++] : -1;
    const int pidfd = request->with & WITH_PIDFD ? fds->items[next] : -1;

    if (request->n_attrs > OPEN_AT_ONCE)
        return -EBADMSG;
    if (pidfd >= 0)
        return request->tid > 0 ? open_on_task(opener, request, pidfd, group_fd, result) : -EINVAL;
    if (request->cpu < 0)
        return -EINVAL;
    open_each(opener, request, cgroup_fd, request->cpu, group_fd, cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0, result);
    return 0;
}

static int sample_task(struct opener *opener, const struct opener_request *request, int pidfd,
                       struct opener_result *result) {
    if (!opener_grants(opener, GRANT_SAMPLE))
        return -EFORBIDDEN;
    if (!sampling_is_valid(&request->sampling) || request->tid <= 0)
        return -EINVAL;
    const int r = check_sampled(opener, &request->sampling.event);
    return r < 0 ? r : open_on_task(opener, request, pidfd, -1, result);
}

static int list_tracepoints(struct opener *opener) {
    AUTO(buffer_done) struct buffer lines = {0};
    const int r = find_tracefs(opener) < 0 ? opener->tracefs_fd : tracefs_list(opener->tracefs_fd, &lines);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = memfd_create("tracepoints", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    return pwrite(fd, buffer_text(&lines), lines.length, 0) == (ssize_t)lines.length ? take_fd(&fd) : -ENOSPC;
}

/* Since Linux 7.3 this takes the capability too. A filter is root's own text, and goes to the kernel unparsed. */
static int set_filter(int counter_fd, int filter_fd) {
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", counter_fd);
    char kind[32] = {0}, filter[LONGEST_FILTER + 1] = {0};
    if (readlink(link, kind, sizeof(kind) - 1) < 0 || !streq(kind, "anon_inode:[perf_event]") ||
        fcntl(filter_fd, F_GET_SEALS) < 0)
        return -EBADF;
    if (pread(filter_fd, filter, sizeof(filter), 0) > LONGEST_FILTER)
        return -E2BIG;
    return ioctl(counter_fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0 ? -errno : 0;
}

static int learn_grants(struct opener *opener, const struct grants *grants) {
    if (opener->knows_grants)
        return -EFORBIDDEN;
    opener->knows_grants = true;
    opener->features.granted = *grants;
    return privilege_settle(&opener->features);
}

static int carry_out(struct opener *opener, const void *message, size_t size, const struct wire_fds *fds,
                     struct opener_result *result) {
    struct opener_request request;

    if (size != sizeof(request))
        return -EBADMSG;
    memcpy(&request, message, size);
    if (request.with > WITH_ALL || (size_t)__builtin_popcount(request.with) != fds->count)
        return -EBADMSG;

    switch (request.command) {
    case OPENER_OPEN:
        return open_counters(opener, &request, fds, result);
    case OPENER_PID_OF:
        return request.with == WITH_PIDFD ? pidfd_read_pid(fds->items[0]) : -EBADMSG;
    case OPENER_LIST_TRACEPOINTS:
        return attach_fd(list_tracepoints(opener), result);
    case OPENER_SET_FILTER:
        return request.with == (WITH_GROUP | WITH_FILTER) ? set_filter(fds->items[0], fds->items[1]) : -EBADMSG;
    case OPENER_LOAD_BPF:
        return bpf_load(&request.bpf, &result->fds);
    case OPENER_ASK_BPF:
        return attach_fd(bpf_inventory_answer(request.bpf_question, request.bpf_after_id), result);
    case OPENER_GRANT:
        return learn_grants(opener, &request.grants);
    case OPENER_SAMPLE:
        return request.with == WITH_PIDFD ? sample_task(opener, &request, fds->items[0], result) : -EBADMSG;
    case OPENER_EXIT:
        return -ESHUTDOWN;
    default:
        return -EBADMSG;
    }
}

void opener_handle(struct opener *opener, const void *message, size_t size, const struct wire_fds *fds,
                   struct opener_result *ret) {
    *ret = (struct opener_result){0};
    ret->reply.value = carry_out(opener, message, size, fds, ret);
    if (ret->reply.value < 0)
        wire_fds_done(&ret->fds);
}

void opener_done(struct opener *opener) {
    closep(&opener->tracefs_fd);
    strings_done(&opener->pmus);
    free(TAKE(opener->pmu_types));
}
