/*
 * libperfcount: performance counters from perfcountd, for programs without privileges. See libperfcount(3).
 *
 * A function that can fail returns a negative errno, and perfcount_error() then says why. Outputs are written on
 * success only. Any function may be called from several threads at once, and none from a signal handler.
 */
#ifndef PERFCOUNT_H
#define PERFCOUNT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Events that are being counted for the caller, with the regions that it has named. */
struct perfcount_counter;
/* The values of some events. It never changes, and depends on no other object. */
struct perfcount_reading;

enum perfcount_scope {
    PERFCOUNT_THREAD = 1, /* the calling thread alone */
    PERFCOUNT_PROCESS = 2 /* all its threads, and the threads and processes that they go on to start */
};

/* The first three have a value. */
enum perfcount_state {
    PERFCOUNT_COUNTED = 1,     /* exact */
    PERFCOUNT_SCALED = 2,      /* an estimate: it shared the hardware */
    PERFCOUNT_PARTIAL = 3,     /* too low: it has a hole */
    PERFCOUNT_NOT_COUNTED = 4, /* it never ran */
    PERFCOUNT_UNSUPPORTED = 5, /* the machine lacks it */
    PERFCOUNT_FAILED = 6       /* it could not be opened */
};

/* The message of this thread's last failure, good until its next. Never NULL. */
const char *perfcount_error(void);
/* "counted", "not_counted" and so on; "unknown" for any other number. */
const char *perfcount_state_name(enum perfcount_state state);

/* The totals of one of the daemon's sets. SOCKET_PATH is NULL for $PERFCOUNT_SOCKET, or else the usual one. */
int perfcount_set_read(const char *socket_path, const char *set, struct perfcount_reading **ret);

/* Starts counting. EVENTS is as for `perfcount stat -e`, or NULL for its default events. */
int perfcount_counter_open(const char *socket_path, enum perfcount_scope scope, const char *events,
                           struct perfcount_counter **ret);
/* All that it has counted since it was opened. */
int perfcount_counter_read(struct perfcount_counter *counter, struct perfcount_reading **ret);
/* Takes NULL. No other thread may be using the counter. */
void perfcount_counter_close(struct perfcount_counter *counter);

/* Regions of different names may nest and overlap. From a begin to its end is one pass, which RET_PASS gets unless it
 * is NULL. */
int perfcount_region_begin(struct perfcount_counter *counter, const char *name);
int perfcount_region_end(struct perfcount_counter *counter, const char *name, struct perfcount_reading **ret_pass);
/* The sum of the passes that have ended. */
int perfcount_region_read(struct perfcount_counter *counter, const char *name, struct perfcount_reading **ret);
/* The regions in the order of their first begins, and NULL past the last. A name lasts as long as the counter. */
const char *perfcount_region_name(struct perfcount_counter *counter, size_t index);

/* Takes NULL. Strings from a reading last until this. */
void perfcount_reading_free(struct perfcount_reading *reading);
/* Events are numbered from 0, in the order in which they were asked for. */
size_t perfcount_reading_events(const struct perfcount_reading *reading);
int perfcount_reading_find(const struct perfcount_reading *reading, const char *event, size_t *ret_index);
const char *perfcount_reading_name(const struct perfcount_reading *reading, size_t index);
/* -ENODATA for an event that has no value. One that has may be an estimate or too low: see its state. */
int perfcount_reading_value(const struct perfcount_reading *reading, size_t index, uint64_t *ret);
enum perfcount_state perfcount_reading_state(const struct perfcount_reading *reading, size_t index);
/* Why it is partial or has no value; otherwise "". */
const char *perfcount_reading_reason(const struct perfcount_reading *reading, size_t index);
/* The value times the scale is in the unit. For a plain count they are 1 and "". */
double perfcount_reading_scale(const struct perfcount_reading *reading, size_t index);
const char *perfcount_reading_unit(const struct perfcount_reading *reading, size_t index);
/* Of a set: two readings with the same epoch may be subtracted. Otherwise "". */
const char *perfcount_reading_epoch(const struct perfcount_reading *reading);
/* When the counters were last read for it, by CLOCK_BOOTTIME. */
uint64_t perfcount_reading_time_ns(const struct perfcount_reading *reading);
/* Of a counter or a region: the elapsed time that it covers. Otherwise 0. */
uint64_t perfcount_reading_window_ns(const struct perfcount_reading *reading);
/* Of a region: how many passes it adds up. Otherwise 0. */
uint64_t perfcount_reading_passes(const struct perfcount_reading *reading);

#ifdef __cplusplus
}
#endif

#endif
