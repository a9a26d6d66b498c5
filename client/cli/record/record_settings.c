#include "client/cli/record/record_settings.h"

#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"

const struct option_entry record_options[] = {
    {"event", 'e', "EVENTS", "what to sample; may be repeated (cycles, or else cpu-clock)"},
    {"freq", 'F', "HZ", "samples a second, for each event and thread (999)"},
    {"callers", 'g', NULL, "record call chains, by frame pointers"},
    {"call-graph", 0, "HOW", "the same, by fp, or by dwarf[,BYTES] from a copy of the stack (8192)"},
    {"output", 'o', "FILE", "write to FILE, or with - to standard output (perf.data)"},
    {"pid", 'p', "PIDS", "sample these running processes"},
    {"no-inherit", 'i', NULL, "leave out threads and processes that start later"},
    {"quiet", 'q', NULL, "say nothing unless something is lost or fails"},
    /* These ask for what is so in any case. */
    {"all-user"},
    {"user-callchains"},
    {"no-buildid-cache", 'N'},
    {0},
};

#define OWN_TASKS "Sample= is for your own tasks; name a command, or use -p"
#define USER_MODE "Sample= admits only user mode"

const struct option_entry record_refused[] = {
    {"all-cpus", 'a', NULL, OWN_TASKS},
    {"cpu", 'C', "CPUS", OWN_TASKS},
    {"cgroup", 'G', "NAME", OWN_TASKS},
    {"uid", 'u', "USER", OWN_TASKS},
    {"tid", 't', "TIDS", "name the process with -p, and split the report by thread"},
    {"all-kernel", 0, NULL, USER_MODE},
    {"kernel-callchains", 0, NULL, USER_MODE},
    {"count", 'c', "PERIOD", "a period puts no bound on the rate of samples; use -F"},
    {"mmap-pages", 'm', "PAGES", "the daemon sizes the rings, within MaxRingBytes="},
    {"branch-any", 'b', NULL, "branch records can hold kernel addresses"},
    {"branch-filter", 'j', "MASK", "branch records can hold kernel addresses"},
    {"data", 'd', NULL, "data addresses can be the kernel's"},
    {0},
};

static int take_call_graph(struct record_settings *settings, const struct arguments *arguments, struct error *error) {
    const char *how = arguments_value(arguments, "call-graph") ?: arguments_have(arguments, "callers") ? "fp" : NULL;
    if (!how)
        return 0;
    const char *size = text_after(how, "dwarf,");
    uint64_t bytes = 0;
    settings->dwarf = size || streq(how, "dwarf");
    if (size ? parse_uint(size, &bytes) < 0 || bytes > INT_MAX : !settings->dwarf && !streq(how, "fp"))
        return error_set(error, -EINVAL, "--call-graph takes fp, dwarf or dwarf,BYTES, not '%s'", how);
    json_put_string(&settings->parameters, "call_graph", settings->dwarf ? "dwarf" : "fp");
    if (size)
        json_put_uint(&settings->parameters, "stack_bytes", bytes);
    return 0;
}

int record_settings_init(struct record_settings *settings, const struct arguments *arguments, struct error *error) {
    settings->command = arguments->n_operands > 0 ? arguments->operands : NULL;
    settings->output = arguments_value(arguments, "output") ?: "perf.data";
    settings->quiet = arguments_have(arguments, "quiet");

    struct buffer *parameters = &settings->parameters;
    json_open_array(parameters, "events");
    for (size_t i = 0; i < arguments->count; i++)
        if (streq(arguments->items[i].option->name, "event"))
            json_put_string(parameters, NULL, arguments->items[i].value);
    json_close_array(parameters);
    json_put_bool(parameters, "inherit", !arguments_have(arguments, "no-inherit"));

    uint64_t frequency = 0;
    int r = arguments_number(arguments, "freq", 1, INT_MAX, &frequency, error);
    if (frequency > 0)
        json_put_uint(parameters, "frequency", frequency);
    if (r == 0)
        r = take_call_graph(settings, arguments, error);

    AUTO(strings_done) struct strings pids = {0};
    arguments_collect(arguments, "pid", WORD_SEPARATORS, &pids);
    for (size_t i = 0; r == 0 && i < pids.count; i++)
        r = MIN(processes_add(&settings->processes, pids.items[i], false, error), 0);
    if (r == 0 && pids.count == 0 && (!settings->command || arguments_have(arguments, "pid")))
        return error_set(error, -EINVAL,
                         "record needs a command, or the id of a process after -p\nSee 'perfcount record --help'.");
    return r;
}

void record_settings_done(struct record_settings *settings) {
    buffer_done(&settings->parameters);
    wire_fds_done(&settings->processes.pidfds);
}
