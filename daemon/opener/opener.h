/* The privileged process. It trusts the server to name the caller truly, and for nothing else. */
#pragma once

#include "common/text.h"
#include "common/wire.h"
#include "opener/message.h"
#include "opener/probe.h"

struct opener {
    struct features features;
    int tracefs_fd; /* or a negative errno */
    struct strings pmus;
    int64_t *pmu_types;
};

void opener_done(struct opener *opener);

/* Drops privilege, probes, and serves SOCKET_FD. Returns 0 when told to end, and a negative errno if the server died.
 */
int opener_run(int socket_fd);

struct outcome {
    struct answer answer;
    struct wire_fds fds; /* the caller's to close */
};

/* Answers one message, of any size and content. Its descriptors stay the caller's. */
void opener_answer(struct opener *opener, const void *message, size_t size, const struct wire_fds *fds,
                   struct outcome *ret);
