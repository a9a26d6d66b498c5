/* A reading summed up for showing: an entry for each event, in all and in each part. Nothing here makes a system call.
 */
#pragma once

#include "host/hardware/caches.h"
#include "totals/cell.h"
#include "totals/selection.h"

enum by {
    BY_NOTHING,
    BY_CPU,
    BY_CORE,
    BY_CLUSTER,
    BY_CACHE,
    BY_DIE,
    BY_SOCKET,
    BY_NODE,
    BY_PMU,
    BY_CGROUP,
    BY_THREAD,
    BY_END
};

extern const char *const by_names[BY_END];

enum state {
    STATE_COUNTED,
    STATE_SCALED,
    STATE_PARTIAL,
    STATE_NOT_COUNTED,
    STATE_UNSUPPORTED,
    STATE_FAILED
};

extern const char *const state_names[];

struct entry {
    struct tally tally;
    uint64_t hole_ns;
    bool present; /* some counter belongs here */
    bool ever_open;
    bool never_idle; /* no running time means that it was not counting, rather than that nothing ran */
    uint8_t spans;   /* as in a cell */
    uint8_t cause;   /* why one is not open */
    uint8_t hole;    /* the cause of the latest hole */
    uint8_t trouble; /* why one is not counting just now */
};

typedef unsigned __int128 part_key;

struct part {
    part_key key;
    const char *name; /* of a PMU, cgroup or thread */
    size_t n_cpus;
};

/* What of a reading is summed up. A zeroed one is all of it. */
struct slice {
    const struct cgroup_globs *cgroups;
    const char *pmu;
    const struct cpu_caches *caches; /* needed for BY_CACHE */
};

struct sums {
    const struct plan *plan;
    enum by by;
    struct slice slice;
    const struct meter_summary *summary;
    struct selection selection;
    struct part *parts; /* in the order of their keys */
    size_t n_parts;
    struct entry *entries; /* the totals, then each part's */
    struct load *loads;    /* the same, one for all events */
    struct entry *typed;   /* for the metrics of a hybrid plan, each entry split by type of core; else NULL */
    bool typed_as_totals;  /* in a window from the history, which keeps no types: `typed` is of all time */
    uint64_t unkept_ns;    /* in a span of the past, the time of which nothing was recorded */
    bool borrowed;         /* the selection and the parts belong to other sums */
};

/* CGROUPS, unless NULL, picks the scopes. The plan and the reading are borrowed. */
void sums_init(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
               const struct cgroup_globs *cgroups);
/* The same for SLICE, whose members are borrowed too. */
void sums_init_slice(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
                     const struct slice *slice);
/* Empty sums with the parts and selection of MODEL, which are borrowed: for the same cells at an earlier time. */
void sums_init_like(struct sums *ret, const struct sums *model);
/* Gives empty sums the states of MODEL's totals, with nothing counted. */
void sums_copy_states(struct sums *sums, const struct sums *model);
void sums_done(struct sums *sums);

void sums_add_reading(struct sums *sums, const struct reading *reading);
/* Adds one scope's tallies, one for each event. ROOT_SCOPE_ID stands for the total of the whole set. */
void sums_add_row(struct sums *sums, uint64_t scope_id, const struct tally *tallies, struct load load);
/* Turns EARLIER, made by sums_init_like(), into the window from it to LATER. */
void sums_make_window(struct sums *earlier, const struct sums *later);
/* Makes holes of the gaps that its selection has in this time. Sums that have them can make no window. */
void sums_add_gaps(struct sums *sums, uint64_t from_ns, uint64_t until_ns);

/* Says that the event was not being counted wherever it has no running time. */
void sums_deny_idleness(struct sums *sums, size_t event);

static inline struct entry *sums_total(const struct sums *sums, size_t event) {
    return &sums->entries[event];
}

static inline struct entry *sums_entry(const struct sums *sums, size_t event, size_t part) {
    return &sums->entries[(1 + part) * sums->plan->n_events + event];
}

/* ENTRY is one of SUMS. */
static inline struct entry *sums_typed(const struct sums *sums, const struct entry *entry, size_t core_type) {
    return &sums->typed[(size_t)(entry - sums->entries) * sums->plan->n_core_types + core_type];
}

enum {
    PART_NAME_BYTES = 64
};

/* Writes the part's name into SPACE if it has none of its own. */
const char *sums_part_name(const struct sums *sums, size_t part, char space[static PART_NAME_BYTES]);

/* Whether a counter of the entry covers more than one part, though it is shown in only one. */
bool sums_entry_is_wider(const struct sums *sums, const struct entry *entry);

enum state entry_state(const struct entry *entry, const struct plan_event *event);
/* CAUSE_NONE if the state needs none, or if the plan already gives the reason in `unsupported`. */
enum cause entry_cause(const struct entry *entry, const struct plan_event *event);
/* NULL if the state needs none. */
const char *entry_reason(const struct entry *entry, const struct plan_event *event);
double entry_coverage(const struct entry *entry);

static inline bool state_has_value(enum state state) {
    return state <= STATE_PARTIAL;
}
