/* The first step of each method in io.perfcount.varlink. */
#pragma once

#include "api/server_state.h"

#define OUR_INTERFACE "io.perfcount"

void methods_dispatch(struct call *call, const char *method);

call_step method_read, method_watch, method_history, method_jobs;
call_step method_host, method_list, method_explain;
call_step method_status;
call_step method_bpf;
call_step method_measure, method_read_measurement, method_watch_measurement;
call_step method_pause_measurement, method_resume_measurement, method_close_measurement;
call_step method_sample;
call_step method_lease, method_reload;

/* A reload that no client asked for. Its outcome goes to the log. */
void reload_begin(struct server *server);
bool reload_is_allowed(const struct call *call);
