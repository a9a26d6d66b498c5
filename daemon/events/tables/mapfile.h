/* perf's mapfile.csv, which says which folder of events and metrics suits which CPU. */
#pragma once

#include "common/text.h"

/* Whether the extended regular expression PATTERN matches all of TEXT, in any letter case. -EINVAL if it is none,
 * and -E2BIG if it would take too much to compile. */
int pattern_matches_whole(const char *pattern, const char *text);
/* Whether CPUID is among those that PATTERN names: a regular expression, or on Arm a MIDR and its later revisions.
 * Negative if it is neither. */
int cpuid_matches(const char *cpuid, const char *pattern);

/* The folder of the first row of TEXT that suits CPUID, or NULL. Cuts TEXT up. Bad rows are added to PROBLEMS. */
const char *mapfile_pick(char *text, const char *path, const char *cpuid, struct strings *problems);
