/* The probes that a call of Measure or Explain names, and the files that came with it. */
#pragma once

#include "events/probes/probe_list.h"
#include "varlink/call.h"

/* A zeroed one has none, and admits nobody. */
struct probe_request {
    struct strings paths; /* the parameter probe_files */
    int *fds;             /* for each of those */
    struct connection *connection;
    struct error refusal; /* why Probe= does not admit the caller, unless it does */
    size_t most_places;
    struct strings words;
    struct probe_list list;
};

/* On the loop. Takes the connection's next descriptors for the paths. Returns false if the call has failed. */
bool probe_request_begin(struct probe_request *request, struct call *call);
void probe_request_done(struct probe_request *request);

/* On a worker: each of the call's event texts, and then one of the two that follow. No file is read for a caller whom
 * Probe= does not admit. */
void probe_request_add_text(struct probe_request *request, const char *text);
/* Without FOR_COMMAND, every probe is refused. */
void probe_request_resolve(struct probe_request *request, bool for_command, struct resolve_options *options);
/* A probe that the caller may not have, or whose file is not known, is left without places. */
void probe_request_explain(struct probe_request *request, struct resolve_options *options);
/* Notes where each probe stands. */
void probe_request_add_notes(const struct probe_request *request, struct plan *plan);

/* Whether Probe= no longer admits the caller to what a measurement of tasks has in PLAN. */
bool probe_grant_is_lost(struct call *call, const struct plan *plan);
