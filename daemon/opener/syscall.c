#include "opener/syscall.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void kernel_attr_init(union kernel_attr *ret, const struct attr *attr) {
    memset(ret, 0, sizeof(*ret));
    struct perf_event_attr *fields = &ret->fields;

    /* The shortest form that holds what is asked, so that a kernel is never shown fields that it lacks. */
    fields->size = attr->config3 ? SIZE_WITH_CONFIG3 : PERF_ATTR_SIZE_VER1;
    fields->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    fields->type = attr->type;
    fields->config = attr->config;
    fields->config1 = attr->config1;
    fields->config2 = attr->config2;
    ret->words[CONFIG3_WORD] = attr->config3;
    fields->bp_type = attr->bp_type;
    fields->precise_ip = attr->precise_ip & 3;
    fields->exclude_user = !!(attr->flags & ATTR_EXCLUDE_USER);
    fields->exclude_kernel = !!(attr->flags & ATTR_EXCLUDE_KERNEL);
    fields->exclude_hv = !!(attr->flags & ATTR_EXCLUDE_HV);
    fields->exclude_idle = !!(attr->flags & ATTR_EXCLUDE_IDLE);
    fields->exclude_host = !!(attr->flags & ATTR_EXCLUDE_HOST);
    fields->exclude_guest = !!(attr->flags & ATTR_EXCLUDE_GUEST);
    fields->pinned = !!(attr->flags & ATTR_PINNED);
    fields->exclusive = !!(attr->flags & ATTR_EXCLUSIVE);
    fields->inherit = !!(attr->flags & ATTR_INHERIT);
    fields->inherit_thread = !!(attr->flags & ATTR_INHERIT_THREAD);
    fields->disabled = !!(attr->flags & ATTR_DISABLED);
    fields->enable_on_exec = !!(attr->flags & ATTR_ENABLE_ON_EXEC);
}

int perf_open(union kernel_attr *attr, pid_t pid, int cpu, int group_fd, unsigned long flags) {
    /* Taking a CPU offline dissolves its groups, and a sibling with PERF_FORMAT_GROUP would then read its leader's
     * value in place of its own. */
    if (group_fd >= 0)
        attr->fields.read_format &= ~(uint64_t)PERF_FORMAT_GROUP;
    const int fd = (int)syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

union bpf_attr *bpf_attr_clear(union bpf_attr *attr) {
    return memset(attr, 0, sizeof(*attr));
}

int call_bpf(enum bpf_cmd command, union bpf_attr *attr) {
    const int r = (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
    return r < 0 ? -errno : r;
}
