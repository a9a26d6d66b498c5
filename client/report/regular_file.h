#pragma once

#include <sys/stat.h>

/*
 * Opens a path that a recording or a binary names, and so could be anything. Only a regular file with contents is
 * opened: a device may act on being opened, and a FIFO or a file in /proc may block. FLAGS is 0 or O_NOFOLLOW.
 * Returns a descriptor or a negative errno: -ENODATA for an empty file, and -EMEDIUMTYPE for another kind.
 */
int regular_file_open(const char *path, int flags, struct stat *ret_status);
/* The cause of such a failure, in words. */
const char *regular_file_cause(int code);
