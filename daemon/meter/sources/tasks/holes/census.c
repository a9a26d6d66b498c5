#include "meter/sources/tasks/holes/census.h"

#include <time.h>

#include "common/memory.h"
#include "common/number.h"

enum {
    SWITCHES_OF_A_START = 8
};

static int compare_tid(const void *tid, const void *entry) {
    return *(const pid_t *)tid - ((const struct census_entry *)entry)->tid;
}

static struct census_entry *find(const struct census *census, pid_t tid) {
    return census->count > 0 ? bsearch(&tid, census->entries, census->count, sizeof(*census->entries), compare_tid)
                             : NULL;
}

static void look_at(pid_t pid, struct census_entry *entry) {
    struct task_status status = {0};
    const bool asleep = task_status_of(pid, entry->tid, &status) == 0 && status.asleep;
    /* A young thread that is awake may be on its way to a long sleep. */
    entry->wakes |= entry->asleep ? !asleep || status.switches != entry->switches
                                  : !asleep && status.switches > SWITCHES_OF_A_START;
    entry->asleep = asleep;
    entry->switches = status.switches;
}

void census_take(struct census *census, bool every_thread) {
    AUTO(pids_done) struct pids listed = {0};
    task_list_threads(census->pid, &listed);
    struct census next = {.pid = census->pid, .deadline_ns = census->deadline_ns};
    for (size_t i = 0; i < listed.count; i++) {
        const struct census_entry *known = find(census, listed.items[i]);
        struct census_entry *entry = APPEND(next.entries, next.count);
        *entry = known ? *known : (struct census_entry){.tid = listed.items[i]};
        if ((every_thread || !entry->asleep) && clock_ns(CLOCK_MONOTONIC) < census->deadline_ns)
            look_at(census->pid, entry);
    }
    census_done(census);
    *census = next;
}

void census_done(struct census *census) {
    free(TAKE(census->entries));
    census->count = 0;
}

bool census_is_still(const struct census *census, pid_t tid) {
    const struct census_entry *entry = find(census, tid);
    return entry && entry->asleep && !entry->wakes;
}

bool census_confirm(struct census *census, pid_t tid) {
    struct census_entry *entry = find(census, tid);
    if (entry)
        look_at(census->pid, entry);
    return census_is_still(census, tid);
}
