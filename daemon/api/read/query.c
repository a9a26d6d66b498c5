#include "api/read/query.h"

#include <inttypes.h>

#include "api/parameters.h"
#include "common/json_writer.h"
#include "totals/owner_view.h"

/* The cost of matching a glob grows with what follows a wildcard. */
enum {
    WILD_BYTES_PER_GLOB = 4
};

/* A set that has just been opened for a caller counts for this long before it answers, so that it has rates. */
#define FIRST_WINDOW_NS (250 * NS_PER_MS)

static void drop_base(struct query_set *chosen) {
    reading_disclaim(TAKE(chosen->base), call_connection(chosen->query->call)->account);
}

static void drop_chosen(struct query_set *chosen, size_t count) {
    for (size_t i = 0; i < count; i++) {
        waiter_cancel(&chosen[i].waiter);
        sharing_unwatch(&chosen[i].watcher);
        reading_unref(chosen[i].reading);
        reading_unref(chosen[i].whole);
        drop_base(&chosen[i]);
    }
    free(chosen);
}

static void query_done(void *state) {
    struct query *query = state;
    ticker_unsubscribe(&query->subscription);
    alarm_cancel(&query->first_window);
    query_drop_rows(query);
    if (query->past)
        query->free_past(query->past);
    strings_done(&query->closed_sets);
    drop_chosen(query->chosen, query->n_chosen);
    setup_unref(query->setup);
    setup_unref(query->naming);
    strings_done(&query->other_cgroups);
    strings_done(&query->sets);
    strings_done(&query->events);
    strings_done(&query->cgroups);
    event_filter_done(&query->filter);
    cgroup_globs_done(&query->globs);
    cgroup_globs_done(&query->all_globs);
    error_done(&query->error);
}

struct query *query_new(struct call *call) {
    struct query *query = call_state(call, sizeof(*query), query_done);
    *query = (struct query){.call = call,
                            .max_age_ns = UNSET,
                            .last_ns = UNSET,
                            .interval_ns = UNSET,
                            .uid = UNSET,
                            .since_ms = UNSET,
                            .until_ms = UNSET,
                            .caller_uid = call_connection(call)->caller.uid};
    return query;
}

static void refuse_missing(struct call *call, const char *name) {
    const struct setup *setup = call_server(call)->engine.setup;
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < setup->n_sets; i++) {
        const struct set_spec *spec = &setup->sets[i];
        if (streq(spec->config->name, name)) {
            call_fail(call, "NoSuchSet", "the set '%s' is not open: %s", name, spec->inactive ?: spec->dormant);
            return;
        }
        nearest_offer(&nearest, spec->config->name);
    }
    AUTO_FREE char *hint = nearest_hint(&nearest);
    call_fail(call, "NoSuchSet", "there is no set '%.64s'%s", name, *hint ? hint : "; 'perfcount status' lists them");
}

static void wake(struct query *query, const struct set_spec *spec) {
    struct server *server = call_server(query->call);
    log_write(LOG_NOTICE, spec->config->name, "opened, as uid %u asked for it",
              call_connection(query->call)->caller.uid);
    engine_wake(&server->engine, spec);
    server_tell_status(server);
    query->woke_a_set = true;
}

static bool wants_cgroups(const struct query *query) {
    return query->by == BY_CGROUP || query->cgroups.count > 0;
}

static bool can_split(const struct query *query, const struct set *set) {
    return !set_spec_uses_bpf(set->spec) || query->by == BY_NOTHING || query->by == BY_CGROUP;
}

/* Returns false if the call has failed. */
static bool check_named(struct query *query, const char *name, enum standing standing) {
    struct call *call = query->call;
    const struct caller *caller = &call_connection(call)->caller;
    const struct engine *engine = &call_server(call)->engine;
    /* A set that is not open has no Access= to go by. */
    const struct archived_set *archived =
        query->is_of_past && engine->archiver && standing != STANDING_ORDINARY && !engine_find_set(engine, name)
            ? archiver_find_set(engine->archiver, name)
            : NULL;
    if (archived && (archived->has_cgroups || !wants_cgroups(query))) {
        if (!strings_contain(&query->closed_sets, name))
            strings_add(&query->closed_sets, name);
        return true;
    }

    const struct set_spec *dormant = query->is_of_past ? NULL : engine_find_dormant(engine, name);
    if (dormant && (standing != STANDING_ORDINARY || audience_admits(&dormant->audience, caller))) {
        wake(query, dormant);
        dormant = NULL;
    }

    const struct set *set = engine_find_set(engine, name);
    if (!set && !dormant && !archived)
        refuse_missing(call, name);
    else if (!archived && (!set || !(set_admits(set, caller, standing) || set_shows_owners(set))))
        call_fail(call, "NotAllowed",
                  "you may not read the set '%s'; ask the administrator to add you to its Access=", name);
    else if (archived || (!set_has_cgroups(set) && wants_cgroups(query)))
        call_fail_value(
            call, query->by == BY_CGROUP ? "by" : "cgroups",
            "the set '%s' does not count by cgroup; that takes a set with CGroups=, such as 'jobs' or 'services'",
            name);
    else if (!can_split(query, set))
        call_fail_value(call, "by",
                        "the set '%s' has Method=bpf, which adds up all CPUs and so splits by cgroup alone, not by %s; "
                        "Method=kernel does",
                        name, by_names[query->by]);
    else
        return true;
    return false;
}

static void on_reading(struct waiter *waiter, struct reading *reading);

static void choose(struct query *query, struct set *set, struct query_set *old, size_t n_old) {
    for (size_t i = 0; query->sets.count > 0 && i < query->n_chosen; i++)
        if (query->chosen[i].set == set)
            return;

    struct query_set *chosen = &query->chosen[query->n_chosen++];
    *chosen = (struct query_set){.query = query, .set = set, .spec = set->spec, .waiter.ready = on_reading};
    chosen->as_owner = !set_admits(set, &call_connection(query->call)->caller, call_standing(query->call));
    if (chosen->as_owner && query->all_globs.count == 0) {
        cgroup_globs_add(&query->all_globs, "/");
        cgroup_globs_add(&query->all_globs, "**");
    }
    for (size_t i = 0; i < n_old && set->async.last; i++)
        if (old[i].base && old[i].as_owner == chosen->as_owner &&
            old[i].base->summary.epoch == set->async.last->summary.epoch)
            chosen->base = TAKE(old[i].base);
}

static bool choose_sets(struct query *query) {
    struct call *call = query->call;
    const struct engine *engine = &call_server(call)->engine;
    const enum standing standing = call_standing(call);
    strings_done(&query->closed_sets);
    for (size_t i = 0; i < query->sets.count; i++)
        if (!check_named(query, query->sets.items[i], standing))
            return false;

    struct query_set *old = query->chosen;
    const size_t n_old = query->n_chosen;
    const size_t most = query->sets.count > 0 ? MIN(query->sets.count, engine->n_sets) : engine->n_sets;
    query->chosen = xreallocarray(NULL, most, sizeof(*query->chosen));
    query->n_chosen = 0;
    query->generation = engine->generation;
    setup_unref(query->setup);
    query->setup = setup_ref(engine->setup);

    for (size_t i = 0; i < query->sets.count; i++)
        if (!strings_contain(&query->closed_sets, query->sets.items[i]))
            choose(query, engine_find_set(engine, query->sets.items[i]), old, n_old);
    for (size_t i = 0; query->sets.count == 0 && i < engine->n_sets; i++) {
        struct set *set = engine->sets[i];
        const bool admits = set_admits(set, &call_connection(call)->caller, standing);
        const bool fits = wants_cgroups(query) ? set_has_cgroups(set) && can_split(query, set)
                                               : can_split(query, set) && !(query->raw && set_spec_uses_bpf(set->spec));
        /* Ordinary callers get that one slowly, and it must not hold up those who did not ask for cgroups. */
        const bool is_slow = standing == STANDING_ORDINARY && config_set_is_jobs(set->spec->config);
        if (fits && (wants_cgroups(query) ? admits || set_shows_owners(set) : admits && !is_slow))
            choose(query, set, old, n_old);
    }
    drop_chosen(old, n_old);
    return true;
}

static bool is_stale(struct query *query) {
    return query->generation != call_server(query->call)->engine.generation;
}

static bool some_set_has_name(const struct query *query, const char *name) {
    for (size_t i = 0; i < query->n_chosen; i++)
        if (plan_has_name(query->chosen[i].set->spec->plan, name))
            return true;
    return false;
}

void query_refuse_event(struct query *query, const char *name, const struct strings *known) {
    struct nearest nearest = {.word = name};
    AUTO(strings_done) struct strings held = {0};
    for (size_t i = 0; i < known->count; i++) {
        nearest_offer(&nearest, known->items[i]);
        if (held.count <= 16)
            strings_add(&held, held.count < 16 ? known->items[i] : "...");
    }
    const char *only = query->n_chosen + query->closed_sets.count != 1 ? NULL
                       : query->n_chosen == 1                          ? query->chosen[0].spec->config->name
                                                                       : query->closed_sets.items[0];
    AUTO_FREE char *hint = nearest_hint(&nearest);
    AUTO_FREE char *list = strings_join(&held, ", ");
    AUTO_FREE char *where = only ? xasprintf("the set '%s' has no", only) : xstrdup("none of the sets has an");
    call_fail(query->call, "NoSuchEvent", "%s event or metric '%.200s'%s%s", where, name,
              *hint            ? hint
              : held.count > 0 ? "; there are: "
                               : "",
              *hint ? "" : list);
}

/* A request that names no sets leaves out those that have none of its events. */
static void drop_unmatched_sets(struct query *query) {
    size_t kept = 0;
    for (size_t i = 0; i < query->n_chosen; i++) {
        bool matches = query->filter.count == 0 || query->sets.count > 0;
        for (size_t n = 0; n < query->filter.count && !matches; n++)
            matches =
                event_filter_name_is_in(&query->filter, &query->filter.names[n], query->chosen[i].set->spec->plan);
        if (matches)
            query->chosen[kept++] = query->chosen[i];
        else
            drop_base(&query->chosen[i]);
    }
    query->n_chosen = kept;
}

static void on_first_window(struct alarm *alarm) {
    const struct query *query = CONTAINER_OF(alarm, struct query, first_window);
    call_resume(query->call, query->begin);
}

static void await_first_window(struct call *call) {
    struct query *query = call->state;
    const struct engine *engine = &call_server(call)->engine;
    alarm_init(&query->first_window, engine->loop, engine->kernel, on_first_window);
    alarm_set_after(&query->first_window, FIRST_WINDOW_NS);
}

static void check_filter(struct call *call) {
    struct query *query = call->state;
    setup_unref(TAKE(query->naming));
    if (query->resolved < 0) {
        call_fail_events(call, query->resolved, &query->error);
        return;
    }
    if ((query->filter.plan && !call_hold(call, plan_size(query->filter.plan))) ||
        (is_stale(query) && !choose_sets(query)))
        return;

    /* A set may have had events that it has no more. */
    for (size_t n = 0; n < query->filter.count && !(query->is_of_past && query->sets.count > 0); n++) {
        bool found = false;
        for (size_t i = 0; i < query->n_chosen && !found; i++)
            found = event_filter_name_is_in(&query->filter, &query->filter.names[n], query->chosen[i].set->spec->plan);
        if (!found) {
            AUTO(strings_done) struct strings known = {0};
            for (size_t i = 0; i < query->n_chosen; i++)
                plan_list_names(query->chosen[i].set->spec->plan, &known);
            query_refuse_event(query, query->filter.names[n].text, &known);
            return;
        }
    }
    drop_unmatched_sets(query);
    if (query->woke_a_set)
        query_gather(query, 0, await_first_window);
    else
        query->begin(call);
}

static void resolve_filter(void *state) {
    struct query *query = state;
    query->resolved = event_filter_resolve(&query->filter, query->naming->catalog, &query->resolving, &query->error);
}

static bool check_parameters(struct query *query) {
    struct call *call = query->call;
    if (query->by == BY_THREAD || query->by == BY_CACHE) {
        call_fail_value(call, "by", "sets do not count by %s; a measurement does", by_names[query->by]);
        return false;
    }
    const uint64_t most = server_limit(call_server(call), LIMIT_REQUEST_GLOBS);
    size_t wild_bytes = 0;
    for (size_t i = 0; i < query->cgroups.count; i++) {
        const char *glob = query->cgroups.items[i];
        wild_bytes += strlen(glob + strcspn(glob, "*?["));
        if (i == most || wild_bytes > most * WILD_BYTES_PER_GLOB) {
            call_fail_limit(call, limit_table[LIMIT_REQUEST_GLOBS].key,
                            "MaxRequestGlobs= allows %" PRIu64 " cgroup globs, with %" PRIu64
                            " bytes in all from their first wildcards on",
                            most, most * WILD_BYTES_PER_GLOB);
            return false;
        }
        if (cgroup_globs_add(&query->globs, glob) < 0) {
            call_fail_value(call, "cgroups",
                            "'%.200s' is no glob of paths below the cgroup root, such as system.slice/*.service", glob);
            return false;
        }
    }
    return true;
}

static bool some_set_has_tracepoints(const struct query *query) {
    for (size_t i = 0; i < query->n_chosen; i++)
        if (plan_has_class(query->chosen[i].set->spec->plan, EVENT_TRACEPOINT))
            return true;
    return false;
}

void query_prepare(struct query *query, call_step *begin) {
    struct call *call = query->call;
    if (!check_parameters(query) || !choose_sets(query))
        return;

    const uint64_t most = server_limit(call_server(call), LIMIT_REQUEST_EVENTS);
    for (size_t i = 0; i < query->events.count && query->filter.count <= most; i++) {
        const char *text = query->events.items[i];
        if (some_set_has_name(query, text))
            event_filter_add(&query->filter, text);
        else
            event_filter_add_list(&query->filter, text, most);
    }
    if (query->filter.count > most) {
        call_fail_events(call, -E2BIG, &(struct error){.message = (char[]){"name fewer events"}});
        return;
    }

    bool must_resolve = false;
    for (size_t i = 0; i < query->filter.count; i++)
        must_resolve |= query->filter.names[i].spelled = !some_set_has_name(query, query->filter.names[i].text);
    query->begin = begin;
    query->naming = must_resolve ? setup_ref(call_server(call)->engine.setup) : NULL;
    query->resolving =
        (struct resolve_options){.lenient = true,
                                 .hide_tracepoints = must_resolve && call_standing(call) == STANDING_ORDINARY &&
                                                     !some_set_has_tracepoints(query),
                                 .max_events = most};
    if (must_resolve)
        call_offload(call, resolve_filter, check_filter);
    else
        check_filter(call);
}

static void on_gathered(struct call *call) {
    struct query *query = call->state;
    if (is_stale(query)) {
        query_gather(query, query->not_before_ns, query->answer);
        return;
    }
    query->answer(call);
}

static void count_down(struct query *query) {
    if (--query->n_pending == 0)
        call_resume(query->call, on_gathered);
}

static void on_reading(struct waiter *waiter, struct reading *reading) {
    struct query_set *chosen = CONTAINER_OF(waiter, struct query_set, waiter);
    reading_hold(&chosen->whole, chosen->as_owner ? reading : NULL);
    reading_unref(chosen->reading);
    chosen->reading =
        reading && chosen->as_owner ? owner_view_of(reading, chosen->query->caller_uid) : reading_ref(reading);
    count_down(chosen->query);
}

void query_gather(struct query *query, uint64_t not_before_ns, call_step *answer) {
    if (is_stale(query)) {
        if (!choose_sets(query))
            return;
        drop_unmatched_sets(query);
    }

    query->not_before_ns = not_before_ns;
    query->answer = answer;
    query->gathering = true;
    query->n_pending = 1 + query->n_chosen;
    struct demand demand = {.trusted = call_standing(query->call) != STANDING_ORDINARY, .not_before_ns = not_before_ns};
    for (size_t i = 0; i < query->n_chosen; i++) {
        const struct reading *base = query->chosen[i].base;
        if (query->interval_ns != UNSET && !query->chosen[i].watcher.share)
            sharing_watch(&query->chosen[i].set->share, &query->chosen[i].watcher);
        demand.settle_after_ns = query->max_age_ns != UNSET ? NEVER_SETTLE : base ? base->time_ns : 0;
        demand.not_before_ns = MAX(not_before_ns, base ? base->time_ns + 1 : 0);
        set_request(query->chosen[i].set, &query->chosen[i].waiter, &demand);
    }
    count_down(query);
}

/* Globs that take in all of a set's cgroups ask for its total, which also has those that are forgotten. */
const struct cgroup_globs *query_selection(const struct query *query, const struct query_set *chosen) {
    if (chosen->as_owner)
        return query->globs.count > 0 ? &query->globs : &query->all_globs;
    const bool has_rest = set_spec_uses_bpf(chosen->spec) && config_set_is_jobs(chosen->spec->config) &&
                          !cgroup_globs_match(&query->globs, OTHER_SCOPE);
    return query->globs.count > 0 && (has_rest || !cgroup_globs_cover(&query->globs, &chosen->spec->cgroups))
               ? &query->globs
               : NULL;
}

void query_write_left_out(const struct query *query, struct buffer *out) {
    size_t count = 0;
    for (size_t i = 0; i < query->n_chosen; i++)
        count += query->chosen[i].reading->summary.cgroups_left_out;
    if (count > 0)
        json_put_uint(out, "cgroups_left_out", count);
}

bool query_move_bases(struct query *query) {
    AUTO(error_done) struct error error = {0};
    for (size_t i = 0; i < query->n_chosen; i++) {
        struct query_set *chosen = &query->chosen[i];
        drop_base(chosen);
        reading_unref(TAKE(chosen->whole));
        if (reading_claim(chosen->reading, call_connection(query->call)->account, &error) < 0) {
            call_fail_quota(query->call, &error);
            return false;
        }
        chosen->base = chosen->reading;
    }
    return true;
}

bool query_hold_rows(struct query *query) {
    size_t bytes = 0;
    for (size_t i = 0; i < query->n_chosen; i++)
        bytes += query->chosen[i].rows.size;
    AUTO(error_done) struct error error = {0};
    if (account_charge(call_connection(query->call)->account, RESOURCE_HELD_BYTES, bytes, &error) < 0) {
        call_fail_quota(query->call, &error);
        return false;
    }
    query->charged_bytes = bytes;
    return true;
}

void query_drop_rows(struct query *query) {
    for (size_t i = 0; i < query->n_chosen; i++)
        history_rows_done(&query->chosen[i].rows);
    if (query->charged_bytes > 0)
        account_refund(call_connection(query->call)->account, RESOURCE_HELD_BYTES, query->charged_bytes);
    query->charged_bytes = 0;
}
