/* The start of a perf.data, and in the file form all else that is not a record. */
#pragma once

#include "client/report/recording/input.h"
#include "client/report/session.h"
#include "common/error.h"

/*
 * Fills SESSION, and leaves INPUT at the first record, with its end set if that is known. A file that comes through
 * a pipe is first copied, and then *SPOOL is the descriptor for the caller to close. NAME is for messages.
 */
int header_read(struct input *input, const char *name, struct session *session, int *spool, struct error *error);
