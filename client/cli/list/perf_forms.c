#include "client/cli/list/perf_forms.h"

#include "client/cli/list/metric_groups.h"
#include "client/ui/output.h"
#include "common/json_writer.h"

enum {
    NAME_WIDTH = 50
};

static void add_detail(struct buffer *out, const char *before, const char *text, const char *after) {
    if (text)
        output_add_line(out, "       %s%s%s", before, text, after);
}

static const char *choose_description(struct perf_detail detail, const char *brief, const char *full) {
    return detail.long_descriptions ? full ?: brief : detail.descriptions ? brief : NULL;
}

static void add_event_text(struct buffer *out, char *const *fields, struct perf_detail detail) {
    AUTO_FREE char *names =
        xasprintf("%s%s%s", fields[PERF_NAME], fields[PERF_ALIAS] ? " OR " : "", fields[PERF_ALIAS] ?: "");
    if (fields[PERF_TOPIC])
        output_add_line(out, "  %s", names);
    else
        output_add_line(out, "  %-*s [%s]", NAME_WIDTH, names, fields[PERF_TYPE]);
    add_detail(out, "[", choose_description(detail, fields[PERF_DESCRIPTION], fields[PERF_LONG_DESCRIPTION]), "]");
    add_detail(out, " ", detail.definitions ? fields[PERF_ENCODING] : NULL, "");
    add_detail(out, "[Not here: ", fields[PERF_REASON], "]");
}

static void add_metric_text(struct buffer *out, const json_object *metric, struct perf_detail detail) {
    const char *brief = field_text(metric, "description"), *full = field_text(metric, "long_description");
    output_add_line(out, "  %s", field_text(metric, "name") ?: "");
    add_detail(out, "[", choose_description(detail, brief, full), "]");
    add_detail(out, "[", detail.definitions ? field_text(metric, "expression") : NULL, "]");
    add_detail(out, "[", detail.definitions ? field_text(metric, "threshold") : NULL, "]");
    add_detail(out, "[Not here: ", field_text(metric, "reason"), "]");
}

static void add_group_heading(struct buffer *out, const struct perf_entries *entries, const char *group,
                              struct perf_detail detail) {
    const char *description =
        group ? choose_description(detail, field_text(entries->group_descriptions, group), NULL) : NULL;
    if (!entries->groups_only)
        buffer_add_char(out, '\n');
    output_add_line(out, "%s%s%s%s%s", group ?: "No_group", entries->groups_only ? "" : ":", description ? " [" : "",
                    description ?: "", description ? "]" : "");
}

/* GROUP is NULL for the metrics that have none. */
static void add_group_text(struct buffer *out, const struct perf_entries *entries, const char *group,
                           struct perf_detail detail) {
    for (size_t i = 0, found = 0; i < item_count(entries->metrics); i++) {
        if (!metric_is_in_group(item(entries->metrics, i), group))
            continue;
        if (found++ == 0 && (group || !entries->groups_only))
            add_group_heading(out, entries, group, detail);
        if (!entries->groups_only)
            add_metric_text(out, item(entries->metrics, i), detail);
    }
}

static void add_metrics_text(struct buffer *out, const struct perf_entries *entries, struct perf_detail detail) {
    if (item_count(entries->metrics) == 0)
        return;
    if (entries->named_groups.count == 0 && !entries->groups_only) {
        buffer_add_text(out, "\nMetrics:\n\n");
        for (size_t i = 0; i < item_count(entries->metrics); i++)
            add_metric_text(out, item(entries->metrics, i), detail);
        return;
    }

    buffer_printf(out, "\nMetric Groups:\n%s", entries->groups_only ? "\n" : "");
    for (size_t i = 0; i < entries->groups.count; i++)
        add_group_text(out, entries, entries->groups.items[i], detail);
    add_group_text(out, entries, NULL, detail);
}

void perf_forms_add_text(struct buffer *out, const struct perf_entries *entries, struct perf_detail detail) {
    const char *topic = "";
    for (size_t i = 0; i < entries->n_events; i++) {
        char *const *fields = entries->events[i].fields;
        if (fields[PERF_TOPIC] && !streq(fields[PERF_TOPIC], topic)) {
            topic = fields[PERF_TOPIC];
            buffer_add_char(out, '\n');
            output_add_line(out, "%s:", topic);
        }
        add_event_text(out, fields, detail);
    }
    add_metrics_text(out, entries, detail);
}

static void add_name(struct buffer *out, const char *name) {
    if (!name)
        return;
    text_add_printable(out, name, false);
    buffer_add_char(out, ' ');
}

/* perf 6.1 prints an event's name and 6.12 its alias, so a script may look for either. */
void perf_forms_add_names(struct buffer *out, const struct perf_entries *entries) {
    for (size_t i = 0; i < entries->n_events; i++) {
        add_name(out, entries->events[i].fields[PERF_NAME]);
        add_name(out, entries->events[i].fields[PERF_ALIAS]);
    }
    for (size_t i = 0; i < entries->named_groups.count; i++)
        add_name(out, entries->named_groups.items[i]);
    for (size_t i = 0; !entries->groups_only && i < item_count(entries->metrics); i++)
        add_name(out, field_text(item(entries->metrics, i), "name"));
}

static char last_byte(const struct buffer *out) {
    return out->data[out->length - 1];
}

static void open_entry(struct buffer *out) {
    buffer_add_text(out, last_byte(out) == '}' ? ",\n{" : "\n{");
}

static void add_member(struct buffer *out, const char *key, const char *value) {
    if (!value)
        return;
    AUTO(buffer_done) struct buffer quoted = {0};
    json_put_string(&quoted, NULL, value);
    buffer_printf(out, "%s\n\t\"%s\": %s", last_byte(out) == '{' ? "" : ",", key, buffer_text(&quoted));
}

static void add_event_json(struct buffer *out, char *const *fields) {
    static const char keys[N_PERF_FIELDS][20] = {
        [PERF_UNIT] = "Unit",
        [PERF_TOPIC] = "Topic",
        [PERF_NAME] = "EventName",
        [PERF_ALIAS] = "EventAlias",
        [PERF_SCALE_UNIT] = "ScaleUnit",
        [PERF_TYPE] = "EventType",
        [PERF_DEPRECATED] = "Deprecated",
        [PERF_DESCRIPTION] = "BriefDescription",
        [PERF_LONG_DESCRIPTION] = "PublicDescription",
        [PERF_ENCODING] = "Encoding",
        [PERF_REASON] = "Unavailable",
    };
    open_entry(out);
    for (size_t i = 0; i < N_PERF_FIELDS; i++)
        add_member(out, keys[i], fields[i]);
    buffer_add_text(out, "\n}");
}

/* A metric that has no group stands under its own name. */
static void add_group_json(struct buffer *out, const json_object *metrics, const char *group) {
    for (size_t i = 0; i < item_count(metrics); i++) {
        const json_object *metric = item(metrics, i);
        if (!metric_is_in_group(metric, group))
            continue;
        AUTO_FREE char *scale_unit = perf_scale_unit(metric);
        open_entry(out);
        add_member(out, "MetricGroup", group ?: field_text(metric, "name"));
        add_member(out, "MetricName", field_text(metric, "name"));
        add_member(out, "MetricExpr", field_text(metric, "expression"));
        add_member(out, "MetricThreshold", field_text(metric, "threshold"));
        add_member(out, "ScaleUnit", scale_unit);
        add_member(out, "BriefDescription", field_text(metric, "description"));
        add_member(out, "PublicDescription", field_text(metric, "long_description"));
        add_member(out, "Unavailable", field_text(metric, "reason"));
        buffer_add_text(out, "\n}");
    }
}

void perf_forms_add_json(struct buffer *out, const struct perf_entries *entries) {
    buffer_add_char(out, '[');
    for (size_t i = 0; i < entries->n_events; i++)
        add_event_json(out, entries->events[i].fields);
    for (size_t i = 0; i < entries->groups.count; i++)
        add_group_json(out, entries->metrics, entries->groups.items[i]);
    add_group_json(out, entries->metrics, NULL);
    buffer_add_text(out, "\n]\n");
}
