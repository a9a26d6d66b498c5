/* A file is read and not mapped, so that one which shrinks meanwhile is a short file and not a SIGBUS. */
#include "client/report/recording/input.h"

#include <fcntl.h>
#include <poll.h>

#include "client/ui/output.h"
#include "common/memory.h"
#include "common/number.h"

enum {
    READ_SIZE = 1 << 17
};

void input_done(struct input *input) {
    buffer_done(&input->window);
}

static bool read_more(struct input *input) {
    struct buffer *window = &input->window;
    if (input->n_taken > 0)
        buffer_consume(window, input->n_taken);
    input->n_taken = 0;
    while (input->failure == 0) {
        const ssize_t n = read(input->fd, buffer_reserve(window, READ_SIZE), READ_SIZE);
        if (n >= 0) {
            window->length += (size_t)n;
            return n > 0;
        }
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            input->failure = -errno;
    }
    return false;
}

struct cursor input_peek(struct input *input, size_t size) {
    if (input->end != 0)
        size = (size_t)MIN(size, minus(input->end, input->offset));
    while (input->window.length - input->n_taken < size && read_more(input))
        continue;
    size = MIN(size, input->window.length - input->n_taken);
    return (struct cursor){size > 0 ? input->window.data + input->n_taken : "", size};
}

bool input_skip(struct input *input, uint64_t size) {
    while (size > 0) {
        const size_t length = input_peek(input, (size_t)MIN(size, READ_SIZE)).length;
        if (length == 0)
            return false;
        input->n_taken += length;
        input->offset += length;
        size -= length;
    }
    return true;
}

bool input_find(struct input *input, const void *pattern, size_t size) {
    for (;;) {
        const struct cursor bytes = input_peek(input, 512 * size);
        const char *found = memmem(bytes.data, bytes.length, pattern, size);
        if (found)
            return input_skip(input, (size_t)(found - bytes.data));
        if (bytes.length <= size) {
            input_skip(input, bytes.length);
            return false;
        }
        input_skip(input, bytes.length - size + 1);
    }
}

int input_spool(struct input *input) {
    AUTO_FREE char *path = xasprintf("%s/perfcount-report-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) < 0)
        return -errno;
    do {
        if (output_flush(&input->window, fd, NULL) < 0)
            return -errno;
    } while (read_more(input));
    return input->failure ?: take_fd(&fd);
}

void input_seek(struct input *input, uint64_t offset) {
    input->window.length = input->n_taken = 0;
    input->offset = offset;
    if (lseek(input->fd, (off_t)offset, SEEK_SET) < 0)
        input->failure = -errno;
}

bool input_read_at(struct input *input, uint64_t offset, size_t size, struct buffer *ret) {
    ret->length = 0;
    const ssize_t n = pread(input->fd, buffer_reserve(ret, size), size, (off_t)offset);
    ret->length = (size_t)MAX(n, 0);
    return ret->length == size;
}
