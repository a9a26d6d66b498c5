/* The rows of a profile, the largest first, as tables or as JSON. */
#pragma once

#include "client/report/profile.h"

struct listing {
    const struct profile *profile;
    struct event_profile **events;
    size_t n_events;
    /* Sorts by the total share, and shows it in the tables. */
    bool by_total;
    /* The most rows of each event. */
    uint64_t limit;
};

void listing_done(struct listing *listing);

void listing_add_tables(const struct listing *listing, struct buffer *out);
void listing_add_json(const struct listing *listing, struct buffer *out);

/* "cycles: 1,950 samples, 12 lost". The caller frees it. */
char *listing_title(const struct profile *profile, const struct event_profile *event);
