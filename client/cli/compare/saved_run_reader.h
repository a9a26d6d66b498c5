/* Reads a saved run of any version up to ours. Every failure is -EBADMSG, with a message that names the file. */
#pragma once

#include "client/cli/compare/saved_run.h"
#include "common/error.h"

/* A PATH of "-" is standard input. */
int saved_run_load(const char *path, struct saved_run *ret, struct error *error);

/* PATH is only for the messages. */
int saved_run_parse(struct buffer *contents, const char *path, struct saved_run *ret, struct error *error);
