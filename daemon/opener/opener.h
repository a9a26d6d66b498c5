/* Checks and carries out the server's requests. The server is trusted to name its client truly, and for nothing else.
 */
#pragma once

#include "common/text.h"
#include "opener/message.h"

struct opener {
    struct features features;
    bool knows_grants;   /* features.granted is final; until then it admits nobody */
    int tracefs_fd;      /* or a negative errno */
    struct strings pmus; /* as last listed */
    int64_t *pmu_types;  /* of each of those */
};

static inline bool opener_grants(const struct opener *opener, enum grant grant) {
    return opener->features.granted.admits[grant] != ADMIT_NOBODY;
}

void opener_done(struct opener *opener);

/* Handles one message, of any size and content. The caller closes both FDS and the descriptors in RET. */
void opener_handle(struct opener *opener, const void *message, size_t size, const struct wire_fds *fds,
                   struct opener_result *ret);
