/* The metrics that files or the event tables define, by name. */
#pragma once

#include "common/text.h"
#include "metrics/expression.h"
#include "metrics/metric_constants.h"

enum {
    /* The longest chain of metrics that use one another. */
    METRIC_MAX_NESTING = 32
};

/* What an event stands for in an expression. */
enum event_values {
    VALUES_UNSTATED, /* scaled, as the manual promises, though the file may be a copy of perf's */
    VALUES_SCALED,
    VALUES_RAW,
};

struct metric_definition {
    char *name;
    char *pmu;  /* the core type of a hybrid machine that it is written for, or NULL */
    char *file; /* for messages */
    char *text;
    char *groups; /* with semicolons between; these six may be NULL */
    char *description, *long_description;
    char *unit;
    char *threshold_text, *constraint;
    double scale;
    bool from_tables;
    enum event_values event_values;
    struct expression expression;
    struct expression threshold; /* empty if it has none */
    /* Why it cannot be used. It keeps its name, so that neither an overridden metric nor an event stands in for it. */
    char *fault;
    size_t order;
};

struct metric_table {
    struct metric_definition *items;
    size_t count;
    struct strings file_faults; /* the problems that kept a whole file or folder from being read */
    char *cpuid;
    struct metric_constants constants; /* read only if a metric uses one */
};

void metric_table_done(struct metric_table *table);
struct metric_definition *metric_table_append(struct metric_table *table);
/* Drops all but the first COUNT of an unfinished table. */
void metric_table_truncate(struct metric_table *table, size_t count);

/* Sets the fault, and adds it to PROBLEMS with the file and the name. */
PRINTF_LIKE(3, 4)
void metric_refuse(struct metric_definition *metric, struct strings *problems, const char *format, ...);

/* Sorts the table, keeps the last of each name, and refuses cycles and deep nesting. */
void metric_table_finish(struct metric_table *table, struct strings *problems);

/* Reads what its expressions need to know of the machine. */
void metric_table_describe_machine(struct metric_table *table, const char *root);

/* In a finished table and any letter case: the metric NAME for PMU, else the one for no PMU, else NULL. */
const struct metric_definition *metric_table_find(const struct metric_table *table, const char *name, const char *pmu);
