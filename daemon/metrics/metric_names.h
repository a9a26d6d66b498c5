/*
 * Which metrics a name stands for. Those of files come first, then the built-ins, and the event tables only where
 * neither has the name: new tables must not change what a configuration means. TABLES_PREFIX asks the tables alone.
 * For the same reason the fallbacks come last of all.
 */
#pragma once

#include "metrics/metric_binder.h"

#define TABLES_PREFIX "tables:"

/* A built-in metric, or one that a file or the tables define. */
struct metric_ref {
    const struct builtin_metric *builtin;
    const struct metric_definition *definition;
    const char *name, *groups;
};

struct metric_refs {
    struct metric_ref *items;
    size_t count;
};

void metric_refs_done(struct metric_refs *refs);

/* These append: the built-ins that no file overrides and the files' metrics; and those of the tables. */
void metric_refs_add_own(struct metric_refs *refs, const struct metric_scope *scope);
void metric_refs_add_tables(struct metric_refs *refs, const struct metric_scope *scope);
/* Appends the fallbacks whose names mean nothing else. */
void metric_refs_add_fallbacks(struct metric_refs *refs, const struct metric_scope *scope);
/* Appends the metrics that NAME, of a metric or of a group, stands for. */
void metric_refs_add_named(struct metric_refs *refs, const struct metric_scope *scope, const char *name);

/* Whether NAME is its name, its key, or one of its groups, in any letter case. */
bool metric_ref_is_named(const struct metric_ref *ref, const char *name);
void metric_ref_list_groups(const struct metric_ref *ref, struct strings *groups);
/* Its key in a reading, for the caller to free. */
char *metric_ref_key(const struct metric_ref *ref);

/* -ENOENT, with the nearest name, and how to get the tables if they are missing. */
int metric_refuse_unknown(const struct metric_scope *scope, const char *name, struct error *error);
