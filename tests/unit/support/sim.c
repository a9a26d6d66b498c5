#include "sim.h"

#include <sys/socket.h>

#include "varlink/peer.h"

static int load_tracepoints(UNUSED void *userdata, struct buffer *lines, UNUSED struct error *error) {
    buffer_add_text(lines, "sched:sched_switch 300\nsched:sched_wakeup 301\nftrace:function 1\n");
    return 0;
}

static uint64_t fake_time(void *userdata) {
    struct kernel *kernel = userdata;
    return kernel->now(kernel);
}

struct sim *sim_new(struct machine *machine) {
    struct sim *sim = xcalloc(1, sizeof(*sim));
    *sim = (struct sim){.machine = machine,
                        .fake = fake_new(machine),
                        .config_path = xasprintf("%s/perfcountd.conf", machine->root),
                        .descriptor_limit = 1 << 20,
                        .replies = json_object_new_array()};
    return sim;
}

void sim_write_config(const struct sim *sim, const char *config) {
    AUTO_FREE char *text = xasprintf("[Daemon]\nTrustedGroup=\nDefaultSets=no\n%s", config);
    machine_write(sim->machine, text, "/perfcountd.conf");
}

void sim_start(struct sim *sim, const char *config) {
    sim_write_config(sim, config);
    sim->catalog = catalog_new(&(struct catalog_options){.root = sim->machine->root,
                                                         .load_tracepoints = load_tracepoints,
                                                         .userdata = &sim->fake->kernel,
                                                         .now = fake_time,
                                                         .generic_names_pmu = true});
    const struct server_options options = {.kernel = &sim->fake->kernel,
                                           .features = &sim->fake->features,
                                           .source = {sim->config_path, true, sim->machine->root, sim->catalog},
                                           .descriptor_limit = sim->descriptor_limit,
                                           .opener_pid = getpid(),
                                           .keeps = sim->keeps,
                                           .state_dir = sim->state_dir};
    AUTO(setup_unrefp) struct setup *setup = setup_load(&options.source);
    struct recovery recovery;
    recovery_init(&recovery, &sim->inherited);
    if ((setup->errors.count > 0 && setup_log(setup) < 0) || server_new(&options, setup, &recovery, &sim->server) < 0)
        abort();
    recovery_done(&recovery);
    inherited_done(&sim->inherited);
    sim_settle(sim);
}

struct sim *sim_started(struct machine *machine, const char *config) {
    struct sim *sim = sim_new(machine);
    sim_start(sim, config);
    return sim;
}

void sim_forget(struct sim *sim) {
    for (size_t i = 0; i < sim->n_clients; i++) {
        closep(&sim->clients[i]->fd);
        buffer_done(&sim->clients[i]->input);
        free(sim->clients[i]);
    }
    free(TAKE(sim->clients));
    sim->n_clients = 0;
    json_object_put(sim->replies);
    sim->replies = json_object_new_array();
}

void sim_stop(struct sim *sim) {
    server_free(TAKE(sim->server));
    if (sim->fake->n_open > 0 && !sim->fake->keeps_counters)
        abort();
    sim_forget(sim);
    catalog_free(TAKE(sim->catalog));
}

void sim_free(struct sim *sim) {
    sim_stop(sim);
    json_object_put(sim->replies);
    free(sim->config_path);
    fake_free(sim->fake);
    machine_free(sim->machine);
    free(sim);
}

void sim_settle(struct sim *sim) {
    do {
        workers_drain(sim->server->engine.workers);
        server_step(sim->server, false);
        /* One pass of libevent may report only 32 of the sockets that are ready. */
        event_base_loop(sim->server->engine.loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    } while (turns_are_waiting(&sim->server->endpoint.turns) || workers_are_busy(sim->server->engine.workers));
}

void sim_advance(struct sim *sim, uint64_t ns, unsigned steps) {
    for (unsigned i = 0; i < steps; i++)
        fake_advance(sim->fake, ns / steps);
    /* An alarm that is rung early sets itself again. */
    event_base_active_by_fd(sim->server->engine.loop, -1, EV_TIMEOUT);
    sim_settle(sim);
}

void sim_run(struct sim *sim, uint64_t ns, uint64_t step_ns) {
    for (; ns > 0; ns -= MIN(ns, step_ns))
        sim_advance(sim, MIN(ns, step_ns), 1);
}

struct sim_client *sim_connect(struct sim *sim, uid_t uid) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        abort();
    peer_open(&sim->server->endpoint, pair[0],
              &(struct caller){.pid = getpid(), .uid = uid, .gid = uid == geteuid() ? getegid() : uid});
    struct sim_client *client = xmemdup(&(struct sim_client){sim, uid, pair[1]}, sizeof(*client));
    return *APPEND(sim->clients, sim->n_clients) = client;
}

void sim_hang_up(struct sim_client *client) {
    closep(&client->fd);
    sim_settle(client->sim);
}

PRINTF_LIKE(3, 0)
static void send_call(struct sim_client *client, const char *method, const char *parameters, va_list arguments) {
    AUTO_FREE char *call = dialogue_format_call(method, parameters, arguments);
    if (send(client->fd, call, strlen(call) + 1, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        abort();
    sim_settle(client->sim);
}

void sim_send(struct sim_client *client, const char *method, const char *parameters, ...) {
    va_list arguments;
    va_start(arguments, parameters);
    send_call(client, method, parameters, arguments);
    va_end(arguments);
}

struct json_object *sim_receive(struct sim_client *client) {
    for (;;) {
        struct json_object *reply = dialogue_take_reply(&client->input, client->sim->replies);
        const size_t before = client->input.length;
        if (reply)
            return reply;
        sim_settle(client->sim);
        buffer_read_all(&client->input, client->fd, SIZE_MAX);
        if (client->input.length == before)
            return NULL;
    }
}

struct json_object *sim_call(struct sim *sim, uid_t uid, const char *method, const char *parameters, ...) {
    struct sim_client *client = NULL;
    for (size_t i = 0; i < sim->n_clients; i++)
        if (sim->clients[i]->uid == uid && sim->clients[i]->shared)
            client = sim->clients[i];
    if (!client)
        client = sim_connect(sim, uid);
    client->shared = true;

    va_list arguments;
    va_start(arguments, parameters);
    send_call(client, method, parameters, arguments);
    va_end(arguments);
    return sim_receive(client);
}
