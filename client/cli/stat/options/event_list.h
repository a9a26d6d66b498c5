/*
 * What -e, --filter and -G ask for: the requests that go to the daemon, and the slots that the report has for them.
 *
 * perf gives each event a cgroup of its own, or none. A measurement has the same events in all its cgroups, so a run
 * has up to two: one of the target, and one of the machine for the events that -G leaves without a cgroup.
 */
#pragma once

#include "client/cli/arguments.h"
#include "client/cli/stat/options/clocks.h"

enum side {
    SIDE_TARGET,
    SIDE_MACHINE,
    N_SIDES
};

/* Event text without clocks. */
struct event_request {
    char *events, *filter;
    enum side side;
    /* How many events are written in it, and which of those takes up any more that the daemon makes of it. */
    size_t n_places, elastic_place;
};

/* One event as it was written. */
struct slot {
    /* NULL unless it is a clock. */
    char *clock_name;
    enum clock_kind clock;
    size_t request, place;
    /* In a paired list, its cgroup as written, and "" for the machine. Otherwise NULL. */
    char *cgroup;
};

/* A zeroed one is empty. */
struct event_list {
    struct event_request *requests;
    size_t n_requests;
    struct slot *slots;
    size_t n_slots, n_clocks;
    /* -G gives each slot its own cgroup. Otherwise every slot is shown for every cgroup. */
    bool paired;
    /* The cgroups of -G, each once. */
    struct strings cgroups;
};

/* WHOLE_CPUS says whether perf would count on CPUs, without which it takes no -G. */
int event_list_init(struct event_list *list, const struct arguments *arguments, bool whole_cpus, struct error *error);
void event_list_done(struct event_list *list);

bool event_list_has_side(const struct event_list *list, enum side side);
/* Adds `filtered_events` to the parameters of Measure, if SIDE has any. */
void event_list_add_parameter(const struct event_list *list, enum side side, struct buffer *parameters);
