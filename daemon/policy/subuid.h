/* Subordinate uids, from subuid(5). A user can run as any uid of their range, so the range has one quota. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct subuids {
    struct subuid_range {
        uid_t first, last;
    } * ranges;
    size_t count;
};

/* A file that cannot be read has no ranges, and a line that makes no sense is none. */
void subuids_read(struct subuids *ret, const char *root);
void subuids_done(struct subuids *subuids);

/* The first uid of the range that holds UID, or else UID itself. */
uid_t subuids_payer(const struct subuids *subuids, uid_t uid);
