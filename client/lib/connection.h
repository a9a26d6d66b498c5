/*
 * A Varlink connection to the daemon. Replies come in the order of the calls, so calls may be pipelined.
 *
 * A failure is a negative errno with a message for people:
 *
 *   -ENOTCONN   no daemon, or it went away        -EACCES   NotAllowed
 *   -ETIMEDOUT  it does not answer                -EINVAL   BadValue, or a mistake on the command line
 *   -EPROTO     its answer is not Varlink         -ENOENT   NoSuchSet, NoSuchTarget, NoSuchMeasurement
 *   -EDQUOT     LimitExceeded                     -ENOKEY   NoSuchEvent
 *   -EBADMSG    BadEvent                          -ENODATA  NotArchived, or there is no value to give
 *   -EREMOTEIO  any other refusal
 *
 * connection.c is a part of libperfcount, where it may also fail with -ENOMEM. It gives replies as text, for
 * json_scan.h. The programs add reply_tree.c, which gives the same replies as trees, for field.h.
 */
#pragma once

#include "client/lib/field.h"
#include "common/error.h"

enum {
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_NOT_ALLOWED = 4,
    EXIT_NO_VALUE = 5
};

/* The exit status for 0 or one of the codes above. */
int exit_status(int code);

/* A zeroed one is closed. */
struct connection {
    bool open;
    int fd;
    const char *path;
    /* How long the daemon may stay silent: $PERFCOUNT_TIMEOUT, else ten seconds. */
    uint64_t timeout_ns;
    /* Whether the last reply announced another. */
    bool continues;
    struct buffer input, output;
    /* How much of the input has no NUL, and how much is a reply that has been handed out. */
    size_t searched, lent;
};

struct call {
    /* "Read", or a full name with its interface. */
    const char *method;
    /* The members of the parameters, from json_writer.h, without the braces round them. May be NULL. */
    const struct buffer *parameters;
    bool more, upgrade;
    const int *fds;
    size_t n_fds;
};

/* PATH, or for NULL $PERFCOUNT_SOCKET, else the default. */
const char *connection_path(const char *path);

/* PATH, as above, is borrowed. An open connection is closed first. */
int connection_open(struct connection *connection, const char *path, struct error *error);
void connection_done(struct connection *connection);

int connection_send(struct connection *connection, const struct call *call, struct error *error);

/* As their namesakes below, but the parameters are text that is borrowed until the next reply is asked for. */
int connection_next_text(struct connection *connection, const char **ret, struct error *error);
int connection_receive_text(struct connection *connection, const char **ret, struct error *error);
int connection_call_text(struct connection *connection, const char *method, const struct buffer *parameters,
                         const char **ret, struct error *error);

/*
 * For a poll loop on .fd, and never blocks: 1 with the next reply's parameters, which the caller owns, or 0 if there
 * is no whole reply yet. Call it until it gives 0 before polling again, as one read may bring several.
 */
int connection_next(struct connection *connection, json_object **ret, struct error *error);

/* Waits for the next reply, for at most the time-out. */
int connection_receive(struct connection *connection, json_object **ret, struct error *error);

/* For a reply that may rightly take long, as in a stream: waits for as long as the daemon answers other calls. */
int connection_await(struct connection *connection, json_object **ret, struct error *error);

/* Sends, then receives. RET may be NULL. */
int connection_call(struct connection *connection, const char *method, const struct buffer *parameters,
                    json_object **ret, struct error *error);

/* After a call with upgrade: the bytes that have come after the last reply, of which the caller consumes its own. */
struct buffer *connection_raw_input(struct connection *connection);
/* Adds what has arrived to those. With WAIT, it waits for some, for at most the time-out. */
int connection_receive_raw(struct connection *connection, bool wait, struct error *error);

/* The time-out for poll() that ends at DEADLINE_NS of CLOCK_MONOTONIC: 0 once it has passed. */
int poll_timeout(uint64_t deadline_ns);
