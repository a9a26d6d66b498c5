/* A meter's totals at one moment. It never changes, so any number of clients can share it. */
#pragma once

#include "common/buffer.h"
#include "common/memory.h"
#include "common/number.h"
#include "policy/quota.h"

enum {
    ROOT_SCOPE_ID = 0
};

/* With Method=bpf, the name of the scope for what belongs to no cgroup with a slot. */
#define OTHER_SCOPE "other"

struct scope_totals {
    uint64_t id;
    char *name;           /* NULL for the root */
    bool nested;          /* it lies inside another scope, whose totals include its own */
    uint64_t admitted_ns; /* when a cgroup was last found and given room */
    uint64_t ended_ns;    /* 0 while it lasts */
    struct buffer cells;
    struct buffer gaps;  /* of the root of a meter on cgroups */
    struct buffer lives; /* life.h */
};

/* What was done to make the events open. */
enum {
    EASED_PRECISION = 1 << 0,
    EASED_GUEST = 1 << 1,
    EASED_GROUP = 1 << 2,
    EASED_NO_GUESTS = 1 << 3,
    EASED_TURNS = 1 << 4, /* a pinned measurement was stopped so that a set could count */
};

struct meter_summary {
    uint64_t epoch;
    uint64_t active_ns;      /* how long it has run unpaused */
    uint64_t last_folded_id; /* of the cgroup that was forgotten last, or 0 */
    uint64_t online_digest;  /* of the CPUs that it was last laid out on */
    uint32_t eased;
    bool whole_cpus;
    bool is_an_owners;   /* the totals are of the jobs in it, and begin anew with each that is forgotten */
    bool is_one_life;    /* of a reading of what has been forgotten: its cgroup itself is still known */
    bool ended;          /* every target of a measurement is gone */
    bool has_run;        /* some thread of a measurement is known to have run while it was counted */
    bool awaits_owner;   /* a cgroup has just been entered, and its tasks may be about to change their uid */
    bool wants_retry;    /* something failed for a cause that may pass */
    uint64_t wanted_fds; /* how many descriptors it needs in all, if it was refused them */
    const char *no_bpf;  /* why its program is not loaded, or NULL */
    size_t cgroups_left_out;
    size_t open_groups, open_fds;
    char set_reason[160]; /* the text of CAUSE_STARVED_BY_SET with the set's name, or "" */
    uint8_t pin_cause;    /* why a pinned group lost its counters, or 0 */
};

struct reading {
    size_t refs; /* for one thread at a time */
    size_t size;
    struct claim *claims;
    size_t n_claims;
    struct kept_view {
        uid_t uid;
        struct reading *reading;
    } *views; /* owner_view.h */
    size_t n_views;
    uint64_t time_ns, realtime_ms;
    struct meter_summary summary;
    size_t n_scopes;
    struct scope_totals scopes[]; /* in the order of their ids */
};

/* Copies SCOPES. */
struct reading *reading_new(const struct meter_summary *summary, uint64_t time_ns,
                            const struct scope_totals *const *scopes, size_t n_scopes);
/* Frees what a scope that is in no reading holds. */
void scope_totals_done(struct scope_totals *scope);
struct reading *reading_ref(struct reading *reading);
void reading_unref(struct reading *reading);
DEFINE_FREEP(struct reading, reading_unref)
/* Makes *HOLDER a reference to READING, which may be NULL, and drops the one that it held. */
void reading_hold(struct reading **holder, struct reading *reading);

/* A reference that may last, and so is paid for: once by each account, however many it takes. -EDQUOT. */
int reading_claim(struct reading *reading, struct account *account, struct error *error);
/* Drops such a reference. READING may be NULL. */
void reading_disclaim(struct reading *reading, struct account *account);

const struct scope_totals *reading_find_scope(const struct reading *reading, uint64_t id);

struct epoch_text {
    char text[17];
};

struct epoch_text epoch_format(uint64_t epoch);
/* Random, and never 0. */
uint64_t epoch_new(void);

/* REASON, with what SUMMARY knows of it put in: numbers of descriptors, or who holds the PMU. SPACE may hold it;
 * without SPACE, only a set's name is put in. */
const char *summary_explain(const struct meter_summary *summary, const char *reason, struct buffer *space);
