/* One run of stat: from opening the counters to the end of the command or the targets. */
#pragma once

#include "client/cli/stat/session.h"

/*
 * Adds the run to the session's report or, with -I, prints it as it goes. Returns the command's exit status, which is
 * 0 if there is no command, or a negative code if the run could not begin.
 */
int run_once(struct session *session);
