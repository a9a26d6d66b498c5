/* The groups of the metrics in List's reply. */
#pragma once

#include "client/lib/field.h"
#include "common/text.h"

/* Adds each name once, and sorts them. */
void metric_groups_collect(const json_object *metrics, struct strings *names);
/* GROUP is NULL for the metrics that have none. */
bool metric_is_in_group(const json_object *metric, const char *group);
