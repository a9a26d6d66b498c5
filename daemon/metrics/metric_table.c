#include "metrics/metric_table.h"

#include "host/hardware/processor.h"

static void definition_done(struct metric_definition *metric) {
    free(metric->name);
    free(metric->pmu);
    free(metric->file);
    free(metric->text);
    free(metric->groups);
    free(metric->description);
    free(metric->long_description);
    free(metric->unit);
    free(metric->threshold_text);
    free(metric->constraint);
    free(metric->fault);
    expression_done(&metric->expression);
    expression_done(&metric->threshold);
}

void metric_table_truncate(struct metric_table *table, size_t count) {
    while (table->count > count)
        definition_done(&table->items[--table->count]);
}

void metric_table_done(struct metric_table *table) {
    metric_table_truncate(table, 0);
    free(table->cpuid);
    free(table->items);
    strings_done(&table->file_faults);
    *table = (struct metric_table){0};
}

struct metric_definition *metric_table_append(struct metric_table *table) {
    struct metric_definition *metric = APPEND(table->items, table->count);
    *metric = (struct metric_definition){.scale = 1, .order = table->count};
    return metric;
}

void metric_refuse(struct metric_definition *metric, struct strings *problems, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    free(metric->fault);
    metric->fault = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_FREE char *line = xasprintf("%s: metric '%s': %s", metric->file, metric->name, metric->fault);
    AUTO(buffer_done) struct buffer shown = {0};
    text_add_printable(&shown, line, false);
    strings_add(problems, buffer_text(&shown));
}

struct key {
    const char *name, *pmu;
};

static int compare_to_key(const void *key_pointer, const void *metric_pointer) {
    const struct key *key = key_pointer;
    const struct metric_definition *metric = metric_pointer;
    const int by_name = strcasecmp(key->name, metric->name);
    return by_name ? by_name : strcmp(key->pmu ? key->pmu : "", metric->pmu ? metric->pmu : "");
}

static int compare_names(const struct metric_definition *a, const struct metric_definition *b) {
    return compare_to_key(&(struct key){a->name, a->pmu}, b);
}

static int compare_definitions(const void *a_pointer, const void *b_pointer) {
    const struct metric_definition *a = a_pointer, *b = b_pointer;
    const int by_name = compare_names(a, b);
    return by_name ? by_name : (a->order > b->order) - (a->order < b->order);
}

const struct metric_definition *metric_table_find(const struct metric_table *table, const char *name, const char *pmu) {
    if (table->count == 0)
        return NULL;
    const struct metric_definition *found =
        bsearch(&(struct key){name, pmu}, table->items, table->count, sizeof(*table->items), compare_to_key);
    return found || !pmu ? found : metric_table_find(table, name, NULL);
}

/* A metric that METRIC uses and whose level is not known to be below LEVEL. 0 stands for unknown. */
static const struct metric_definition *find_unsettled(const struct metric_table *table, const uint8_t *levels,
                                                      const struct metric_definition *metric, unsigned level) {
    for (size_t i = 0; !metric->fault && i < metric->expression.n_nodes; i++) {
        const struct expression_node *node = &metric->expression.nodes[i];
        const struct metric_definition *used =
            node->kind == NODE_NAME ? metric_table_find(table, node->name, metric->pmu) : NULL;
        if (used && (levels[used - table->items] == 0 || levels[used - table->items] >= level))
            return used;
    }
    return NULL;
}

static char *describe_unsettled(const struct metric_table *table, const uint8_t *levels,
                                const struct metric_definition *metric) {
    const struct metric_definition *path[METRIC_MAX_NESTING + 1] = {metric};
    AUTO(buffer_done) struct buffer names = {0};
    buffer_add_text(&names, metric->name);

    for (size_t length = 1; length < ARRAY_SIZE(path); length++) {
        path[length] = find_unsettled(table, levels, path[length - 1], UINT8_MAX);
        if (!path[length])
            break;
        buffer_printf(&names, " -> %s", path[length]->name);
        for (size_t i = 0; i < length; i++)
            if (path[i] == path[length])
                return xasprintf("metrics use one another in a cycle: %s", buffer_text(&names));
    }
    return xasprintf("metrics use one another more than %d deep", METRIC_MAX_NESTING);
}

/* Level 1 uses no metric, level 2 only those of level 1, and so on. What is left is in a cycle or too deep. */
static void refuse_cycles(struct metric_table *table, struct strings *problems) {
    AUTO_FREE uint8_t *levels = xcalloc(table->count, sizeof(*levels));
    for (unsigned level = 1; level <= METRIC_MAX_NESTING; level++)
        for (size_t i = 0; i < table->count; i++)
            if (levels[i] == 0 && !find_unsettled(table, levels, &table->items[i], level))
                levels[i] = (uint8_t)level;

    /* All are described before any is refused, since a refusal cuts the cycle. */
    AUTO_FREE char **faults = xcalloc(table->count, sizeof(*faults));
    for (size_t i = 0; i < table->count; i++)
        if (levels[i] == 0)
            faults[i] = describe_unsettled(table, levels, &table->items[i]);
    for (size_t i = 0; i < table->count; i++) {
        if (faults[i])
            metric_refuse(&table->items[i], problems, "%s", faults[i]);
        free(faults[i]);
    }
}

void metric_table_finish(struct metric_table *table, struct strings *problems) {
    if (table->count == 0)
        return;
    qsort(table->items, table->count, sizeof(*table->items), compare_definitions);

    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (i + 1 < table->count && compare_names(&table->items[i], &table->items[i + 1]) == 0)
            definition_done(&table->items[i]);
        else
            table->items[kept++] = table->items[i];
    }
    table->count = kept;
    refuse_cycles(table, problems);
}

static bool expression_uses(const struct expression *expression, enum node_kind kind) {
    for (size_t i = 0; i < expression->n_nodes; i++)
        if (expression->nodes[i].kind == kind)
            return true;
    return false;
}

void metric_table_describe_machine(struct metric_table *table, const char *root) {
    if (!table->cpuid) {
        AUTO(processor_done) struct processor processor;
        processor_init(&processor, root);
        table->cpuid = xstrdup(processor.cpuid ?: "");
    }
    bool uses_constants = false;
    for (size_t i = 0; i < table->count; i++) {
        const struct metric_definition *metric = &table->items[i];
        uses_constants |= metric->constraint || expression_uses(&metric->expression, NODE_CONSTANT) ||
                          expression_uses(&metric->threshold, NODE_CONSTANT);
    }
    if (uses_constants)
        metric_constants_read(root, &table->constants);
}
