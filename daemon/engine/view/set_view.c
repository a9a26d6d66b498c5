#include "engine/view/set_view.h"

#include "totals/gap.h"
#include "totals/owner_view.h"

enum {
    COPIES_OF_CELLS = 5 /* a track's three, the reading given out, and the one that a window opens at */
};

/* What one set has counted of the machine, or of one cgroup, while the view ran. */
struct track {
    uint64_t ended_ns;
    uint64_t missing_ns; /* in which a cgroup of its name may have run without a scope */
    enum cause missing_cause;
    uint64_t forgotten_id;  /* of the last scope of that name that the set has forgotten */
    struct buffer previous; /* the cells of its present scope, as last seen */
    struct buffer sum;      /* shaped like those */
    struct buffer earlier;  /* the sums of forgotten scopes */
};

/* A set that some of the events come from. */
struct source {
    struct set_view *view;
    char *name;
    uint64_t fingerprint;
    bool as_owner;
    struct reading *seen; /* an owner's last, to tell that the next continues it */
    struct watcher watcher;
    size_t *events; /* for each event of the set, the view's, or SIZE_MAX */
    struct waiter waiter;
    struct reading *fresh;
    struct set_follower follower;
    uint64_t epoch;       /* 0 until its first reading */
    struct track *tracks; /* one for each cgroup, or one for the machine */
};

struct set_view {
    struct engine *engine;
    const struct caller *caller;
    const struct plan *plan;
    const struct cpuset *reach;
    struct strings cgroups;
    char *omitted_cpus;
    size_t size;
    struct source **sources;
    size_t n_sources, n_pending;
    struct waiters waiting;
    struct meter_summary summary;
    uint64_t time_ns;
    bool paused, next_paused;
};

static void on_reading(struct waiter *waiter, struct reading *reading);
static void on_forgotten(struct set_follower *follower, struct reading *whole);

static size_t count_tracks(const struct set_view *view) {
    return MAX(view->cgroups.count, 1);
}

/* The most that one scope of the set takes, with each count in a cell of its own. */
static size_t scope_size(const struct set *set) {
    const struct plan *plan = set->spec->plan;
    const struct reading *last = set->async.last;
    size_t counts = 0;
    if (last && !set_has_cgroups(set))
        CELL_FOREACH(cell, &last->scopes[0].cells)
            counts += cell->n_counts;
    if (counts == 0)
        counts =
            plan_count_members(plan) * (set_spec_uses_bpf(set->spec) ? 1 : cpuset_count(&set->home->notices->online));
    return counts * (sizeof(struct cell) + sizeof(struct count));
}

/* An event that is asked for twice makes its set a source twice. */
static void draw_from(struct set_view *view, struct set *set, size_t set_event, size_t event) {
    for (size_t i = 0; i < view->n_sources; i++)
        if (streq(view->sources[i]->name, set_name(set)) && view->sources[i]->events[set_event] == SIZE_MAX) {
            view->sources[i]->events[set_event] = event;
            return;
        }

    view->size += COPIES_OF_CELLS * count_tracks(view) * scope_size(set);
    if (!view->omitted_cpus)
        view->omitted_cpus = xstrdup_or_null(set->spec->omitted_cpus);

    struct source *source = xcalloc(1, sizeof(*source));
    *source = (struct source){.view = view,
                              .name = xstrdup(set_name(set)),
                              .fingerprint = set->spec->fingerprint,
                              .as_owner = !set_admits(set, view->caller, STANDING_ORDINARY),
                              .events = xreallocarray(NULL, set->spec->plan->n_events, sizeof(size_t)),
                              .waiter.ready = on_reading,
                              .follower.forgotten = on_forgotten,
                              .tracks = xcalloc(count_tracks(view), sizeof(struct track))};
    set_follow(set, &source->follower);
    memset(source->events, 0xff, set->spec->plan->n_events * sizeof(size_t));
    source->events[set_event] = event;
    sharing_watch(&set->share, &source->watcher);
    *APPEND(view->sources, view->n_sources) = source;
}

int set_view_new(struct engine *engine, const struct set_view_request *request, struct set_view **ret,
                 struct error *error) {
    AUTO_FREE struct set_choice *choices = xcalloc(request->plan->n_events, sizeof(*choices));
    const int r = set_choices_make(engine, request, choices, error);
    if (r < 0)
        return r;

    struct set_view *view = xcalloc(1, sizeof(*view));
    *view = (struct set_view){.engine = engine, .caller = request->caller, .plan = request->plan, .paused = true};
    TAILQ_INIT(&view->waiting);
    view->summary = (struct meter_summary){.epoch = epoch_new(), .whole_cpus = request->cgroups->count == 0};
    strings_add_all(&view->cgroups, request->cgroups);
    view->reach = request->reach;
    for (size_t i = 0; i < request->plan->n_events; i++)
        if (choices[i].set)
            draw_from(view, choices[i].set, choices[i].event, i);
    if (request->cpus)
        free(TAKE(view->omitted_cpus));
    *ret = view;
    return 0;
}

void set_view_free(struct set_view *view) {
    if (!view)
        return;
    for (size_t i = 0; i < view->n_sources; i++) {
        struct source *source = view->sources[i];
        waiter_cancel(&source->waiter);
        sharing_unwatch(&source->watcher);
        reading_unref(source->fresh);
        reading_unref(source->seen);
        set_unfollow(&source->follower);
        for (size_t t = 0; t < count_tracks(view); t++) {
            buffer_done(&source->tracks[t].previous);
            buffer_done(&source->tracks[t].sum);
            buffer_done(&source->tracks[t].earlier);
        }
        free(source->tracks);
        free(source->events);
        free(source->name);
        free(source);
    }
    waiters_tell(&view->waiting, NULL);
    strings_done(&view->cgroups);
    free(view->sources);
    free(view->omitted_cpus);
    free(view);
}

size_t set_view_size(const struct set_view *view) {
    return view->size;
}

uint64_t set_view_public_interval(const struct set_view *view) {
    uint64_t longest = 0;
    for (size_t i = 0; i < view->n_sources; i++) {
        const struct set *set = engine_find_set(view->engine, view->sources[i]->name);
        longest = MAX(longest, set ? set->spec->public_interval_ns : 0);
    }
    return longest;
}

const char *set_view_omitted_cpus(const struct set_view *view) {
    return view->omitted_cpus;
}

static struct set *set_of(const struct source *source) {
    const struct engine *engine = source->view->engine;
    const struct caller *caller = source->view->caller;
    struct set *set = engine_find_set(engine, source->name);
    if (!set || set->spec->fingerprint != source->fingerprint)
        return NULL;
    return source->as_owner || set_admits(set, caller, setup_standing(engine->setup, caller)) ? set : NULL;
}

/* CELL is a copy of the set's, and becomes the view's. BEFORE and SUM are NULL for a new one. */
static void add_up_cell(const struct set_view *view, const struct plan *plan, struct cell *cell,
                        const struct cell *before, const struct cell *sum) {
    if (view->paused)
        cell->load = (struct load){0};
    else if (before)
        load_subtract(&cell->load, before->load);
    if (sum)
        load_add(&cell->load, sum->load);

    for (size_t i = 0; cell->group != WITNESS && i < cell->n_counts; i++) {
        struct tally *tally = &cell->counts[i].tally;
        const uint64_t level = tally->value;
        if (view->paused)
            *tally = (struct tally){0};
        else if (before)
            tally_subtract(tally, &before->counts[i].tally);
        if (sum)
            tally_add(tally, &sum->counts[i].tally);
        if (plan->events[cell_member(cell, plan, i)->event].gauge)
            tally->value = tally->raw = level;
    }
}

static struct track *track_of(const struct source *source, const struct scope_totals *scope) {
    const struct strings *cgroups = &source->view->cgroups;
    for (size_t i = 0; scope->name && i < cgroups->count; i++)
        if (streq(cgroups->items[i], scope->name))
            return scope->id > source->tracks[i].forgotten_id ? &source->tracks[i] : NULL;
    return cgroups->count == 0 ? source->tracks : NULL;
}

/* A cell keeps its offset for life, so the same cell as last seen is found without a search. */
static void add_up(const struct source *source, const struct plan *plan, const struct scope_totals *scope,
                   struct track *track) {
    struct buffer sum = {0};
    buffer_add(&sum, scope->cells.data, scope->cells.length);
    CELL_FOREACH(cell, &sum) {
        const size_t offset = cell_offset(&sum, cell);
        add_up_cell(source->view, plan, cell, cell_at(&track->previous, offset), cell_at(&track->sum, offset));
    }
    buffer_done(&track->sum);
    track->sum = sum;
    track->previous.length = 0;
    buffer_add(&track->previous, scope->cells.data, scope->cells.length);
    track->ended_ns = scope->ended_ns;
}

static void add_gaps(const struct source *source, const struct reading *fresh) {
    const struct set_view *view = source->view;
    GAP_FOREACH(gap, &fresh->scopes[0].gaps) {
        const uint64_t overlap = gap_overlap(gap, view->time_ns, fresh->time_ns);
        for (size_t i = 0; overlap > 0 && gap->cause != CAUSE_FORGOTTEN && i < view->cgroups.count; i++) {
            struct track *track = &source->tracks[i];
            const char *name = view->cgroups.items[i];
            if (gap->below ? track->ended_ns > 0 && cgroup_contains(gap->name, name) : streq(gap->name, name)) {
                track->missing_ns += overlap;
                track->missing_cause = gap->cause;
            }
        }
    }
}

/* What the caller may see of it. */
static struct reading *show(const struct source *source, struct reading *reading) {
    return reading && source->as_owner ? owner_view_of(reading, source->view->caller->uid) : reading_ref(reading);
}

static bool continues(const struct source *source, const struct reading *reading) {
    return !source->seen || owner_view_continues(source->seen, reading);
}

static void on_forgotten(struct set_follower *follower, struct reading *whole) {
    if (whole->summary.is_one_life)
        return;
    const struct source *source = CONTAINER_OF(follower, struct source, follower);
    const struct set *set = set_of(source);
    AUTO(reading_unrefp) struct reading *reading = show(source, whole);
    struct track *track =
        set && reading->n_scopes > 0 && continues(source, reading) ? track_of(source, &reading->scopes[0]) : NULL;
    if (!track)
        return;
    add_up(source, set->spec->plan, &reading->scopes[0], track);
    cells_fold(&track->earlier, &track->sum);
    track->previous.length = track->sum.length = 0;
    track->forgotten_id = reading->scopes[0].id;
}

/* The member of OURS that counts EVENT, on the same PMU as THEIRS if there is one, as a cell's shape. */
static struct cell shape_for(const struct plan *ours, size_t event, const struct plan_member *theirs) {
    struct cell shape = {.group = WITNESS, .n_counts = 1};
    for (uint32_t g = 0; g < ours->n_groups; g++)
        for (uint32_t m = 0; m < ours->groups[g].n_members; m++) {
            const struct plan_member *member = &ours->groups[g].members[m];
            if (member->event == event && (shape.group == WITNESS || (member->attr.type == theirs->attr.type &&
                                                                      member->attr.config == theirs->attr.config)))
                shape = (struct cell){.group = g, .first = m, .n_counts = 1};
        }
    return shape;
}

/* CELL is a set's, whose plan is PLAN, and SHAPE is its place in the view. */
static bool is_in_reach(const struct set_view *view, const struct cell *shape, const struct cell *cell,
                        const struct plan *plan) {
    if (!view->reach || shape->group == WITNESS)
        return true;
    const struct cpuset *reach = &view->reach[shape->group];
    return cpuset_has(reach, cell->cpu) ||
           (cell_is_uncore(cell, plan) && cell->carrier > 0 && cpuset_has(reach, cell->carrier - 1));
}

static void copy_counts(const struct source *source, const struct plan *plan, const struct buffer *from,
                        struct scope_totals *to) {
    CELL_FOREACH(cell, from) {
        if (cell->group == WITNESS || cell->state == CELL_SPLIT)
            continue;
        for (size_t i = 0; i < cell->n_counts; i++) {
            const struct plan_member *member = cell_member(cell, plan, i);
            if (source->events[member->event] == SIZE_MAX)
                continue;
            const struct cell shape = shape_for(source->view->plan, source->events[member->event], member);
            if (!is_in_reach(source->view, &shape, cell, plan))
                continue;
            struct cell *copy = cells_append(&to->cells, &shape);
            *copy = *cell;
            copy->group = shape.group;
            copy->first = shape.first;
            copy->n_counts = 1;
            copy->counts[0] = cell->counts[i];
        }
    }
}

static struct reading *compose(struct set_view *view) {
    const size_t n_cgroups = view->cgroups.count, n_scopes = MAX(n_cgroups, 1);
    AUTO_FREE struct scope_totals *scopes = xcalloc(n_scopes, sizeof(*scopes));
    AUTO_FREE const struct scope_totals **pointers = xcalloc(n_scopes, sizeof(*pointers));
    view->summary.ended = n_cgroups > 0;

    for (size_t i = 0; i < n_scopes; i++) {
        struct scope_totals *scope = &scopes[i];
        pointers[i] = scope;
        if (n_cgroups > 0)
            *scope = (struct scope_totals){.id = i + 1, .name = view->cgroups.items[i]};
        for (size_t other = 0; other < n_cgroups; other++)
            scope->nested |= cgroup_contains(view->cgroups.items[other], scope->name);

        for (size_t s = 0; s < view->n_sources; s++) {
            const struct source *source = view->sources[s];
            const struct track *track = &source->tracks[i];
            const size_t first = scope->cells.length;
            copy_counts(source, set_of(source)->spec->plan, &track->earlier, scope);
            copy_counts(source, set_of(source)->spec->plan, &track->sum, scope);
            scope->ended_ns = track->ended_ns;
            CELL_FOREACH(cell, &scope->cells)
                if (cell_offset(&scope->cells, cell) >= first)
                    cell_miss(cell, track->missing_cause, track->missing_ns, view->time_ns);
        }
        view->summary.ended &= scope->ended_ns > 0;
    }

    struct reading *reading = reading_new(&view->summary, view->time_ns, pointers, n_scopes);
    for (size_t i = 0; i < n_scopes; i++)
        buffer_done(&scopes[i].cells);
    return reading;
}

static struct reading *take_in(struct set_view *view) {
    for (size_t i = 0; i < view->n_sources; i++) {
        const struct source *source = view->sources[i];
        if (!source->fresh || !set_of(source) || (source->epoch && source->epoch != source->fresh->summary.epoch) ||
            !continues(source, source->fresh))
            return NULL;
    }

    const uint64_t time_ns = view->sources[0]->fresh->time_ns;
    for (size_t i = 0; i < view->n_sources; i++) {
        struct source *source = view->sources[i];
        AUTO(reading_unrefp) struct reading *fresh = TAKE(source->fresh);
        const struct meter_summary *theirs = &fresh->summary;
        if (theirs->set_reason[0])
            memcpy(view->summary.set_reason, theirs->set_reason, sizeof(theirs->set_reason));
        view->summary.eased |= theirs->eased & EASED_NO_GUESTS;
        source->epoch = theirs->epoch;
        reading_hold(&source->seen, source->as_owner ? fresh : NULL);
        /* A cgroup that is no longer the owner's has ended for them. */
        for (size_t t = 0; source->as_owner && t < view->cgroups.count; t++)
            source->tracks[t].ended_ns = source->tracks[t].ended_ns ?: time_ns;
        for (const struct scope_totals *scope = fresh->scopes; scope < fresh->scopes + fresh->n_scopes; scope++) {
            struct track *track = track_of(source, scope);
            if (track)
                add_up(source, set_of(source)->spec->plan, scope, track);
        }
        if (!view->paused)
            add_gaps(source, fresh);
    }
    if (!view->paused)
        view->summary.active_ns += time_ns - view->time_ns;
    view->time_ns = time_ns;
    view->paused = view->next_paused;
    return compose(view);
}

static void count_down(struct set_view *view) {
    if (--view->n_pending > 0)
        return;
    AUTO(reading_unrefp) struct reading *reading = take_in(view);
    waiters_tell(&view->waiting, reading);
}

static void on_reading(struct waiter *waiter, struct reading *reading) {
    struct source *source = CONTAINER_OF(waiter, struct source, waiter);
    reading_unref(source->fresh);
    source->fresh = show(source, reading);
    count_down(source->view);
}

void set_view_read(struct set_view *view, struct waiter *waiter, bool paused) {
    const struct demand demand = {.not_before_ns = engine_now(view->engine), .settle_after_ns = NEVER_SETTLE};
    waiters_add(&view->waiting, waiter);
    view->next_paused = paused;
    view->n_pending = 1 + view->n_sources;

    for (size_t i = 0; i < view->n_sources; i++) {
        struct source *source = view->sources[i];
        struct set *set = set_of(source);
        if (set)
            set_request(set, &source->waiter, &demand);
        else
            on_reading(&source->waiter, NULL);
    }
    count_down(view);
}
