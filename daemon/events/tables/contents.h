/* What perf's tables say of one machine: its events, metrics and metric groups. Finished contents never change. */
#pragma once

#include "common/text.h"
#include "host/hardware/pmu.h"

struct table_event {
    struct pmu_alias alias;
    char *pmu;    /* as for table_unit_matches(); NULL for every core PMU */
    char *compat; /* unless NULL, an expression for the PMU's `identifier` */
    char *topic, *description, *defect;
    char *long_description; /* NULL unless it differs from the description */
    bool deprecated;
    bool may_lack_mask; /* it has no unit mask, and the same code as another name of its kind */
    size_t order;
};

enum metric_field {
    METRIC_NAME,
    METRIC_EXPRESSION,
    METRIC_THRESHOLD,
    METRIC_GROUPS,
    METRIC_SCALE_UNIT,
    METRIC_CONSTRAINT,
    METRIC_DESCRIPTION,
    METRIC_LONG_DESCRIPTION,
    METRIC_CORE_PMU, /* that it is written for, on a machine that has several */
    N_METRIC_FIELDS
};

/* A metric as text, in the tables or in a metric file. Any field may be NULL. */
struct written_metric {
    char *fields[N_METRIC_FIELDS];
};

struct table_group {
    char *name, *description;
};

struct table_contents {
    struct table_event *events; /* once finished, in the order of their names */
    size_t n_events;
    struct written_metric *metrics;
    size_t n_metrics;
    struct table_group *groups;
    size_t n_groups;
};

void written_metric_done(struct written_metric *metric);

/* Drops what has been added since CONTENTS had the counts of EARLIER. */
void table_contents_revert(struct table_contents *contents, const struct table_contents *earlier);
void table_contents_done(struct table_contents *contents);
/* Sorts the events, and makes one of the entries that repeat an event or a metric. */
void table_contents_finish(struct table_contents *contents);

/* What is known to be wrong with the code that EVENT has on PMU, or NULL. */
const char *table_event_caveat(const struct table_event *event, struct pmu *pmu);

/* The first of the *RET_COUNT events of this name, in any letter case. */
const struct table_event *table_contents_find(const struct table_contents *contents, const char *name,
                                              size_t *ret_count);
/* The event NAME that PMU counts, or NULL. */
const struct table_event *table_contents_find_on(const struct table_contents *contents, const char *name,
                                                 const struct pmu *pmu);
