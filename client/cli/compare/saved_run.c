#include "client/cli/compare/saved_run.h"

#include <math.h>

#include "common/json_writer.h"

const char *const saved_state_names[N_SAVED_STATES] = {
    [SAVED_COUNTED] = "counted",         [SAVED_SCALED] = "scaled", [SAVED_PARTIAL] = "partial",
    [SAVED_NOT_COUNTED] = "not_counted", [SAVED_FAILED] = "failed", [SAVED_UNSUPPORTED] = "unsupported",
};

const char *const saved_kind_keys[N_SAVED_KINDS] = {[SAVED_EVENT] = "events", [SAVED_METRIC] = "metrics"};

enum saved_state saved_state_from_name(const char *name) {
    for (enum saved_state state = 0; name && state < N_SAVED_STATES; state++)
        if (streq(saved_state_names[state], name))
            return state;
    return N_SAVED_STATES;
}

enum saved_state saved_series_worst(const struct saved_series *series) {
    enum saved_state worst = SAVED_COUNTED;
    for (size_t i = 0; i < series->count; i++)
        worst = MAX(worst, series->values[i].state);
    return worst;
}

void saved_run_done(struct saved_run *run) {
    for (size_t i = 0; i < run->n_series; i++) {
        free(run->series[i].name);
        free(run->series[i].unit);
        free(run->series[i].reason);
        free(run->series[i].values);
    }
    free(run->series);
    free(run->exit_statuses);
    strings_done(&run->command);
    strings_done(&run->options);
    json_object_put(run->host);
    json_object_put(run->caller);
    *run = (struct saved_run){0};
}

struct saved_series *saved_run_find(const struct saved_run *run, enum saved_kind kind, const char *name) {
    for (size_t i = 0; i < run->n_series; i++)
        if (run->series[i].kind == kind && streq(run->series[i].name, name))
            return &run->series[i];
    return NULL;
}

/* Baselines are kept in version control, where a line for each series gives a diff that can be read. */
static struct buffer *on_new_line(struct buffer *out) {
    buffer_add_text(out, out->data[out->length - 1] == '{' ? "\n" : ",\n");
    return out;
}

static void encode_series(const struct saved_series *series, struct buffer *out) {
    bool shared = false;
    json_open_object(on_new_line(out), series->name);
    json_put_optional(out, "unit", *series->unit ? series->unit : NULL);
    json_open_array(out, "value");
    for (size_t i = 0; i < series->count; i++) {
        json_put_double(out, NULL, series->values[i].value);
        shared |= series->values[i].running < 1;
    }
    json_close_array(out);

    json_open_array(out, "state");
    for (size_t i = 0; i < series->count; i++)
        json_put_string(out, NULL, saved_state_names[series->values[i].state]);
    json_close_array(out);

    if (shared) {
        json_open_array(out, "running");
        for (size_t i = 0; i < series->count; i++)
            json_put_double(out, NULL, series->values[i].running);
        json_close_array(out);
    }
    json_put_optional(out, "reason", series->reason);
    json_close_object(out);
}

void saved_run_encode(const struct saved_run *run, struct buffer *out) {
    json_open_object(out, NULL);
    json_put_string(out, "format", SAVED_RUN_FORMAT);
    json_put_uint(out, "version", SAVED_RUN_VERSION);
    json_put_string(out, "written_by", "perfcount " PERFCOUNT_VERSION);
    json_put_int(on_new_line(out), "start_ms", run->start_ms);
    json_put_strings(on_new_line(out), "command", run->command.items, run->command.count);
    json_put_strings(on_new_line(out), "options", run->options.items, run->options.count);
    json_put_uint(on_new_line(out), "warmup", run->warmup);
    json_put_value(on_new_line(out), "host", run->host);
    json_put_value(on_new_line(out), "caller", run->caller);

    json_open_array(on_new_line(out), "exit_status");
    for (size_t i = 0; i < run->n_repetitions; i++)
        json_put_int(out, NULL, run->exit_statuses[i]);
    json_close_array(out);

    for (enum saved_kind kind = 0; kind < N_SAVED_KINDS; kind++) {
        json_open_object(on_new_line(out), saved_kind_keys[kind]);
        for (size_t i = 0; i < run->n_series; i++)
            if (run->series[i].kind == kind)
                encode_series(&run->series[i], out);
        json_close_object(out);
    }
    json_close_object(out);
    buffer_add_char(out, '\n');
}
