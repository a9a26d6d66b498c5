/* Decides whether the file that is at a path now is the one that was mapped then. */
#pragma once

#include "client/report/recording/record.h"

struct provenance {
    /* From the map's record, and from the file as it is. */
    struct file_identity then, now;
    /* From the recording's table, which was made from the paths when the recording ended. May be NULL. */
    const struct build_id *listed;
    /* When the file's inode last changed, and when the recording was made. The last two are 0 if not known. */
    uint64_t changed_ns, started_ns, ended_ns;
};

/* NULL if it is the same. Otherwise, how it is known to differ. */
const char *provenance_difference(const struct provenance *provenance);
