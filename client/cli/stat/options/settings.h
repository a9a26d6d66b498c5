/* perf stat's options, checked and turned into plain values. */
#pragma once

#include <locale.h>

#include "client/cli/stat/options/event_list.h"

enum style {
    STYLE_HUMAN,
    STYLE_CSV,
    STYLE_JSON
};

enum grouping {
    GROUPING_NONE,
    GROUPING_OF_LOCALE,
    GROUPING_BY_COMMAS
};

/* It borrows from the arguments. Times are 0 where none is given. */
struct settings {
    /* NULL if there is none. */
    char *const *command;
    const char *pre, *post;

    struct event_list events;
    struct strings metrics;
    bool defaults, topdown, no_inherit, all_user, all_kernel, metric_no_group, metric_no_merge, metric_no_threshold;
    size_t detail;
    uint64_t topdown_level;
    const char *only_pmu;

    bool start_paused, controlled;
    uint64_t delay_ns, interval_ns, timeout_ns;
    uint64_t interval_count;
    /* 0 is for ever. */
    uint64_t repeat;
    uint64_t warmup;

    enum style style;
    const char *separator;
    /* One of the protocol's By, other than cgroup and pmu, or NULL. */
    const char *by;
    /* With --per-cache; 0 is the last level. */
    uint64_t cache_level;
    /* Lines have a column for the cgroup, and an event has lines for each of its PMUs. */
    bool by_cgroup, by_pmu;
    /* For the numbers of the layout for people; NULL for the C locale. */
    locale_t locale;
    enum grouping grouping;
    bool metric_only, summary, summary_column, table, interval_clear;
    bool no_scale, quiet, verbose, strict, sync;
};

int settings_init(struct settings *settings, const struct arguments *arguments, struct error *error);
void settings_done(struct settings *settings);

bool settings_split_by(const struct settings *settings, const char *by);

/* Whether the daemon has anything to count on SIDE. */
bool settings_need_daemon(const struct settings *settings, enum side side);

/* The parameters of Measure that say what to count. */
void settings_add_parameters(const struct settings *settings, enum side side, struct buffer *parameters);
