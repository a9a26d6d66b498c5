#include "client/cli/compare/saver.h"

#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>

#include "client/cli/child.h"
#include "client/cli/compare/saved_run_reader.h"
#include "client/ui/output.h"
#include "client/ui/value.h"
#include "common/number.h"

/* The options of stat that change what a count covers without changing its name. */
static const char *const telling_options[] = {
    "all-cpus",        "all-kernel", "all-user", "cgroup",     "cpu", "cputype", "delay", "filter",
    "for-each-cgroup", "no-inherit", "pid",      "pmu-filter", "tid", "timeout", "uid",   "unit",
};

static void note_options(struct saved_run *run, const struct arguments *arguments) {
    for (size_t i = 0; i < ARRAY_SIZE(telling_options); i++)
        for (size_t j = 0; j < arguments->count; j++) {
            const struct argument *argument = &arguments->items[j];
            const char *value = argument->option->value ? argument->value : NULL;
            if (streq(argument->option->name, telling_options[i]))
                strings_addf(&run->options, "--%s%s%s", telling_options[i], value ? "=" : "", value ?: "");
        }
}

static void copy_member(json_object *to, const char *key, const json_object *from, const char *its_key) {
    if (field(from, its_key))
        json_object_object_add(to, key, json_object_get(field(from, its_key)));
}

/* What can be known without a daemon, which -n does not need. */
static void describe_alone(struct saved_run *run) {
    run->caller = json_object_new_object();
    json_object_object_add(run->caller, "uid", json_object_new_int64(geteuid()));
    run->host = json_object_new_object();
    struct utsname system;
    if (uname(&system) < 0)
        return;
    json_object_object_add(run->host, "name", json_object_new_string(system.nodename));
    json_object_object_add(run->host, "kernel", json_object_new_string(system.release));
    json_object_object_add(run->host, "arch", json_object_new_string(system.machine));
}

static int describe_by_daemon(struct saved_run *run, const char *socket, struct error *error) {
    AUTO(connection_done) struct connection connection = {0};
    AUTO_JSON json_object *host = NULL;
    AUTO_JSON json_object *status = NULL;
    int r = connection_open(&connection, socket, error);
    if (r >= 0)
        r = connection_call(&connection, "Host", NULL, &host, error);
    if (r >= 0)
        r = connection_call(&connection, "Status", NULL, &status, error);
    if (r < 0)
        return r;

    copy_member(run->host, "name", host, "host");
    copy_member(run->host, "cpu_model", host, "cpu_model");
    copy_member(run->host, "cpuid", host, "cpuid");
    copy_member(run->host, "online_cpus", host, "online_cpus");
    copy_member(run->host, "memory_bytes", host, "memory_bytes");
    copy_member(run->host, "virtualized", field(host, "features"), "virtualized");
    copy_member(run->host, "hardware_pmu", field(host, "features"), "hardware_pmu");
    copy_member(run->caller, "uid", field(status, "caller"), "uid");
    copy_member(run->caller, "trusted", field(status, "caller"), "trusted");
    return 0;
}

int saver_init(struct saver *saver, struct invocation *invocation, const struct saver_plan *plan) {
    const struct arguments *arguments = &invocation->arguments;
    struct error *error = &invocation->error;
    const char *path = arguments_value(arguments, "save"), *report = arguments_value(arguments, "output");
    if (!path)
        return 0;
    if (plan->intervals)
        return error_set(error, -EINVAL, "--save and -I cannot be used together: a saved run holds totals");
    if (plan->repeat == 0 || plan->repeat > SAVED_RUN_MAX_REPETITIONS)
        return error_set(error, -EINVAL, "with --save, -r must be from 1 to %d", SAVED_RUN_MAX_REPETITIONS);

    *saver = (struct saver){.invocation = invocation, .repeat = plan->repeat, .warmups_left = plan->warmup};
    const int r = destination_init(&saver->destination, path, error);
    if (r < 0)
        return r;
    if (report && destination_is(&saver->destination, report))
        return error_set(error, -EINVAL, "--save and -o both name '%s'; give each a file of its own", path);

    struct saved_run *run = &saver->run;
    run->start_ms = (int64_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS);
    run->warmup = plan->warmup;
    for (char *const *word = plan->command; word && *word; word++)
        strings_add(&run->command, *word);
    note_options(run, arguments);
    describe_alone(run);
    return plan->needs_daemon ? describe_by_daemon(run, invocation->socket, error) : 0;
}

void saver_done(struct saver *saver) {
    destination_done(&saver->destination);
    saved_run_done(&saver->run);
}

/* A repetition whose reading did not mention the series did not count it. */
static void fill_up(struct saved_series *series, size_t count) {
    while (series->count < count)
        *APPEND(series->values, series->count) = (struct saved_value){SAVED_NOT_COUNTED, NAN, NAN};
}

/* ABOUT gives the name, the unit and the reason. */
static void add_value(struct saved_run *run, const struct value *about, struct saved_value value) {
    const enum saved_kind kind = about->kind == VALUE_METRIC ? SAVED_METRIC : SAVED_EVENT;
    struct saved_series *series = saved_run_find(run, kind, about->name);
    if (!series) {
        series = APPEND(run->series, run->n_series);
        *series = (struct saved_series){.kind = kind, .name = xstrdup(about->name), .unit = xstrdup(about->unit)};
    }
    if (series->count == run->n_repetitions)
        return;

    if (value.state <= SAVED_PARTIAL && !isfinite(value.value))
        value.state = SAVED_NOT_COUNTED;
    if (value.state > SAVED_PARTIAL)
        value.value = value.running = NAN;
    if (value.state > SAVED_COUNTED && value.state > saved_series_worst(series)) {
        free(series->reason);
        series->reason = xstrdup_or_null(about->reason);
    }
    fill_up(series, run->n_repetitions - 1);
    *APPEND(series->values, series->count) = value;
}

static void demote(struct value *value, enum saved_state state, const char *reason) {
    if (saved_state_from_name(value->state) < state) {
        value->state = saved_state_names[state];
        value->reason = reason;
    }
}

/* A saved state says all that is wrong with its value, of which the protocol tells some beside the state. */
static void add_of_reading(struct saved_run *run, const json_object *reading, struct value value) {
    if (field_number(reading, "window_ns") == 0)
        demote(&value, SAVED_NOT_COUNTED, "-D or --control never let the counting start");
    if (*(field_text(reading, "omitted_cpus") ?: ""))
        demote(&value, SAVED_PARTIAL, "isolated CPUs are left out");
    if (value.pmus)
        demote(&value, SAVED_PARTIAL, "some kinds of core did not count its events");

    const enum saved_state state = saved_state_from_name(value.state);
    const double running = number_of(value.running_ns) / number_of(value.enabled_ns);
    add_value(run, &value,
              (struct saved_value){
                  .state = state == N_SAVED_STATES ? SAVED_FAILED : state,
                  .value = value_in_unit(&value),
                  .running = state == SAVED_COUNTED && value.kind != VALUE_METRIC ? 1 : running,
              });
}

static void add_metric(struct saved_run *run, const json_object *reading, struct member metric, double duration_ns) {
    struct value value = value_of_metric(reading, metric, WHOLE);
    if (field(metric.value, "coverage"))
        demote(&value, SAVED_PARTIAL, "one of its events has a hole");
    /* As in stat's report, this one is of the elapsed time, which is not always the daemon's window. */
    if (streq(metric.key, "cpus_utilized"))
        value.scale *= (double)value.window_ns / duration_ns;
    add_of_reading(run, reading, value);
}

void saver_add(struct saver *saver, const json_object *reading, const double clocks_ns[N_CLOCK_KINDS]) {
    struct saved_run *run = &saver->run;
    if (!saver->invocation)
        return;
    if (saver->warmups_left > 0) {
        saver->warmups_left--;
        return;
    }

    *APPEND(run->exit_statuses, run->n_repetitions) = 0;
    MEMBER_FOREACH(event, field(reading, "events"))
        add_of_reading(run, reading, value_of_event(reading, event, WHOLE));
    for (enum clock_kind kind = 0; kind < N_CLOCK_KINDS; kind++)
        if (!isnan(clocks_ns[kind]))
            add_value(run, &(struct value){.name = clock_names[kind], .unit = "ns"},
                      (struct saved_value){clocks_ns[CLOCK_KIND_DURATION] > 0 ? SAVED_COUNTED : SAVED_NOT_COUNTED,
                                           clocks_ns[kind], 1});
    MEMBER_FOREACH(metric, field(reading, "metrics"))
        add_metric(run, reading, metric, clocks_ns[CLOCK_KIND_DURATION]);
    for (size_t i = 0; i < run->n_series; i++)
        fill_up(&run->series[i], run->n_repetitions);
    saver->overfull = run->n_series > SAVED_RUN_MAX_NAMES || run->n_series * saver->repeat > SAVED_RUN_MAX_VALUES;
}

void saver_set_status(struct saver *saver, int status) {
    if (saver->run.n_repetitions > 0)
        saver->run.exit_statuses[saver->run.n_repetitions - 1] = status;
}

/* A file that compare would refuse must not take the place of one that it reads. */
static int save(const struct saver *saver, struct error *error) {
    const char *name = saver->destination.name;
    if (saver->overfull)
        return error_set(error, -EFBIG,
                         "cannot save to '%s': %zu events and metrics in %" PRIu64 " repetitions are too many; "
                         "the limits are %d of them, and %d values in all",
                         name, saver->run.n_series, saver->repeat, SAVED_RUN_MAX_NAMES, SAVED_RUN_MAX_VALUES);

    AUTO(buffer_done) struct buffer out = {0};
    saved_run_encode(&saver->run, &out);
    AUTO(saved_run_done) struct saved_run again = {0};
    if (saved_run_parse(&out, name, &again, error) < 0)
        return error_set(error, -EFBIG, "nothing was saved, as compare would say: %s", error->message);
    return destination_write(&saver->destination, &out, error);
}

int saver_finish(struct saver *saver, int status, bool stopped) {
    if (!saver->invocation || status < 0)
        return status;
    /* With no command, a signal is the ordinary end, and only a lost daemon gives a status. */
    const bool cut_short = saver->run.command.count > 0 ? stopped : status != 0;
    if (!saver->overfull && (cut_short || saver->run.n_repetitions < saver->repeat)) {
        output_notice("nothing was saved to '%s', as the runs did not all come to their end", saver->destination.name);
        return status ?: EXIT_OWN_FAILURE;
    }
    const int r = save(saver, &saver->invocation->error);
    return r < 0 ? r : status;
}
