/*
 * The layout of perf.data, which the daemon streams, `record` writes and `report` reads. All numbers are in the
 * writer's byte order.
 *
 * A file is a header, the events' attrs with their ids, the records, and then a section for each feature. A pipe is a
 * short header and records alone, so there the attrs and the features are records too.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

/* "PERFILE2", read as a little-endian number. */
#define PERF_DATA_MAGIC UINT64_C(0x32454c4946524550)

struct perf_data_section {
    uint64_t offset, size;
};

struct perf_data_header {
    uint64_t magic;
    uint64_t size; /* of this header; a pipe's ends after this field */
    /* Each entry of `attrs` is a perf_event_attr, and then the section that lists its ids. */
    uint64_t attr_entry_size;
    struct perf_data_section attrs, records, unused;
    /* A bit for each feature. Their sections are listed in that order, right after the records. */
    uint64_t features[4];
};

enum {
    PERF_DATA_PIPE_HEADER_SIZE = 16,
    /* That of the attrs that we write. In a pipe, perf 6.1 reads no other. */
    PERF_DATA_ATTR_SIZE = 128,
    /* A string in a feature is a 32-bit size, and then text that NULs pad to a multiple of this. */
    PERF_DATA_STRING_ALIGN = 64,
    PERF_DATA_BUILD_ID_SIZE = 20,
};

/* The types of the records that do not come from the kernel. */
enum perf_data_record {
    PERF_DATA_RECORD_END = 0,        /* ends the stream of the method Sample, and stands in no file */
    PERF_DATA_RECORD_ATTR = 64,      /* a perf_event_attr, and then its ids */
    PERF_DATA_RECORD_BUILD_ID = 67,  /* a struct perf_data_build_id */
    PERF_DATA_RECORD_FINISHED_ROUND, /* no later record is older than those before the previous such mark */
    PERF_DATA_RECORD_FEATURE = 80,   /* the feature's number in 64 bits, and then what its section would hold */
    PERF_DATA_RECORD_FINISHED_INIT = 82,
};

enum perf_data_feature {
    PERF_DATA_BUILD_ID = 2,
    PERF_DATA_HOSTNAME,
    PERF_DATA_OSRELEASE,
    PERF_DATA_VERSION,
    PERF_DATA_ARCH,
    PERF_DATA_NRCPUS,
    PERF_DATA_CPUDESC,
    PERF_DATA_CPUID,
    PERF_DATA_TOTAL_MEM,
    PERF_DATA_CMDLINE,
    PERF_DATA_EVENT_DESC,
};

/* The feature BUILD_ID is a run of these. */
struct perf_data_build_id {
    struct perf_event_header header;
    int32_t pid; /* -1 for the host */
    uint8_t id[PERF_DATA_BUILD_ID_SIZE];
    uint8_t id_size; /* valid with PERF_DATA_MISC_ID_SIZE in header.misc */
    uint8_t reserved[3];
    char path[];
};

enum {
    PERF_DATA_MISC_ID_SIZE = 1 << 15
};
