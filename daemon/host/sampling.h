/*
 * All that can be chosen about a sampling event, and the attr that follows from it. The opener builds the attr for the
 * kernel, and the server builds the same one to describe the records to its client.
 */
#pragma once

#include <linux/perf_event.h>

#include "host/attr.h"

enum call_graph {
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,    /* the kernel follows the frame pointers */
    CALL_GRAPH_DWARF, /* it copies the registers and the top of the stack, to be unwound later */
    CALL_GRAPH_END
};

enum {
    MOST_SAMPLE_HZ = 100000,
    MOST_STACK_BYTES = 32 << 10,
    SAMPLE_CPUS_AT_ONCE = 16,
};

/* The user registers that unwinding takes, as perf asks for them; 0 where we do not know them. */
#if defined(__x86_64__)
#define UNWIND_REGISTERS UINT64_C(0xff0fff)
#elif defined(__aarch64__)
#define UNWIND_REGISTERS UINT64_C(0x1ffffffff)
#else
#define UNWIND_REGISTERS UINT64_C(0)
#endif

/* PERF_FORMAT_LOST, of Linux 6.0. With it a read ends with the number of records that found the ring full. */
#define READ_FORMAT_LOST (UINT64_C(1) << 4)

/* What holds for all the events of one recording. */
struct sample_format {
    uint32_t frequency;
    uint32_t call_graph;
    uint32_t stack_bytes; /* for CALL_GRAPH_DWARF; a multiple of 8 */
    uint32_t wakeup_bytes;
};

struct sampling {
    /* Of its flags only ATTR_INHERIT, ATTR_ENABLE_ON_EXEC and ATTR_EXCLUDE_GUEST count. */
    struct attr event;
    struct sample_format format;
    uint32_t tracks; /* it also reports the task's mappings, names, forks and exits */
    uint32_t n_cpus;
    int32_t cpus[SAMPLE_CPUS_AT_ONCE];
};

/* Whether this software event occurs in user mode, or is the dummy that only tracks. */
bool sampling_takes_software(uint64_t config);
/* Whether every choice but the event is in its range. */
bool sampling_is_valid(const struct sampling *sampling);

/* A disabled event in user mode alone. Each sample has an id, an address, a task, a time and a period. */
void sampling_attr_init(struct perf_event_attr *ret, const struct sampling *sampling);
