#include "api/sample/sample_stream.h"

#include "api/server_state.h"
#include "common/json_writer.h"

#define TICK_NS (100 * NS_PER_MS)

static struct sample_stream *stream_of(const struct call *call) {
    return *(struct sample_stream *const *)call->state;
}

struct sample_stream *sample_stream_new(struct call *call) {
    const struct engine *engine = &call_server(call)->engine;
    struct sample_stream *stream = xcalloc(1, sizeof(*stream));
    *stream = (struct sample_stream){.call = call, .workers = engine->workers, .standing = call_standing(call)};
    sampler_init(&stream->sampler, engine->kernel, engine->features, account_ref(call_connection(call)->account));
    return stream;
}

static void submit(struct sample_stream *stream, void (*run)(struct job *), void (*done)(struct job *)) {
    /* A user's recordings share a lane, but not that of their other jobs, with which they could delay the checks. */
    const bool ordinary = stream->standing == STANDING_ORDINARY;
    const void *lane = ordinary ? account_lane(stream->sampler.account, LANE_SAMPLING) : stream;
    stream->job = (struct job){.run = run, .done = done, .lane = lane, .rank = ordinary ? RANK_ORDINARY : RANK_TRUSTED};
    workers_submit(stream->workers, &stream->job);
}

static void close_sampler(struct job *job) {
    sampler_done(&CONTAINER_OF(job, struct sample_stream, job)->sampler);
}

static void free_stream(struct job *job) {
    struct sample_stream *stream = CONTAINER_OF(job, struct sample_stream, job);
    buffer_done(&stream->records);
    error_done(&stream->stopped);
    free(stream);
}

static void stop_waiting(struct sample_stream *stream) {
    alarm_cancel(&stream->tick);
    if (event_initialized(&stream->ring_fills))
        event_del(&stream->ring_fills);
}

void sample_stream_release(struct sample_stream *stream) {
    stop_waiting(stream);
    stream->call = NULL;
    if (!stream->draining)
        submit(stream, close_sampler, free_stream);
}

static void drain(struct job *job) {
    struct sample_stream *stream = CONTAINER_OF(job, struct sample_stream, job);
    struct sampler *sampler = &stream->sampler;
    stream->is_last |= sampler_processes_have_exited(sampler);
    if (stream->is_last)
        sampler_stop(sampler);
    stream->is_last |= sampler_drain(sampler, stream->room, &stream->records, &stream->drained, &stream->stopped) < 0;
}

static void finish(struct call *call) {
    struct sample_stream *stream = stream_of(call);
    struct sampler *sampler = &stream->sampler;
    sampler_add_end(sampler, &stream->records);
    connection_send(call_connection(call), &stream->records, true, NULL);

    sampler_sum_up(sampler);
    struct buffer *out = call_begin_reply(call);
    json_put_uint(out, "lost", sampler->n_lost);
    json_put_uint(out, "not_user_mode", sampler->n_not_user_mode);
    json_put_optional(out, "stopped", stream->stopped.message);
    json_put_strings(out, "notes", sampler->notes.items, sampler->notes.count);
    call_reply(call);
}

/* A reload may have narrowed Sample=, or TrustedGroup=. */
static int check_access(struct sample_stream *stream) {
    const struct engine *engine = &call_server(stream->call)->engine;
    const enum standing standing = call_standing(stream->call);
    if (standing < stream->standing)
        return error_set(&stream->stopped, -EACCES, "you are no longer a trusted caller");
    return access_check_grant(GRANT_SAMPLE, standing, &engine->setup->config->grants, &engine->features->granted,
                              &stream->stopped);
}

static void begin_drain(struct sample_stream *stream);

static void wait_for_records(struct sample_stream *stream) {
    if (stream->asked_to_end) {
        begin_drain(stream);
        return;
    }
    alarm_set_after(&stream->tick, TICK_NS);
    event_add(&stream->ring_fills, NULL);
}

static void deliver(struct call *call) {
    struct sample_stream *stream = stream_of(call);
    const bool admitted = check_access(stream) == 0;
    if (admitted && stream->records.length > 0 &&
        connection_send(call_connection(call), &stream->records, false, NULL) < 0)
        sampler_discard(&stream->sampler, &stream->drained);
    stream->records.length = 0;
    if (stream->is_last || !admitted)
        finish(call);
    else
        wait_for_records(stream);
}

static void on_drained(struct job *job) {
    struct sample_stream *stream = CONTAINER_OF(job, struct sample_stream, job);
    stream->draining = false;
    if (stream->call)
        call_resume(stream->call, deliver);
    else
        submit(stream, close_sampler, free_stream);
}

static void begin_drain(struct sample_stream *stream) {
    stop_waiting(stream);
    /* The rest of the quota is for the records that explain later samples, and for the user's other calls. */
    const uint64_t most = server_limit(call_server(stream->call), LIMIT_QUEUED_BYTES) / 2;
    stream->room = (size_t)minus(most, call_connection(stream->call)->out.length);
    stream->is_last = stream->asked_to_end;
    stream->draining = true;
    submit(stream, drain, on_drained);
}

static void on_tick(struct alarm *alarm) {
    begin_drain(CONTAINER_OF(alarm, struct sample_stream, tick));
}

static void on_ring_fills(UNUSED evutil_socket_t fd, UNUSED short what, void *userdata) {
    begin_drain(userdata);
}

static void on_input_end(struct call *call) {
    struct sample_stream *stream = stream_of(call);
    stream->asked_to_end = true;
    if (!stream->draining)
        begin_drain(stream);
}

void sample_stream_start(struct sample_stream *stream) {
    const struct engine *engine = &call_server(stream->call)->engine;
    sampler_add_attrs(&stream->sampler, &stream->records);
    connection_send(call_connection(stream->call), &stream->records, true, NULL);
    stream->records.length = 0;

    alarm_init(&stream->tick, engine->loop, engine->kernel, on_tick);
    event_assign(&stream->ring_fills, engine->loop, stream->sampler.epoll_fd, EV_READ, on_ring_fills, stream);
    stream->call->at_input_end = on_input_end;
    wait_for_records(stream);
}
