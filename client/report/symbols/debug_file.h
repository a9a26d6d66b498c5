/* Finds the separate debug file of a binary, on local disks only. */
#pragma once

#include <libelf.h>

#include "client/report/build_id.h"
#include "common/text.h"

struct debug_query {
    /* The binary, and its path below ROOT. */
    Elf *elf;
    const char *root, *path;
    /* Those that are laid out as /usr/lib/debug is. */
    const struct strings *folders;
};

/* A descriptor of a file that is shown to be of the same build, by its build id or its checksum; or -ENOENT. */
int debug_file_open(const struct debug_query *query);

struct build_id elf_build_id(Elf *elf);
