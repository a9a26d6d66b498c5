#include <inttypes.h>

#include "client/cli/command.h"
#include "client/cli/probes/probe_files.h"
#include "client/ui/attr.h"
#include "client/ui/format.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "common/json_writer.h"

static void add_text(struct table *table, const char *label, const char *text) {
    if (text)
        table_add_pair(table, label, "%s", text);
}

static void add_answer(struct table *table, const char *label, const json_object *event, const char *key,
                       const char *why) {
    const char *answer = !field(event, key) ? "not tried" : field_bool(event, key) ? "yes" : "no";
    if (field(event, key) || why)
        table_add_pair(table, label, "%s%s%s", answer, why ? ": " : "", why ?: "");
}

static void add_event(struct buffer *out, const json_object *event, bool several) {
    AUTO(table_done) struct table table = {.indent = 2};
    add_text(&table, "known as", field_text(event, "known_as"));
    add_text(&table, "name from", field_text(event, "source"));
    add_text(&table, "PMU", field_text(event, "pmu"));
    add_text(&table, "CPUs", field_text(event, "cpus"));
    if (several && field(event, "group"))
        table_add_pair(&table, "group", "%" PRId64, field_int(event, "group"));
    if (field(event, "attr")) {
        AUTO_FREE char *attr = attr_describe(field(event, "attr"));
        add_text(&table, "attr", attr);
    }
    if (field(event, "scale"))
        add_text(&table, "scale", format_plain(field_number(event, "scale")).text);
    add_text(&table, "unit", field_text(event, "unit"));
    if (field_bool(event, "gauge"))
        add_text(&table, "kind", "a level, which may fall, rather than a count");
    add_answer(&table, "counts here", event, "counts", field_text(event, "reason"));
    add_answer(&table, "you may measure it", event, "allowed", field_text(event, "rule"));

    output_add_line(out, "%s", field_text(event, "name") ?: "");
    table_render(&table, out);
}

static void add_metric(struct buffer *out, const json_object *metric) {
    AUTO(table_done) struct table table = {.indent = 2};
    AUTO_FREE char *groups = output_join(field(metric, "groups"), ", ");
    add_text(&table, "metric from", field_text(metric, "source"));
    add_text(&table, "description", field_text(metric, "description"));
    add_text(&table, "groups", *groups ? groups : NULL);
    add_text(&table, "expression", field_text(metric, "expression"));
    add_text(&table, "unit", field_text(metric, "unit"));
    add_text(&table, "threshold", field_text(metric, "threshold"));
    add_text(&table, "constraint", field_text(metric, "constraint"));
    add_answer(&table, "available here", metric, "available", field_text(metric, "reason"));

    output_add_line(out, "%s", field_text(metric, "name") ?: "");
    table_render(&table, out);
}

static void render(struct buffer *out, const json_object *reply) {
    const json_object *events = field(reply, "events"), *notes = field(reply, "notes");
    const json_object *metrics = field(reply, "metrics");
    for (size_t i = 0; i < item_count(metrics); i++) {
        if (i > 0)
            buffer_add_char(out, '\n');
        add_metric(out, item(metrics, i));
    }
    for (size_t i = 0; i < item_count(events); i++) {
        if (i + item_count(metrics) > 0)
            buffer_add_char(out, '\n');
        add_event(out, item(events, i), item_count(events) > 1);
    }
    if (item_count(notes) > 0)
        buffer_add_char(out, '\n');
    for (size_t i = 0; i < item_count(notes); i++)
        output_add_line(out, "Note: %s", item_text(notes, i) ?: "");
}

static int run(struct invocation *invocation) {
    const struct strings words = {invocation->arguments.operands, invocation->arguments.n_operands};
    AUTO_FREE char *events = strings_join(&words, ",");
    AUTO(buffer_done) struct buffer parameters = {0};
    json_put_string(&parameters, "events", events);

    AUTO_JSON json_object *reply = NULL;
    AUTO(probe_files_done) struct probe_files files = {0};
    struct wire_fds fds = {.count = 0};
    int r = probe_files_add(&files, events, NULL, &invocation->error);
    probe_files_put(&files, &parameters, &fds);
    const struct call call = {.method = "Explain", .parameters = &parameters, .fds = fds.items, .n_fds = fds.count};
    if (r == 0)
        r = invocation_connect(invocation);
    if (r == 0)
        r = connection_send(&invocation->connection, &call, &invocation->error);
    if (r == 0)
        r = connection_receive(&invocation->connection, &reply, &invocation->error);
    return r < 0 ? r : invocation_print(invocation, reply, render);
}

static const struct option_entry options[] = {JSON_OPTION, {0}};

const struct command explain_command = {
    .name = "explain",
    .summary = "say what an event means, and why it does not count",
    .syntax = {.options = options, .min_operands = 1, .max_operands = ANY_NUMBER},
    .operands = "EVENTS...",
    .description = "Show how EVENTS resolve: the attr, PMU and CPUs of each, whether it counts on\n"
                   "this machine, and whether you may measure it. Names of metrics or metric groups\n"
                   "show their formulas, and then their events. See perfcount-events(7).\n",
    .examples = "  perfcount explain cycles:u\n"
                "  perfcount explain '{cs,page-faults}' software/config=0/\n",
    .run = run,
};
