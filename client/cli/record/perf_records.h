/* Putting perf.data's records and strings into a buffer. */
#pragma once

#include "common/buffer.h"
#include "common/perf_data.h"

/* Starts a record, and returns where. What is added after it is its content, until record_close(). */
size_t record_open(struct buffer *out, uint32_t type, uint16_t misc);
void record_close(struct buffer *out, size_t start);

/* Adds TEXT, and NULs up to a multiple of ALIGN. */
void record_add_padded(struct buffer *out, const char *text, size_t align);

static inline void record_add_32(struct buffer *out, uint32_t value) {
    buffer_add(out, &value, sizeof(value));
}

static inline void record_add_64(struct buffer *out, uint64_t value) {
    buffer_add(out, &value, sizeof(value));
}

/* PERF_RECORD_MMAP2, up to its path. */
struct mapping_fields {
    uint32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
};
