/* The members of Bpf's reply. */
#pragma once

#include "host/bpf/loaded.h"

/* WINDOW_NS is for how long the programs' runs were measured, or 0 if they were not. */
void bpf_json_write(struct buffer *out, const struct loaded_bpf *loaded, struct kernel *kernel, uint64_t window_ns);
