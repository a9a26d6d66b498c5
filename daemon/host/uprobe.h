/* Where a uprobe stands, what counts its hits, and which files may have one. */
#pragma once

#include <stdint.h>

/* Both are offsets in the file. */
struct uprobe_place {
    uint64_t offset;
    uint64_t semaphore; /* or 0 */
};

/* The kernel's counter follows one thread, so the hits of the others are counted in a BPF map. */
struct uprobe_counter {
    int leader_fd; /* counts nothing, and starts the next at the exec */
    int fd;        /* the main thread's */
    int map_fd;    /* its one item is a 64-bit count; or -1 */
};

/* The kernel reads a probed file under a lock that all tracing needs, so its user must not be able to delay the read.
 * Returns why the file FD may not be probed by the thread TASK_FD, which is from task_open(); or NULL. It blocks. */
const char *uprobe_file_refusal(int fd, int task_fd);
