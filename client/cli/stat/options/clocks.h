/* duration_time, user_time and system_time: written like events, but timed by the client and unknown to the daemon. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum clock_kind {
    CLOCK_KIND_DURATION,
    CLOCK_KIND_USER,
    CLOCK_KIND_SYSTEM,
    N_CLOCK_KINDS
};

extern const char *const clock_names[N_CLOCK_KINDS];

/* One event as it was written: a clock, or one for the daemon. */
struct written_event {
    /* NULL unless it is a clock. */
    char *clock_name;
    enum clock_kind clock;
    /* It stands for as many events as it matches, which only the daemon knows. */
    bool glob;
};

/* A zeroed one is empty. */
struct written_events {
    struct written_event *items;
    size_t count;
};

void written_events_done(struct written_events *events);

/* Adds each event of TEXT to EVENTS, and returns TEXT without its clocks for the caller to free. */
char *clocks_extract(struct written_events *events, const char *text);
