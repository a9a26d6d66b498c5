/* Reads a perf.data of either form, which may be cut, damaged or hostile. */
#pragma once

#include "client/report/recording/record.h"
#include "common/error.h"

struct reader_client {
    /* Takes each record, in the order of their times. */
    void (*take)(void *context, const struct record *record);
    void *context;
    /* If set, it is told now and then how many bytes of a file have been read. */
    void (*progress)(uint64_t offset, uint64_t size);
};

/* Fails only if nothing can be read. Any other fault becomes a warning of SESSION. NAME is for messages. */
int reader_run(int fd, const char *name, struct session *session, const struct reader_client *client,
               struct error *error);
