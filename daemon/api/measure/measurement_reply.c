#include "api/measure/measurement_reply.h"

#include "api/json/reading_json.h"
#include "common/json_writer.h"

/* A PMU that shares some events with others, as the kinds of core and an uncore's boxes do. */
struct shared_pmu {
    const char *name;
    struct strings events;
};

struct shared_pmus {
    struct shared_pmu *items;
    size_t count;
};

static void shared_pmus_done(struct shared_pmus *pmus) {
    for (size_t i = 0; i < pmus->count; i++)
        strings_done(&pmus->items[i].events);
    free(pmus->items);
}

static void add_shared(struct shared_pmus *pmus, const char *pmu, const char *event) {
    size_t i = 0;
    while (i < pmus->count && !streq(pmus->items[i].name, pmu))
        i++;
    if (i == pmus->count)
        APPEND(pmus->items, pmus->count)->name = pmu;
    strings_add(&pmus->items[i].events, event);
}

static void list_shared_pmus(const struct plan *plan, struct shared_pmus *pmus) {
    struct seen {
        const char *pmu;
        bool shared;
    };
    AUTO_FREE struct seen *seen = xcalloc(plan->n_events + 1, sizeof(*seen));
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++) {
            const struct plan_member *member = &plan->groups[g].members[m];
            struct seen *event = &seen[member->event];
            event->shared |= event->pmu && member->pmu && !streq(event->pmu, member->pmu);
            event->pmu = member->pmu;
        }
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++) {
            const struct plan_member *member = &plan->groups[g].members[m];
            if (seen[member->event].shared && member->pmu)
                add_shared(pmus, member->pmu, plan->events[member->event].name);
        }
}

static void write_reading(const struct measurement_reply *reply, struct slice slice, struct buffer *out) {
    const struct held_measurement *held = reply->held;
    const struct measurement_spec *spec = &held->measurement->spec;
    const struct set_view *view = held->measurement->view;
    const struct reading *mark = reply->window ? held->mark : NULL;
    if (mark && mark->summary.epoch != reply->reading->summary.epoch)
        mark = NULL;

    AUTO(sums_done) struct sums totals;
    AUTO(sums_done) struct sums window;
    slice.caches = spec->caches;
    sums_init_slice(&totals, spec->plan, reply->reading, reply->by, &slice);
    sums_init_like(&window, &totals);
    if (mark)
        sums_add_reading(&window, mark);
    sums_make_window(&window, &totals);

    const uint64_t window_ns = reply->reading->summary.active_ns - (mark ? mark->summary.active_ns : 0);
    const bool may_await_exec = (spec->attr_flags & ATTR_ENABLE_ON_EXEC) && !reply->reading->summary.has_run;
    for (size_t event = 0; event < spec->plan->n_events; event++)
        if (window_ns == 0 || (may_await_exec && sums_total(&totals, event)->tally.enabled_ns == 0) ||
            (event_switches_is_off(&held->switches, event) && sums_total(&window, event)->tally.enabled_ns == 0))
            sums_deny_idleness(&window, event);

    reading_json_write(out, "reading",
                       &(struct reading_json){.reading = reply->reading,
                                              .totals = &window,
                                              .window = &window,
                                              .window_ns = window_ns,
                                              .window_has_parts = true,
                                              .raw = reply->raw,
                                              .omitted_cpus = view ? set_view_omitted_cpus(view) : NULL});
}

/* Either of CGROUP and PMU may be NULL. */
static void write_slice(const struct measurement_reply *reply, const char *cgroup, const struct shared_pmu *pmu,
                        struct buffer *out) {
    AUTO(cgroup_globs_done) struct cgroup_globs globs = {0};
    if (cgroup)
        cgroup_globs_add_name(&globs, cgroup);
    json_open_object(out, NULL);
    json_put_optional(out, "cgroup", cgroup);
    if (pmu) {
        json_put_string(out, "pmu", pmu->name);
        json_put_strings(out, "events", pmu->events.items, pmu->events.count);
    }
    write_reading(reply, (struct slice){.cgroups = cgroup ? &globs : NULL, .pmu = pmu ? pmu->name : NULL}, out);
    json_close_object(out);
}

static bool write_slices(const struct measurement_reply *reply, struct buffer *out) {
    const struct measurement_spec *spec = &reply->held->measurement->spec;
    AUTO(shared_pmus_done) struct shared_pmus pmus = {0};
    if (reply->each_pmu)
        list_shared_pmus(spec->plan, &pmus);

    json_open_array(out, "slices");
    for (size_t i = 0; i < (reply->each_cgroup ? spec->cgroups.count : 1); i++) {
        const char *cgroup = reply->each_cgroup ? spec->cgroups.items[i] : NULL;
        if (cgroup)
            write_slice(reply, cgroup, NULL, out);
        for (size_t k = 0; k < pmus.count && out->length <= reply->most_bytes; k++)
            write_slice(reply, cgroup, &pmus.items[k], out);
        if (out->length > reply->most_bytes)
            return false;
    }
    json_close_array(out);
    return true;
}

size_t measurement_reply_cost(const struct measurement_reply *reply) {
    if (reply->each_cgroup || reply->each_pmu)
        return SIZE_MAX;
    return reading_json_cost(reply->held->measurement->spec.plan, reply->reading, reply->by, true);
}

bool measurement_reply_write(const struct measurement_reply *reply, struct buffer *out) {
    const struct measurement_spec *spec = &reply->held->measurement->spec;
    write_reading(reply, (struct slice){0}, out);
    if ((reply->each_cgroup || reply->each_pmu) && !write_slices(reply, out))
        return false;
    json_put_bool(out, "ended", reply->reading->summary.ended);
    reading_json_write_notes(out, spec->plan, &spec->attachment.notes, reply->reading);
    return true;
}
