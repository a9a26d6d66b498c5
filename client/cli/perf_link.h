/*
 * perfcount under the name perf, for tools that have that name built in. It then serves only the commands that perf has
 * too, and where its own habits differ from perf's, it takes perf's.
 */
#pragma once

#include <stdbool.h>

#include "common/error.h"

bool called_as_perf(void);

/*
 * Looks at what stands before the command, as perf would, and drops what has no meaning here. Returns 1 if the command
 * line is now one of perfcount's, 0 if it has been answered, and -EINVAL if it takes the real perf.
 */
int perf_link_prepare(int *argc, char **argv, struct error *error);
