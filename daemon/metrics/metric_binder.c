/*
 * Binding goes in two passes. The first builds the formula over a private list of inputs, each resolved into a plan of
 * its own, and opens nothing. Only the inputs that are left after folding are then found in the real plan or added.
 */
#include "metrics/metric_binder.h"

#include <math.h>

#include "events/tables/mapfile.h"
#include "host/hardware/pmu_traits.h"
#include "plan/formula.h"

enum {
    MAX_STEPS = 1 << 15,
    MAX_INPUTS = 1024,
    /* The kernel checks a group against an empty PMU, so a larger one can open and yet never run. */
    MAX_GROUPED = 4,
};

struct input {
    char *text;
    struct plan *plan; /* of one event; NULL if there is a reason */
    char *reason;
    bool without_libpfm;
};

struct binder {
    const struct metric_scope *scope;
    struct resolve_options options;
    struct formula *formula;
    size_t *file_steps, *table_steps; /* for each metric of the files and of the tables, its step plus one */
    struct input *inputs;
    size_t n_inputs;
    const struct metric_definition *metric; /* that is being bound, or that uses the built-in that is; or NULL */
    bool in_builtin;
    char *doubt; /* as for metric_try() */
    int refusal;
    struct error *error;
    bool of_busy_time;
    size_t first_event; /* of the plan, that it may use */
};

static void binder_done(struct binder *binder) {
    for (size_t i = 0; i < binder->n_inputs; i++) {
        free(binder->inputs[i].text);
        free(binder->inputs[i].reason);
        plan_free(binder->inputs[i].plan);
    }
    free(binder->inputs);
    free(binder->file_steps);
    free(binder->table_steps);
    free(binder->doubt);
    formula_free(binder->formula);
}

static bool is_in_tables(const struct binder *binder) {
    return binder->metric && binder->metric->from_tables;
}

static const char *core_pmu(const struct binder *binder) {
    return binder->metric ? binder->metric->pmu : NULL;
}

/* The table of the metric that is being bound. */
static const struct metric_table *own_table(const struct binder *binder) {
    return is_in_tables(binder) ? table_metrics_get(binder->scope->tables) : binder->scope->files;
}

/* A group of the tables has many metrics, and a caller who may not count some of their events still gets the others. */
static void resolve_input(struct binder *binder, struct input *input) {
    struct resolve_options options = binder->options;
    options.max_events = 1;
    options.lenient = false;
    options.without_libpfm = input->without_libpfm = is_in_tables(binder);
    AUTO(error_done) struct error error = {0};
    AUTO(plan_freep) struct plan *plan = plan_new();

    const int r = catalog_resolve(binder->scope->catalog, input->text, &options, plan, &error);
    const char *refusal =
        r >= 0 && is_in_tables(binder) && options.refuse ? options.refuse(options.userdata, plan) : NULL;
    if ((r == -EACCES || r == -EPERM) && !is_in_tables(binder))
        binder->refusal = error_set(binder->error, r, "%s", error.message);
    if (r == -E2BIG || (r >= 0 && plan->n_events != 1))
        input->reason = xasprintf("%s is not one event", input->text);
    else if (r < 0)
        input->reason = xasprintf("needs %s: %.*s", input->text, (int)strcspn(error.message, "\n"), error.message);
    else if (plan->events[0].unsupported || refusal)
        input->reason = xasprintf("needs %s: %s", input->text, plan->events[0].unsupported ?: refusal);
    else
        input->plan = TAKE(plan);
}

static size_t find_text(struct binder *binder, const char *text) {
    for (size_t i = 0; i < binder->n_inputs; i++)
        if (streq(binder->inputs[i].text, text))
            return i;

    struct input *input = APPEND(binder->inputs, binder->n_inputs);
    input->text = xstrdup(text);
    resolve_input(binder, input);
    return binder->n_inputs - 1;
}

/* In a metric for one core type, a bare name means that type's event. Spellings of one event share the first input. */
static size_t find_input(struct binder *binder, const char *name) {
    size_t index = SIZE_MAX;
    if (core_pmu(binder) && !strchr(name, '/')) {
        const size_t length = strcspn(name, ":");
        AUTO_FREE char *text =
            xasprintf("%s/%.*s/%s", core_pmu(binder), (int)length, name, name + length + (name[length] == ':'));
        index = find_text(binder, text);
    }
    if (index == SIZE_MAX || !binder->inputs[index].plan) {
        const size_t bare = find_text(binder, name);
        const struct plan *plan = binder->inputs[bare].plan;
        if (index == SIZE_MAX || (plan && !member_is_core(&plan->groups[0].members[0])))
            index = bare;
    }

    const struct plan *plan = binder->inputs[index].plan;
    for (size_t i = 0; plan && i < index; i++)
        if (binder->inputs[i].plan && plan_same_event(binder->inputs[i].plan, 0, plan, 0) &&
            binder->inputs[i].plan->events[0].scale == plan->events[0].scale)
            return i;
    return index;
}

/* From an event's scaled value to what the metric means by it. */
static double choose_factor(struct binder *binder, const struct input *input) {
    const double scale = input->plan->events[0].scale;
    const enum event_values values =
        binder->metric && !binder->in_builtin ? binder->metric->event_values : VALUES_SCALED;
    /* Without the tables, a vendor's name has no scale. A file must mean the same with them. */
    if (values == VALUES_UNSTATED && streq(input->plan->events[0].source ?: "", "tables"))
        return 1 / scale;
    if (values == VALUES_UNSTATED && scale != 1 && !binder->doubt)
        binder->doubt =
            xasprintf("%s: metric '%s' takes %s with its scale, %g, where perf would take its raw count; say "
                      "which is meant with an entry {\"EventValues\": \"raw\"}, or \"scaled\"",
                      binder->metric->file, binder->metric->name, input->text, scale);
    return values == VALUES_RAW ? 1 / scale : 1;
}

static size_t bind_event(struct binder *binder, const struct expression_node *node) {
    const size_t index = find_input(binder, node->name);
    const struct input *input = &binder->inputs[index];

    if (node->kind == NODE_HAS_EVENT)
        return formula_add_number(binder->formula, input->plan != NULL);
    if (!input->plan)
        return formula_add_missing(binder->formula, "%s", input->reason);
    if (node->kind == NODE_SOURCE_COUNT)
        return formula_add_number(binder->formula, (double)input->plan->n_groups);
    return formula_add_event(binder->formula, index, choose_factor(binder, input));
}

static size_t bind_leaf(void *userdata, const struct expression_node *node);

static size_t bind_expression(struct binder *binder, const struct expression *expression,
                              const struct metric_definition *metric, bool in_builtin) {
    const struct metric_definition *outer = binder->metric;
    binder->metric = metric;
    binder->in_builtin = in_builtin;
    const size_t step = expression_compile(expression, binder->formula, bind_leaf, binder);
    binder->metric = outer;
    binder->in_builtin = false;
    return step;
}

static size_t *find_step(struct binder *binder, const struct metric_definition *metric) {
    const struct metric_table *table =
        metric->from_tables ? table_metrics_get(binder->scope->tables) : binder->scope->files;
    size_t **steps = metric->from_tables ? &binder->table_steps : &binder->file_steps;
    if (!*steps)
        *steps = xcalloc(table->count, sizeof(**steps));
    return &(*steps)[metric - table->items];
}

/* The recursion through bind_leaf() is as deep as the two tables allow. */
static size_t bind_definition(struct binder *binder, const struct metric_definition *metric) {
    size_t *known = find_step(binder, metric);
    if (*known == 0 && metric->fault)
        *known = 1 + formula_add_missing(binder->formula, "metric '%s' is wrong: %s", metric->name, metric->fault);
    else if (*known == 0)
        *known = 1 + bind_expression(binder, &metric->expression, metric, false);
    return *known - 1;
}

/* A later row replaces the first on machines that have its event. */
static const struct builtin_metric *choose_row(struct binder *binder, const struct builtin_metric *metric) {
    for (const struct builtin_metric *row = metric + 1; row < builtin_next(metric); row++) {
        const size_t index = find_input(binder, row->line);
        if (binder->inputs[index].plan)
            return row;
    }
    return metric;
}

static size_t bind_builtin(struct binder *binder, const struct builtin_metric *metric) {
    if (metric->events != EVENTS_AS_NAMED)
        return formula_add_missing(binder->formula, "%s depends on the hardware, so no other metric can use it",
                                   metric->name);
    AUTO(expression_done) struct expression expression = {0};
    builtin_parse(choose_row(binder, metric), &expression);
    return bind_expression(binder, &expression, binder->metric, true);
}

/* The tables' metrics know only one another. A file's may use those too, and then the fallbacks, under a name that
 * means nothing else. */
static size_t bind_name(struct binder *binder, const struct expression_node *node) {
    if (binder->in_builtin)
        return bind_event(binder, node);
    const struct metric_definition *metric = metric_table_find(own_table(binder), node->name, core_pmu(binder));
    if (metric)
        return bind_definition(binder, metric);
    if (is_in_tables(binder))
        return bind_event(binder, node);
    const struct builtin_metric *builtin = builtin_find(builtin_metrics, node->name);
    if (builtin)
        return bind_builtin(binder, builtin);

    const size_t index = find_input(binder, node->name);
    if (binder->inputs[index].plan)
        return bind_event(binder, node);
    metric = metric_table_find(table_metrics_get(binder->scope->tables), node->name, core_pmu(binder));
    if (metric)
        return bind_definition(binder, metric);
    builtin = builtin_find(fallback_metrics, node->name);
    return builtin ? bind_builtin(binder, builtin) : bind_event(binder, node);
}

static size_t bind_leaf(void *userdata, const struct expression_node *node) {
    struct binder *binder = userdata;
    if (formula_size(binder->formula) > MAX_STEPS || binder->n_inputs > MAX_INPUTS)
        return formula_add_missing(binder->formula, "with the metrics that it uses, it is too large");

    if (node->kind == NODE_NAME)
        return bind_name(binder, node);
    if (node->kind == NODE_CPUID_IS)
        return formula_add_number(binder->formula, cpuid_matches(own_table(binder)->cpuid, node->name) > 0);
    if (node->kind != NODE_CONSTANT)
        return bind_event(binder, node);

    const double value = own_table(binder)->constants.values[metric_constant_find(node->name, NULL)];
    return isnan(value) ? formula_add_missing(binder->formula, "this machine does not tell #%s", node->name)
                        : formula_add_number(binder->formula, value);
}

static void binder_init(struct binder *binder, const struct metric_scope *scope, const struct resolve_options *options,
                        struct error *error) {
    *binder = (struct binder){.scope = scope, .options = *options, .formula = formula_new(), .error = error};
    binder->options.filter = NULL;
}

static void build_formula(struct binder *binder, const struct metric_definition *metric) {
    const size_t value = bind_definition(binder, metric);
    const size_t threshold = metric->fault || metric->threshold.n_nodes == 0 || binder->options.metric_no_threshold
                                 ? SIZE_MAX
                                 : bind_expression(binder, &metric->threshold, metric, false);
    formula_finish(binder->formula, value, threshold, metric->scale);
}

static size_t find_in_plan(const struct binder *binder, const struct plan *plan, const struct input *input) {
    for (size_t i = binder->first_event; i < plan->n_events; i++)
        if (plan_same_event(plan, i, input->plan, 0) && plan->events[i].scale == input->plan->events[0].scale &&
            !plan->events[i].filter)
            return i;
    return SIZE_MAX;
}

static bool needs_adding(const struct binder *binder, const struct plan *plan, size_t index) {
    return formula_uses_event(binder->formula, index) && find_in_plan(binder, plan, &binder->inputs[index]) == SIZE_MAX;
}

/* Top-down events are left alone, for topdown_arrange() to gather. */
static bool takes_core_counter(const struct input *input) {
    const struct plan_member *member = &input->plan->groups[0].members[0];
    return member_is_core(member) && member->topdown == TOPDOWN_NONE;
}

/* A ratio is exact, however the hardware is shared, if its events run together. On failure they stay ungrouped. */
static void try_group(const struct binder *binder, struct plan *plan) {
    AUTO(strings_done) struct strings texts = {0};
    struct resolve_options options = binder->options;
    options.without_libpfm = true;
    for (size_t i = 0; i < binder->n_inputs; i++)
        if (needs_adding(binder, plan, i) && takes_core_counter(&binder->inputs[i])) {
            strings_add(&texts, binder->inputs[i].text);
            options.without_libpfm &= binder->inputs[i].without_libpfm;
        }
    if (texts.count < 2 || texts.count > MAX_GROUPED)
        return;

    AUTO_FREE char *members = strings_join(&texts, ",");
    AUTO_FREE char *group = xasprintf("{%s}:W", members);
    catalog_resolve(binder->scope->catalog, group, &options, plan, NULL);
}

static int add_events(const struct binder *binder, bool grouped, struct plan *plan) {
    if (grouped && !binder->options.metric_no_group)
        try_group(binder, plan);
    for (size_t i = 0; i < binder->n_inputs; i++) {
        struct resolve_options options = binder->options;
        options.without_libpfm = binder->inputs[i].without_libpfm;
        const int r = needs_adding(binder, plan, i) ? catalog_resolve(binder->scope->catalog, binder->inputs[i].text,
                                                                      &options, plan, binder->error)
                                                    : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

/* Takes the name. False, with nothing added, if the plan lacks an event. It is shown beside its first event. */
static bool add_metric(struct binder *binder, char *name, const char *unit, bool asked, struct plan *plan) {
    AUTO_FREE char *owned = name;
    AUTO_FREE size_t *numbers = xcalloc(binder->n_inputs + 1, sizeof(*numbers));
    size_t line = SIZE_MAX;
    for (size_t i = binder->n_inputs; i-- > 0;) {
        if (!formula_uses_event(binder->formula, i))
            continue;
        line = numbers[i] = find_in_plan(binder, plan, &binder->inputs[i]);
        if (line == SIZE_MAX)
            return false;
    }
    formula_renumber_events(binder->formula, numbers);
    *APPEND(plan->metrics, plan->n_metrics) = (struct plan_metric){.name = TAKE(owned),
                                                                   .unit = xstrdup_or_null(unit),
                                                                   .event = line,
                                                                   .asked = asked,
                                                                   .of_busy_time = binder->of_busy_time,
                                                                   .formula = binder->formula};
    binder->formula = NULL;
    return true;
}

static int add_asked(struct binder *binder, const char *name, const char *unit, bool grouped, struct plan *plan) {
    binder->first_event = binder->options.metric_no_merge ? plan->n_events : 0;
    const int r = binder->refusal < 0 ? binder->refusal : add_events(binder, grouped, plan);
    if (r < 0)
        return error_set(binder->error, r, "metric '%s': %s", name, binder->error ? binder->error->message : "");
    if (binder->doubt)
        plan_note(plan, "%s", binder->doubt);
    if (!add_metric(binder, xstrdup(name), unit, true, plan))
        metric_bind_missing(name, unit, "one of its events changes its meaning inside a group", plan);
    return 0;
}

char *metric_key(const struct metric_definition *metric) {
    return metric->pmu ? xasprintf("%s:%s", metric->name, metric->pmu) : xstrdup(metric->name);
}

/* In the tables, as in perf, some constraints hold only with the NMI watchdog or with SMT. */
static bool may_group(const struct metric_scope *scope, const struct metric_definition *metric) {
    const char *constraint = metric->constraint ?: "";
    if (metric->from_tables && strstr(constraint, "_NMI"))
        return pmu_read_watchdog(catalog_root(scope->catalog)) <= 0;
    if (metric->from_tables && strstr(constraint, "_SMT"))
        return table_metrics_get(scope->tables)->constants.values[metric_constant_find("smt_on", NULL)] == 0;
    return !text_after(constraint, "NO_");
}

int metric_bind(const struct metric_scope *scope, const struct metric_definition *metric,
                const struct resolve_options *options, struct plan *plan, struct error *error) {
    AUTO(binder_done) struct binder binder;
    binder_init(&binder, scope, options, error);
    build_formula(&binder, metric);
    AUTO_FREE char *key = metric_key(metric);
    return add_asked(&binder, key, metric->unit, may_group(scope, metric), plan);
}

int metric_bind_builtin(const struct metric_scope *scope, const struct builtin_metric *metric,
                        const struct resolve_options *options, struct plan *plan, struct error *error) {
    AUTO(binder_done) struct binder binder;
    binder_init(&binder, scope, options, error);
    binder.of_busy_time = metric->of_busy_time;
    formula_finish(binder.formula, bind_builtin(&binder, metric), SIZE_MAX, 1);
    return add_asked(&binder, metric->name, metric->unit, true, plan);
}

bool metric_bind_present(const struct metric_scope *scope, const struct metric_definition *metric,
                         const struct resolve_options *options, struct plan *plan) {
    AUTO(binder_done) struct binder binder;
    binder_init(&binder, scope, options, NULL);
    build_formula(&binder, metric);
    return !formula_missing(binder.formula) && add_metric(&binder, metric_key(metric), metric->unit, false, plan);
}

bool metric_try(const struct metric_scope *scope, const struct metric_definition *metric,
                const struct resolve_options *options, char **ret_doubt) {
    AUTO(binder_done) struct binder binder;
    binder_init(&binder, scope, options, NULL);
    build_formula(&binder, metric);
    *ret_doubt = TAKE(binder.doubt);
    return !formula_missing(binder.formula);
}

void metric_bind_missing(const char *name, const char *unit, const char *reason, struct plan *plan) {
    struct formula *formula = formula_new();
    formula_finish(formula, formula_add_missing(formula, "%s", reason), SIZE_MAX, 1);
    *APPEND(plan->metrics, plan->n_metrics) = (struct plan_metric){
        .name = xstrdup(name), .unit = xstrdup_or_null(unit), .event = SIZE_MAX, .asked = true, .formula = formula};
}
