/* The events that `list` shows, and whether each counts here. */
#pragma once

#include "events/catalog.h"
#include "events/listing_filter.h"

struct listed_event {
    const char *kind;
    char *name;
    const char *const *aliases;                                           /* NULL, or ended by NULL */
    char *pmu, *topic, *description, *long_description, *encoding, *unit; /* each may be NULL */
    double scale;
    bool deprecated;
};

/* REASON says why EVENT does not count here, or is NULL. Both are valid during the call, which may not use the catalog.
 */
typedef void listed_event_visitor(void *userdata, const struct listed_event *event, const char *reason);
void listing_visit(struct catalog *catalog, const struct listing_options *options, listed_event_visitor *visit,
                   void *userdata);
