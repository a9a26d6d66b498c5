/* The opener's view of tracefs, which the server may not read. */
#pragma once

#include "common/buffer.h"

/* A descriptor of tracefs's root. Where it is not mounted, a mount that nobody else sees, which takes CAP_SYS_ADMIN. */
int tracefs_open(void);
/* Appends a line "system:name id" for each tracepoint. */
int tracefs_list(int tracefs_fd, struct buffer *lines);
int tracefs_read_id(int tracefs_fd, const char *system, const char *name, uint64_t *ret_id);
