/* Subordinate uids, from subuid(5). A user can run as any uid of their range, so the range has one quota. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct subuids {
    struct subuid_range {
        uid_t first, last;
        char *owner; /* a name or a number */
    } *ranges;
    size_t count;
};

/* A file that cannot be read has no ranges, and a line that makes no sense is none. */
void subuids_read(struct subuids *ret, const char *root);
void subuids_done(struct subuids *subuids);

/* The first uid of the range that holds UID, or else UID itself. */
uid_t subuids_payer(const struct subuids *subuids, uid_t uid);
/* Whether COUNT uids from FIRST on lie in one range of USER's. It may block on the name service. */
bool subuids_belong_to(const struct subuids *subuids, uid_t first, uid_t count, uid_t user);
