#include "client/cli/overview.h"

#include <math.h>

#include "client/cli/query.h"
#include "client/ui/footnotes.h"
#include "client/ui/job_name.h"
#include "client/ui/output.h"
#include "client/ui/set_status.h"
#include "client/ui/table.h"

/* With these it fits 80 columns and 24 lines. */
enum {
    INDENT = 2,
    MOST_VALUES = 8,
    MOST_JOBS = 4,
    MOST_REASONS = 2,
    JOB_NAME_WIDTH = 40,
};

#define BUSY "cpus_utilized"

struct overview {
    json_object *status, *machine;
    json_object *jobs; /* a reply by cgroup, or NULL */
    struct buffer out;
};

static void overview_done(struct overview *overview) {
    json_object_put(overview->status);
    json_object_put(overview->machine);
    json_object_put(overview->jobs);
    buffer_done(&overview->out);
}

static const json_object *status_of(const struct overview *overview, const char *set) {
    return field(field(overview->status, "sets"), set);
}

static struct value named_value(const json_object *reading, const char *name, size_t part) {
    json_object *event = field(field(reading, "events"), name);
    return event ? value_of_event(reading, (struct member){name, event}, part)
                 : value_of_metric(reading, (struct member){name, field(field(reading, "metrics"), name)}, part);
}

static void add_title(struct overview *overview) {
    const char *host = field_text(overview->machine, "host") ?: "";
    const json_object *system = field(field(overview->machine, "sets"), "system");
    const struct value busy = named_value(system, BUSY, WHOLE), clock = named_value(system, "cpu-clock", WHOLE);
    if (busy.number && clock.delta)
        output_add_line(&overview->out, "%s: %s of %.0f CPUs busy over the last %s", host,
                        value_mark(&busy, format_fixed(value_rate(&busy), 2)).text,
                        value_rate(&clock) / (double)NS_PER_S, format_span(clock.window_ns).text);
    else
        output_add_line(&overview->out, "%s", host);
}

/* Two to a line: the rates of the set `system`, and the metrics of each set of the whole machine. */
static void add_values(struct overview *overview) {
    AUTO(table_done) struct table table = {.indent = INDENT};
    for (int i = 0; i < 2; i++) {
        table_add_column(&table, NULL, ALIGN_RIGHT);
        table_add_column(&table, NULL, ALIGN_LEFT);
    }
    AUTO(strings_done) struct strings shown = {0};
    MEMBER_FOREACH(set, field(overview->machine, "sets")) {
        AUTO(values_done) struct values values = values_of(set.value, WHOLE);
        for (size_t i = 0; i < values.count && !set_has_jobs(status_of(overview, set.key)); i++) {
            const struct value *value = &values.items[i];
            const bool is_metric = value->kind == VALUE_METRIC;
            const bool wanted =
                is_metric ? !streq(value->name, BUSY) : streq(set.key, "system") && !streq(value->name, "cpu-clock");
            if (!wanted || isnan(value_rate(value)) || shown.count == MOST_VALUES ||
                strings_contain(&shown, value->name))
                continue;
            if (shown.count % 2 == 0)
                table_add_row(&table);
            strings_add(&shown, value->name);
            table_printf(&table, "%s%s", value_show_rate(value).text, value->unit[0] == '%' ? "%" : "");
            table_printf(&table, "%s%s", value->name, value->kind == VALUE_COUNT ? "/s" : "");
        }
    }
    table_render(&table, &overview->out);
}

/* Of the jobs that ran in the window and lie in no other, the busiest that is not TAKEN; or SIZE_MAX. */
static size_t next_leader(const json_object *reading, const json_object *nested, const bool *taken) {
    const json_object *parts = field(reading, "parts");
    size_t leader = SIZE_MAX;
    double most = 0;
    for (size_t i = 0; i < item_count(parts); i++) {
        const struct value time = named_value(reading, "cpu-clock", i);
        if (!taken[i] && value_rate(&time) > most && !field(nested, item_text(parts, i) ?: "")) {
            leader = i;
            most = value_rate(&time);
        }
    }
    return leader;
}

static void add_jobs(struct overview *overview) {
    static const struct {
        const char *heading, *name;
    } columns[] = {{"CPUS", BUSY}, {"FAULTS/S", "page-faults"}, {"IPC", "ipc"}};
    const json_object *reading = field(field(overview->jobs, "sets"), JOBS_SET), *parts = field(reading, "parts");
    const bool all = field_bool(status_of(overview, JOBS_SET), "allowed");

    AUTO(table_done) struct table table = {.indent = INDENT};
    table_add_column(&table, all ? "BUSIEST JOBS" : "YOUR BUSIEST JOBS", ALIGN_LEFT);
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        table_add_column(&table, columns[i].heading, ALIGN_RIGHT);

    AUTO_JSON json_object *nested = items_index(field(reading, "nested"));
    AUTO_FREE bool *taken = xcalloc(item_count(parts), sizeof(*taken));
    AUTO(strings_done) struct strings paths = {0};
    size_t leaders[MOST_JOBS];
    for (size_t part; paths.count < MOST_JOBS && (part = next_leader(reading, nested, taken)) != SIZE_MAX;) {
        taken[part] = true;
        leaders[paths.count] = part;
        strings_add(&paths, item_text(parts, part) ?: "");
    }

    AUTO(users_done) struct users users = {0};
    AUTO(strings_done) struct strings names = job_names(&paths, &users);
    for (size_t row = 0; row < paths.count; row++) {
        AUTO_FREE char *name =
            job_name_fit(streq(paths.items[row], "other") ? "(outside any job)" : names.items[row], JOB_NAME_WIDTH);
        table_add_row(&table);
        table_add(&table, name);
        for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
            const struct value value = named_value(reading, columns[i].name, leaders[row]);
            table_add(&table, isnan(value_rate(&value)) ? NULL : value_show_rate(&value).text);
        }
    }
    buffer_add_char(&overview->out, '\n');
    table_render(&table, &overview->out);
    if (paths.count == 0)
        output_add_line(&overview->out,
                        all ? "  No job has run lately."
                            : "  No job of yours has run lately; root and TrustedGroup= see everyone's.");
}

/* Each reason once, whichever sets have the event. */
static void add_lacks(struct overview *overview) {
    AUTO(footnotes_done) struct footnotes reasons = {0};
    MEMBER_FOREACH(set, field(overview->machine, "sets"))
        MEMBER_FOREACH(event, field(set.value, "events")) {
            const struct value value = value_of_event(set.value, event, WHOLE);
            if (value_is_lacking(&value) || streq(value.state, "partial"))
                footnotes_add_value(&reasons, &value);
        }
    if (!overview->jobs)
        footnotes_add(&reasons, "jobs", "not counted, or not for you to see; 'perfcount status' says why", false);
    if (reasons.count == 0)
        return;
    buffer_add_char(&overview->out, '\n');
    footnotes_render(&(struct footnotes){reasons.items, MIN(reasons.count, MOST_REASONS)}, INDENT, &overview->out);
}

static void add_next_steps(struct buffer *out) {
    buffer_add_text(out, "\n"
                         "  perfcount top                 watch this live\n"
                         "  perfcount jobs                each service, container and batch job\n"
                         "  perfcount stat -- COMMAND     count one command\n"
                         "  perfcount --help              all commands; 'man perfcount-howto' has recipes\n");
}

static int ask(struct overview *overview, struct invocation *invocation) {
    int r = invocation_call(invocation, "Status", NULL, &overview->status);
    AUTO(query_done) struct query query = {.last_ns = DEFAULT_WINDOW_NS};
    if (r == 0)
        r = query_read(&query, invocation, &overview->machine);
    if (r < 0 || !set_has_jobs(status_of(overview, JOBS_SET)))
        return r;
    strings_add(&query.sets, JOBS_SET);
    query.by = "cgroup";
    return query_read(&query, invocation, &overview->jobs);
}

int overview_print(struct invocation *invocation) {
    AUTO(overview_done) struct overview overview = {0};
    const int r = ask(&overview, invocation);
    if (r < 0)
        return error_set(&invocation->error, r, "%s\nSee 'perfcount --help' for the commands.",
                         invocation->error.message);

    add_title(&overview);
    add_values(&overview);
    if (overview.jobs)
        add_jobs(&overview);
    add_lacks(&overview);
    add_next_steps(&overview.out);
    return output_flush(&overview.out, STDOUT_FILENO, &invocation->error);
}
