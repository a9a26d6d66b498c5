#include "metrics/metrics.h"

#include "events/builtin_events.h"
#include "metrics/metric_file.h"
#include "metrics/metric_names.h"
#include "metrics/topdown.h"

enum {
    MOST_EXPLAINED_NAMES = 1024
};

struct metrics {
    struct metric_scope scope;
    struct metric_table files; /* empty if the scope has another's */
};

static struct metrics *metrics_new_empty(struct catalog *catalog) {
    struct metrics *metrics = xcalloc(1, sizeof(*metrics));
    metrics->scope = (struct metric_scope){catalog, &metrics->files,
                                           table_metrics_new(catalog_tables(catalog), catalog_root(catalog))};
    return metrics;
}

struct metrics *metrics_new(struct catalog *catalog, const char *root, const struct preopened *files,
                            const char *directory, struct strings *problems) {
    struct metrics *metrics = metrics_new_empty(catalog);
    AUTO(strings_done) struct strings names = {0};
    if (!directory || preopened_list(files, directory, &names) == -ENOENT)
        return metrics;

    metric_table_describe_machine(&metrics->files, root);
    metric_files_load(&metrics->files, files, directory, problems);
    metric_table_finish(&metrics->files, problems);
    metric_table_describe_machine(&metrics->files, root);
    return metrics;
}

struct metrics *metrics_new_like(const struct metrics *loaded, struct catalog *catalog) {
    struct metrics *metrics = metrics_new_empty(catalog);
    metrics->scope.files = loaded->scope.files;
    return metrics;
}

void metrics_free(struct metrics *metrics) {
    if (!metrics)
        return;
    metric_table_done(&metrics->files);
    table_metrics_free(metrics->scope.tables);
    free(metrics);
}

const struct metric_scope *metrics_scope(const struct metrics *metrics) {
    return &metrics->scope;
}

const struct strings *metrics_file_faults(const struct metrics *metrics) {
    return &metrics->scope.files->file_faults;
}

void metrics_check_scales(const struct metrics *metrics, struct strings *warnings) {
    AUTO(strings_done) struct strings files = {0};
    for (size_t i = 0; i < metrics->scope.files->count; i++) {
        const struct metric_definition *metric = &metrics->scope.files->items[i];
        AUTO_FREE char *doubt = NULL;
        if (metric->event_values == VALUES_UNSTATED && !strings_contain(&files, metric->file))
            metric_try(&metrics->scope, metric, &(struct resolve_options){.hide_tracepoints = true}, &doubt);
        /* It may be about a metric of another file, which this one uses. */
        if (doubt && text_after(doubt, metric->file)) {
            strings_add(&files, metric->file);
            strings_add(warnings, doubt);
        }
    }
}

static bool plan_has_metric(const struct plan *plan, const char *name) {
    for (size_t i = 0; i < plan->n_metrics; i++)
        if (strcasecmp(plan->metrics[i].name, name) == 0)
            return true;
    return false;
}

static bool attach_asked(struct catalog *catalog, const struct builtin_metric *builtin, struct plan *plan) {
    AUTO(event_roles_done) struct event_roles roles = {0};
    event_roles_find(catalog, plan, &roles);
    return builtin_attach(builtin, &roles, true, plan);
}

static int machine_events(struct catalog *catalog, enum builtin_events events, const struct resolve_options *options,
                          char **ret, struct error *error) {
    if (events == EVENTS_TOPDOWN)
        return topdown_events(catalog, options->one_thread ? TOPDOWN_OF_TASKS : TOPDOWN_OF_CPUS, ret, error);
    return builtin_events_find(catalog, "memory", ret, error);
}

/* For a built-in whose events differ between machines. They go into PLAN only if they give the metric. */
static int add_with_machine_events(struct catalog *catalog, const struct builtin_metric *builtin,
                                   const struct resolve_options *options, struct plan *plan, struct error *error) {
    AUTO(error_done) struct error reason = {0};
    AUTO_FREE char *text = NULL;
    if (machine_events(catalog, builtin->events, options, &text, &reason) < 0) {
        metric_bind_missing(builtin->name, builtin->unit, reason.message, plan);
        return 0;
    }

    struct resolve_options unfiltered = *options;
    unfiltered.filter = NULL;
    AUTO(plan_freep) struct plan *scratch = plan_new();
    int r = catalog_resolve(catalog, text, &unfiltered, scratch, error);
    if (r >= 0 && !attach_asked(catalog, builtin, scratch))
        metric_bind_missing(builtin->name, builtin->unit,
                            builtin->events == EVENTS_TOPDOWN
                                ? "only level 1 of top-down is built in for this CPU; the event tables go deeper, as "
                                  "'perfcount list metric' shows"
                                : "this machine's memory controllers do not tell reads from writes, or count in a way "
                                  "that needs a metric file",
                            plan);
    else if (r >= 0 && (r = catalog_resolve(catalog, text, &unfiltered, plan, error)) >= 0)
        attach_asked(catalog, builtin, plan);
    return r;
}

int metrics_add_ref(const struct metrics *metrics, const struct metric_ref *ref, const struct resolve_options *options,
                    struct plan *plan, struct error *error) {
    const struct metric_scope *scope = &metrics->scope;
    if (ref->definition) {
        AUTO_FREE char *key = metric_key(ref->definition);
        return plan_has_metric(plan, key) ? 0 : metric_bind(scope, ref->definition, options, plan, error);
    }
    const bool may_share = !options->metric_no_merge || ref->builtin->events != EVENTS_AS_NAMED;
    if ((may_share && attach_asked(scope->catalog, ref->builtin, plan)) || plan_has_metric(plan, ref->name))
        return 0;
    return ref->builtin->events == EVENTS_AS_NAMED
               ? metric_bind_builtin(scope, ref->builtin, options, plan, error)
               : add_with_machine_events(scope->catalog, ref->builtin, options, plan, error);
}

void metrics_visit_named(const struct metrics *metrics, const char *name, named_metric_visitor *visit, void *userdata) {
    AUTO(metric_refs_done) struct metric_refs refs = {0};
    metric_refs_add_named(&refs, &metrics->scope, name);
    for (size_t i = 0; i < refs.count; i++) {
        const struct metric_definition *definition = refs.items[i].definition;
        AUTO_FREE char *key = metric_ref_key(&refs.items[i]);
        visit(userdata, key, definition && !definition->from_tables ? definition->file : NULL);
    }
}

/* People paste `-M TopdownL1` from perf, and look for its tma_ metrics. Those that cannot be had are left out. */
static void add_tables_topdown(struct metric_refs *refs, const struct metric_scope *scope, const char *name,
                               const struct resolve_options *options) {
    AUTO(metric_refs_done) struct metric_refs more = {0};
    AUTO_FREE char *in_tables = xasprintf(TABLES_PREFIX "%s", name);
    if (strcasecmp(name, "TopdownL1") == 0 || strcasecmp(name, "TopdownL2") == 0)
        metric_refs_add_named(&more, scope, in_tables);
    for (size_t i = 0; i < more.count; i++) {
        AUTO_FREE char *doubt = NULL;
        if (metric_try(scope, more.items[i].definition, options, &doubt))
            *APPEND(refs->items, refs->count) = more.items[i];
    }
}

int metrics_add(const struct metrics *metrics, const char *name, const struct resolve_options *options,
                struct plan *plan, struct error *error) {
    /* Adding a name scans the whole plan, and a request has room to repeat one ten thousand times. */
    for (size_t i = 0; i < plan->asked.count; i++)
        if (strcasecmp(plan->asked.items[i], name) == 0)
            return 0;

    AUTO(metric_refs_done) struct metric_refs refs = {0};
    metric_refs_add_named(&refs, &metrics->scope, name);
    if (refs.count == 0)
        return metric_refuse_unknown(&metrics->scope, name, error);
    if (options->all_topdown)
        add_tables_topdown(&refs, &metrics->scope, name, options);
    for (size_t i = 0; i < refs.count; i++) {
        const int r = metrics_add_ref(metrics, &refs.items[i], options, plan, error);
        if (r < 0)
            return r;
    }
    strings_add(&plan->asked, name);
    return 0;
}

/* Whether some name is a metric's, or was meant for one. */
static bool has_a_metric(const struct metrics *metrics, const struct strings *names) {
    for (size_t i = 0; i < names->count; i++) {
        AUTO(metric_refs_done) struct metric_refs refs = {0};
        metric_refs_add_named(&refs, &metrics->scope, names->items[i]);
        if (refs.count > 0 || text_after(names->items[i], TABLES_PREFIX) || text_after(names->items[i], "tma_"))
            return true;
    }
    return false;
}

/* libpfm4 may have a name for it. */
static bool has_unnamed_core_event(const struct plan *plan) {
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++)
            if (member_is_core(&plan->groups[g].members[m]) && !plan->groups[g].members[m].has_name)
                return true;
    return false;
}

/* A name that is neither is refused as a metric. */
static int add_metric_or_event(const struct metrics *metrics, char *name, const struct resolve_options *options,
                               struct plan *plan, struct error *error) {
    AUTO(plan_freep) struct plan *scratch = plan_new();
    if (!has_a_metric(metrics, &(struct strings){&name, 1}) &&
        catalog_resolve(metrics->scope.catalog, name, options, scratch, NULL) >= 0)
        return catalog_resolve(metrics->scope.catalog, name, options, plan, error);
    return metrics_add(metrics, name, options, plan, error);
}

int metrics_resolve_any(const struct metrics *metrics, const char *text, const struct resolve_options *options,
                        struct plan *plan, struct error *error) {
    struct resolve_options quick = *options;
    quick.without_libpfm = true;
    AUTO(plan_freep) struct plan *scratch = plan_new();
    AUTO(strings_done) struct strings names = {0};
    if (!strpbrk(text, "/{"))
        strings_add_words(&names, text, ",");
    const bool may_be_metrics = names.count > 0 && names.count <= MOST_EXPLAINED_NAMES;
    const bool are_events = may_be_metrics && catalog_resolve(metrics->scope.catalog, text, &quick, scratch, NULL) >= 0;
    if (are_events && !has_unnamed_core_event(scratch)) {
        plan_absorb(plan, scratch);
        return 0;
    }
    if (!may_be_metrics || are_events || !has_a_metric(metrics, &names))
        return catalog_resolve(metrics->scope.catalog, text, options, plan, error);

    int r = 0;
    for (size_t i = 0; r >= 0 && i < names.count; i++)
        r = add_metric_or_event(metrics, text_trim(names.items[i]), options, plan, error);
    return r;
}

/* A file's metric takes the place of the built-in of its name, here too. */
static void attach_override(const struct metrics *metrics, const struct metric_definition *definition,
                            struct plan *plan) {
    const struct resolve_options all_modes = {.hide_tracepoints = true};
    const struct resolve_options user_mode = {.hide_tracepoints = true, .core_user_only = true};
    if (!plan_has_metric(plan, definition->name) && !metric_bind_present(&metrics->scope, definition, &all_modes, plan))
        metric_bind_present(&metrics->scope, definition, &user_mode, plan);
}

void metrics_finish_plan(const struct metrics *metrics, struct plan *plan) {
    topdown_arrange(metrics->scope.catalog, plan);

    AUTO(event_roles_done) struct event_roles roles = {0};
    event_roles_find(metrics->scope.catalog, plan, &roles);
    for (const struct builtin_metric *builtin = builtin_metrics; builtin->name; builtin = builtin_next(builtin)) {
        const struct metric_definition *override = metric_table_find(metrics->scope.files, builtin->name, NULL);
        if (override)
            attach_override(metrics, override, plan);
        else
            builtin_attach(builtin, &roles, false, plan);
    }
}
