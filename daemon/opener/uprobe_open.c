#include "opener/uprobe_open.h"

#include <sys/ioctl.h>

#include "common/memory.h"
#include "common/names/probe_name.h"
#include "host/hardware/pmu_traits.h"
#include "host/kernel.h"
#include "host/sysfs.h"
#include "host/tasks/user_namespace.h"
#include "opener/syscall.h"

enum {
    SEMAPHORE_SHIFT = 32
};

/* The kernel leaves a probe in place over a setuid exec, and under no_new_privs, which cannot be undone, there is none.
 */
static int check_task(int task_fd, pid_t pid, const struct task_rights *rights) {
    struct task_status status = {0};
    struct task_times times = {0};
    AUTO(user_namespace_done) struct user_namespace space = {0};
    int r = task_read_times(pid, &times);
    if (r == 0)
        r = task_read_status(task_fd, &status);
    if (r == 0 && rights->uid != 0)
        r = user_namespace_read(task_fd, &space);
    if (r < 0 || status.zombie)
        return r ?: -ESRCH;
    if (task_rights_refusal(rights, &status, space.digest))
        return -ENOTOWNER;
    const bool consents = streq(status.name, PROBE_CONSENT) && !times.has_executed && status.n_threads == 1;
    return consents && status.no_new_privs ? 0 : -ENOTHELD;
}

static int create_map(void) {
    union bpf_attr attr;
    bpf_attr_clear(&attr)->map_type = BPF_MAP_TYPE_ARRAY;
    attr.key_size = sizeof(uint32_t);
    attr.value_size = sizeof(uint64_t);
    attr.max_entries = 1;
    strcpy(attr.map_name, "perfcount_hits");
    return call_bpf(BPF_MAP_CREATE, &attr);
}

/* The kernel runs it for each hit in the task's memory, whether or not the counter has started. So it leaves the main
 * thread to the counter, which knows to wait for the exec, and counts only the threads that come after that. */
static int load_program(int map_fd) {
    const struct bpf_insn program[] = {
        /* code, destination, source, offset, immediate */
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_pid_tgid},
        {BPF_ALU | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0}, /* r1 = the thread */
        {BPF_ALU64 | BPF_RSH | BPF_K, BPF_REG_0, 0, 0, 32},      /* r0 = the process */
        {BPF_JMP | BPF_JNE | BPF_X, BPF_REG_0, BPF_REG_1, 2, 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1}, /* the same: pass the hit on */
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
        {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, map_fd}, /* r1 = &count, in two words */
        {0, 0, 0, 0, 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, 0, 0, 1},
        {BPF_STX | BPF_DW | BPF_XADD, BPF_REG_1, BPF_REG_2, 0, 0}, /* *r1 += 1, atomically */
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    union bpf_attr attr;
    bpf_attr_clear(&attr)->prog_type = BPF_PROG_TYPE_KPROBE;
    attr.insns = (uintptr_t)program;
    attr.insn_cnt = ARRAY_SIZE(program);
    attr.license = (uintptr_t)"MIT";
    strcpy(attr.prog_name, "perfcount_probe");
    return call_bpf(BPF_PROG_LOAD, &attr);
}

/* A probe that itself waits for the exec is put in only then, and silently left out if its instruction cannot be
 * probed. So it is enabled, in a group whose leader waits. */
static int open_leader(pid_t pid) {
    union kernel_attr attr;
    kernel_attr_init(&attr, &(struct attr){.type = PERF_TYPE_SOFTWARE,
                                           .flags = ATTR_DISABLED | ATTR_ENABLE_ON_EXEC,
                                           .config = PERF_COUNT_SW_DUMMY});
    return perf_open(&attr, pid, -1, -1, 0);
}

/* Never inherited: the kernel would look for the capability and the path in the task that forks, and fail its fork. */
static int open_counter(struct uprobe_place place, pid_t pid, int file_fd, int leader_fd) {
    const int64_t type = sysfs_read_int("", -1, PMU_DIRECTORY "/uprobe/type");
    if (type < 0)
        return -ENODEV;

    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file_fd);
    union kernel_attr attr;
    kernel_attr_init(&attr, &(struct attr){.type = (uint32_t)type,
                                           .config = place.semaphore << SEMAPHORE_SHIFT,
                                           .config1 = (uintptr_t)path,
                                           .config2 = place.offset});
    return perf_open(&attr, pid, -1, leader_fd, 0);
}

static int open_counters(const struct prober_request *request, pid_t pid, int file_fd, struct wire_fds *counters) {
    AUTO_CLOSE int map_fd = request->all_threads ? create_map() : -1;
    AUTO_CLOSE int program_fd = map_fd < 0 ? map_fd : load_program(map_fd);
    if (request->all_threads && program_fd < 0)
        return program_fd == -EINVAL ? -ENOSYS : program_fd;

    AUTO_CLOSE int leader_fd = open_leader(pid);
    const int fd = leader_fd < 0 ? leader_fd : open_counter(request->place, pid, file_fd, leader_fd);
    if (fd < 0)
        return fd;
    counters->items[counters->count++] = take_fd(&leader_fd);
    counters->items[counters->count++] = fd;
    if (!request->all_threads)
        return 0;
    counters->items[counters->count++] = take_fd(&map_fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ? -errno : 0;
}

int uprobe_open(const struct prober_request *request, int pidfd, int file_fd, struct wire_fds *counters) {
    const int pid = pidfd_read_pid(pidfd);
    if (pid < 0)
        return pid;
    AUTO_CLOSE int task_fd = task_open(pid, pid);
    if (task_fd < 0 || pidfd_has_exited(pidfd))
        return MIN(task_fd, 0) ?: -ESRCH;

    int r = check_task(task_fd, pid, &request->rights);
    if (r == 0 && (request->place.semaphore > UINT32_MAX || uprobe_file_refusal(file_fd, task_fd)))
        r = -EFORBIDDEN;
    if (r == 0)
        r = open_counters(request, pid, file_fd, counters);
    /* It may have died meanwhile, and left its number to another. */
    return r < 0 ? r : check_task(task_fd, pid, &request->rights);
}
