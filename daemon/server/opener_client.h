/* The server's side of the opener: the real struct kernel. Threads take turns at it, one request at a time. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "events/catalog.h"
#include "host/kernel.h"
#include "host/kernel_features.h"

struct opener_client {
    struct kernel kernel;
    struct features features;
    char *path; /* of its program */
    pid_t pid;  /* 0 once reaped */
    int fd;
    int prober_fd; /* or -1 */
    int status;    /* as waitpid() gave it */
    pthread_mutex_t lock, next_in_line;
    atomic_bool broken; /* the opener gave no reply, and SIGCHLD was raised to say so */
};

/* Starts the opener, which takes our privileges along, and checks that it is of this build. It keeps our uid, so on a
 * clean end it removes SOCKET_PATH, unless that is NULL. Logs what went wrong. */
int opener_client_start(struct opener_client *opener, const char *root, const char *socket_path);
/* Waits for the opener's probe, which must come before any request. Logs what went wrong. */
int opener_client_await_features(struct opener_client *opener);
/* Tells the opener what Sample= and Probe= admit, for as long as it runs. Logs what went wrong. */
int opener_client_grant(struct opener_client *opener, const struct grants *grants);
/* Tells the opener to end, and waits a little for that. Accepts a client that is still zeroed. */
void opener_client_stop(struct opener_client *opener);

enum opener_health {
    OPENER_RUNS,
    OPENER_STOPPED,
    OPENER_QUIT,
    OPENER_FAILED
};

enum opener_health opener_client_health(struct opener_client *opener);

/* A catalog that has its tracepoints from the opener. */
struct catalog *opener_client_new_catalog(struct opener_client *opener);
