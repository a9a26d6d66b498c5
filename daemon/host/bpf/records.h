/*
 * What the opener tells the server of the BPF programs and BTF objects that are loaded. It is plain data, with no
 * kernel address in it.
 *
 * A batch is a run of records in the order of their ids. Each is followed by `extra_bytes` more, without padding.
 */
#pragma once

#include <stdint.h>

enum bpf_question {
    BPF_ASK_PROGRAMS,   /* a memfd with a batch of programs; an empty one ends the listing */
    BPF_ASK_BTF,        /* the same for BTF objects */
    BPF_ASK_STATISTICS, /* a descriptor that keeps the kernel's statistics on for as long as it is open */
};

enum {
    /* The kernel's own limit for one program. */
    BPF_MOST_FUNCTIONS = 256
};

/* A uint32_t follows for each function: the id of its type in the BTF object. */
struct program_record {
    uint32_t id, extra_bytes;
    uint32_t type, uid;
    uint32_t btf_id; /* or 0 */
    uint32_t size_bytes, jited_bytes;
    uint64_t loaded_ns; /* on CLOCK_BOOTTIME */
    uint64_t run_count, run_time_ns;
    uint8_t tag[8];
    char name[16];
};

/* The object's bytes follow, unless it is the kernel's or a module's. */
struct btf_record {
    uint32_t id, extra_bytes;
    uint32_t size_bytes;
    char name[64]; /* empty unless it is the kernel's or a module's */
};
