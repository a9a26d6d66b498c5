/* Making a perfcount_reading. It owns all that it refers to. */
#pragma once

#include "client/lib/api/counts.h"
#include "common/error.h"
#include "common/memory.h"

DEFINE_FREEP(struct perfcount_reading, perfcount_reading_free)

/* From a Reading of the protocol, which may be NULL. */
int reading_from_reply(const char *json, struct perfcount_reading **ret, struct error *error);
/* COUNTS, under the names and units of MODEL's events. */
int reading_from_counts(const struct perfcount_reading *model, const struct counts *counts,
                        struct perfcount_reading **ret, struct error *error);

/* Whether a Reading of the protocol has the same events, in the same order. */
bool reading_has_events_of(const struct perfcount_reading *reading, const char *json);
