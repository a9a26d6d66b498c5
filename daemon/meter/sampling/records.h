/*
 * The records that the kernel writes to a ring, for the attrs of host/sampling.h. Nothing is passed on unless its type
 * is known and each of its parts fits. These functions make no system calls.
 */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"
#include "host/sampling.h"

enum record_kind {
    RECORD_SAMPLE,
    RECORD_NOT_USER_MODE, /* a sample that may hold a kernel address */
    RECORD_DETAIL,        /* a task's mapping or name */
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_LOST,
    RECORD_THROTTLE,
    RECORD_OTHER,
};

/* What every record ends with, but a sample. */
struct record_origin {
    pid_t pid, tid;
    uint64_t time, id;
};

struct sample_record {
    enum record_kind kind;
    size_t size;
    struct record_origin origin; /* for a fork, the task is the parent */
    uint64_t n_lost;
    size_t stack_offset; /* of the stack's size, or 0 if it has no stack */
    size_t stack_used;
};

/* Parses the record at the start of DATA, which holds AVAILABLE bytes. -EBADMSG. */
int sample_record_parse(const char *data, size_t available, const struct sample_format *format,
                        struct sample_record *ret);

/* Writes the record at FROM to TO, which may overlap it from below, with ID as its event's. Returns its new size, which
 * is no larger. */
size_t sample_record_move(const struct sample_record *record, const char *from, char *to, uint64_t id);

/* TYPE is PERF_RECORD_LOST, or PERF_RECORD_LOST_SAMPLES for the total at the end. */
void sample_records_add_lost(struct buffer *out, uint32_t type, uint64_t count, const struct record_origin *origin);
/* A record with no content. */
void sample_records_add_mark(struct buffer *out, uint32_t type);
void sample_records_add_attr(struct buffer *out, const struct sampling *sampling, uint64_t id);
