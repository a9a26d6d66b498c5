#include "meter/sampling/ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

size_t sample_ring_locked_bytes(size_t size) {
    return size + (size_t)getpagesize();
}

int sample_ring_join(struct sample_ring *ring, int fd, size_t size, int epoll_fd) {
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ? -errno : 0;

    /* Mapped for writing, a full ring counts what it loses, where it would otherwise overwrite. */
    void *page = mmap(NULL, sample_ring_locked_bytes(size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return -errno;
    *ring = (struct sample_ring){page, size, fd};
    /* By edges: once its own thread has exited, the event hangs up for good, while others still fill the ring. */
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) < 0 ? -errno : 0;
}

void sample_ring_done(struct sample_ring *ring) {
    if (ring->page)
        munmap(ring->page, sample_ring_locked_bytes(ring->size));
    *ring = (struct sample_ring){0};
}

void sample_ring_drain(const struct sample_ring *ring, struct buffer *out) {
    if (!ring->page)
        return;
    const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE), tail = ring->page->data_tail;
    const char *data = (const char *)ring->page + getpagesize();
    const size_t length = (size_t)MIN(head - tail, ring->size), start = (size_t)(tail % ring->size);
    const size_t before_wrap = MIN(length, ring->size - start);
    buffer_add(out, data + start, before_wrap);
    buffer_add(out, data, length - before_wrap);
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
}
