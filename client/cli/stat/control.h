/* perf's --control: a descriptor or FIFO on which commands arrive, and another on which each is acknowledged. */
#pragma once

#include "common/error.h"
#include "common/text.h"

/* -1 for what is absent. */
struct control {
    int fd, ack_fd;
};

#define CONTROL_NONE ((struct control){-1, -1})

/* TEXT is fd:N[,ACK] or fifo:PATH[,ACK]. */
int control_open(struct control *control, const char *text, struct error *error);
void control_done(struct control *control);

enum control_verb {
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_EVLIST,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_UNKNOWN
};

/* Sets *RET_ARGUMENT to what follows the verb in LINE, which it trims: "" if there is nothing. */
enum control_verb control_parse(char *line, const char **ret_argument);

/* For when .fd is readable. At the end of its input, it is closed. */
void control_read(struct control *control, struct strings *lines);
void control_acknowledge(const struct control *control);

/* A close-on-exec copy of the inherited descriptor whose number is TEXT, or a negative errno. */
int copy_descriptor(const char *text, struct error *error);
