/* The metrics that `list` and `explain` show, and whether each can be had here. */
#pragma once

#include "events/listing.h"
#include "metrics/metrics.h"

struct listed_metric {
    char *name; /* with "tables:" before it, where without that it would mean another; so are its groups */
    char *expression;
    struct strings groups;
    const char *source; /* "built-in", "tables", or the path of its file */
    const char *description, *long_description, *unit, *threshold, *constraint; /* each may be NULL */
    double scale;
    bool from_tables;
};

/* As listing_visit(), for the metrics. */
typedef void listed_metric_visitor(void *userdata, const struct listed_metric *metric, const char *reason);
void metrics_visit(const struct metrics *metrics, const struct listing_options *options, listed_metric_visitor *visit,
                   void *userdata);
/* The same for those that were added to PLAN by name. */
void metrics_visit_asked(const struct metrics *metrics, const struct plan *plan, const struct listing_options *options,
                         listed_metric_visitor *visit, void *userdata);

/* What the tables say of one of a listed metric's groups, or NULL. */
const char *metrics_describe_group(const struct metrics *metrics, const char *group);
