/* Top-down analysis: which events give it on this machine. */
#pragma once

#include "events/catalog.h"

/* The Events= text for levels 1 and, where there is one, 2. With FIXED_ONLY, only what takes no general counter.
 * -ENOENT with the reason where it cannot be had. */
int topdown_events(struct catalog *catalog, bool fixed_only, char **ret, struct error *error);

/* Gathers shares that stand alone, makes `slots` lead each group that has any, and sets the longest interval. Events
 * keep their numbers. */
void topdown_arrange(struct catalog *catalog, struct plan *plan);
