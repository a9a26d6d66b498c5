/*
 * One Varlink call, from its request to its last reply.
 *
 * A method's steps all run in its connection's turn. A step replies, fails, or leaves the call open and arranges for
 * call_resume() or call_offload() to bring the next step. The last reply or an error only marks the call as answered:
 * its state stays valid until the step returns, and then call_run() ends it.
 */
#pragma once

#include "varlink/connection.h"

#define STANDARD_INTERFACE "org.varlink.service"

typedef void call_step(struct call *call);
/* Writes the members of a reply's parameters. */
typedef void call_writer(void *state, struct buffer *out);

struct call {
    struct connection *connection;
    bool open, more, oneway, upgrade;
    bool answered;  /* the last reply or an error has been sent */
    bool offloaded; /* its job is with the workers */
    bool newline;   /* its request ended with the input, so its replies end with a newline */
    struct json_object *request, *parameters;
    void *state;
    void (*free_state)(void *state);
    call_step *next;
    call_step *at_input_end; /* unless NULL, runs once the client has shut down its writing side */
    size_t held_bytes;

    struct job job;
    void (*work)(void *state);
    call_writer *write; /* in place of `work`, with the two that follow */
    struct buffer written;
    call_step *send;
    int shortage; /* the lack of descriptors or memory that the work ran into, as a negative errno, or 0 */
};

/* CALL must not be open. */
void call_begin(struct call *call, struct connection *connection, bool newline);
/* Runs the steps that are due, and ends the call if it has been answered. */
void call_run(struct call *call);
/* Ends the call, answered or not. Returns false, and does nothing, while a worker is running its job. */
bool call_cancel(struct call *call);

/* Zeroed state, freed when the call ends, however it ends. FREE_STATE, unless NULL, first frees what it holds. */
void *call_state(struct call *call, size_t size, void (*free_state)(void *state));
/* Charges for memory that the call keeps until it ends. Returns false if the call has failed. */
bool call_hold(struct call *call, size_t bytes);
/* May be called from anywhere on the loop. */
void call_resume(struct call *call, call_step *step);
/* Runs WORK on a worker, where it may touch only the state, and then STEP; or fails the call, if WORK could not read
 * some file for lack of descriptors or memory. */
void call_offload(struct call *call, void (*work)(void *state), call_step *step);

/* The members of the reply's parameters go into the buffer, and then one of the two that follow sends it. */
struct buffer *call_begin_reply(struct call *call);
/* The same by WRITE on a worker, where it may touch only the state. SEND is the step that then finds the reply begun.
 */
void call_offload_reply(struct call *call, call_writer *write, call_step *send);
void call_reply(struct call *call);
/* Returns false if the reply did not fit the quota, and the call has failed. */
bool call_reply_and_continue(struct call *call);

/* NAME is an error of the handler's interface. */
PRINTF_LIKE(3, 4) void call_fail(struct call *call, const char *name, const char *format, ...);
PRINTF_LIKE(3, 4) void call_fail_value(struct call *call, const char *parameter, const char *format, ...);
PRINTF_LIKE(3, 4) void call_fail_limit(struct call *call, const char *limit, const char *format, ...);
/* NAME is one of org.varlink.service's, and KEY, unless NULL, its one field. */
PRINTF_LIKE(5, 6)
void call_fail_standard(struct call *call, const char *name, const char *key, const char *value, const char *format,
                        ...);
/* For what account_charge() refuses. */
void call_fail_quota(struct call *call, const struct error *error);

static inline struct connection *call_connection(const struct call *call) {
    return call->connection;
}

/* Under the current configuration: a reload may change it during a call. */
static inline enum standing call_standing(const struct call *call) {
    return setup_standing(*call->connection->endpoint->setup, &call->connection->caller);
}
