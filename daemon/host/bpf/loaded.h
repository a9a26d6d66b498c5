/*
 * The BPF programs and BTF objects that are loaded in the kernel, whoever loaded them.
 *
 * They come from the opener a batch at a time, so a listing is not of one moment: what goes meanwhile may be left out.
 * Every function that takes the kernel blocks.
 */
#pragma once

#include "common/text.h"
#include "host/kernel.h"

enum {
    /* A listing that would take more memory fails with -EFBIG. It is enough for over 100,000 usual programs. */
    LOADED_BPF_MOST_BYTES = 32 << 20
};

struct loaded_program {
    struct program_record record;
    uint32_t *function_types;
    struct strings functions; /* empty unless BTF names them all */
};

/* A zeroed one is empty. Both lists are in the order of their ids. */
struct loaded_bpf {
    struct loaded_program *programs;
    size_t n_programs;
    struct btf_record *btf;
    size_t n_btf;
    size_t bytes; /* that it takes, by estimate */
};

void loaded_bpf_done(struct loaded_bpf *loaded);

int loaded_bpf_list_programs(struct loaded_bpf *loaded, struct kernel *kernel);
/* Lists the BTF objects, and from those names the functions of the programs that are listed. */
int loaded_bpf_list_btf(struct loaded_bpf *loaded, struct kernel *kernel);

/* Leaves each program with its runs and time since EARLIER, and puts the most costly first. */
void loaded_bpf_subtract(struct loaded_bpf *loaded, const struct loaded_bpf *earlier);

/* The kernel keeps 15 characters of a name. Where it may have cut one, this is that of the first function. */
const char *loaded_program_name(const struct loaded_program *program);
