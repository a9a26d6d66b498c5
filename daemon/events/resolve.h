/* Event text to a plan, with the catalog's lock held. */
#pragma once

#include "events/fault.h"
#include "events/inventory.h"

/* Fills the empty plan FRESH, whose names may repeat, with what TEXT would add to BEFORE. Sets *RET_MISSED if
 * something that a PMU might have described was not found, whether or not that was an error. */
int resolve_text(struct inventory *inventory, const char *text, const struct resolve_options *options,
                 const struct plan *before, struct plan *fresh, bool *ret_missed, struct fault *fault);
