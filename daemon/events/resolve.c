#include "events/resolve.h"

#include <ctype.h>

#include "common/digest.h"
#include "events/classify.h"
#include "events/grouping.h"
#include "events/lookup/dispatch.h"
#include "events/lookup/generic.h"
#include "events/lookup/lookup_miss.h"
#include "events/syntax/terms.h"
#include "plan/modes.h"

enum {
    LONGEST_TEXT = 256 << 10,
    /* One event may be counted by every box of a large server. This bounds their sum where events are limited. */
    MOST_COUNTERS = 16384,
};

struct resolver {
    struct inventory *inventory;
    const char *text;
    const struct resolve_options *options;
    struct plan *plan;
    struct fault *fault;

    struct grouping grouping;
    size_t events_before, n_counters;
    bool wants_fresh_pmus, saw_tracepoint;
};

static uint64_t digest_word(uint64_t sum, const char *word) {
    do {
        const char c = (char)tolower((unsigned char)*word);
        sum = digest(sum, &c, 1);
    } while (*word++);
    return sum;
}

static uint64_t digest_attr(uint64_t sum, struct attr attr) {
    attr.flags &= ATTR_MODES;
    attr.precise_ip = 0;
    return digest(sum, &attr, sizeof(attr));
}

/* An event that the machine lacks has only its spelling. */
static uint64_t digest_spelling(const struct written_event *written, struct modifiers modifiers) {
    struct attr attr = {0};
    uint64_t sum = generic_parse(written->word, &attr) == 0 ? EMPTY_DIGEST : digest_word(EMPTY_DIGEST, written->word);
    for (size_t i = 0; i < written->terms.count; i++) {
        const struct term *term = &written->terms.items[i];
        if (!streq(term->name, "name") && !terms_ignore(term->name))
            sum = digest_word(digest_word(sum, term->name), term->value ? term->value : "");
    }
    modifiers_apply(modifiers, &attr);
    return digest_attr(sum, attr);
}

/* NAME and MORE modifiers, with the colon that perf would put between them. */
static char *with_modifiers(const char *name, const char *letters, const char *more) {
    const bool colon = (*letters || *more) && !text_ends_with(name, "/");
    return xasprintf("%s%s%s%s", name, colon ? ":" : "", letters, more);
}

static char *name_event(const struct resolver *resolver, const struct written_event *written, const char *matched,
                        const char *more) {
    const struct term *name = terms_find(&written->terms, "name");
    if (name && name->value)
        return with_modifiers(name->value, "", more);
    if (matched)
        return with_modifiers(matched, written->letters, more);

    /* Spaces between terms are left out, and with them any line break. */
    AUTO(buffer_done) struct buffer text = {0};
    for (size_t i = written->at; i < written->end; i++)
        if (!isspace((unsigned char)resolver->text[i]))
            buffer_add_char(&text, resolver->text[i]);
    return *written->letters ? xasprintf("%s%s", buffer_text(&text), more)
                             : with_modifiers(buffer_text(&text), "", more);
}

static int add_event(struct resolver *resolver, const struct written_event *written, const char *matched,
                     const char *more, struct plan_event **ret) {
    const size_t limit = resolver->options->max_events;
    if (limit > 0 && resolver->events_before + resolver->plan->n_events >= limit)
        return fault_set(resolver->fault, -E2BIG, written->at, "more than %zu events; ask for fewer", limit);
    if (limit > 0 && resolver->n_counters > MOST_COUNTERS)
        return fault_set(resolver->fault, -E2BIG, written->at, "more than %d counters over all PMUs; ask for fewer",
                         MOST_COUNTERS);

    AUTO_FREE char *name = name_event(resolver, written, matched, more);
    struct buffer shown = {0};
    text_add_printable(&shown, name, false);
    *ret = APPEND(resolver->plan->events, resolver->plan->n_events);
    **ret = (struct plan_event){.name = xstrdup(buffer_text(&shown)), .scale = 1};
    buffer_done(&shown);
    return 0;
}

static int check_counter(struct lookup *lookup, const struct pmu_counter *counter) {
    if (counter->attr.type == PERF_TYPE_TRACEPOINT && lookup->options->hide_tracepoints)
        return lookup_hide_tracepoint(lookup);
    AUTO_FREE char *refusal = classify_refusal(lookup->inventory, &counter->attr);
    return refusal ? fault_set(lookup->fault, -EPERM, lookup->event->at, "%s", refusal) : 0;
}

/* Returns whether the options limited it to user mode. Uncore and other PMUs refuse any exclude_* flag. */
static bool apply_modes(const struct resolve_options *options, struct modifiers modifiers,
                        struct candidate *candidate) {
    struct attr *attr = &candidate->counter.attr;
    const bool no_mode_given = !((modifiers.counted | attr->flags) & ATTR_MODE_FLAGS) &&
                               candidate->traits.class != EVENT_UNCORE && candidate->traits.class != EVENT_OTHER;
    const bool is_narrow = candidate->traits.class == EVENT_CORE || candidate->traits.class == EVENT_BREAKPOINT;
    const bool closed = options->kernel_closed || (options->core_user_only && is_narrow);
    const bool narrowed = no_mode_given && closed && !options->user_only && !options->kernel_only;
    if (narrowed || (no_mode_given && options->user_only))
        modifiers.counted |= ATTR_EXCLUDE_USER;
    if (no_mode_given && options->kernel_only)
        modifiers.counted |= ATTR_EXCLUDE_KERNEL;
    modifiers_apply(modifiers, attr);
    return narrowed;
}

/* The types of core that have the event, unless the machine has but one, or the event names one. */
static uint8_t find_core_types(const struct lookup *lookup, const struct match *match) {
    const struct pmu *pmu = match->counters[0].pmu;
    if (!pmu || pmu->kind != PMU_CORE || inventory_pmus(lookup->inventory)->n_cores < 2 ||
        (match->n_counters == 1 && (match->coded || pmu_matches(pmu, lookup->event->word))))
        return 0;

    unsigned types = 0;
    for (size_t i = 0; i < match->n_counters; i++)
        types |= 1U << match->counters[i].pmu->core_type;
    return (uint8_t)types;
}

static void note_some_cores(struct resolver *resolver, const struct plan_event *event, const struct match *match) {
    if (event->core_types && !resolver->options->only_pmu &&
        match->n_counters < inventory_pmus(resolver->inventory)->n_cores)
        plan_note(resolver->plan, "not every kind of core has %s: it counts only on those that do, such as %s",
                  event->name, match->counters[0].pmu->name);
}

static void keep_only_pmu(const char *name, struct match *match) {
    size_t kept = 0;
    for (size_t i = 0; i < match->n_counters; i++)
        if (match->counters[i].pmu && streq(match->counters[i].pmu->name, name))
            match->counters[kept++] = match->counters[i];
    match->n_counters = kept ?: match->n_counters;
}

static bool is_on_other_cores(const struct resolve_options *options, const struct pmu *pmu) {
    return options->only_pmu_is_core && pmu && pmu->kind == PMU_CORE && !streq(pmu->name, options->only_pmu);
}

static int add_match(struct resolver *resolver, struct lookup *lookup, const struct match *match,
                     struct modifiers modifiers) {
    struct grouping *grouping = &resolver->grouping;
    AUTO_FREE struct candidate *candidates = xcalloc(match->n_counters, sizeof(*candidates));
    uint64_t identity = EMPTY_DIGEST;
    bool narrowed = false;
    for (size_t i = 0; i < match->n_counters; i++) {
        const struct pmu_counter *counter = &match->counters[i];
        const int r = check_counter(lookup, counter);
        if (r < 0)
            return r;
        candidates[i] =
            (struct candidate){resolver->plan->n_events, *counter,
                               classify(lookup->inventory, &counter->attr, resolver->options->without_libpfm)};
        resolver->wants_fresh_pmus |= counter->attr.type >= PERF_TYPE_MAX;
        narrowed |= apply_modes(resolver->options, modifiers, &candidates[i]);
        identity = digest_attr(identity, candidates[i].counter.attr);
    }

    struct plan_event *event;
    const int r = add_event(resolver, lookup->event, match->name, narrowed ? "u" : "", &event);
    if (r < 0)
        return r;
    if (candidates[0].traits.class == EVENT_TRACEPOINT) {
        resolver->saw_tracepoint = true;
        event->filter = xstrdup_or_null(resolver->options->filter);
    }
    event->identity = event->filter ? digest(identity, event->filter, strlen(event->filter)) : identity;
    event->unit = xstrdup_or_null(match->unit);
    event->scale = match->scale;
    event->gauge = match->gauge;
    event->coded = match->coded;
    event->may_probe = resolver->options->may_probe;
    event->source = match->coded ? NULL : match->source;
    event->core_types = find_core_types(lookup, match);
    event->never_zero = classify_never_zero(lookup->inventory, &candidates[0].counter.attr);
    event->unsupported = xstrdup_or_null(classify_always_zero(lookup->inventory, &candidates[0].counter.attr));
    if (!event->unsupported && is_on_other_cores(resolver->options, match->counters[0].pmu))
        event->unsupported =
            xasprintf("it is not an event of %s, the kind of core asked for", resolver->options->only_pmu);
    if (event->unsupported)
        return 0;
    if (candidates[0].traits.class == EVENT_PROBE) {
        grouping_flush(&(struct grouping){.candidates = TAKE(candidates), .count = 1}, resolver->inventory,
                       resolver->plan);
        return 0;
    }

    for (size_t i = 0; i < match->n_counters; i++)
        *APPEND(grouping->candidates, grouping->count) = candidates[i];
    resolver->n_counters += match->n_counters;
    note_some_cores(resolver, event, match);
    if (match->caveat)
        plan_note(resolver->plan, "the event tables give %s %s; see EVENT TABLES in perfcount-events(7)", event->name,
                  match->caveat);
    return 0;
}

static int add_absent(struct resolver *resolver, const struct lookup *lookup, struct modifiers modifiers) {
    resolver->wants_fresh_pmus |= lookup->absence == ABSENT_HERE;
    resolver->saw_tracepoint |= lookup->absence == ABSENT_TRACEPOINT;
    if (lookup->absence == ABSENT_MISTYPED || (lookup->absence != ABSENT_GENERIC && !resolver->options->lenient))
        return -ENOENT;

    struct plan_event *event;
    const int r = add_event(resolver, lookup->event, NULL, "", &event);
    if (r < 0)
        return r;
    event->unsupported = fault_cause(resolver->fault);
    event->identity = digest_spelling(lookup->event, modifiers);
    return 0;
}

static void note_ignored_terms(struct plan *plan, const struct terms *terms) {
    for (size_t i = 0; i < terms->count; i++)
        if (terms_ignore(terms->items[i].name))
            plan_note(plan, "the term %s has no effect in perfcount", terms->items[i].name);
}

static int resolve_event(struct resolver *resolver, const struct written_group *group,
                         const struct written_event *written) {
    if (written != group->events && (written->modifiers.flags & ATTR_LEADER_FLAGS))
        return fault_set(resolver->fault, -EINVAL, written->end - strlen(written->letters),
                         "only a whole group can be pinned or exclusive; put D or e after its '}'");

    struct modifiers modifiers = modifiers_unite(written->modifiers, group->modifiers);
    resolver->grouping.leader_flags |= modifiers.flags & ATTR_LEADER_FLAGS;
    resolver->grouping.weak |= modifiers.weak;
    modifiers.flags &= ~(uint32_t)ATTR_LEADER_FLAGS;
    note_ignored_terms(resolver->plan, &written->terms);

    AUTO(lookup_done)
    struct lookup lookup = {
        .inventory = resolver->inventory,
        .options = resolver->options,
        .event = written,
        .fault = resolver->fault,
        .cost = &resolver->plan->cost,
    };
    int r = lookup_dispatch(&lookup);
    if (r == -ENOENT)
        return add_absent(resolver, &lookup, modifiers);

    for (size_t i = 0; r == 0 && i < lookup.n_matches; i++) {
        if (resolver->options->only_pmu)
            keep_only_pmu(resolver->options->only_pmu, &lookup.matches[i]);
        r = add_match(resolver, &lookup, &lookup.matches[i], modifiers);
        if (r == 0 && !group->braced)
            grouping_flush(&resolver->grouping, resolver->inventory, resolver->plan);
    }
    return r;
}

static int resolve_groups(struct resolver *resolver) {
    for (size_t cursor = 0;;) {
        AUTO(written_group_done) struct written_group group = {0};
        const int more = syntax_read_group(resolver->text, &cursor, &group, resolver->fault);
        if (more < 0)
            return more;

        resolver->grouping = (struct grouping){0};
        for (size_t i = 0; i < group.n_events; i++) {
            const int r = resolve_event(resolver, &group, &group.events[i]);
            if (r < 0)
                return r;
        }
        grouping_flush(&resolver->grouping, resolver->inventory, resolver->plan);
        if (!more)
            return 0;
    }
}

int resolve_text(struct inventory *inventory, const char *text, const struct resolve_options *options,
                 const struct plan *before, struct plan *fresh, bool *ret_wants_fresh_pmus, struct fault *fault) {
    if (strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT)
        return fault_set(fault, -EINVAL, LONGEST_TEXT, "the text is longer than %d bytes", LONGEST_TEXT);

    struct resolver resolver = {
        .inventory = inventory,
        .text = text,
        .options = options,
        .plan = fresh,
        .fault = fault,
        .events_before = before->n_events,
        .n_counters = plan_count_members(before),
    };
    /* A request may come as many texts, and is limited as a whole. */
    if (options->max_events > 0)
        fresh->cost = before->cost;

    const int r = resolve_groups(&resolver);
    grouping_done(&resolver.grouping);
    *ret_wants_fresh_pmus = resolver.wants_fresh_pmus;
    if (r == 0 && options->filter && !resolver.saw_tracepoint)
        return fault_set(fault, -EINVAL, 0, "a filter applies to tracepoints, and there is none among these events");
    return r;
}
