/* Bytes from a file or a pipe, taken in order through a window. */
#pragma once

#include "client/report/cursor.h"
#include "common/buffer.h"

/* Zeroed, but for the first. */
struct input {
    int fd;
    /* Of the next byte, and of the first one that is not to be read. An END of 0 is no limit. */
    uint64_t offset, end;
    /* The negative errno of a read that failed, after which the input is at its end. */
    int failure;

    struct buffer window;
    size_t n_taken;
};

void input_done(struct input *input);

/* The next SIZE bytes, or as many as there are. They are valid until the next call. */
struct cursor input_peek(struct input *input, size_t size);
/* False if there are fewer. */
bool input_skip(struct input *input, uint64_t size);
/* Skips up to the next PATTERN. If there is none, it skips all and returns false. */
bool input_find(struct input *input, const void *pattern, size_t size);

/* Copies all that is left to a file without a name. Returns its descriptor, or a negative errno. */
int input_spool(struct input *input);
/* These two need a regular file. The second replaces what RET holds, and returns false if the file is too short. */
void input_seek(struct input *input, uint64_t offset);
bool input_read_at(struct input *input, uint64_t offset, size_t size, struct buffer *ret);
