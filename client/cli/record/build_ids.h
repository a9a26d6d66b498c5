/* The build id of each file that is mapped as code, read as soon as it is, so that a report can tell if it has changed.
 */
#pragma once

#include "common/buffer.h"

/* A zeroed one is empty. */
struct build_ids {
    void *paths; /* a tree of those that have been looked at */
};

/* Takes a whole PERF_RECORD_MMAP2. For a new file with an id, it adds a struct perf_data_build_id to OUT. */
void build_ids_note(struct build_ids *ids, const char *record, size_t size, struct buffer *out);
void build_ids_done(struct build_ids *ids);
