/* The kernel's tracepoints. Only the opener can read tracefs, so they come as text through the catalog's options. */
#pragma once

#include "events/catalog.h"

struct tracepoint {
    const char *name; /* "system:name" */
    uint64_t id;
};

/* A zeroed one has not been loaded. */
struct tracepoints {
    struct tracepoint *items; /* in the order of their names */
    size_t count;
    char *text;
    struct error failure; /* why there are none */
    uint64_t loaded_ns;
};

/* The function tracer, which would hook every function in the kernel, has this id everywhere. */
enum {
    FUNCTION_TRACER_ID = 1
};

/* Does nothing if they were loaded less than MAX_AGE_NS ago. */
void tracepoints_load(struct tracepoints *tracepoints, const struct catalog_options *options, uint64_t max_age_ns);
void tracepoints_done(struct tracepoints *tracepoints);

const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, const char *name);
const struct tracepoint *tracepoints_find_id(const struct tracepoints *tracepoints, uint64_t id);

bool tracepoint_is_refused(const struct tracepoint *tracepoint);
/* Whether the kernel says of it that it happened in user mode. Of most it never does. */
bool tracepoint_fires_in_user_mode(const struct tracepoint *tracepoint);
