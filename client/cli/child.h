/*
 * The command that stat or lease runs. It is forked at once but held before its exec, so that the daemon can get
 * ready, and it then finds descriptors, signal mask and dispositions as they were given to perfcount.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "common/error.h"

/* stat and lease keep the lower statuses for their command, as env and timeout do. */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

/* For struct command's fail. */
int report_own_failure(const char *message);

/* The signals that would end perfcount, held back so that it can pass them on and still report. Zeroed, it holds none.
 */
struct signals {
    bool held;
    /* Readable when one has come. */
    int fd;
    sigset_t mask_before;
    /* Ctrl-C has been pressed. */
    bool interrupted;
};

/* Does nothing the second time. They stay blocked until the program ends. */
int signals_hold(struct signals *signals, struct error *error);
void signals_done(struct signals *signals);

/*
 * For when all has been written. If Ctrl-C ended the command, as STATUS tells, it now ends perfcount too: a shell
 * leaves a loop or a script only for a child that died of the signal. Otherwise this returns STATUS.
 */
int signals_finish(struct signals *signals, int status);

/* A zeroed one is no process. */
struct child {
    pid_t pid;
    /* Readable once it has exited. */
    int pidfd;
    int gate;
    const char *name;
    bool released;
    /* SIGCHLD was ignored. */
    bool unwaited;
};

/* The file that execvp() would run, or else NAME. The caller frees it. */
char *find_program(const char *name);

int open_pidfd(pid_t pid);

int child_start(struct child *child, char *const *command, const struct signals *signals, struct error *error);
/* Has it take no_new_privs and the name by which it consents to probes. The daemon checks both. */
void child_admit_probes(const struct child *child);
void child_release(struct child *child);
/* After the release. Returns false if its exec has failed, which child_reap() then tells. */
bool child_await_exec(const struct child *child);
/* Whether its exec is still to come. */
bool child_is_starting(const struct child *child);

/* Takes a signal that has come, passes it to CHILD if that has not had it, and tells whether it asks for an end. */
bool child_relay_signal(const struct child *child, struct signals *signals);

/* For one that has exited: whether its exec failed. */
bool child_failed_to_start(const struct child *child);

struct child_end {
    /* As a shell would give it. */
    int status;
    /* Its exec failed, and the user has been told why. */
    bool never_ran;
    int signal;
    struct rusage usage;
};

/* Waits for it. Until then it stays a zombie, which the daemon can still look at. */
struct child_end child_reap(struct child *child);

/* Runs LINE with the shell to its end, passing on signals. Sets *RET_OVER if one of them asked for an end. */
int child_run_shell(const char *line, struct signals *signals, struct child_end *ret, bool *ret_over,
                    struct error *error);

/* One that was never released ends without running anything. */
void child_done(struct child *child);
