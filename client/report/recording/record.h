/* The kernel's records, checked and turned into our own types. A decoded one borrows from the bytes that it came from.
 */
#pragma once

#include "client/report/session.h"

/* What perf puts in place of a pid in the maps of the kernel. */
#define KERNEL_PID UINT32_MAX

enum record_kind {
    RECORD_OTHER,
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_NAME,
    RECORD_FORK,
    RECORD_LOSS,
    RECORD_KERNEL_SYMBOL,
};

enum privilege {
    PRIVILEGE_USER,
    PRIVILEGE_KERNEL,
    /* A guest or a hypervisor, whose addresses mean nothing here. */
    PRIVILEGE_FOREIGN,
};

struct sample {
    enum privilege privilege;
    uint64_t ip, period;
    /* Addresses and PERF_CONTEXT_ marks, from the innermost frame out. */
    struct cursor chain;
    /* The user's 64-bit registers that the event's mask names, and the memory from the stack pointer up. */
    struct cursor registers, stack;
};

/* How a file was known when it was mapped. What the record lacks is zero. */
struct file_identity {
    struct build_id build_id;
    uint64_t inode, generation;
};

struct map_change {
    uint64_t start, length, offset;
    const char *path;
    struct file_identity identity;
};

struct name_change {
    const char *name;
    bool is_exec;
};

struct task_birth {
    uint32_t parent_pid, parent_tid;
    /* Made up for a task that was running already, whose maps follow. */
    bool is_synthetic;
};

struct loss {
    uint64_t count;
    /* From PERF_RECORD_LOST_SAMPLES, in which a recorder repeats the sum of all losses when it ends. */
    bool is_sum;
};

struct record {
    enum record_kind kind;
    const struct recorded_event *event;
    /* 0 if it has none. */
    uint64_t time;
    uint32_t pid, tid;
    union {
        struct sample sample;
        /* For a kernel symbol too, whose name is the path. */
        struct map_change map;
        struct name_change name;
        struct task_birth birth;
        struct loss loss;
    };
};

/* BYTES hold one record, with its header. False if it is malformed, or of no event of the recording. */
bool record_decode(const struct session *session, struct cursor bytes, struct record *ret);
