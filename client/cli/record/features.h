/* What perf.data says of the host, the command line and the events. */
#pragma once

#include "client/lib/field.h"
#include "common/perf_data.h"

enum {
    N_FEATURES = PERF_DATA_EVENT_DESC + 1
};

/* The content of each, by its number; empty for those that are left out. */
struct features {
    struct buffer sections[N_FEATURES];
};

struct recorded_event {
    char attr[PERF_DATA_ATTR_SIZE];
    uint64_t id;
};

/* HOST is the reply of Host. */
void features_describe_host(struct features *features, const json_object *host);
/* NAMES has one for each event. */
void features_describe_events(struct features *features, const struct recorded_event *events, size_t count,
                              const json_object *names);
void features_done(struct features *features);
