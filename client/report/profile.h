/* Adds up the samples of each event, into rows or into a call tree. */
#pragma once

#include "client/report/stack.h"
#include "client/report/views/call_tree.h"

/* What tells one row from another. */
enum {
    BY_FUNCTION = 1 << 0,
    BY_FILE = 1 << 1,
    BY_THREAD = 1 << 2,
    BY_PROCESS = 1 << 3,
};

struct profile_settings {
    unsigned by;
    bool wants_callers, wants_tree;
};

struct row {
    /* NULL unless the rows are by thread or by process. */
    const struct task *task;
    /* NULL unless they are by function or by file. By file, it is any function of that file. */
    const struct function *function;
    /* The samples in it, and those in it or in what it called. */
    struct amount own, total;
    /* So that a function that recurs counts once in a sample. */
    uint64_t last_sample;
};

struct event_profile {
    const struct recorded_event *event;
    struct amount whole;
    struct index rows;
    struct call_tree tree;
};

struct profile {
    struct profile_settings settings;
    struct session *session;
    struct binaries binaries;
    struct tasks tasks;
    struct stack stack;
    struct index events;
    uint64_t n_samples, n_lost, n_lost_in_sums;
};

/* SESSION and PATHS are borrowed. */
struct profile *profile_new(struct session *session, const struct search_paths *paths,
                            struct profile_settings settings);
void profile_free(struct profile *profile);
DEFINE_FREEP(struct profile, profile_free)

/* Takes the records in the order of their times. */
void profile_add(struct profile *profile, const struct record *record);

struct event_profile *profile_of_event(struct profile *profile, const struct recorded_event *event);
/* Of all events together, which share their rings. */
uint64_t profile_lost(const struct profile *profile);
