/* The files of the probes that event text names. The daemon opens no path, so the client opens them with its own
 * rights, and sends their descriptors. */
#pragma once

#include "client/lib/connection.h"
#include "common/text.h"
#include "common/wire.h"

/* A zeroed one is empty. */
struct probe_files {
    struct strings paths; /* as written; "" for the command's program */
    struct probe_file {
        int fd;
        void *mapping; /* or NULL */
        size_t size;
    } *items;
};

/* A PATH without a slash is looked for in this folder, and then in $PATH. Returns the descriptor, or -ENOENT. */
int probe_file_open(const char *path, struct error *error);

/* Opens the files that EVENTS name, unless they are open. COMMAND, which sdt_ events are in, may be NULL. */
int probe_files_add(struct probe_files *files, const char *events, const char *command, struct error *error);
void probe_files_done(struct probe_files *files);

/* Adds the parameter probe_files, and appends the descriptors, which stay borrowed, to FDS. */
void probe_files_put(const struct probe_files *files, struct buffer *parameters, struct wire_fds *fds);
