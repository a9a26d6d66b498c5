#include "host/tasks/task.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/memory.h"
#include "common/number.h"
#include "host/sysfs.h"

/* Fields of /proc/PID/stat, counted from the one after the state. */
enum {
    STAT_FLAGS = 5,
    STAT_MINOR_FAULTS,
    STAT_CHILDREN_MINOR_FAULTS,
    STAT_SYSTEM = 11,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_STARTED = 18,
    STAT_FIELDS
};

enum {
    MOST_ANCESTORS = 256,
    FLAG_FORKED_WITHOUT_EXEC = 0x40
};

static int gone_or(int error) {
    return error == ENOENT ? -ESRCH : -error;
}

int task_open(pid_t pid, pid_t tid) {
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/task/%d", pid, tid);
    const int fd = sysfs_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    return fd < 0 ? gone_or(errno) : fd;
}

/* Reads up to COUNT numbers from one line, and returns how many it held. */
static size_t take_numbers(const char *text, int base, uint64_t *numbers, size_t count) {
    size_t n = 0;
    for (char *end; text && n < count; text = end) {
        text += strspn(text, " \t");
        if (*text == '\n')
            break;
        numbers[n] = strtoull(text, &end, base);
        if (end == text)
            break;
        n++;
    }
    return n;
}

int task_parse_status(const char *text, uid_t owner, struct task_status *ret) {
    struct task_status status = {0};
    uint64_t tgid, parent = 0, uids[3], gids[3], numbers[TASK_MAX_LEVELS];
    const char *name = sysfs_field(text, "Name"), *state = sysfs_field(text, "State");
    const char *levels = sysfs_field(text, "NSpid");

    if (!name || !state || take_numbers(sysfs_field(text, "Tgid"), 10, &tgid, 1) != 1 ||
        take_numbers(sysfs_field(text, "Uid"), 10, uids, 3) != 3 ||
        take_numbers(sysfs_field(text, "Gid"), 10, gids, 3) != 3 ||
        take_numbers(sysfs_field(text, "CapPrm"), 16, &status.capabilities, 1) != 1)
        return -EBADMSG;

    snprintf(status.name, sizeof(status.name), "%.*s", (int)strcspn(name, "\n"), name);
    status.tgid = (pid_t)tgid;
    take_numbers(sysfs_field(text, "PPid"), 10, &parent, 1);
    status.parent = (pid_t)parent;
    take_numbers(sysfs_field(text, "CapEff"), 16, &status.effective, 1);
    take_numbers(sysfs_field(text, "CapAmb"), 16, &status.ambient, 1);
    for (size_t i = 0; i < 3; i++) {
        status.uids[i] = (uid_t)uids[i];
        status.gids[i] = (gid_t)gids[i];
    }
    /* A task that has let go of its memory is on its way out, and from then on its files are root's. */
    status.zombie = *state == 'Z' || *state == 'X' || (!sysfs_field(text, "VmSize") && status.uids[1] != 0);
    status.asleep = *state != 'R' && *state != 'D';
    uint64_t preemptions = 0;
    take_numbers(sysfs_field(text, "voluntary_ctxt_switches"), 10, &status.switches, 1);
    take_numbers(sysfs_field(text, "nonvoluntary_ctxt_switches"), 10, &preemptions, 1);
    status.switches += preemptions;
    take_numbers(sysfs_field(text, "Threads"), 10, &status.n_threads, 1);
    uint64_t no_new_privs = 0;
    take_numbers(sysfs_field(text, "NoNewPrivs"), 10, &no_new_privs, 1);
    status.no_new_privs = no_new_privs == 1;
    /* /proc shows dumpability only by handing a non-dumpable task's files to root. */
    status.owner = owner;
    status.dumpable = owner == status.uids[1];
    status.n_levels = take_numbers(levels ? levels : sysfs_field(text, "Pid"), 10, numbers, TASK_MAX_LEVELS);
    for (size_t i = 0; i < status.n_levels; i++)
        status.numbers[i] = (pid_t)numbers[i];
    *ret = status;
    return 0;
}

int task_read_status(int task_fd, struct task_status *ret) {
    /* The owner first: a thread that exits between the two looks must seem gone, not non-dumpable. */
    struct stat file;
    if (fstatat(task_fd, "status", &file, 0) < 0)
        return gone_or(errno);
    AUTO_FREE char *text = sysfs_read_at(task_fd, "status");
    return text ? task_parse_status(text, file.st_uid, ret) : gone_or(errno);
}

int task_status_of(pid_t pid, pid_t tid, struct task_status *ret) {
    AUTO_CLOSE int fd = task_open(pid, tid);
    return fd < 0 ? fd : task_read_status(fd, ret);
}

void task_list_ancestors(pid_t pid, struct pids *ret) {
    struct task_status status = {0};
    for (; pid > 0 && ret->count < MOST_ANCESTORS && task_status_of(pid, pid, &status) == 0; pid = status.parent)
        *APPEND(ret->items, ret->count) = pid;
}

int task_read_times(pid_t pid, struct task_times *ret) {
    AUTO_FREE char *text = sysfs_read("", "/proc/%d/stat", pid);
    if (!text)
        return gone_or(errno);

    /* The name may hold anything, so count from its closing bracket: ") S ppid …". */
    const char *rest = strrchr(text, ')');
    uint64_t fields[STAT_FIELDS];
    if (!rest || strlen(rest) < 4 || take_numbers(rest + 4, 10, fields, STAT_FIELDS) != STAT_FIELDS)
        return -EBADMSG;

    const uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    *ret = (struct task_times){.started_ns = fields[STAT_STARTED] * tick_ns,
                               .children_ns = (fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) * tick_ns,
                               .system_ns = (fields[STAT_SYSTEM] + fields[STAT_CHILDREN_SYSTEM]) * tick_ns,
                               .minor_faults = fields[STAT_MINOR_FAULTS] + fields[STAT_CHILDREN_MINOR_FAULTS],
                               .has_reaped = fields[STAT_CHILDREN_MINOR_FAULTS] > 0,
                               .is_reaped = rest[2] == 'X',
                               .has_executed = !(fields[STAT_FLAGS] & FLAG_FORKED_WITHOUT_EXEC)};
    return 0;
}

void pids_done(struct pids *pids) {
    free(pids->items);
    *pids = (struct pids){0};
}

static int compare_pids(const void *a, const void *b) {
    return *(const pid_t *)a - *(const pid_t *)b;
}

void pids_sort(struct pids *pids) {
    if (pids->count > 1)
        qsort(pids->items, pids->count, sizeof(*pids->items), compare_pids);
}

bool pids_contain(const struct pids *pids, pid_t pid) {
    return pids->count > 0 && bsearch(&pid, pids->items, pids->count, sizeof(pid), compare_pids);
}

static int list_numbers(const char *path, struct pids *ret) {
    DIR *dir = sysfs_open_folder(path);
    if (!dir)
        return gone_or(errno);

    struct pids pids = {0};
    uint64_t number;
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (parse_uint(entry->d_name, &number) == 0)
            *APPEND(pids.items, pids.count) = (pid_t)number;
    closedir(dir);
    pids_sort(&pids);
    *ret = pids;
    return 0;
}

int task_list_threads(pid_t pid, struct pids *ret) {
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    return list_numbers(path, ret);
}

bool task_has_other_threads(pid_t pid, const struct pids *threads) {
    AUTO(pids_done) struct pids now = {0};
    task_list_threads(pid, &now);
    for (size_t i = 0; i < now.count; i++)
        if (!pids_contain(threads, now.items[i]))
            return true;
    return false;
}

int task_list_processes(struct pids *ret) {
    return list_numbers("/proc", ret);
}

int pidfd_new(pid_t pid) {
    const int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? sysfs_note_failure(errno) : fd;
}

bool pidfd_is_one(int fd) {
    return syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0) == 0 || errno != EBADF;
}

int pidfd_read_pid(int pidfd) {
    AUTO_FREE char *info = sysfs_read("", "/proc/self/fdinfo/%d", pidfd);
    if (!info)
        return errno == ENOENT ? -EBADF : -errno;
    const char *field = sysfs_field(info, "Pid");
    if (!field)
        return -EBADF;
    /* -1 once it is reaped, and 0 if it lives in a namespace that we cannot see into. */
    const long pid = strtol(field, NULL, 10);
    return pid > 0 ? (int)pid : -ESRCH;
}

bool pidfd_has_exited(int pidfd) {
    struct pollfd watch = {.fd = pidfd, .events = POLLIN};
    return poll(&watch, 1, 0) > 0;
}
