/* A report in perf stat's three layouts: the same columns, keys and widths, but with every name kept as text. */
#pragma once

#include "client/cli/stat/output/report.h"

/* The whole report, with its heading and times. */
void layout_add_report(struct buffer *out, const struct settings *settings, const struct target *target,
                       const struct report *report);

/* One interval of -I, which ends TIME_NS after the start. NUMBER counts from 0. */
void layout_add_interval(struct buffer *out, const struct settings *settings, const struct target *target,
                         const struct report *report, uint64_t time_ns, uint64_t number);

/* A footnote, in a form that does not break the layout. */
void layout_add_footnote(struct buffer *out, const struct settings *settings, const char *text);
