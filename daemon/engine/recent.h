/*
 * What memory has of a set's past: the records that wait to be written, and those that can be cut from its history and
 * its latest reading. It is gathered on the loop, and made into records on a worker.
 */
#pragma once

#include "archive/query/timeline.h"
#include "engine/engine.h"

struct recent_request {
    const char *set;
    uint64_t since_ms, until_ms;
    bool in_steps;
    uint64_t step_ms; /* or 0, for the finest that there are */
    bool with_jobs;   /* it is about single cgroups */
    bool lists_jobs;  /* it is about their whole lives */
    bool trusted;     /* it may have readings that are not public */
};

struct recent {
    struct past past;        /* without `sql`; it has its records after recent_make_records() */
    bool has_archive;        /* the daemon has one */
    bool needs_disk;         /* the archive may have some of the span that memory lacks, or has less well */
    uint64_t spacing_ms;     /* of what answers */
    struct reading *reading; /* the latest, if the set is open */
    size_t size;             /* about how many bytes it will take */

    struct shared_record **pending;
    size_t n_pending;
    struct record_source source;
    struct history_rows rows;
    struct roster roster;
    struct record *cut;
    size_t n_cut;
    enum cause break_cause;
    bool with_jobs;
};

/* An open set's plan is borrowed from the engine's setup. */
void recent_gather(struct recent *ret, const struct engine *engine, const struct recent_request *request);
/* For any thread. */
void recent_make_records(struct recent *recent);
void recent_done(struct recent *recent);
