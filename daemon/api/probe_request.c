#include "api/probe_request.h"

#include <inttypes.h>

#include "api/server_state.h"
#include "events/lookup/lookup_probe.h"

static int check_grant(struct call *call, struct error *error) {
    const struct engine *engine = &call_server(call)->engine;
    return access_check_grant(GRANT_PROBE, call_standing(call), &engine->setup->config->grants,
                              &engine->features->granted, error);
}

bool probe_grant_is_lost(struct call *call, const struct plan *plan) {
    const bool ordinary = call_standing(call) == STANDING_ORDINARY;
    return (plan_has_class(plan, EVENT_PROBE) || (ordinary && plan_has_class(plan, EVENT_BREAKPOINT))) &&
           check_grant(call, NULL) < 0;
}

bool probe_request_begin(struct probe_request *request, struct call *call) {
    struct connection *connection = request->connection = call_connection(call);
    const size_t count = request->paths.count;
    request->most_places = server_limit(call_server(call), LIMIT_PROBES);
    check_grant(call, &request->refusal);
    if (count > connection->n_fds) {
        call_fail_value(call, "probe_files",
                        "a descriptor for each of probe_files must come with the request, after any pidfds");
        return false;
    }
    if (count > 0) {
        request->fds = xmemdup(connection->fds, count * sizeof(*request->fds));
        connection->n_fds -= count;
        memmove(connection->fds, connection->fds + count, connection->n_fds * sizeof(*connection->fds));
    }
    return true;
}

void probe_request_done(struct probe_request *request) {
    /* They may be anything that the client chose, and so slow to close. */
    if (request->fds)
        closer_take_unclaimed(&request->connection->endpoint->closer, request->connection->account, request->fds,
                              request->paths.count);
    free(request->fds);
    strings_done(&request->paths);
    strings_done(&request->words);
    error_done(&request->refusal);
    probe_list_done(&request->list);
}

void probe_request_add_text(struct probe_request *request, const char *text) {
    probe_words_collect(text, request->most_places, &request->words);
}

/* What has been read of the files, while it is in memory. */
struct bill {
    struct account *account;
    size_t bytes;
};

static int charge(void *userdata, size_t bytes, struct error *error) {
    struct bill *bill = userdata;
    const int r = account_charge(bill->account, RESOURCE_HELD_BYTES, bytes, error);
    bill->bytes += r == 0 ? bytes : 0;
    return r;
}

static void read_files(struct probe_request *request) {
    const pid_t pid = request->connection->caller.pid;
    AUTO_CLOSE int task_fd = task_open(pid, pid);
    struct bill bill = {.account = request->connection->account};
    const struct probe_files files = {&request->paths, request->fds, task_fd, {charge, &bill}};
    probe_list_resolve(&request->list, &files, request->most_places);
    account_refund(bill.account, RESOURCE_HELD_BYTES, bill.bytes);
}

static void make_list(struct probe_request *request, struct resolve_options *options) {
    probe_list_init(&request->list, &request->words);
    options->probes = &request->list;
    options->may_probe = !request->refusal.message;
}

void probe_request_resolve(struct probe_request *request, bool for_command, struct resolve_options *options) {
    /* On CPUs and running tasks, sdt_ can only be a tracepoint. */
    for (size_t i = request->words.count; !for_command && !options->hide_tracepoints && i-- > 0;)
        if (text_after(request->words.items[i], "sdt_")) {
            free(request->words.items[i]);
            request->words.items[i] = request->words.items[--request->words.count];
        }

    make_list(request, options);
    if (options->may_probe && for_command && request->list.count > 0) {
        read_files(request);
        return;
    }
    for (size_t i = 0; i < request->list.count; i++)
        request->list.items[i].result = error_set(&request->list.items[i].error, options->may_probe ? -EINVAL : -EACCES,
                                                  "%s", request->refusal.message ?: PROBES_NEED_A_COMMAND);
}

void probe_request_explain(struct probe_request *request, struct resolve_options *options) {
    make_list(request, options);
    if (options->may_probe && request->list.count > 0)
        read_files(request);
    for (size_t i = 0; i < request->list.count; i++)
        if (request->list.items[i].result == -ENODATA)
            request->list.items[i].result = 0;
}

void probe_request_add_notes(const struct probe_request *request, struct plan *plan) {
    for (size_t i = 0; plan_has_class(plan, EVENT_PROBE) && i < request->list.count; i++) {
        const struct probe *probe = &request->list.items[i];
        AUTO(buffer_done) struct buffer offsets = {0};
        for (size_t k = 0; k < probe->places.count; k++)
            buffer_printf(&offsets, "%s0x%" PRIx64, k > 0 ? ", " : "", probe->places.items[k].offset);
        if (probe->places.count > 0)
            plan_note(plan, "%s stands in its file at %s%s", probe->word, buffer_text(&offsets),
                      probe->places.items[0].semaphore ? ", and has a semaphore" : "");
        else if (probe->result == 0)
            plan_note(plan, "%s is looked up in its file only when it is counted", probe->word);
    }
}
