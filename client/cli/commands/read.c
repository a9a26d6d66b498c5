#include "client/cli/query.h"
#include "client/ui/footnotes.h"
#include "client/ui/output.h"
#include "client/ui/prometheus.h"
#include "client/ui/reading_rows.h"
#include "client/ui/set_status.h"

enum {
    INDENT = 2
};

struct view {
    const struct query *query;
    /* Given with --last, rather than the default. */
    uint64_t asked_ns;
    struct buffer *out;
    /* For a terminal: rates come before totals, and what cannot be counted has no row, only its reason at the end. */
    bool is_brief;
};

static void add_title(const struct view *view, struct member set, const char *contents) {
    const uint64_t window = (uint64_t)field_int(set.value, "window_ns");
    if (field(set.value, "since_ms"))
        output_add_line(
            view->out, "%s: %s from %s (%s)", set.key, contents ?: "totals",
            format_between((uint64_t)field_int(set.value, "since_ms"), (uint64_t)field_int(set.value, "until_ms")).text,
            format_span(window).text);
    else if (!contents || window == 0)
        output_add_line(view->out, "%s: totals", set.key);
    else if (view->asked_ns > 0 && !streq(format_span(window).text, format_span(view->asked_ns).text))
        output_add_line(view->out, "%s: %s over the last %s, the nearest to %s that its history has", set.key, contents,
                        format_span(window).text, format_span(view->asked_ns).text);
    else
        output_add_line(view->out, "%s: %s over the last %s", set.key, contents, format_span(window).text);
}

static void add_metrics(const struct view *view, const json_object *reading) {
    AUTO(table_done) struct table table = {.indent = INDENT};
    table_add_column(&table, NULL, ALIGN_LEFT);
    table_add_column(&table, NULL, ALIGN_RIGHT);
    MEMBER_FOREACH(metric, field(reading, "metrics")) {
        const struct value value = value_of_metric(reading, metric, WHOLE);
        if (value_is_lacking(&value))
            continue;
        table_add_row(&table);
        table_add(&table, value.name);
        table_add(&table, value_show_rate(&value).text);
        table_printf(&table, "%s%s", value.unit,
                     field_bool(metric.value, "over_threshold") ? " (over its threshold)" : "");
    }
    if (table.n_rows > 0)
        buffer_add_char(view->out, '\n');
    table_render(&table, view->out);
}

static void add_totals(const struct view *view, struct member set) {
    const bool rates_lead = view->is_brief && !field(set.value, "since_ms");
    add_title(view, set, rates_lead ? "rates" : "totals, and rates");
    AUTO(table_done) struct table table = {.indent = INDENT};
    table_add_column(&table, "EVENT", ALIGN_LEFT);
    table_add_column(&table, rates_lead ? "PER SECOND" : "TOTAL", ALIGN_RIGHT);
    table_add_column(&table, "CHANGE", ALIGN_RIGHT);
    table_add_column(&table, rates_lead ? "TOTAL" : "PER SECOND", ALIGN_RIGHT);
    table_add_column(&table, "UNIT", ALIGN_LEFT);
    table_add_column(&table, "STATE", ALIGN_LEFT);
    MEMBER_FOREACH(event, field(set.value, "events")) {
        const struct value value = value_of_event(set.value, event, WHOLE);
        if (view->is_brief && streq(value.state, "unsupported"))
            continue;
        const bool count = value.kind == VALUE_COUNT;
        const struct number_text total = value_show(&value, value.number),
                                 rate = count ? value_show_rate(&value) : (struct number_text){""};
        table_add_row(&table);
        table_add(&table, value.name);
        table_add(&table, rates_lead ? rate.text : total.text);
        table_add(&table, count && view->asked_ns > 0 ? value_show(&value, value.delta).text : NULL);
        table_add(&table, rates_lead ? total.text : rate.text);
        table_add(&table, value.unit);
        const char *state = streq(value.state, "counted") ? value.total_state : value.state;
        table_add(&table, streq(state, "counted") ? NULL : state);
    }
    table_render(&table, view->out);
    add_metrics(view, set.value);
}

static void add_parts(const struct view *view, struct member set) {
    const bool windowed = reading_rows_parts_have_rates(set.value), rates = windowed && view->asked_ns > 0;
    const bool metrics = field(member_first(field(set.value, "metrics")).value, "parts");
    add_title(view, set, rates ? "rates" : metrics ? "totals, and metrics" : NULL);

    AUTO(table_done) struct table table = {.indent = INDENT};
    reading_rows_add_part_column(&table, set.value);
    reading_rows_add_columns(&table, set.value, "", true, rates);
    const size_t count = table.n_columns > 1 ? item_count(field(set.value, "parts")) : 0;
    AUTO_FREE size_t *order = query_order(view->query, set, rates);
    AUTO(strings_done) struct strings names = reading_rows_part_names(set.value);
    for (size_t i = 0; i < count; i++) {
        table_add_row(&table);
        table_add(&table, names.items[order[i]]);
        reading_rows_add_cells(&table, set.value, order[i], rates);
    }
    table_render(&table, view->out);

    if (item_count(field(set.value, "parts")) == 0)
        output_add_line(view->out, "  nothing is counted");
    else if (view->asked_ns > 0 && !windowed && count > 0)
        output_add_line(view->out, "  the history is not kept by %s; for rates, use 'perfcount watch --by %s'",
                        view->query->by, view->query->by);
}

static void add_raw_rows(struct table *table, const json_object *reading, size_t part, const char *name) {
    MEMBER_FOREACH(event, field(reading, "events")) {
        struct value value = value_of_event(reading, event, part);
        const char *state = value.state;
        value_drop_scale(&value);
        value.state = value.total_state = "counted";

        table_add_row(table);
        table_add(table, name);
        table_add(table, value.name);
        const json_object *const numbers[] = {value.number, value.raw, value.enabled_ns, value.running_ns};
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            table_add(table, value_show(&value, numbers[i]).text);
        table_add(table, value.delta ? value_show(&value, value.delta).text : NULL);
        table_add(table, state);
    }
}

static void add_raw(const struct view *view, struct member set) {
    static const char *const headings[] = {"VALUE", "RAW", "ENABLED NS", "RUNNING NS", "CHANGE"};
    add_title(view, set, "totals, and changes");
    AUTO(table_done) struct table table = {.indent = INDENT};
    reading_rows_add_part_column(&table, set.value);
    table_add_column(&table, "EVENT", ALIGN_LEFT);
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(&table, headings[i], ALIGN_RIGHT);
    table_add_column(&table, "STATE", ALIGN_LEFT);

    AUTO_FREE size_t *order = query_order(view->query, set, false);
    AUTO(strings_done) struct strings names = reading_rows_part_names(set.value);
    for (size_t i = 0; i < names.count; i++)
        add_raw_rows(&table, set.value, order[i], names.items[order[i]]);
    if (!field(set.value, "parts"))
        add_raw_rows(&table, set.value, WHOLE, NULL);
    table_render(&table, view->out);
}

static bool is_all_unsupported(const json_object *reading) {
    MEMBER_FOREACH(event, field(reading, "events"))
        if (!field_is(event.value, "state", "unsupported"))
            return false;
    return true;
}

static void add_footnotes(const struct view *view, const struct footnotes *footnotes, size_t indent) {
    if (footnotes->count > 0 && view->out->length > 0)
        buffer_add_char(view->out, '\n');
    footnotes_render(footnotes, indent, view->out);
}

static void add_tables(const struct view *view, const json_object *sets) {
    AUTO(footnotes_done) struct footnotes of_empty_sets = {0};
    MEMBER_FOREACH(set, sets) {
        if (view->is_brief && is_all_unsupported(set.value)) {
            footnotes_add_reading(&of_empty_sets, set.value);
            continue;
        }
        if (view->out->length > 0)
            buffer_add_char(view->out, '\n');
        if (view->query->raw)
            add_raw(view, set);
        else if (view->query->by)
            add_parts(view, set);
        else
            add_totals(view, set);

        AUTO(footnotes_done) struct footnotes footnotes = {0};
        footnotes_add_reading(&footnotes, set.value);
        footnotes_add_totals(&footnotes, set.value);
        add_footnotes(view, &footnotes, INDENT);
    }
    add_footnotes(view, &of_empty_sets, 0);
    if (member_count(sets) == 0)
        output_notice(NO_SETS);
}

static int add_prometheus(struct invocation *invocation, const struct query *query, const json_object *reply,
                          struct buffer *out) {
    AUTO_JSON json_object *status = NULL;
    const int r = invocation_call(invocation, "Status", NULL, &status);
    if (r >= 0)
        prometheus_write(out, field(status, "sets"), field(reply, "sets"), &query->sets);
    return r;
}

/* A metric exists only in a window, so asking for one by name implies the default window. */
static int choose_window(struct query *query, struct invocation *invocation, bool for_people) {
    const bool unkept = query->by && !streq(query->by, "cgroup");
    if (for_people && query->last_ns == 0)
        query->last_ns = DEFAULT_WINDOW_NS;
    const int r = query->last_ns == 0 || unkept ? query_names_metric(query, invocation) : 0;
    if (r <= 0)
        return r;

    query->last_ns = query->last_ns ?: DEFAULT_WINDOW_NS;
    if (unkept)
        output_notice("the history is not kept by %s; for a metric of each, use 'perfcount watch --by %s'", query->by,
                      query->by);
    return 0;
}

static int run(struct invocation *invocation) {
    const struct arguments *arguments = &invocation->arguments;
    const bool json = arguments_have(arguments, "json"), csv = arguments_have(arguments, "csv");
    const bool prometheus = arguments_have(arguments, "prometheus");

    AUTO(query_done) struct query query = {0};
    int r = query_init(&query, invocation, arguments->n_operands);
    if (r < 0)
        return r;
    AUTO(buffer_done) struct buffer out = {0};
    const bool is_span = time_span_is_given(&query.span);
    const struct view view = {.query = &query,
                              .asked_ns = is_span ? 0 : query.last_ns,
                              .out = &out,
                              .is_brief = !query.raw && isatty(STDOUT_FILENO)};

    AUTO_JSON json_object *reply = NULL;
    r = is_span ? 0 : choose_window(&query, invocation, !json && !csv && !prometheus && !query.raw);
    if (r == 0)
        r = query_read(&query, invocation, &reply);
    if (r < 0)
        return r;

    if (json) {
        output_add_json(&out, reply);
    } else if (prometheus) {
        r = add_prometheus(invocation, &query, reply, &out);
    } else if (csv) {
        reading_rows_add_csv_heading(&out, query.raw);
        MEMBER_FOREACH(set, field(reply, "sets"))
            query_add_csv(&query, set, &out);
    } else {
        const bool aside = query_sets_jobs_aside(&query, invocation, field(reply, "sets"));
        add_tables(&view, field(reply, "sets"));
        if (aside)
            buffer_add_text(&out,
                            "\n" JOBS_SET ": the same work by service, container and job; see 'perfcount jobs'\n");
    }
    return r < 0 ? r : output_flush(&out, STDOUT_FILENO, &invocation->error);
}

static const struct option_entry options[] = {
    EVENTS_OPTION,
    BY_OPTION,
    {"last", 0, "TIME", "show changes, rates and metrics over this long"},
    SPAN_OPTIONS,
    CGROUP_OPTION,
    SORT_OPTION,
    {"raw", 0, NULL, "show the counts as read, with their enabled and running times"},
    MAX_AGE_OPTION,
    JSON_OPTION,
    CSV_OPTION,
    {"prometheus", 0, NULL, "print Prometheus's text format, as perfcount-exporter serves it"},
    {0},
};

const struct command read_command = {
    .name = "read",
    .summary = "show the totals, recent rates and metrics of sets",
    .syntax = {.options = options, .max_operands = ANY_NUMBER},
    .operands = "[SET...]",
    .description = "Show the totals of each SET, or of all that you may read, with recent rates and\n"
                   "metrics. ~ marks an estimate, > a count that is too low, and - no value.\n",
    .examples = "  perfcount read\n"
                "  perfcount read system --by cpu -e cs,page-faults\n"
                "  perfcount read jobs --by cgroup --last 5m --sort cpu-clock\n"
                "  perfcount read --since 03:00 --until 03:10\n",
    .run = run,
};
