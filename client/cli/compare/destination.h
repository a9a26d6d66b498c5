/*
 * Where something is to be written much later. A regular file is replaced whole or not at all, by a rename, and until
 * then nothing of ours lies beside it. A pipe, a device or standard output is written to as it is.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"
#include "common/error.h"

/* A zeroed one is nowhere. */
struct destination {
    /* As the user wrote it. It is borrowed. */
    const char *name;
    /* Either the file, with links followed, or an open stream. */
    char *path;
    bool is_stream;
    int fd;
};

/* Fails if the writing can be seen to fail now. A NAME of "-" is standard output. Both fail with -EIO. */
int destination_init(struct destination *destination, const char *name, struct error *error);
int destination_write(const struct destination *destination, struct buffer *contents, struct error *error);

/* Whether writing to PATH would change the file that is to be replaced. */
bool destination_is(const struct destination *destination, const char *path);

void destination_done(struct destination *destination);
