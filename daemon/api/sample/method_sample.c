/* Sample: checks the request, opens its events on a worker, and hands the call to a stream. */
#include <inttypes.h>

#include "api/measure/measure_request.h"
#include "api/methods.h"
#include "api/parameters.h"
#include "api/sample/sample_events.h"
#include "api/sample/sample_stream.h"
#include "common/json_writer.h"
#include "host/sysfs.h"

enum {
    /* Just off the round number, so that it is not in step with the program's own timers. */
    DEFAULT_HZ = 999,
    DEFAULT_STACK_BYTES = 8192
};

struct sample_request {
    struct sample_stream *stream;
    struct measure_request tasks; /* the caller and its target, as Measure has them */
    uint64_t frequency, stack_bytes;
    const char *call_graph;
    int result;
    bool events_failed;
};

#define FIELD(name) offsetof(struct sample_request, name)

static const struct parameter parameters[] = {
    {"events", PARAMETER_STRINGS, FIELD(tasks.events)},
    {"frequency", PARAMETER_NUMBER, FIELD(frequency)},
    {"call_graph", PARAMETER_STRING, FIELD(call_graph)},
    {"stack_bytes", PARAMETER_NUMBER, FIELD(stack_bytes)},
    {"pids", PARAMETER_PIDS, FIELD(tasks.pids)},
    {"pidfds", PARAMETER_NUMBER, FIELD(tasks.n_pidfds)},
    {"on_exec", PARAMETER_BOOL, FIELD(tasks.on_exec)},
    {"inherit", PARAMETER_BOOL, FIELD(tasks.inherit)},
    {0},
};

static void request_done(void *state) {
    struct sample_request *request = state;
    measure_request_done(&request->tasks);
    sample_stream_release(request->stream);
}

static void write_processes(struct buffer *out, const struct sampler *sampler) {
    json_open_array(out, "processes");
    for (size_t i = 0, next = 0; i < sampler->attachment.n_processes; i++) {
        json_open_object(out, NULL);
        json_put_int(out, "pid", sampler->attachment.processes[i].pid);
        json_open_array(out, "threads");
        for (; next < sampler->n_threads && sampler->threads[next].process == i; next++) {
            json_open_object(out, NULL);
            json_put_int(out, "tid", sampler->threads[next].tid);
            json_put_string(out, "name", sampler->threads[next].name);
            json_close_object(out);
        }
        json_close_array(out);
        json_close_object(out);
    }
    json_close_array(out);
}

static void answer(struct call *call) {
    const struct sample_request *request = call->state;
    struct sampler *sampler = &request->stream->sampler;
    if (request->result < 0) {
        (request->events_failed ? call_fail_events : call_fail_target)(call, request->result, &request->tasks.error);
        return;
    }

    struct buffer *out = call_begin_reply(call);
    json_open_array(out, "events");
    for (size_t i = 0; i < sampler->n_events; i++)
        json_put_string(out, NULL, sampler->events[i].name);
    json_close_array(out);
    json_put_uint(out, "frequency", sampler->format.frequency);
    write_processes(out, sampler);
    json_put_strings(out, "notes", sampler->notes.items, sampler->notes.count);
    strings_done(&sampler->notes);
    if (call_reply_and_continue(call))
        sample_stream_start(request->stream);
}

/* The kernel lowers its own limit when samples take long, and refuses whatever is above it. */
static void fit_frequency(struct sampler *sampler) {
    const int64_t most = sysfs_read_int("", MOST_SAMPLE_HZ, "/proc/sys/kernel/perf_event_max_sample_rate");
    if (most <= 0 || sampler->format.frequency <= most)
        return;
    strings_addf(&sampler->notes,
                 "the frequency is lowered to %" PRId64 " Hz, which is kernel.perf_event_max_sample_rate", most);
    sampler->format.frequency = (uint32_t)most;
}

static int open_sampler(struct sample_request *request) {
    struct measure_request *tasks = &request->tasks;
    struct sampler *sampler = &request->stream->sampler;
    int r = measure_request_resolve_target(tasks);
    if (r < 0)
        return r;
    sampler->attr_flags = tasks->spec.attr_flags;
    sampler->attachment = tasks->spec.attachment;
    tasks->spec.attachment = (struct attachment){0};
    r = sampler_find_threads(sampler, &tasks->error);
    if (r < 0)
        return r;

    topology_read_lists(sampler->kernel->root, &sampler->cpus);
    fit_frequency(sampler);
    r = sample_events_choose(sampler, &tasks->events, tasks->setup, tasks->standing, &tasks->error);
    request->events_failed = r < 0;
    return r < 0 ? r : sampler_open(sampler, &tasks->error);
}

static void work(void *state) {
    struct sample_request *request = state;
    request->result = open_sampler(request);
}

static bool read_format(struct call *call, const struct sample_request *request, struct sample_format *ret) {
    const uint64_t most_hz = server_limit(call_server(call), LIMIT_SAMPLE_RATE);
    const bool fp = request->call_graph && streq(request->call_graph, "fp");
    const bool dwarf = request->call_graph && streq(request->call_graph, "dwarf");
    const uint64_t frequency = request->frequency == UNSET ? MIN(DEFAULT_HZ, most_hz) : request->frequency;
    const uint64_t stack_bytes = request->stack_bytes != UNSET ? request->stack_bytes : dwarf ? DEFAULT_STACK_BYTES : 0;

    if (request->call_graph && !fp && !dwarf)
        call_fail_value(call, "call_graph", "a call graph is by fp or by dwarf");
    else if (dwarf && UNWIND_REGISTERS == 0)
        call_fail_value(call, "call_graph", "dwarf works only on x86-64 and arm64; use fp");
    else if (dwarf ? stack_bytes == 0 || stack_bytes > MOST_STACK_BYTES : stack_bytes > 0)
        call_fail_value(call, "stack_bytes", "only dwarf copies the stack, and then 1 to %d bytes", MOST_STACK_BYTES);
    else if (frequency == 0)
        call_fail_value(call, "frequency", "the frequency must be 1 Hz or more");
    else if (frequency > most_hz)
        call_fail_limit(call, limit_table[LIMIT_SAMPLE_RATE].key,
                        "%" PRIu64 " Hz is over what Sample= allows, which is MaxSampleRate=%" PRIu64
                        "; ask for less, or have the limit raised in perfcountd.conf",
                        frequency, most_hz);
    *ret = (struct sample_format){(uint32_t)frequency,
                                  dwarf ? CALL_GRAPH_DWARF
                                  : fp  ? CALL_GRAPH_FP
                                        : CALL_GRAPH_NONE,
                                  (uint32_t)(stack_bytes + 7) / 8 * 8};
    return !call->answered;
}

void method_sample(struct call *call) {
    const struct connection *connection = call_connection(call);
    const struct engine *engine = &call_server(call)->engine;
    struct sample_request *request = call_state(call, sizeof(*request), request_done);
    struct measure_request *tasks = &request->tasks;
    *request = (struct sample_request){sample_stream_new(call), .frequency = UNSET, .stack_bytes = UNSET};
    measure_request_init(tasks, call);
    tasks->spec.kind = METER_TASKS;
    if (!parameters_read(call, parameters, request) || !call_claim_pidfds(call, tasks))
        return;

    if (access_check_grant(GRANT_SAMPLE, tasks->standing, &engine->setup->config->grants, &engine->features->granted,
                           &tasks->error) < 0) {
        call_fail_target(call, -EACCES, &tasks->error);
    } else if (read_format(call, request, &request->stream->sampler.format)) {
        measure_request_find_peer(tasks, connection->fd, connection->accepted_ns);
        call_offload(call, work, answer);
    }
}
