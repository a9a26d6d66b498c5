#include "metrics/metric_listing.h"

#include "metrics/metric_names.h"
#include "metrics/topdown.h"
#include "plan/formula.h"

struct open_result {
    uint64_t identity;
    char *reason;
};

/* Metrics share events, and each is opened once for a whole listing. */
struct lister {
    const struct metrics *metrics;
    const struct listing_options *options;
    struct open_result *results;
    size_t n_results;
    struct metric_refs own; /* whose names hide those of the tables */
    listed_metric_visitor *visit;
    void *userdata;
};

static const char *try_member(struct lister *lister, const struct plan *plan, const struct plan_group *group,
                              const struct plan_member *member) {
    struct plan_event event = plan->events[member->event];
    for (size_t i = 0; i < lister->n_results; i++)
        if (lister->results[i].identity == event.identity)
            return lister->results[i].reason;

    struct plan_member alone = *member;
    alone.event = 0;
    struct plan_group its_group = {.placement = group->placement, .pmu = group->pmu, .members = &alone, .n_members = 1};
    const struct plan single = {.events = &event, .n_events = 1, .groups = &its_group, .n_groups = 1};
    AUTO_FREE char *reason = lister->options->try_open(lister->options->userdata, &single);

    struct open_result *result = APPEND(lister->results, lister->n_results);
    *result = (struct open_result){event.identity, reason ? xasprintf("needs %s: %s", event.name, reason) : NULL};
    return result->reason;
}

/* Adds the metric to PLAN, and says why it cannot be had here, or NULL. */
static char *try_metric(struct lister *lister, const struct metric_ref *ref, struct plan *plan) {
    struct catalog *catalog = metrics_scope(lister->metrics)->catalog;
    const struct resolve_options options = {.hide_tracepoints = !lister->options->tracepoints};
    AUTO(error_done) struct error error = {0};
    if (metrics_add_ref(lister->metrics, ref, &options, plan, &error) < 0)
        return xstrndup(error.message, strcspn(error.message, "\n"));
    topdown_arrange(catalog, plan);

    const char *reason = formula_missing(plan->metrics[0].formula);
    for (size_t i = 0; lister->options->try_open && i < plan->n_groups; i++) {
        for (size_t k = 0; !reason && k < plan->groups[i].n_members; k++) {
            const struct plan_member *member = &plan->groups[i].members[k];
            if (member->class != EVENT_TRACEPOINT && member->topdown != TOPDOWN_SHARE)
                reason = try_member(lister, plan, &plan->groups[i], member);
        }
    }
    return xstrdup_or_null(reason);
}

/* NAME as it must be written to mean REF or its group. */
static char *spell(const struct lister *lister, const struct metric_ref *ref, const char *name) {
    bool hidden = false;
    for (size_t i = 0; ref->definition && ref->definition->from_tables && i < lister->own.count; i++)
        hidden = hidden || metric_ref_is_named(&lister->own.items[i], name);
    return xasprintf("%s%s", hidden ? TABLES_PREFIX : "", name);
}

static void describe(const struct lister *lister, const struct metric_ref *ref, struct listed_metric *ret) {
    const struct metric_definition *definition = ref->definition;
    if (definition)
        *ret = (struct listed_metric){.expression = xstrdup(definition->text ?: ""),
                                      .source = definition->from_tables ? "tables" : definition->file,
                                      .description = definition->description,
                                      .long_description =
                                          lister->options->long_descriptions ? definition->long_description : NULL,
                                      .scale = definition->scale,
                                      .unit = definition->unit,
                                      .threshold = definition->threshold_text,
                                      .constraint = definition->constraint,
                                      .from_tables = definition->from_tables};
    else
        *ret = (struct listed_metric){.expression = builtin_text(ref->builtin),
                                      .source = "built-in",
                                      .description = ref->builtin->description,
                                      .scale = 1,
                                      .unit = ref->builtin->unit};

    AUTO_FREE char *key = metric_ref_key(ref);
    AUTO(strings_done) struct strings groups = {0};
    ret->name = spell(lister, ref, key);
    metric_ref_list_groups(ref, &groups);
    for (size_t i = 0; i < groups.count; i++)
        *APPEND(ret->groups.items, ret->groups.count) = spell(lister, ref, groups.items[i]);
}

static void listed_metric_done(struct listed_metric *metric) {
    free(metric->name);
    free(metric->expression);
    strings_done(&metric->groups);
}

static bool is_on_wanted_pmu(const struct listing_options *options, const struct plan *plan) {
    for (size_t i = 0; i < plan->n_groups; i++)
        for (size_t k = 0; k < plan->groups[i].n_members; k++)
            if (listing_wants_pmu(options, plan->groups[i].members[k].pmu))
                return true;
    return !options->pmu;
}

static void report(struct lister *lister, const struct metric_ref *ref) {
    AUTO(plan_freep) struct plan *plan = plan_new();
    AUTO_FREE char *reason = try_metric(lister, ref, plan);
    if ((reason && !lister->options->all) || !is_on_wanted_pmu(lister->options, plan))
        return;
    AUTO(listed_metric_done) struct listed_metric listed;
    describe(lister, ref, &listed);
    lister->visit(lister->userdata, &listed, reason);
}

static struct lister lister_make(const struct metrics *metrics, const struct listing_options *options,
                                 listed_metric_visitor *visit, void *userdata) {
    struct lister lister = {.metrics = metrics, .options = options, .visit = visit, .userdata = userdata};
    metric_refs_add_own(&lister.own, metrics_scope(metrics));
    return lister;
}

static void lister_done(struct lister *lister) {
    for (size_t i = 0; i < lister->n_results; i++)
        free(lister->results[i].reason);
    free(lister->results);
    metric_refs_done(&lister->own);
}

static bool has_group_like(const struct metric_ref *ref, const char *pattern) {
    AUTO(strings_done) struct strings groups = {0};
    metric_ref_list_groups(ref, &groups);
    for (size_t i = 0; i < groups.count; i++)
        if (listing_matches(pattern, groups.items[i]))
            return true;
    return false;
}

/* A kind of event, such as `cache`, matches only among the built-ins and the files' metrics. */
static bool pattern_wants(const char *pattern, const struct metric_ref *ref, bool is_own) {
    if (listing_kind_of(pattern))
        return is_own && (listing_matches(pattern, ref->name) || metric_ref_is_named(ref, pattern));
    if (ref->definition && ref->definition->from_tables)
        pattern = text_after(pattern, TABLES_PREFIX) ?: pattern;
    return listing_wants_metrics(pattern) || listing_matches(pattern, ref->name) || metric_ref_is_named(ref, pattern) ||
           has_group_like(ref, pattern);
}

static void report_wanted(struct lister *lister, const struct metric_refs *refs) {
    for (size_t i = 0; i < refs->count; i++) {
        bool wanted = !listing_pattern(lister->options, 0);
        for (size_t k = 0; !wanted && listing_pattern(lister->options, k); k++)
            wanted = pattern_wants(listing_pattern(lister->options, k), &refs->items[i], refs == &lister->own);
        if (wanted)
            report(lister, &refs->items[i]);
    }
}

static bool asks_only_for_kinds(const struct listing_options *options) {
    size_t i = 0;
    while (listing_pattern(options, i) && listing_kind_of(listing_pattern(options, i)))
        i++;
    return i > 0 && !listing_pattern(options, i);
}

void metrics_visit(const struct metrics *metrics, const struct listing_options *options, listed_metric_visitor *visit,
                   void *userdata) {
    AUTO(lister_done) struct lister lister = lister_make(metrics, options, visit, userdata);
    report_wanted(&lister, &lister.own);
    /* The rest would load the tables. */
    if (asks_only_for_kinds(options))
        return;

    AUTO(metric_refs_done) struct metric_refs others = {0};
    metric_refs_add_tables(&others, metrics_scope(metrics));
    metric_refs_add_fallbacks(&others, metrics_scope(metrics));
    report_wanted(&lister, &others);
}

void metrics_visit_asked(const struct metrics *metrics, const struct plan *plan, const struct listing_options *options,
                         listed_metric_visitor *visit, void *userdata) {
    AUTO(lister_done) struct lister lister = lister_make(metrics, options, visit, userdata);
    AUTO(metric_refs_done) struct metric_refs refs = {0};
    for (size_t i = 0; i < plan->asked.count; i++)
        metric_refs_add_named(&refs, metrics_scope(metrics), plan->asked.items[i]);
    for (size_t i = 0; i < refs.count; i++) {
        size_t first = 0;
        while (refs.items[first].name != refs.items[i].name)
            first++;
        if (first == i)
            report(&lister, &refs.items[i]);
    }
}

const char *metrics_describe_group(const struct metrics *metrics, const char *group) {
    const struct table_contents *contents = tables_get(catalog_tables(metrics_scope(metrics)->catalog));
    for (size_t i = 0; contents && i < contents->n_groups; i++)
        if (streq(contents->groups[i].name, text_after(group, TABLES_PREFIX) ?: group))
            return contents->groups[i].description;
    return NULL;
}
