/*
 * List's reply as perf list has it: in its words, with the events that only `stat` knows, and with what each of its
 * arguments selects. perf_forms.h prints them.
 */
#pragma once

#include "client/lib/field.h"
#include "common/text.h"

/* In the order of perf's JSON. */
enum perf_field {
    PERF_UNIT,
    PERF_TOPIC,
    PERF_NAME,
    PERF_ALIAS,
    PERF_SCALE_UNIT,
    PERF_TYPE,
    PERF_DEPRECATED,
    PERF_DESCRIPTION,
    PERF_LONG_DESCRIPTION,
    PERF_ENCODING,
    PERF_REASON, /* why it does not count here, which perf does not tell */
    N_PERF_FIELDS
};

struct perf_event {
    char *fields[N_PERF_FIELDS]; /* any but the name may be NULL */
    size_t rank;                 /* of its kind, in the order of a listing */
};

struct perf_entries {
    struct perf_event *events; /* those without a topic first, and then topic by topic */
    size_t n_events;
    const json_object *metrics, *group_descriptions; /* as in the reply, or NULL */
    struct strings groups;                           /* of all those metrics */
    struct strings named_groups;                     /* those that are wanted for themselves */
    bool groups_only;                                /* the metrics' own names are not wanted */
};

/* Adds the patterns that ask the daemon for what perf lists for WORDS. */
void perf_entries_add_patterns(const struct strings *words, struct strings *patterns);

/* Borrows from REPLY, which is to those patterns, on the PMU UNIT unless that is NULL. */
void perf_entries_init(struct perf_entries *ret, const json_object *reply, const struct strings *words,
                       const char *unit);
void perf_entries_done(struct perf_entries *entries);

/* "100%" for an event or a metric of the reply, for the caller to free. NULL if it has neither a scale nor a unit. */
char *perf_scale_unit(const json_object *entry);
