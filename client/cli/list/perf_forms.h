/* The three ways in which perf list prints. */
#pragma once

#include "client/cli/list/perf_entries.h"

struct perf_detail {
    bool descriptions, long_descriptions, definitions;
};

void perf_forms_add_text(struct buffer *out, const struct perf_entries *entries, struct perf_detail detail);
/* The names alone, each followed by a space. */
void perf_forms_add_names(struct buffer *out, const struct perf_entries *entries);
/* An array with a line for each member, since scripts read it with grep too. */
void perf_forms_add_json(struct buffer *out, const struct perf_entries *entries);
