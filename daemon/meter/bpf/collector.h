/*
 * Turns the rows of a BPF program into a meter's scopes. What a row has gained goes to its cgroup's scope, and to each
 * scope that this lies in. A scope has one cell for each column, on no CPU.
 *
 * The meter's first scope is its root, with the counters. The second has no name: it has the totals of cgroups that are
 * forgotten, and shows the columns' troubles. The scope `other` has what belongs to no cgroup with a slot.
 */
#pragma once

#include "host/cgroups/cgroup_globs.h"
#include "host/cgroups/cgroup_owner.h"
#include "meter/meter.h"
#include "store/ledger_format.h"

enum {
    SINK_SCOPE = 1
};

struct collector {
    struct meter *meter;
    const struct program *program;
    const struct cgroup_globs *globs;
    const char *hierarchy;
    enum owner_rule owner;
    uint32_t n_columns;

    struct column columns[BPF_MOST_COLUMNS];
    void *scopes_by_name;     /* for tsearch() */
    struct booked_row **rows; /* the rest, the idle task, the overflow, and then slots, oldest first */
    size_t n_rows;
    size_t n_saved_rows; /* the names of later ones are still in the program's map */
    uint64_t serial;     /* of the newest slot that has been looked for */
    size_t next_folder;  /* whose owner is to be looked at */
};

/* The fields above `columns` must be filled in. Gives the meter its second scope. */
void collector_start(struct collector *collector);
/* Goes on from LEDGER, if that is sound, and takes what it holds. */
bool collector_resume(struct collector *collector, struct ledger *ledger);
void collector_done(struct collector *collector);

void collector_collect(struct collector *collector);
/* Gives back to the program what is no longer needed once the collection has been saved. */
void collector_release(struct collector *collector);

/* Whether a cgroup of this name has a slot. */
bool collector_counts(const struct collector *collector, const char *name);
/* Call it before a scope is dropped. */
void collector_forget(struct collector *collector, const struct scope *scope);
