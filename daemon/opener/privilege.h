/* Which capabilities the opener keeps. */
#pragma once

#include "host/kernel_features.h"

/* Finds by trying which capability this kernel wants, and records that in FEATURES. Keeps it, and CAP_DAC_READ_SEARCH
 * for tracefs unless the process is root and so owns it. Drops the rest for good, but for a spare CAP_SYS_ADMIN, which
 * is not in effect. */
int privilege_keep_needed(struct features *features);
/* Once the grants are known: puts that one into effect if Probe= admits someone, and otherwise drops it for good. */
int privilege_settle(const struct features *features);
