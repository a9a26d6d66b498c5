/* The memory through which the kernel hands over one CPU's records. */
#pragma once

#include <linux/perf_event.h>

#include "common/buffer.h"

/* A zeroed one is not mapped. */
struct sample_ring {
    struct perf_event_mmap_page *page;
    size_t size; /* of the records' part */
    int fd;      /* borrowed: the event that it was mapped from */
};

/* The memory that a ring of SIZE locks. */
size_t sample_ring_locked_bytes(size_t size);

/* Has the event FD write to the ring. The first one maps it with SIZE, a power of two of a page or more, and makes
 * EPOLL_FD readable whenever it fills. */
int sample_ring_join(struct sample_ring *ring, int fd, size_t size, int epoll_fd);
void sample_ring_done(struct sample_ring *ring);

/* Moves all its records to the end of OUT. */
void sample_ring_drain(const struct sample_ring *ring, struct buffer *out);
