/* The open events, as -v and the command evlist of --control show them on standard error. */
#pragma once

#include "client/cli/stat/measurement.h"

/* Each attr as it was opened, on a line that starts with #. */
void evlist_show_attrs(const struct measurement *measurement);

/* FORM is "", -v, -g or -F, as in perf. Returns false for any other. */
bool evlist_show(const struct measurement *measurement, const char *form);
