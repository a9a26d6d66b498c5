/* The names of the kernel's functions, from /proc/kallsyms or a copy of it. */
#pragma once

#include "client/report/recording/record.h"
#include "client/report/symbols/symbols.h"

/* The start of the path in the map of the kernel itself. The name of the symbol at the map's offset follows it. */
#define KERNEL_PATH "[kernel.kallsyms]"

/* Zeroed, but for the first two. */
struct kallsyms {
    /* A copy that the user vouches for, or NULL for the running kernel's. */
    const char *path;
    struct session *session;

    /* From the map of the kernel, if the recording has one. */
    const char *anchor;
    uint64_t anchor_address;
    struct build_id build_id;

    bool is_loaded;
    struct kernel_symbol *items;
    size_t count;
    struct buffer text;
    /* What this boot adds to the addresses of the recorded one. */
    uint64_t shift;
};

void kallsyms_done(struct kallsyms *kallsyms);
void kallsyms_note_kernel(struct kallsyms *kallsyms, const struct map_change *map);

/* These add functions at the addresses that they had in the recording, or warn that they cannot. */
void kallsyms_add_kernel(struct kallsyms *kallsyms, struct symbols *symbols);
void kallsyms_add_module(struct kallsyms *kallsyms, const char *path, uint64_t start, struct symbols *symbols);
