/* The catalog as the JSON of `list`. */
#pragma once

#include "events/catalog.h"

struct listing_options {
    const char *pattern; /* a glob, a part of a name, or a kind; NULL for everything */
    bool all;            /* also what does not open, with the reason */
    bool tracepoints;
    /* Why the first event of PLAN does not count here, for the caller to free, or NULL if it does. Called without the
     * catalog's lock, never for a tracepoint, and once for a whole PMU's vendor events. */
    char *(*try_open)(void *userdata, const struct plan *plan);
    void *userdata;
};

/* Whether PATTERN, a glob or a part of a name, matches NAME in any letter case. */
bool listing_matches(const char *pattern, const char *name);
/* Whether PATTERN asks for the metrics and nothing else. */
bool listing_wants_metrics(const char *pattern);

/* Writes `events` into an open object. */
void listing_write(struct catalog *catalog, const struct listing_options *options, struct buffer *out);
