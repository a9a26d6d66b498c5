/* A plan as the JSON of `explain`. */
#pragma once

#include "events/catalog.h"

/* Adds members to the open object of one entry. GROUP and MEMBER are NULL for an event that is in no group. */
typedef void explain_extra(void *userdata, const struct plan_event *event, const struct plan_group *group,
                           const struct plan_member *member, struct buffer *out);

/* Writes `events` and `notes` into an open object. EXTRA is called without the catalog's lock. It may be
 * NULL, and only then are `counts` and `reason` written here, for unsupported events. */
void explain_write(struct catalog *catalog, const struct plan *plan, explain_extra *extra, void *userdata,
                   struct buffer *out);

void explain_write_attr(struct buffer *out, const char *key, const struct attr *attr);
