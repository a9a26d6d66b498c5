#include "client/cli/list/own_table.h"

#include "client/cli/list/metric_groups.h"
#include "client/ui/output.h"
#include "client/ui/table.h"

enum {
    WIDEST_NAME = 40
};

static const struct {
    const char *kind, *title;
} sections[] = {
    {"hardware", "Hardware events"}, {"software", "Software events"}, {"cache", "Cache events"},
    {"pmu", "PMU events"},           {"vendor", "Vendor events"},     {"tracepoint", "Tracepoints"},
    {"raw", "Raw events"},           {"breakpoint", "Breakpoints"},
};

static void add_detail(struct buffer *text, const char *before, const char *detail, const char *after) {
    if (detail && *detail)
        buffer_printf(text, "%s%s%s%s", text->length > 0 ? " " : "", before, detail, after);
}

static void add_entry(struct table *table, const json_object *entry, const char *definition) {
    AUTO_FREE char *aliases = output_join(field(entry, "aliases"), ", ");
    table_add_row(table);
    table_printf(table, "%s%s%s", field_text(entry, "name") ?: "", *aliases ? ", " : "", aliases);

    AUTO(buffer_done) struct buffer text = {0};
    add_detail(&text, "", field_text(entry, "description"), "");
    add_detail(&text, "(", field_text(entry, "unit"), ")");
    add_detail(&text, "[", field_text(entry, definition), "]");
    if (!field_bool(entry, "available"))
        add_detail(&text, "Not here: ", field_text(entry, "reason") ?: "no reason is known", "");
    table_add(table, buffer_text(&text));
}

static void add_section(struct buffer *out, const char *title, const char *name, const char *description,
                        struct table *table) {
    if (table->n_rows == 0)
        return;
    if (out->length > 0)
        buffer_add_char(out, '\n');
    output_add_line(out, "%s%s:%s%s", title, name, description ? " " : "", description ?: "");
    table_render(table, out);
}

static void add_events(struct buffer *out, const json_object *events) {
    for (size_t section = 0; section < ARRAY_SIZE(sections); section++) {
        AUTO(table_done) struct table table = {.indent = 2, .max_width = WIDEST_NAME};
        for (size_t i = 0; i < item_count(events); i++)
            if (field_is(item(events, i), "kind", sections[section].kind))
                add_entry(&table, item(events, i), "encoding");
        add_section(out, sections[section].title, "", NULL, &table);
    }
}

/* GROUP is NULL for the metrics that have none. */
static void add_metric_group(struct buffer *out, const json_object *metrics, const char *group,
                             const char *description) {
    AUTO(table_done) struct table table = {.indent = 2, .max_width = WIDEST_NAME};
    for (size_t i = 0; i < item_count(metrics); i++)
        if (metric_is_in_group(item(metrics, i), group))
            add_entry(&table, item(metrics, i), "expression");
    add_section(out, group ? "Metrics in the group " : "Metrics in no group", group ?: "", description, &table);
}

static void add_metrics(struct buffer *out, const json_object *metrics, const json_object *descriptions) {
    AUTO(strings_done) struct strings names = {0};
    metric_groups_collect(metrics, &names);
    for (size_t i = 0; i < names.count; i++)
        add_metric_group(out, metrics, names.items[i], field_text(descriptions, names.items[i]));
    add_metric_group(out, metrics, NULL, NULL);
}

void own_table_render(struct buffer *out, const json_object *reply) {
    add_events(out, field(reply, "events"));
    add_metrics(out, field(reply, "metrics"), field(reply, "metric_groups"));
}
