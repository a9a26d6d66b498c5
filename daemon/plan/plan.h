/*
 * A plan is what event text resolves to: the events that a reading reports, the kernel groups that count them, and
 * the metrics that they feed.
 *
 * One event may be a member of several groups, which are then summed: once for each core PMU of a hybrid machine, or
 * for each uncore box that its name matched. An event that this machine lacks is a member of none. A finished plan
 * refers to nothing outside itself and never changes, so any thread may read it.
 */
#pragma once

#include "common/memory.h"
#include "common/text.h"
#include "host/attr.h"
#include "host/hardware/pmu_traits.h"

/* Decided from the resolved attr, never from the spelling: the access rules rest on it. */
enum event_class {
    EVENT_SOFTWARE,
    EVENT_CORE,
    EVENT_UNCORE, /* a PMU with a cpumask */
    EVENT_TRACEPOINT,
    EVENT_BREAKPOINT,
    EVENT_PROBE, /* alone in its group */
    EVENT_OTHER, /* msr and the like, and types that no PMU here claims */
};

enum place_rule {
    PLACE_EVERY_CPU,
    PLACE_PMU_CPUS,    /* one core PMU of several: its own CPUs, and tasks while they run there */
    PLACE_PMU_MASK,    /* uncore: once for each CPU of the PMU's cpumask */
    PLACE_ONE_A_SOCKET /* a per-pkg event whose PMU has no cpumask */
};

/* Intel's top-down events: a share of the slots, such as topdown-retiring, counts only in a group that `slots` leads.
 */
enum topdown_part {
    TOPDOWN_NONE,
    TOPDOWN_SLOTS,
    TOPDOWN_SHARE,
};

/* What a core event competes for. Top-down has a counter to itself, and so starves only other top-down. */
enum {
    NEEDS_SLOTS = 1 << 0,
    NEEDS_COUNTERS = 1 << 1,
};

struct plan_event {
    char *name; /* its key in a reading, unique in the plan: a repeat gets "#2" */
    char *unit; /* NULL for a plain count */
    double scale;
    bool gauge;         /* a level, not a count: no differences */
    bool coded;         /* written as numbers, where it may also have a name */
    bool never_zero;    /* it rises whenever it works, as a package's energy does */
    bool refused;       /* it is in no group as the caller may not have it, which `unsupported` then says */
    bool may_probe;     /* it was resolved for a caller whom Probe= admits */
    uint8_t core_types; /* if it stands for every core of a hybrid machine, a bit for each type that has it; else 0 */
    const char *source; /* what knew its name, such as "sysfs"; NULL for a code */
    char *filter;       /* for a tracepoint, or NULL */
    char *unsupported;  /* why it is in no group, or NULL */
    uint64_t identity;  /* a digest of what it counts and in which modes, for plan_same_event() */
};

struct plan_member {
    size_t event;
    struct attr attr;
    enum event_class class;
    enum topdown_part topdown;
    bool has_name;     /* a core event that encodes exactly as a generic, sysfs or vendor event does */
    bool both_threads; /* a core event that also counts the SMT sibling */
    char *pmu;
};

struct plan_group {
    size_t source; /* which group of the text it came from; its copies for other PMUs have the same */
    enum place_rule placement;
    char *pmu;         /* the PMU that the placement refers to */
    uint8_t core_type; /* with PLACE_PMU_CPUS; else 0 */
    uint8_t phase;     /* in a set: 1 or 2 if it counts only in that half of each turn; else 0 */
    bool weak;         /* if it does not open whole, its members open alone */
    struct plan_member *members;
    size_t n_members;
};

struct plan_metric {
    char *name;
    char *unit;        /* or NULL */
    size_t event;      /* the event on whose line it is best shown, or SIZE_MAX */
    bool asked;        /* named by the user, as against a built-in whose events happen to be there */
    bool of_busy_time; /* on whole CPUs, it leaves out the share of the time in which they were idle */
    struct formula *formula;
};

/* Costly lookups that a plan's texts have caused so far, failed ones too. A client's request has a limit on each. */
struct lookup_cost {
    size_t glob_bytes; /* of tracepoint patterns */
    size_t hints;      /* searches for the nearest name */
    size_t attempts;   /* to find an event on a PMU */
};

struct plan {
    struct plan_event *events;
    size_t n_events;
    struct plan_group *groups;
    size_t n_groups;
    struct plan_metric *metrics;
    size_t n_metrics;
    size_t n_core_types;          /* of the machine, if some group has PLACE_PMU_CPUS; else 0 */
    struct strings notes;         /* what was changed or ignored on the way, for people */
    uint64_t longest_interval_ns; /* read at least this often, or 0: top-down keeps only 8-bit shares */
    struct lookup_cost cost;
    struct strings asked; /* the names of the metrics and their groups that were added */
    void *names;          /* the names given out so far, for plan_absorb() */
};

static inline bool member_is_core(const struct plan_member *member) {
    return member->class == EVENT_CORE;
}

static inline unsigned member_needs(const struct plan_member *member) {
    return !member_is_core(member) ? 0 : member->topdown == TOPDOWN_NONE ? NEEDS_COUNTERS : NEEDS_SLOTS;
}

struct plan *plan_new(void);
void plan_free(struct plan *plan);
DEFINE_FREEP(struct plan, plan_free)

size_t plan_count_members(const struct plan *plan);
bool plan_has_class(const struct plan *plan, enum event_class class);
/* NEEDS_SLOTS and NEEDS_COUNTERS; 0 if it has no core event. */
unsigned plan_needs(const struct plan *plan);
static inline bool plan_alternates(const struct plan *plan) {
    return plan->n_groups > 0 && plan->groups[0].phase > 0;
}

/* Whether the two are one written group on two types of core. */
bool plan_groups_are_twins(const struct plan_group *a, const struct plan_group *b);
/* About how many bytes it takes. */
size_t plan_size(const struct plan *plan);

/* Moves the events, groups and notes of MORE, which has no metrics, to the end of PLAN. Repeated names are numbered. */
void plan_absorb(struct plan *plan, struct plan *more);
/* Adds a note, unless the plan has it already or has too many for anyone to read. */
PRINTF_LIKE(2, 3) void plan_note(struct plan *plan, const char *format, ...);

/* Whether the two count the same thing in the same modes, however each was spelled. Unsupported events count too. */
bool plan_same_event(const struct plan *a, size_t a_event, const struct plan *b, size_t b_event);
/* The first event of IN that is the same as EVENT of PLAN, or SIZE_MAX. */
size_t plan_find_same_event(const struct plan *in, const struct plan *plan, size_t event);
