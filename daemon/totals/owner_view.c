#include "totals/owner_view.h"

#include "host/cgroups/cgroup_globs.h"
#include "totals/gap.h"

static void add_own_lives(const struct scope_totals *scope, uid_t uid, struct scope_totals *view) {
    LIFE_FOREACH(life, &scope->lives) {
        if (life->uid != uid)
            continue;
        /* Each one's base is the sum of those before it. */
        lives_append(&view->lives, life, &view->cells)->begun_late = false;
        life_add_to(scope, life, &view->cells);
        view->ended_ns = life->end_ns;
    }
}

/* Gaps without a name would tell of others. But a cgroup that found no room may be anyone's. */
static void add_own_gaps(const struct scope_totals *root, struct scope_totals *views, size_t count) {
    GAP_FOREACH(gap, &root->gaps) {
        if (gap->cause == CAUSE_LEFT_OUT && (!gap->below || streq(gap->name, "/")))
            gaps_add(&views[0].gaps, "/", &(struct gap){gap->from_ns, gap->until_ns, CAUSE_LEFT_OUT, .below = true});
        for (size_t i = 1; !gap->below && gap->cause != CAUSE_FORGOTTEN && i < count; i++)
            if (views[i].name && streq(gap->name, views[i].name) &&
                (!views[i].ended_ns || gap->from_ns < views[i].ended_ns))
                gaps_append(&views[0].gaps, gap->name, gap);
    }
}

/* Returns how many jobs the owner has lost. */
static uint64_t add_losses(const struct scope_totals *root, uid_t uid, struct buffer *gaps) {
    LIFE_FOREACH(note, &root->lives) {
        if (note->uid != uid)
            continue;
        if (note->end_ns)
            gaps_append(gaps, "/", &(struct gap){note->start_ns, note->end_ns, CAUSE_FORGOTTEN, .below = true});
        return note->n_lost;
    }
    return 0;
}

/* A total takes a job in place of those inside it. One that the owner was given later lacks their start. Returns how
 * many there are of those. */
static uint64_t add_late_outer_jobs(const struct reading *reading, uid_t uid, struct scope_totals *views,
                                    size_t count) {
    uint64_t n_late = 0;
    for (size_t outer = 1; outer < count; outer++) {
        const uint64_t since_ns = life_at(&views[outer].lives, 0)->start_ns;
        const bool was_given = life_at(&reading_find_scope(reading, views[outer].id)->lives, 0)->uid != uid;
        for (size_t inner = 1; was_given && inner < count; inner++) {
            const uint64_t start_ns = life_at(&views[inner].lives, 0)->start_ns;
            if (start_ns >= since_ns || !cgroup_contains(views[outer].name, views[inner].name))
                continue;
            gaps_add(&views[0].gaps, "/", &(struct gap){start_ns, since_ns, CAUSE_FOUND_LATE, .below = true});
            n_late++;
        }
    }
    return n_late;
}

static struct reading *make_view(const struct reading *reading, uid_t uid) {
    AUTO_FREE struct scope_totals *views = NULL;
    size_t count = 0;
    for (const struct scope_totals *scope = reading->scopes; scope < reading->scopes + reading->n_scopes; scope++) {
        struct scope_totals view = {
            .id = scope->id, .name = scope->name, .nested = scope->nested, .admitted_ns = scope->admitted_ns};
        if (scope->name)
            add_own_lives(scope, uid, &view);
        if (view.lives.length > 0 || (count == 0 && scope->id == ROOT_SCOPE_ID))
            *APPEND(views, count) = view;
    }

    struct meter_summary summary = {.epoch = reading->summary.epoch,
                                    .eased = reading->summary.eased,
                                    .no_bpf = reading->summary.no_bpf,
                                    .is_an_owners = true};
    memcpy(summary.set_reason, reading->summary.set_reason, sizeof(summary.set_reason));
    if (count > 0 && views[0].id == ROOT_SCOPE_ID) {
        add_own_gaps(&reading->scopes[0], views, count);
        /* It is a part of the epoch that the owner is told. */
        summary.last_folded_id = add_losses(&reading->scopes[0], uid, &views[0].gaps) +
                                 (add_late_outer_jobs(reading, uid, views, count) << 32);
    }

    AUTO_FREE const struct scope_totals **pointers = xcalloc(count, sizeof(*pointers));
    for (size_t i = 0; i < count; i++)
        pointers[i] = &views[i];
    struct reading *result = reading_new(&summary, reading->time_ns, pointers, count);
    result->realtime_ms = reading->realtime_ms;
    for (size_t i = 0; i < count; i++) {
        views[i].name = NULL;
        scope_totals_done(&views[i]);
    }
    return result;
}

struct reading *owner_view_of(struct reading *reading, uid_t uid) {
    for (size_t i = 0; i < reading->n_views; i++)
        if (reading->views[i].uid == uid)
            return reading_ref(reading->views[i].reading);
    struct reading *view = make_view(reading, uid);
    *APPEND(reading->views, reading->n_views) = (struct kept_view){uid, view};
    return reading_ref(view);
}

bool owner_view_continues(const struct reading *earlier, const struct reading *later) {
    for (size_t i = 0; i < earlier->n_scopes; i++) {
        const struct scope_totals *now = reading_find_scope(later, earlier->scopes[i].id);
        const struct life *same = now ? life_at(&now->lives, 0) : NULL;
        LIFE_FOREACH(life, &earlier->scopes[i].lives) {
            if (now && (!same || same->start_ns != life->start_ns))
                return false;
            same = same ? life_next(&now->lives, same) : NULL;
        }
    }
    return true;
}

void owner_view_clip(const struct scope_totals *scope, const struct plan *plan, uid_t uid, struct tally *tallies) {
    const size_t n = plan->n_events;
    AUTO_FREE struct tally *own = xcalloc(3 * n, sizeof(*own));
    struct tally *from = own + n, *until = from + n;
    LIFE_FOREACH(life, &scope->lives) {
        if (life->uid != uid)
            continue;
        const struct buffer base = life_base(life), end = life_end_cells(scope, life);
        cells_sum_by_event(&base, plan, from);
        cells_sum_by_event(&end, plan, until);
        for (size_t e = 0; e < n; e++) {
            const struct tally part = tally_between(&tallies[e], &from[e], &until[e]);
            tally_add(&own[e], &part);
        }
    }
    memcpy(tallies, own, n * sizeof(*own));
}
