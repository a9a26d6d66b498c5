/* The layouts of --metric-only: a column for each metric, and a line for each CPU, cgroup and so on. */
#pragma once

#include "client/cli/stat/output/row.h"

/* The names of the columns. JSON has none, as they are its keys. */
void metric_layout_add_heading(struct buffer *out, const struct row *row, const struct report *report);
void metric_layout_add_row(struct buffer *out, const struct row *row, const struct report *report);
