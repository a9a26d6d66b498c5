/* The metrics that need no file. Their expressions name roles (event_roles.h), and are parsed when they are used. */
#pragma once

#include "metrics/event_roles.h"
#include "metrics/expression.h"

enum builtin_events {
    EVENTS_AS_NAMED, /* each role is the name of its event */
    EVENTS_TOPDOWN,
    EVENTS_MEMORY,
};

/* A metric that is worked out differently on different hardware has several rows, one after the other. */
struct builtin_metric {
    const char *name;
    const char *groups;
    const char *line; /* the role of the event that it is shown beside */
    const char *expression;
    const char *unit;
    const char *description; /* in the first row alone */
    enum builtin_events events;
    bool of_busy_time; /* as in a plan */
};

/* Ends with a row that has no name. */
extern const struct builtin_metric builtin_metrics[];
/* The same for those of perf 7's defaults whose names the above lack. Any other metric or event of the same name hides
 * one, and none is shown unasked. */
extern const struct builtin_metric fallback_metrics[];

/* The first row of NAME in either of those, in any letter case, or NULL. */
const struct builtin_metric *builtin_find(const struct builtin_metric *rows, const char *name);
/* The first row of the next metric. */
const struct builtin_metric *builtin_next(const struct builtin_metric *metric);

/* The row's expression as a metric file would have it, and parsed. */
char *builtin_text(const struct builtin_metric *metric);
void builtin_parse(const struct builtin_metric *metric, struct expression *ret);

/* Gives PLAN the metric once for each mode and core type in which it has the events. Returns whether there was any. */
bool builtin_attach(const struct builtin_metric *metric, const struct event_roles *roles, bool asked,
                    struct plan *plan);
