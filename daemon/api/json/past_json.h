/* What has been read of the past, as the protocol's Reading, History and Jobs. */
#pragma once

#include "api/json/reading_json.h"
#include "archive/query/past_jobs.h"

struct span_json {
    const struct span *span;
    const struct event_filter *filter;
    int64_t wall_offset_ns; /* as of now */
    bool with_owners;
    const char *omitted_cpus;
};

/* For a span of one window. */
void span_json_write_reading(struct buffer *out, const char *key, const struct span_json *json);
/* Writes History's members from `epoch` on. */
void span_json_write_history(struct buffer *out, const struct span_json *json);

/* Writes those that started before UNTIL_MS into an open array. NOW is as in a span's request. With IS_SELECTION, one
 * is nested only if another of them contains it. */
void past_jobs_json_write(struct buffer *out, const struct past_jobs *jobs, const struct sums *now, uint64_t until_ms,
                          bool is_selection);
