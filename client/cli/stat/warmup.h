/* --warmup: runs that are like the others in all but that their counts are thrown away. */
#pragma once

#include "client/cli/stat/run.h"

/* Returns as RUN does, for the last run that failed. If they end the session, that is never 0. */
int warm_up(struct session *session, int (*run)(struct session *session));
