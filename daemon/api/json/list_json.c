#include "api/json/list_json.h"

#include "common/json_writer.h"

static void write_event(void *userdata, const struct listed_event *event, const char *reason) {
    struct buffer *out = userdata;
    json_open_object(out, NULL);
    json_put_string(out, "name", event->name);
    json_put_string(out, "kind", event->kind);
    if (event->aliases) {
        json_open_array(out, "aliases");
        for (const char *const *alias = event->aliases; *alias; alias++)
            json_put_string(out, NULL, *alias);
        json_close_array(out);
    }
    json_put_optional(out, "pmu", event->pmu);
    json_put_optional(out, "topic", event->topic);
    json_put_optional(out, "description", event->description);
    json_put_optional(out, "long_description", event->long_description);
    if (event->deprecated)
        json_put_bool(out, "deprecated", true);
    json_put_optional(out, "encoding", event->encoding);
    if (event->scale != 1)
        json_put_double(out, "scale", event->scale);
    json_put_optional(out, "unit", event->unit);
    json_put_bool(out, "available", !reason);
    json_put_optional(out, "reason", reason);
    json_close_object(out);
}

void list_json_write_events(struct buffer *out, struct catalog *catalog, const struct listing_options *options) {
    json_open_array(out, "events");
    listing_visit(catalog, options, write_event, out);
    json_close_array(out);
}

struct metric_writer {
    struct buffer *out;
    struct strings table_groups;
};

static void write_metric(void *userdata, const struct listed_metric *metric, const char *reason) {
    struct metric_writer *writer = userdata;
    for (size_t i = 0; metric->from_tables && i < metric->groups.count; i++)
        if (!strings_contain(&writer->table_groups, metric->groups.items[i]))
            strings_add(&writer->table_groups, metric->groups.items[i]);

    struct buffer *out = writer->out;
    json_open_object(out, NULL);
    json_put_string(out, "name", metric->name);
    json_put_strings(out, "groups", metric->groups.items, metric->groups.count);
    json_put_optional(out, "description", metric->description);
    json_put_optional(out, "long_description", metric->long_description);
    json_put_string(out, "expression", metric->expression);
    if (metric->scale != 1)
        json_put_double(out, "scale", metric->scale);
    json_put_optional(out, "unit", metric->unit);
    json_put_optional(out, "threshold", metric->threshold);
    json_put_optional(out, "constraint", metric->constraint);
    json_put_string(out, "source", metric->source);
    json_put_bool(out, "available", !reason);
    json_put_optional(out, "reason", reason);
    json_close_object(out);
}

static void finish_metrics(struct metric_writer *writer, const struct metrics *metrics) {
    json_close_array(writer->out);
    if (writer->table_groups.count == 0)
        return;
    json_open_object(writer->out, "metric_groups");
    for (size_t i = 0; i < writer->table_groups.count; i++)
        json_put_optional(writer->out, writer->table_groups.items[i],
                          metrics_describe_group(metrics, writer->table_groups.items[i]));
    json_close_object(writer->out);
    strings_done(&writer->table_groups);
}

void list_json_write_metrics(struct buffer *out, const struct metrics *metrics, const struct listing_options *options) {
    struct metric_writer writer = {out};
    json_open_array(out, "metrics");
    metrics_visit(metrics, options, write_metric, &writer);
    finish_metrics(&writer, metrics);
}

void list_json_write_asked(struct buffer *out, const struct metrics *metrics, const struct plan *plan,
                           const struct listing_options *options) {
    if (plan->asked.count == 0)
        return;
    struct listing_options all = *options;
    all.all = true;
    struct metric_writer writer = {out};
    json_open_array(out, "metrics");
    metrics_visit_asked(metrics, plan, &all, write_metric, &writer);
    finish_metrics(&writer, metrics);
}
