/*
 * Writing perf.data. A regular file's header is brought up to date with each write, so whatever ends the program leaves
 * a file that can be read. Anything else gets the form of a pipe.
 */
#pragma once

#include "client/cli/record/build_ids.h"
#include "client/cli/record/features.h"
#include "common/error.h"

/* Zeroed, but for fd at -1, it is closed. */
struct data_file {
    const char *path;
    char *target;      /* where its symbolic links lead */
    char *old_path;    /* where an earlier file was moved, or NULL */
    char *oldest_path; /* where the file that was there waits to be removed, or NULL */
    int fd;
    bool is_pipe, is_new;
    struct perf_data_header header;
    struct features features;
    struct build_ids build_ids;
    uint64_t size;
    uint64_t n_samples;
};

/* PATH is borrowed. Every failure here is -EIO. This opens it only if it is there and is no regular file. A FIFO makes
 * it wait for a reader. */
int data_file_open_special(struct data_file *file, const char *path, struct error *error);
/* For any other path. It must be followed by a commit or a withdrawal. */
int data_file_open(struct data_file *file, const char *path, struct error *error);
/* Takes FD. */
void data_file_open_pipe(struct data_file *file, int fd);
void data_file_done(struct data_file *file);

/* The features must have been described. */
int data_file_begin(struct data_file *file, const struct recorded_event *events, size_t count, struct error *error);
/* Takes whole records. After a failure, the file ends with what was written before. */
int data_file_add(struct data_file *file, const char *records, size_t size, struct error *error);
int data_file_finish(struct data_file *file, struct error *error);
/* For when the run has begun: removes the file before the earlier one. */
void data_file_commit(struct data_file *file);
/* For when nothing ran: removes the file, and puts the earlier ones back. */
void data_file_withdraw(struct data_file *file);
