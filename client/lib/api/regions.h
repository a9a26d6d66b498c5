/* A counter's regions, by name and in the order in which they were made. A zeroed one is empty. */
#pragma once

#include <sys/queue.h>

#include "client/lib/api/counts.h"
#include "common/error.h"

enum {
    MOST_REGIONS = 65536,
    LONGEST_REGION_NAME = 4096
};

struct region {
    char *name;
    /* The pass that is under way or was the last, and the sum of those that have ended. */
    struct counts *pass, *sum;
    bool is_open;
    LIST_ENTRY(region) among_open;
};

struct regions {
    void *tree; /* of tsearch() */
    struct region **items;
    size_t count;
    LIST_HEAD(, region) open;
};

void regions_done(struct regions *regions);

struct region *regions_find(const struct regions *regions, const char *name);
/* For a name that is not there. The newest can be taken back, while it is not open. */
int regions_add(struct regions *regions, const char *name, size_t n_events, struct region **ret, struct error *error);
void regions_remove_newest(struct regions *regions);

void regions_begin(struct regions *regions, struct region *region);
void region_end(struct region *region);
