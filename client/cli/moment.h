/* A point in time as journalctl takes it, on the local clock; and the span of --since and --until. */
#pragma once

#include "client/cli/arguments.h"

#define MOMENT_EXAMPLES "03:00, yesterday, '2026-12-24 03:00', -2h or @1798200000"

/* clang-format off */
#define SPAN_OPTIONS                                                                                                   \
    {"since", 0, "TIME", "from this time on: 03:00, yesterday, '2026-12-24 03:00', -2h"},                              \
    {"until", 0, "TIME", "up to this time, in place of now"}
/* clang-format on */

/* Both times are milliseconds since 1970, and what lies before that is 0. -EINVAL if TYPED is no time, -ENOTUNIQ if the
 * clock showed it twice, -ENXIO if never, -ENOENT if it names a zone that is not the local one, and -EDOM for the unit
 * M. */
int moment_parse(const char *typed, uint64_t now_ms, uint64_t *ret_ms);
/* It leaves *VALUE_MS alone if the option is absent. */
int arguments_moment(const struct arguments *arguments, const char *name, uint64_t now_ms, uint64_t *value_ms,
                     struct error *error);

struct time_span {
    bool has_since, has_until;
    uint64_t since_ms, until_ms;
};

int time_span_init(struct time_span *ret, const struct arguments *arguments, struct error *error);
void time_span_add_parameters(const struct time_span *span, struct buffer *parameters);

static inline bool time_span_is_given(const struct time_span *span) {
    return span->has_since || span->has_until;
}
