/* The `#` constants of metric expressions. */
#pragma once

#include "common/text.h"

enum {
    N_METRIC_CONSTANTS = 11
};

/* NAN where the machine does not say. */
struct metric_constants {
    double values[N_METRIC_CONSTANTS];
};

/* NAME's place among the values, in any letter case. -ENOENT with the nearest name in NEAREST, which may be NULL. */
int metric_constant_find(const char *name, struct nearest *nearest);
/* Reads a few files for each CPU. */
void metric_constants_read(const char *root, struct metric_constants *ret);
