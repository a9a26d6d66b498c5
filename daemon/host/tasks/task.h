/* Processes and threads, as /proc tells of them. Always the running machine's: no root goes before these paths. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    TASK_MAX_LEVELS = 33
};

struct task_status {
    char name[64];
    pid_t tgid, parent;
    uid_t uids[3]; /* real, effective, saved */
    gid_t gids[3];
    uint64_t capabilities; /* permitted */
    uint64_t effective, ambient;
    uid_t owner; /* of its files */
    bool dumpable;
    bool no_new_privs;
    bool zombie;
    bool asleep; /* or stopped, or dead: not running, and not in the middle of a clone() */
    uint64_t switches;
    uint64_t n_threads;
    pid_t numbers[TASK_MAX_LEVELS]; /* its tid in each pid namespace, ours first */
    size_t n_levels;
};

/* A descriptor of the thread's folder. It never comes to name another thread, even when the number is reused. */
int task_open(pid_t pid, pid_t tid);
/* -ESRCH once the thread is gone. */
int task_read_status(int task_fd, struct task_status *ret);
int task_status_of(pid_t pid, pid_t tid, struct task_status *ret);
/* OWNER is the owner of the status file. -EBADMSG if a field that the access rule needs is missing. */
int task_parse_status(const char *text, uid_t owner, struct task_status *ret);

struct task_times {
    uint64_t started_ns;              /* CLOCK_BOOTTIME, rounded down to a clock tick */
    uint64_t children_ns;             /* the CPU time of the children that it waited for */
    uint64_t system_ns, minor_faults; /* with theirs */
    bool has_reaped;
    bool is_reaped;    /* its parent is taking over its times */
    bool has_executed; /* since it was forked */
};

int task_read_times(pid_t pid, struct task_times *ret);

/* Sorted. */
struct pids {
    pid_t *items;
    size_t count;
};

void pids_done(struct pids *pids);
void pids_sort(struct pids *pids);
bool pids_contain(const struct pids *pids, pid_t pid);
int task_list_threads(pid_t pid, struct pids *ret);
/* Whether the process has a thread that is not among THREADS. */
bool task_has_other_threads(pid_t pid, const struct pids *threads);
int task_list_processes(struct pids *ret);
/* PID, then its parent, and so on: not sorted. */
void task_list_ancestors(pid_t pid, struct pids *ret);

int pidfd_new(pid_t pid);
/* Safe on any descriptor: it asks nothing of a file system, which a client might control. */
bool pidfd_is_one(int fd);
/* -ESRCH once it is gone, -EBADF if it is no pidfd, and -EACCES where a non-dumpable process may not look. */
int pidfd_read_pid(int pidfd);
/* Whether every thread of the process has exited. */
bool pidfd_has_exited(int pidfd);
