/* The server's side of the prober. Any number of threads may ask at once. */
#pragma once

#include "host/kernel.h"

/* As open_uprobe of struct kernel. PROBER_FD is the socket that the opener handed over, or -1. */
int prober_client_open(int prober_fd, const struct target *process, int file_fd, struct uprobe_place place,
                       bool all_threads, struct uprobe_counter *ret);
int prober_client_read(struct kernel *kernel, struct uprobe_counter counter, uint64_t *ret_hits);
