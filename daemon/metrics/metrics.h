/* Metrics: the built-in ones, those of metric files and those of the event tables, and how they join a plan. */
#pragma once

#include "events/catalog.h"
#include "host/preopened.h"

struct metrics;
struct metric_ref;
struct metric_scope;

/* Loads the built-ins, then DIRECTORY (metrics.d; may be missing). What is wrong with a file or a metric is added to
 * PROBLEMS, and the rest still loads. The catalog is borrowed. */
struct metrics *metrics_new(struct catalog *catalog, const char *root, const struct preopened *files,
                            const char *directory, struct strings *problems);
/* The files of LOADED, which is borrowed, with another catalog and its tables. */
struct metrics *metrics_new_like(const struct metrics *loaded, struct catalog *catalog);
void metrics_free(struct metrics *metrics);
DEFINE_FREEP(struct metrics, metrics_free)

/* Those of the problems that kept a whole file or folder from being read. */
const struct strings *metrics_file_faults(const struct metrics *metrics);
/* Adds a warning for each file that uses a scaled event, and does not say whether it means the raw count. */
void metrics_check_scales(const struct metrics *metrics, struct strings *warnings);

/* Visits each metric that metrics_add() takes NAME for, by its key in a reading. FILE is NULL unless it is a metric
 * file's. */
typedef void named_metric_visitor(void *userdata, const char *key, const char *file);
void metrics_visit_named(const struct metrics *metrics, const char *name, named_metric_visitor *visit, void *userdata);

/* Adds the metric or metric group NAME to PLAN, with the events that it still needs. An input that this machine lacks
 * is no error: the metric will be null with the reason. -ENOENT for an unknown name; otherwise as catalog_resolve(). */
int metrics_add(const struct metrics *metrics, const char *name, const struct resolve_options *options,
                struct plan *plan, struct error *error);

/* As catalog_resolve(), except that TEXT may instead be names of metrics, groups and events, with commas between. */
int metrics_resolve_any(const struct metrics *metrics, const char *text, const struct resolve_options *options,
                        struct plan *plan, struct error *error);

/* The last step for every plan: puts `slots` at the head of top-down groups and sets the longest interval, then adds
 * each built-in metric whose events are there. */
void metrics_finish_plan(const struct metrics *metrics, struct plan *plan);

/* For the files of metrics/. */
const struct metric_scope *metrics_scope(const struct metrics *metrics);
int metrics_add_ref(const struct metrics *metrics, const struct metric_ref *ref, const struct resolve_options *options,
                    struct plan *plan, struct error *error);
