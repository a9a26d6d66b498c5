/*
 * An open Sample call. The daemon sets the pace: a worker drains the rings ten times a second, or when one fills, and
 * the loop queues the result. So the checks on the tasks never wait for the client, and a client that does not read
 * only loses samples.
 */
#pragma once

#include "meter/sampling/drain.h"
#include "varlink/call.h"

struct sample_stream {
    struct sampler sampler; /* a worker's, while `draining` */
    struct call *call;      /* NULL once that has ended */
    struct workers *workers;
    enum standing standing; /* at the start */

    struct alarm tick;
    struct event ring_fills;
    struct job job;
    bool draining, asked_to_end;

    /* The orders and the outcome of a drain. */
    size_t room;
    bool is_last;
    struct buffer records;
    struct drained drained;
    struct error stopped; /* why it ends early */
};

struct sample_stream *sample_stream_new(struct call *call);
/* For when the call has ended. It outlives this until a worker has closed the sampler. */
void sample_stream_release(struct sample_stream *stream);

/* Once the sampler is open and the first reply is sent: sends the records, and at last ends the call. The call's
 * state must begin with a pointer to the stream. */
void sample_stream_start(struct sample_stream *stream);
