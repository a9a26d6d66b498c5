/*
 * What stat --save writes and compare reads. The file is a stored format, which perfcount-compare(1) lays down: every
 * later version must open it. So it has keys of its own, and no reply of the daemon's is pasted into it.
 */
#pragma once

#include "client/lib/field.h"
#include "common/text.h"

#define SAVED_RUN_FORMAT "perfcount-saved-run"

/* The writer keeps to the limits too, so that whatever it saves can be read. */
enum {
    /* Raised only when a reader of the version before would misread a file. A new key does not raise it. */
    SAVED_RUN_VERSION = 1,
    SAVED_RUN_MAX_REPETITIONS = 10000,
    SAVED_RUN_MAX_NAMES = 4096,
    SAVED_RUN_MAX_VALUES = 250000,
    SAVED_RUN_MAX_BYTES = 32 << 20
};

/* From the best to the worst. Those up to partial have a value. */
enum saved_state {
    SAVED_COUNTED,
    SAVED_SCALED,
    SAVED_PARTIAL,
    SAVED_NOT_COUNTED,
    SAVED_FAILED,
    SAVED_UNSUPPORTED,
    N_SAVED_STATES
};

extern const char *const saved_state_names[N_SAVED_STATES];

/* N_SAVED_STATES if NAME is NULL or names none. */
enum saved_state saved_state_from_name(const char *name);

enum saved_kind {
    SAVED_EVENT,
    SAVED_METRIC,
    N_SAVED_KINDS
};

/* The key under which the series of each kind stand. */
extern const char *const saved_kind_keys[N_SAVED_KINDS];

struct saved_value {
    enum saved_state state;
    /* In the series' unit, or NAN. */
    double value;
    /* The share of the time in which it held a counter, or NAN. */
    double running;
};

/* An event or a metric, with a value for each repetition. */
struct saved_series {
    enum saved_kind kind;
    char *name, *unit;
    /* For the worst of its states, or NULL. */
    char *reason;
    struct saved_value *values;
    size_t count;
};

enum saved_state saved_series_worst(const struct saved_series *series);

/* A zeroed one is empty. */
struct saved_run {
    int64_t start_ms;
    struct strings command;
    /* Those of stat's options that decide what a count covers. */
    struct strings options;
    uint64_t warmup;
    /* Objects that describe, and are never computed with. They and any of their members may be absent. */
    json_object *host, *caller;
    int *exit_statuses;
    size_t n_repetitions;
    struct saved_series *series;
    size_t n_series;
};

void saved_run_done(struct saved_run *run);

/* NULL if there is none. */
struct saved_series *saved_run_find(const struct saved_run *run, enum saved_kind kind, const char *name);

void saved_run_encode(const struct saved_run *run, struct buffer *out);
