/* /tmp/perf-PID.map, in which a runtime lists the code that it compiles: "START SIZE NAME", in hexadecimal. */
#pragma once

#include "client/report/session.h"
#include "client/report/symbols/symbols.h"

/* Returns whether there is such a file. What is wrong with it becomes a warning. */
bool jit_map_load(const char *path, struct session *session, struct symbols *symbols);
