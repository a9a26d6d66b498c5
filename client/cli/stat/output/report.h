/* The lines of a report, made from readings. Several readings, as from the runs of -r, are averaged line by line. */
#pragma once

#include "client/cli/stat/entries.h"
#include "client/ui/footnotes.h"

/* A running mean and spread. A zeroed one is empty. */
struct series {
    size_t count;
    double mean, squares;
};

/* The standard error of the mean. */
double series_error(const struct series *series);

/* A derived figure after the # of a line, which perf calls a shadow stat. */
struct shadow {
    /* The metric's name in the reading, or "" for a rate. */
    char *key;
    char *label;
    /* A rate for each second of CPU time, whose label gets a prefix to suit its size. */
    bool rate;
    struct series value;
};

struct line {
    /* The part's name in the reading and the cgroup's as written, each "" if there is none. */
    char *part, *cgroup;
    /* The event's key in the reading, and its name as shown. */
    char *key, *name;
    char *unit;
    int64_t cpus;
    bool unsupported, fractional;
    /* The share is that of the time in which it really counted. */
    struct series value, running_ns, share;
    struct shadow *shadows;
    size_t n_shadows;
};

/* A zeroed one is empty. */
struct report {
    struct line *lines;
    size_t count, cursor;
    /* Nanoseconds. The elapsed time has one entry for each reading. */
    struct series clocks[N_CLOCK_KINDS];
    /* With --table, the elapsed time of each. */
    double *elapsed_ns;
    /* With --metric-only, a line has no event. These are all the shadows that lines may have, without values. */
    struct line columns;
    /* These two outlast report_clear(). Flawed: some event was not exactly counted. */
    struct footnotes footnotes;
    bool flawed;
};

/* CLOCKS_NS has NAN for those that could not be had. */
void report_add(struct report *report, const struct settings *settings, const struct target *target,
                const struct readings *readings, const double clocks_ns[N_CLOCK_KINDS]);

/* The shadow of this key, or NULL. */
const struct shadow *line_find_shadow(const struct line *line, const char *key);

void report_clear(struct report *report);
void report_done(struct report *report);
