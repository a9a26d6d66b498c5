#include "metrics/metric_names.h"

void metric_refs_done(struct metric_refs *refs) {
    free(TAKE(refs->items));
    refs->count = 0;
}

static void add_definitions(struct metric_refs *refs, const struct metric_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        const struct metric_definition *definition = &table->items[i];
        *APPEND(refs->items, refs->count) =
            (struct metric_ref){.definition = definition, .name = definition->name, .groups = definition->groups};
    }
}

void metric_refs_add_own(struct metric_refs *refs, const struct metric_scope *scope) {
    for (const struct builtin_metric *builtin = builtin_metrics; builtin->name; builtin = builtin_next(builtin))
        if (!metric_table_find(scope->files, builtin->name, NULL))
            *APPEND(refs->items, refs->count) =
                (struct metric_ref){.builtin = builtin, .name = builtin->name, .groups = builtin->groups};
    add_definitions(refs, scope->files);
}

void metric_refs_add_tables(struct metric_refs *refs, const struct metric_scope *scope) {
    add_definitions(refs, table_metrics_get(scope->tables));
}

void metric_ref_list_groups(const struct metric_ref *ref, struct strings *groups) {
    strings_add_words(groups, ref->groups ?: "", "; \t");
}

char *metric_ref_key(const struct metric_ref *ref) {
    return ref->definition ? metric_key(ref->definition) : xstrdup(ref->name);
}

bool metric_ref_is_named(const struct metric_ref *ref, const char *name) {
    AUTO(strings_done) struct strings names = {0};
    if (ref->groups && strcasestr(ref->groups, name))
        metric_ref_list_groups(ref, &names);
    if (ref->definition && ref->definition->pmu)
        *APPEND(names.items, names.count) = metric_ref_key(ref);
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(names.items[i], name) == 0)
            return true;
    return strcasecmp(ref->name, name) == 0;
}

static bool add_matches(struct metric_refs *refs, const struct metric_scope *scope, const char *name,
                        void (*gather)(struct metric_refs *, const struct metric_scope *)) {
    AUTO(metric_refs_done) struct metric_refs all = {0};
    gather(&all, scope);
    const size_t before = refs->count;
    for (size_t i = 0; i < all.count; i++)
        if (metric_ref_is_named(&all.items[i], name))
            *APPEND(refs->items, refs->count) = all.items[i];
    return refs->count > before;
}

static bool add_defined(struct metric_refs *refs, const struct metric_scope *scope, const char *name) {
    return add_matches(refs, scope, name, metric_refs_add_own) ||
           add_matches(refs, scope, text_after(name, TABLES_PREFIX) ?: name, metric_refs_add_tables);
}

static void add_fallback(struct metric_refs *refs, const struct builtin_metric *fallback) {
    *APPEND(refs->items, refs->count) = (struct metric_ref){.builtin = fallback, .name = fallback->name};
}

void metric_refs_add_fallbacks(struct metric_refs *refs, const struct metric_scope *scope) {
    for (const struct builtin_metric *fallback = fallback_metrics; fallback->name; fallback = builtin_next(fallback)) {
        AUTO(metric_refs_done) struct metric_refs others = {0};
        if (!add_defined(&others, scope, fallback->name))
            add_fallback(refs, fallback);
    }
}

void metric_refs_add_named(struct metric_refs *refs, const struct metric_scope *scope, const char *name) {
    const struct builtin_metric *fallback = builtin_find(fallback_metrics, name);
    if (!add_defined(refs, scope, name) && fallback)
        add_fallback(refs, fallback);
}

int metric_refuse_unknown(const struct metric_scope *scope, const char *name, struct error *error) {
    AUTO(metric_refs_done) struct metric_refs all = {0};
    metric_refs_add_own(&all, scope);
    metric_refs_add_tables(&all, scope);
    metric_refs_add_fallbacks(&all, scope);
    AUTO(strings_done) struct strings known = {0};
    for (size_t i = 0; i < all.count; i++) {
        strings_add(&known, all.items[i].name);
        metric_ref_list_groups(&all.items[i], &known);
    }

    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < known.count; i++)
        nearest_offer(&nearest, known.items[i]);
    struct tables *tables = catalog_tables(scope->catalog);
    AUTO_FREE char *hint = nearest_hint(&nearest), *lack = tables ? tables_describe_lack(tables) : NULL;
    return error_set(error, -ENOENT, "there is no metric or metric group '%s'%s%s%s%s", name,
                     *hint ? hint : "; `perfcount list metric` shows them", lack ? " (" : "", lack ?: "",
                     lack ? ")" : "");
}
