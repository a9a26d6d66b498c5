#include <inttypes.h>
#include <math.h>

#include "client/cli/command.h"
#include "client/ui/format.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "client/ui/users.h"
#include "common/json_writer.h"
#include "common/number.h"

static void add_costs(struct table *table, const json_object *program, double window_ns) {
    const double runs = field_number(program, "run_count"), time_ns = field_number(program, "run_time_ns");
    table_add(table, format_fixed(runs, 0).text);
    table_add(table, format_fixed(runs > 0 ? time_ns / runs : NAN, 0).text);
    table_add(table, format_rounded(100 * time_ns / window_ns).text);
}

/* A program's only function commonly has its name, and is then not worth a column. */
static void add_functions(struct table *table, const json_object *program) {
    const json_object *functions = field(program, "functions");
    AUTO_FREE char *names = output_join(functions, ", ");
    table_add(table, field_is(program, "name", names) ? NULL : names);
}

static void add_programs(struct buffer *out, const json_object *programs, double window_ns) {
    AUTO(table_done) struct table table = {0};
    AUTO(users_done) struct users users = {0};
    table_add_column(&table, "ID", ALIGN_RIGHT);
    table_add_column(&table, "PROGRAM", ALIGN_LEFT);
    table_add_column(&table, "TYPE", ALIGN_LEFT);
    if (window_ns > 0) {
        table_add_column(&table, "RUNS", ALIGN_RIGHT);
        table_add_column(&table, "NS/RUN", ALIGN_RIGHT);
        table_add_column(&table, "%CPU", ALIGN_RIGHT);
    }
    table_add_column(&table, "TAG", ALIGN_LEFT);
    table_add_column(&table, "LOADER", ALIGN_LEFT);
    table_add_column(&table, "SIZE", ALIGN_RIGHT);
    table_add_column(&table, "BTF", ALIGN_RIGHT);
    table_add_column(&table, "FUNCTIONS", ALIGN_LEFT);

    for (size_t i = 0; i < item_count(programs); i++) {
        const json_object *program = item(programs, i);
        const char *name = field_text(program, "name");
        table_add_row(&table);
        table_printf(&table, "%" PRId64, field_int(program, "id"));
        table_add(&table, name && *name ? name : "-");
        table_add(&table, field_text(program, "type"));
        if (window_ns > 0)
            add_costs(&table, program, window_ns);
        table_add(&table, field_text(program, "tag"));
        table_add(&table, users_name_owner(&users, field(program, "uid")));
        table_add(&table, format_bytes(field_number(program, "size_bytes")).text);
        table_add(&table, format_plain(field_number(program, "btf_id")).text);
        add_functions(&table, program);
    }
    if (table.n_rows > 0)
        table_render(&table, out);
    else
        output_add_line(out, "No BPF program is loaded.");
}

static void add_btf(struct buffer *out, const json_object *objects) {
    AUTO(table_done) struct table table = {0};
    table_add_column(&table, "ID", ALIGN_RIGHT);
    table_add_column(&table, "BTF", ALIGN_LEFT);
    table_add_column(&table, "SIZE", ALIGN_RIGHT);
    for (size_t i = 0; i < item_count(objects); i++) {
        const char *name = field_text(item(objects, i), "name");
        table_add_row(&table);
        table_printf(&table, "%" PRId64, field_int(item(objects, i), "id"));
        table_add(&table, name && *name ? name : "-");
        table_add(&table, format_bytes(field_number(item(objects, i), "size_bytes")).text);
    }
    if (table.n_rows == 0)
        return;
    buffer_add_char(out, '\n');
    table_render(&table, out);
}

static void render(struct buffer *out, const json_object *reply) {
    const int64_t window_ns = field_int(reply, "window_ns");
    if (window_ns > 0)
        buffer_printf(out, "Runs in %s; 100%% is one whole CPU.\n\n", format_span((uint64_t)window_ns).text);
    add_programs(out, field(reply, "programs"), (double)window_ns);
    add_btf(out, field(reply, "btf"));
}

static int run(struct invocation *invocation) {
    struct error *error = &invocation->error;
    uint64_t stats_ns = 0;
    int r = arguments_duration(&invocation->arguments, "stats", NS_PER_S, false, &stats_ns, error);
    if (r < 0)
        return r;
    AUTO(buffer_done) struct buffer parameters = {0};
    if (stats_ns > 0)
        json_put_uint(&parameters, "stats_ms", stats_ns / NS_PER_MS);

    AUTO_JSON json_object *reply = NULL;
    r = invocation_connect(invocation);
    if (r == 0)
        r = connection_send(&invocation->connection, &(struct call){.method = "Bpf", .parameters = &parameters}, error);
    if (r == 0)
        r = connection_await(&invocation->connection, &reply, error);
    return r < 0 ? r : invocation_print(invocation, reply, render);
}

static const struct option_entry options[] = {
    {"stats", 0, "TIME", "measure each program's runs and time for this long, up to 1h"},
    JSON_OPTION,
    {0},
};

const struct command bpf_command = {
    .name = "bpf",
    .summary = "list the loaded BPF programs, and measure what they cost",
    .syntax = {.options = options},
    .description = "List the BPF programs and BTF objects that are loaded in the kernel. With --stats,\n"
                   "the most costly program comes first. Only trusted users may ask.\n",
    .examples = "  perfcount bpf\n"
                "  perfcount bpf --stats 5s\n",
    .run = run,
};
