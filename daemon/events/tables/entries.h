/* The entries of perf's tables, as they stand in a pmu-events folder or as `perf list --json --details` writes them. */
#pragma once

#include "events/tables/contents.h"
#include "events/tables/json_file.h"

/* Where entries come from, and go to. */
struct entry_reader {
    struct table_contents *contents;
    const struct pmu_list *pmus;
    const char *core_pmu;         /* the one that they describe, if each has a folder of its own; else NULL */
    const char *topic;            /* of the file that is being read, or NULL */
    struct json_object *standard; /* the architecture's entries by name, or NULL */

    /* What has been seen. */
    char *cpuid; /* of the processor that the file says it is for */
    size_t n_without_encoding;
    bool is_full, has_stray_value;
};

enum {
    MOST_TABLE_EVENTS = 65536,
    MOST_TABLE_METRICS = 16384
};

/* Each is a json_file_visitor, and takes the reader as USERDATA. */
void entry_read(void *userdata, struct json_object *object, bool in_list);
void entry_read_groups(void *userdata, struct json_object *descriptions, bool in_list);
/* Keeps it in `standard`, for the entries that name it as their ArchStdEvent. */
void entry_read_standard(void *userdata, struct json_object *entry, bool in_list);
