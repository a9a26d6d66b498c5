/*
 * Whatever holds code, and the names of the functions in it. A binary is read when a sample first falls in it, and
 * gives names only if it is shown to be the one that ran. Otherwise it gives a warning, once.
 */
#pragma once

#include "client/report/symbols/image.h"
#include "client/report/symbols/kallsyms.h"

enum binary_kind {
    BINARY_FILE,
    BINARY_VDSO,
    /* All that a process runs from memory without a file. */
    BINARY_JIT,
    BINARY_KERNEL,
    BINARY_MODULE,
    /* A BPF program or a trampoline, which the recording names itself. */
    BINARY_KERNEL_CODE,
    BINARY_UNKNOWN,
};

/* There is one for each pair of name and file. */
struct function {
    /* NULL stands for all in the file that has no name. */
    const char *name;
    const char *path;
    /* What a stack shows: the name, or else the file's in brackets. */
    const char *label;
    enum binary_kind kind;
};

struct binary;

/* Where to look, from the command line. */
struct search_paths {
    /* Goes before every path of the recording. */
    const char *root;
    struct strings debug_folders;
    const char *kallsyms;
};

struct binaries {
    struct session *session;
    const struct search_paths *paths;
    struct kallsyms kallsyms;
    struct index by_identity, functions;
};

void binaries_init(struct binaries *binaries, struct session *session, const struct search_paths *paths);
void binaries_done(struct binaries *binaries);

/* What a map or a kernel symbol puts in memory. NULL for memory without a file. */
struct binary *binaries_mapped(struct binaries *binaries, const struct record *record);
/* What may be where no file is mapped. */
struct binary *binaries_unmapped(struct binaries *binaries, enum privilege privilege, uint32_t pid);

/* A place in a binary: a file goes by the offset, and the other kinds by the address. */
struct location {
    struct binary *binary;
    uint64_t address, offset;
};

const struct function *binaries_function(struct binaries *binaries, const struct location *location);
/* The rules for unwinding there, for the caller to free, or NULL. */
Dwarf_Frame *binaries_frame(struct binaries *binaries, const struct location *location);
