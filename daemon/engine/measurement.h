/* Counters opened for one client. Whatever its target, it gives readings of its plan. For the loop's thread alone. */
#pragma once

#include "engine/view/set_view.h"
#include "host/hardware/caches.h"
#include "meter/fit.h"
#include "meter/sources/tasks/attachment.h"

/* What a client asked for, resolved and checked. */
struct measurement_spec {
    struct plan *plan;
    size_t n_defaults; /* so many events at the plan's start were not asked for by name */
    enum meter_kind kind;
    bool all_cpus;
    struct cpuset cpus;
    struct strings cgroups;
    struct attachment attachment;
    uint32_t attr_flags;
    bool paused, verbose;
    bool by_cpu;               /* its cgroups are to be split by CPU, core and so on */
    struct cpu_caches *caches; /* if it is to be split by them; else NULL */
    size_t n_taken;            /* counters that other measurements had on the CPUs when it was asked for */

    /* Found by measurement_spec_fit(). */
    enum fit fit;
    struct thread_clock *clock; /* or NULL */
    struct cpuset *reach;       /* for a view of some CPUs: for each group, the CPUs whose counters cover those */
    const struct lease *lease;  /* that the caller runs inside, or NULL */
};

struct measurement {
    struct engine *engine;
    struct account *account;
    struct measurement_spec spec;
    struct cgroup_globs globs;
    struct set_view *view; /* in place of the meter */
    struct async_meter async;
    struct contender contender;   /* if it has core events */
    struct waiters awaiting_room; /* who waits until the sets have made room */
    struct alarm tick;
    size_t held_bytes; /* charged; a thread's scope pays for itself */
    bool paused;
    struct plan_member *used; /* with `verbose`: each event as it was opened; pmu is NULL if it was not */
};

/* Finds how the plan fits the PMU, or for a spec that IS_VIEW, which of the sets' counters it takes. It blocks. */
void measurement_spec_fit(struct measurement_spec *spec, const struct test_open *test, const struct setup *setup,
                          bool is_view);
void measurement_spec_done(struct measurement_spec *spec, struct kernel *kernel, struct account *account);

/* Takes what SPEC holds, and charges the account. It opens with the first request, after which the attachment says
 * whether that worked. For an ordinary caller, CPUs and cgroups come from the sets. -EDQUOT or -EACCES. */
int measurement_new(struct engine *engine, struct account *account, const struct caller *caller, enum standing standing,
                    struct measurement_spec *spec, struct measurement **ret, struct error *error);
/* It frees itself once its counters are closed. */
void measurement_close(struct measurement *measurement);

/* One request at a time. The reading is NULL if the sets that it came from are no longer to be had. */
void measurement_request(struct measurement *measurement, struct waiter *waiter, bool paused);
