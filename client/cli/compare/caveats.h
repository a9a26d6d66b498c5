/* What the reader of a comparison should know before trusting it. */
#pragma once

#include "client/cli/compare/comparison.h"

struct caveat {
    /* A stable word for programs, and ours for people. */
    const char *kind, *headline;
    /* It holds text from the files, which could be anything. */
    char *detail;
};

/* A zeroed one is empty. */
struct caveats {
    struct caveat *items;
    size_t count;
};

/* For once the gates have been applied. */
void caveats_find(struct caveats *caveats, const struct comparison *comparison);
void caveats_done(struct caveats *caveats);

/* A metric that nobody named, and that neither machine has the events for, is worth no row and no caveat. */
bool comparison_row_is_moot(const struct comparison_row *row);
