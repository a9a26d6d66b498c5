/*
 * A record is a period as it comes from the counters: with its set, and with the jobs that its lines refer to. The
 * archive is written from records, and a query takes what is not on disk yet as records too. Nothing here makes a
 * system call.
 */
#pragma once

#include "archive/period.h"
#include "store/history.h"
#include "totals/life.h"

/* A smaller change of the clock is taken into a period's times, and nobody is told of it. */
enum {
    LEAST_STEP_MS = 1000
};

struct job_info {
    char *cgroup;
    uint64_t scope_id;
    struct life life;
    bool nested;
    bool is_rest; /* it is no job, but whatever its cgroup counted in no life that is known */
};

/* One life of a cgroup, with what is needed to tell its counts from those of the others. */
struct known_life {
    struct job_info job;
    uint64_t gone_ns;    /* when the set forgot it, or 0 */
    struct tally *from;  /* its cgroup's totals at its start, for each event */
    struct entry *until; /* and at its end, or by now */
};

/* The lives of a set: those in a reading, and those that it has forgotten since some time. */
struct roster {
    struct known_life *lives;
    size_t count;
    uint64_t whole_since_ns; /* none that was forgotten after this is left out */
};

void roster_done(struct roster *roster);
void roster_add(struct roster *roster, const struct plan *plan, const struct reading *reading, bool is_forgotten);
void roster_copy(struct roster *ret, const struct roster *roster, size_t n_events);
/* Drops those that were forgotten up to TIME_NS. */
void roster_drop_until(struct roster *roster, uint64_t time_ns);

/* What the records between some rows of a set's history are made from. READING is no older than any of those. */
struct record_source {
    const char *set;
    const struct plan *plan;
    const struct reading *reading;
    bool has_cgroups;
    struct roster *roster; /* with the lives of READING; or NULL, for the totals alone */
};

struct record {
    const char *set; /* borrowed, like the plan */
    const struct plan *plan;
    uint64_t epoch;
    uint64_t start_ns, end_ns;
    struct period period; /* its lines are numbered by their places in `jobs`, and its times by the later clock */

    struct job_info *jobs;
    struct amount *job_totals; /* over their whole lives, job by job */
    size_t n_jobs;
    bool whole_cpus, has_cgroups;

    /* For the writer. */
    uint8_t break_cause; /* why the time before it is missing, if it is */
    bool is_last;        /* the set has closed, so its running jobs have their last totals here */
    uint64_t keep_ms, interval_ms;
};

void record_init(struct record *ret, const struct record_source *source, const struct history_row *earlier,
                 const struct history_row *later);
void record_done(struct record *record);
/* The job of that epoch as RECORD has it, which may be NULL; or else JOB itself. */
const struct job_info *record_update_job(const struct record *record, uint64_t epoch, const struct job_info *job);
/* About how many bytes it takes. */
size_t record_size(const struct record *record);
