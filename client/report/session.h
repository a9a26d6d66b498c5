/* What a perf.data says about itself: its events, its host, and the builds of its binaries. A zeroed one is empty. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "client/report/build_id.h"
#include "client/report/cursor.h"
#include "client/report/names.h"
#include "common/text.h"

enum {
    MOST_EVENTS = 65536
};

struct recorded_event {
    struct perf_event_attr attr;
    const char *name;
};

struct session {
    /* Holds every name of the report. */
    struct names names;
    struct recorded_event **events;
    size_t n_events;
    struct index events_by_id, build_ids_by_path;
    /* Each is NULL if the file does not say. */
    const char *hostname, *kernel_release, *architecture, *command;

    /* From the file system: when the file was made and last written, or 0, and whose it is. */
    uint64_t started_ns, ended_ns;
    uid_t owner;

    /* For the user: whatever makes the report less than it seems. */
    struct strings warnings;
    uint64_t n_warnings_left_out;
    bool is_damaged;
};

void session_done(struct session *session);

/* ATTR may be of any version. IDS are those of the event's counters. False for an event too many. */
bool session_add_event(struct session *session, struct cursor attr, struct cursor ids);
/* These return false if their input is malformed, after keeping what came before the fault. */
bool session_add_feature(struct session *session, uint64_t feature, struct cursor section);
bool session_add_build_id(struct session *session, struct cursor bytes);
bool session_update_event(struct session *session, struct cursor body);

/* Whether session_add_feature() has a use for it. */
bool session_wants_feature(uint64_t feature);

/* NULL if the file has none. PATH is interned. */
const struct recorded_event *session_event(const struct session *session, uint64_t id);
const struct build_id *session_build_id(const struct session *session, const char *path);

/* Whether it was made on the release and the architecture of the running kernel. False if it does not say. */
bool session_is_of_this_kernel(const struct session *session);

PRINTF_LIKE(2, 3) void session_warn(struct session *session, const char *format, ...);
/* A warning that is never left out. */
PRINTF_LIKE(2, 3) void session_note_damage(struct session *session, const char *format, ...);
