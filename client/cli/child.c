#include "client/cli/child.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client/lib/environment.h"
#include "client/ui/output.h"
#include "common/memory.h"
#include "common/names/probe_name.h"

/* What comes through the gate, other than the NUL that releases the command. */
#define ADMIT_PROBES "p"

int report_own_failure(const char *message) {
    output_notice("%s", message);
    return EXIT_OWN_FAILURE;
}

static bool is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static const int ending[] = {SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGHUP};
static bool has_taken_an_end;

static bool end_is_asked(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
        if (sigismember(&pending, ending[i]))
            return true;
    return has_taken_an_end;
}

int signals_hold(struct signals *signals, struct error *error) {
    if (signals->held)
        return 0;

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
        sigaddset(&set, ending[i]);
    /* A blocked signal is queued even if it is ignored, which would undo nohup. */
    if (is_ignored(SIGHUP))
        sigdelset(&set, SIGHUP);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return error_set(error, -EIO, "cannot watch for signals: %m");

    /* A closed pipe under the report must not kill us before we return the command's status. */
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, &signals->mask_before);
    signals->held = true;
    output_watch_for_end(end_is_asked);
    return 0;
}

void signals_done(struct signals *signals) {
    if (signals->held)
        closep(&signals->fd);
}

int signals_finish(struct signals *signals, int status) {
    if (status != EXIT_SIGNALLED + SIGINT)
        return status;
    while (child_relay_signal(&(struct child){0}, signals))
        continue;
    if (signals->interrupted) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGINT);
        sigprocmask(SIG_UNBLOCK, &set, NULL);
        raise(SIGINT);
    }
    return status;
}

char *find_program(const char *name) {
    AUTO_FREE char *folders = xstrdup(environment_value("PATH") ?: "/bin:/usr/bin");
    for (char *rest = folders; rest && !strchr(name, '/');) {
        const char *folder = strsep(&rest, ":");
        AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);
        struct stat about;
        if (stat(path, &about) == 0 && S_ISREG(about.st_mode) && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return xstrdup(name);
}

int open_pidfd(pid_t pid) {
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

__attribute__((noreturn)) static void run_when_released(int gate, char *const *command) {
    char go;
    do {
        if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
            _exit(EXIT_OWN_FAILURE);
        if (go == *ADMIT_PROBES) {
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_NAME, PROBE_CONSENT);
            send(gate, &go, 1, MSG_NOSIGNAL);
        }
    } while (go);
    execvp(command[0], command);
    const int cause = errno;
    send(gate, &cause, sizeof(cause), MSG_NOSIGNAL);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_start(struct child *child, char *const *command, const struct signals *signals, struct error *error) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(error, -EIO, "cannot start '%s': %m", command[0]);
    AUTO_CLOSE int ours = pair[0];
    AUTO_CLOSE int theirs = pair[1];

    /* With SIGCHLD ignored the kernel would reap the child, status and all. child_reap() puts it back. */
    const bool unwaited = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    const pid_t pid = fork();
    if (pid < 0)
        return error_set(error, -EIO, "cannot start '%s': %m", command[0]);
    if (pid == 0) {
        close(ours);
        if (unwaited)
            signal(SIGCHLD, SIG_IGN);
        if (signals->held)
            sigprocmask(SIG_SETMASK, &signals->mask_before, NULL);
        run_when_released(theirs, command);
    }

    *child = (struct child){.pid = pid, .gate = take_fd(&ours), .name = command[0], .unwaited = unwaited};
    child->pidfd = open_pidfd(pid);
    return child->pidfd < 0 ? error_set(error, -EIO, "cannot get a pidfd for '%s': %m", command[0]) : 0;
}

void child_admit_probes(const struct child *child) {
    char done;
    if (send(child->gate, ADMIT_PROBES, 1, MSG_NOSIGNAL) == 1)
        TEMP_FAILURE_RETRY(recv(child->gate, &done, 1, 0));
}

void child_release(struct child *child) {
    send(child->gate, "", 1, MSG_NOSIGNAL);
    child->released = true;
}

bool child_await_exec(const struct child *child) {
    char byte;
    return TEMP_FAILURE_RETRY(recv(child->gate, &byte, 1, MSG_PEEK)) != 1;
}

bool child_is_starting(const struct child *child) {
    char byte;
    return child->pid > 0 && recv(child->gate, &byte, 1, MSG_DONTWAIT | MSG_PEEK) < 0 && errno == EAGAIN;
}

bool child_relay_signal(const struct child *child, struct signals *signals) {
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
        return false;

    /* A terminal signals the whole process group, except that its hang-up goes to the session's leader alone. */
    const int number = (int)info.ssi_signo;
    const bool to_leader = number == SIGHUP && getsid(0) == getpid();
    const bool to_group = info.ssi_code == SI_KERNEL && number != SIGALRM && !to_leader;
    signals->interrupted |= to_group && number == SIGINT;
    if (child->pid > 0 && !to_group && (pid_t)info.ssi_pid != child->pid)
        kill(child->pid, number);
    const bool is_an_end = child->pid == 0 || (number != SIGUSR1 && number != SIGUSR2);
    has_taken_an_end |= is_an_end;
    return is_an_end;
}

bool child_failed_to_start(const struct child *child) {
    int cause;
    return recv(child->gate, &cause, sizeof(cause), MSG_DONTWAIT | MSG_PEEK) == sizeof(cause);
}

struct child_end child_reap(struct child *child) {
    struct child_end end = {0};
    int status = 0, cause;
    TEMP_FAILURE_RETRY(wait4(child->pid, &status, 0, &end.usage));
    end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    end.status = end.signal ? EXIT_SIGNALLED + end.signal : WEXITSTATUS(status);

    end.never_ran = recv(child->gate, &cause, sizeof(cause), MSG_DONTWAIT) == sizeof(cause);
    if (end.never_ran)
        output_notice("cannot run '%s': %s", child->name,
                      cause == ENOENT && !strchr(child->name, '/') ? "command not found" : strerror(cause));

    if (child->unwaited)
        signal(SIGCHLD, SIG_IGN);
    closep(&child->gate);
    closep(&child->pidfd);
    *child = (struct child){0};
    return end;
}

int child_run_shell(const char *line, struct signals *signals, struct child_end *ret, bool *ret_over,
                    struct error *error) {
    char *const command[] = {(char *)"/bin/sh", (char *)"-c", (char *)line, NULL};
    AUTO(child_done) struct child child = {0};
    const int r = child_start(&child, command, signals, error);
    if (r < 0)
        return r;

    child_release(&child);
    struct pollfd watched[] = {{child.pidfd, POLLIN}, {signals->fd, POLLIN}};
    while (!watched[0].revents)
        if (poll(watched, ARRAY_SIZE(watched), -1) > 0 && watched[1].revents)
            *ret_over |= child_relay_signal(&child, signals);
    *ret = child_reap(&child);
    return 0;
}

void child_done(struct child *child) {
    if (child->pid == 0)
        return;
    if (!child->released)
        shutdown(child->gate, SHUT_WR);
    child_reap(child);
}
