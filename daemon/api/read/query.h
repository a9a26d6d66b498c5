/*
 * What Read, Watch and History share: choosing the sets that a request names, and gathering a reading of each.
 *
 * Sets are chosen, and access checked, anew after every reload. So a watcher carries on over a reload, and stops as
 * soon as it is no longer admitted.
 */
#pragma once

#include "api/server_state.h"

struct query_set {
    struct query *query;
    struct set *set;             /* valid while the engine's generation is the query's */
    const struct set_spec *spec; /* of the query's setup */
    struct history_rows rows;    /* while its reply is being written */
    struct watcher watcher;
    struct waiter waiter;
    bool as_owner;
    struct reading *reading; /* what the caller may see of the set's reading */
    struct reading *whole;   /* all of that reading, if `as_owner` */
    struct reading *base;    /* a watcher's last reading, charged to its account */
};

struct query {
    struct call *call;
    struct strings sets, events, cgroups;
    const char *set;
    enum by by;
    bool raw;
    uint64_t uid;                              /* of Jobs; or UNSET */
    uint64_t max_age_ns, last_ns, interval_ns; /* or UNSET */

    /* For past_query.h. */
    uint64_t since_ms, until_ms; /* or UNSET */
    uint64_t from_ms, step_ns, top;
    const char *sort;
    bool is_of_past;
    struct strings closed_sets; /* those named that only the archive has */
    struct past_query *past;
    void (*free_past)(struct past_query *past);

    struct event_filter filter;
    struct cgroup_globs globs, all_globs;
    struct setup *naming; /* whose catalog resolves the filter */
    struct resolve_options resolving;
    int resolved; /* the result of resolving the filter, with `error` */
    struct error error;

    uint64_t generation;
    struct setup *setup; /* of that generation */
    struct query_set *chosen;
    size_t n_chosen, n_pending;
    uint64_t not_before_ns;
    call_step *begin, *answer;

    /* For render.h. */
    char host[HOST_NAME_MAX + 1];
    uid_t caller_uid;
    struct reading_cache *cache; /* or NULL */
    size_t charged_bytes;        /* for the rows */
    call_step *send;
    struct strings other_cgroups; /* those that the globs have not taken in, until `has_matched` */
    bool has_matched;

    bool woke_a_set;
    struct alarm first_window;

    struct subscription subscription;
    bool gathering;      /* or writing the reply */
    uint64_t overdue_ns; /* a tick that came while it was still gathering for the last */
};

/* The call's state, with nothing set. */
struct query *query_new(struct call *call);
/* Checks the parameters, resolves the events, and goes on with BEGIN; or fails the call. */
void query_prepare(struct query *query, call_step *begin);
/* Goes on with ANSWER once each chosen set has a reading; or fails the call. */
void query_gather(struct query *query, uint64_t not_before_ns, call_step *answer);

/* The globs that pick the caller's part of CHOSEN, or NULL for its total. */
const struct cgroup_globs *query_selection(const struct query *query, const struct query_set *chosen);
/* Writes Jobs' `cgroups_left_out`, if there are any. */
void query_write_left_out(const struct query *query, struct buffer *out);
/* Fails the call for NAME, which is none of the KNOWN events and metrics. */
void query_refuse_event(struct query *query, const char *name, const struct strings *known);

/* Makes the readings that were gathered the bases of the next windows. Returns false if the call has failed. */
bool query_move_bases(struct query *query);

/* Charges for the rows of history that it has copied. Returns false if the call has failed. */
bool query_hold_rows(struct query *query);
void query_drop_rows(struct query *query);
