/* The options of stat: those that it takes, and those of perf's that it refuses, each with the reason. */
#pragma once

#include "client/cli/arguments.h"

extern const struct option_entry stat_options[], stat_refused[];
