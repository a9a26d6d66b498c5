#include "server/opener_client.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/memory.h"
#include "common/number.h"
#include "host/tasks/task.h"
#include "opener/message.h"
#include "runtime/log.h"
#include "server/opener_spawn.h"
#include "server/prober_client.h"

enum {
    REPLY_TIMEOUT_S = 20,
    QUIT_TIMEOUT_MS = 3000,
    LARGEST_TRACEPOINT_LIST = 16 << 20
};

static void exchange(struct opener_client *opener, const struct opener_request *request, const int *fds, size_t n_fds,
                     struct opener_result *ret) {
    *ret = (struct opener_result){.reply.value = -ENOOPENER};
    /* A thread that asks again at once, as a listing in batches does, would get the lock before a waiter has woken. */
    pthread_mutex_lock(&opener->next_in_line);
    pthread_mutex_lock(&opener->lock);
    pthread_mutex_unlock(&opener->next_in_line);
    const ssize_t sent = opener->broken ? -ENOOPENER : wire_send(opener->fd, request, sizeof(*request), fds, n_fds);
    if (sent == -ETOOMANYREFS)
        ret->reply.value = -EMFILE;
    /* A late reply would be taken for the next request's, so a timeout ends the daemon, as the opener's death does. */
    if (sent >= 0 && wire_receive(opener->fd, &ret->reply, sizeof(ret->reply), 0, &ret->fds) != sizeof(ret->reply)) {
        opener->broken = true;
        kill(getpid(), SIGCHLD);
    }
    pthread_mutex_unlock(&opener->lock);
}

/* Returns the reply's value, or its descriptor if WANTS_FD. */
static int ask(struct opener_client *opener, const struct opener_request *request, const int *fds, size_t n_fds,
               bool wants_fd) {
    struct opener_result result;
    exchange(opener, request, fds, n_fds, &result);
    if (result.reply.value < 0 || !wants_fd)
        return result.reply.value;
    return result.fds.count > 0 ? result.fds.items[0] : -EMFILE;
}

static bool is_known_to_lack(const struct opener_client *opener, const struct attr *attr) {
    return opener->features.lacks_generic && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE);
}

/* The descriptor or the error of the INDEXth event asked for. *TAKEN counts the descriptors handed out. */
static int take_opened(const struct opener_result *result, size_t index, size_t *taken) {
    const int r = result->reply.value < 0 ? result->reply.value : result->reply.errors[index];
    /* At the limit on descriptors, the kernel drops the last ones of a message. */
    return r < 0 ? r : *taken < result->fds.count ? result->fds.items[(*taken)++] : -EMFILE;
}

static void open_counters(struct kernel *kernel, const struct attr *attrs, size_t count, const struct target *target,
                          int group_fd, int *counters) {
    struct opener_client *opener = CONTAINER_OF(kernel, struct opener_client, kernel);
    struct opener_request request = {
        .command = OPENER_OPEN, .cpu = target->cpu, .tid = target->tid, .rights = target->rights};
    for (size_t i = 0; i < count; i++)
        if (!is_known_to_lack(opener, &attrs[i]))
            request.attrs[request.n_attrs++] = attrs[i];

    const int offered[] = {group_fd, target->cgroup_fd, target->pidfd};
    int fds[ARRAY_SIZE(offered)];
    size_t n_fds = 0;
    for (size_t i = 0; i < ARRAY_SIZE(offered); i++)
        if (offered[i] >= 0) {
            request.with |= 1U << i;
            fds[n_fds++] = offered[i];
        }
    struct opener_result result = {0};
    if (request.n_attrs > 0)
        exchange(opener, &request, fds, n_fds, &result);

    for (size_t i = 0, asked = 0, taken = 0; i < count; i++)
        counters[i] = is_known_to_lack(opener, &attrs[i]) ? -ENOENT : take_opened(&result, asked++, &taken);
}

static void open_sampling(struct kernel *kernel, const struct sampling *sampling, const struct target *target,
                          int *fds) {
    const struct opener_request request = {.command = OPENER_SAMPLE,
                                           .with = WITH_PIDFD,
                                           .tid = target->tid,
                                           .rights = target->rights,
                                           .sampling = *sampling};
    struct opener_result result;
    exchange(CONTAINER_OF(kernel, struct opener_client, kernel), &request, &target->pidfd, 1, &result);
    for (size_t i = 0, taken = 0; i < sampling->n_cpus; i++)
        fds[i] = take_opened(&result, i, &taken);
}

static int pid_of(struct kernel *kernel, int pidfd) {
    const int pid = pidfd_read_pid(pidfd);
    if (pid != -EACCES)
        return pid;
    const struct opener_request request = {.command = OPENER_PID_OF, .with = WITH_PIDFD};
    return ask(CONTAINER_OF(kernel, struct opener_client, kernel), &request, &pidfd, 1, false);
}

static ssize_t read_counter(UNUSED struct kernel *kernel, int fd, struct group_values *values, size_t size) {
    const ssize_t n = read(fd, values, size);
    return n < 0 ? -errno : n;
}

static int enable_counter(UNUSED struct kernel *kernel, int fd, bool on) {
    return ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

static int set_filter(struct kernel *kernel, int fd, const char *filter) {
    if (ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) == 0)
        return 0;
    if (errno != EACCES && errno != EPERM)
        return -errno;

    AUTO_CLOSE int text_fd = memfd_create("filter", MFD_CLOEXEC);
    if (text_fd < 0 || write(text_fd, filter, strlen(filter)) != (ssize_t)strlen(filter))
        return -ENOMEM;
    const struct opener_request request = {.command = OPENER_SET_FILTER, .with = WITH_GROUP | WITH_FILTER};
    return ask(CONTAINER_OF(kernel, struct opener_client, kernel), &request, (const int[]){fd, text_fd}, 2, false);
}

static int identify_counter(UNUSED struct kernel *kernel, int fd, uint64_t *ret_id) {
    return ioctl(fd, PERF_EVENT_IOC_ID, ret_id) < 0 ? -errno : 0;
}

static void close_counter(UNUSED struct kernel *kernel, int fd) {
    close(fd);
}

static int load_bpf(struct kernel *kernel, const struct bpf_settings *settings, int fds[static BPF_FD_END]) {
    const struct opener_request request = {.command = OPENER_LOAD_BPF, .bpf = *settings};
    struct opener_result result;
    exchange(CONTAINER_OF(kernel, struct opener_client, kernel), &request, NULL, 0, &result);
    if (result.fds.count != BPF_FD_END) {
        wire_fds_done(&result.fds);
        return result.reply.value < 0 ? result.reply.value : -EMFILE;
    }
    memcpy(fds, result.fds.items, BPF_FD_END * sizeof(*fds));
    return 0;
}

static int ask_bpf(struct kernel *kernel, enum bpf_question question, uint32_t after_id) {
    const struct opener_request request = {
        .command = OPENER_ASK_BPF, .bpf_question = question, .bpf_after_id = after_id};
    return ask(CONTAINER_OF(kernel, struct opener_client, kernel), &request, NULL, 0, true);
}

static int open_uprobe(struct kernel *kernel, const struct target *process, int file_fd, struct uprobe_place place,
                       bool all_threads, struct uprobe_counter *ret) {
    const struct opener_client *opener = CONTAINER_OF(kernel, struct opener_client, kernel);
    return prober_client_open(opener->prober_fd, process, file_fd, place, all_threads, ret);
}

static uint64_t boot_time(UNUSED struct kernel *kernel) {
    return clock_ns(CLOCK_BOOTTIME);
}

/* The two clocks cannot be read at one moment, so the last answer stands for as long as it may be right. */
static int64_t wall_offset(UNUSED struct kernel *kernel) {
    static _Atomic int64_t known;
    const uint64_t before = clock_ns(CLOCK_BOOTTIME), wall = clock_ns(CLOCK_REALTIME);
    const int64_t least = (int64_t)(wall - clock_ns(CLOCK_BOOTTIME)), most = (int64_t)(wall - before);
    const int64_t offset = known, slack = (int64_t)(100 * NS_PER_US);
    if (offset >= least - slack && offset <= most + slack)
        return offset;
    known = least;
    return least;
}

static int load_tracepoints(void *userdata, struct buffer *lines, struct error *error) {
    AUTO_CLOSE int fd = ask(userdata, &(struct opener_request){.command = OPENER_LIST_TRACEPOINTS}, NULL, 0, true);
    if (fd == -ENOENT)
        return error_set(error, fd, "tracefs is not mounted; run: mount -t tracefs tracefs /sys/kernel/tracing");
    if (fd == -EACCES)
        return error_set(error, fd, "perfcountd may not read tracefs; start it as root or with CAP_DAC_READ_SEARCH");
    if (fd == -ENOOPENER)
        return error_set(error, -EIO, "cannot list the tracepoints: the opener did not answer; restart the service");

    const int r = fd < 0 ? fd : buffer_read_all(lines, fd, LARGEST_TRACEPOINT_LIST);
    return r < 0 ? error_set(error, r, "cannot list the tracepoints: %s", strerror(-r)) : 0;
}

struct catalog *opener_client_new_catalog(struct opener_client *opener) {
    return catalog_new(&(struct catalog_options){.root = opener->kernel.root,
                                                 .load_tracepoints = load_tracepoints,
                                                 .userdata = opener,
                                                 .generic_names_pmu = opener->features.generic_names_pmu});
}

/* An upgrade may replace the opener's file between our start and its own. */
static int check_build(int fd, const char *path) {
    char build[64] = {0};
    if (TEMP_FAILURE_RETRY(recv(fd, build, sizeof(build) - 1, 0)) <= 0)
        return log_error(-ECHILD,
                         "cannot start the opener %s: it does not answer as an opener; install perfcount again", path);
    if (!streq(build, opener_build))
        return log_error(-ECHILD,
                         "cannot start the opener %s: it is of build '%s', and the server of build '%s'; start again "
                         "if this was during an upgrade, or else install perfcount again",
                         path, build, opener_build);
    return 0;
}

int opener_client_start(struct opener_client *opener, const char *root, const char *socket_path) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return log_error(-errno, "cannot start the opener: %m");
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = REPLY_TIMEOUT_S}, sizeof(struct timeval));

    AUTO_FREE char *path = NULL;
    const pid_t pid = opener_spawn(theirs, socket_path, &path);
    if (pid < 0)
        return pid;
    closep(&theirs);
    const int r = check_build(ours, path);
    if (r < 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return r;
    }

    *opener = (struct opener_client){
        .kernel = {.root = root,
                   .open = open_counters,
                   .open_sampling = open_sampling,
                   .read = read_counter,
                   .enable = enable_counter,
                   .set_filter = set_filter,
                   .identify = identify_counter,
                   .close = close_counter,
                   .pid_of = pid_of,
                   .load_bpf = load_bpf,
                   .ask_bpf = ask_bpf,
                   .open_uprobe = open_uprobe,
                   .read_uprobe = prober_client_read,
                   .now = boot_time,
                   .wall_offset = wall_offset},
        .path = TAKE(path),
        .pid = pid,
        .fd = take_fd(&ours),
        .prober_fd = -1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .next_in_line = PTHREAD_MUTEX_INITIALIZER,
    };
    return 0;
}

int opener_client_await_features(struct opener_client *opener) {
    if (TEMP_FAILURE_RETRY(recv(opener->fd, &opener->features, sizeof(opener->features), 0)) !=
        sizeof(opener->features))
        return log_error(-ECHILD, "cannot start the opener %s: it ended or hung while probing the kernel",
                         opener->path);
    features_read_files(&opener->features, "");
    return 0;
}

int opener_client_grant(struct opener_client *opener, const struct grants *grants) {
    struct opener_result result;
    exchange(opener, &(struct opener_request){.command = OPENER_GRANT, .grants = *grants}, NULL, 0, &result);
    const int r = result.reply.value;
    if (r < 0)
        return log_error(r, "cannot tell the opener what Sample= and Probe= admit: %s", strerror(-r));
    opener->features.granted = *grants;
    opener->prober_fd = result.fds.count > 0 ? result.fds.items[0] : -1;
    return 0;
}

enum opener_health opener_client_health(struct opener_client *opener) {
    /* A dying process closes its socket a moment before its status can be had. */
    const bool dying = opener->broken && poll(&(struct pollfd){.fd = opener->fd}, 1, 0) > 0;
    if (opener->pid > 0 && waitpid(opener->pid, &opener->status, dying ? 0 : WNOHANG) == opener->pid)
        opener->pid = 0;
    if (opener->pid == 0)
        return opener->status == 0 ? OPENER_QUIT : OPENER_FAILED;
    if (opener->broken)
        return OPENER_FAILED;

    siginfo_t stopped = {0};
    waitid(P_PID, (id_t)opener->pid, &stopped, WSTOPPED | WNOHANG | WNOWAIT);
    return stopped.si_pid != 0 ? OPENER_STOPPED : OPENER_RUNS;
}

void opener_client_stop(struct opener_client *opener) {
    if (!opener->kernel.open)
        return;

    if (opener->pid > 0) {
        AUTO_CLOSE int pidfd = pidfd_new(opener->pid);
        wire_send(opener->fd, &(struct opener_request){.command = OPENER_EXIT}, sizeof(struct opener_request), NULL, 0);
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, QUIT_TIMEOUT_MS));
        opener_client_health(opener);
    }
    closep(&opener->fd);
    closep(&opener->prober_fd);
    free(TAKE(opener->path));
}
