#include "sim.h"

#include <sys/socket.h>

#include "server/connection.h"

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
                                           .keeps = sim->keeps};
    AUTO(setup_unrefp) struct setup *setup = setup_load(&options.source);
    struct recovery nothing = {0};
    if ((setup->errors.count > 0 && setup_log(setup) < 0) || server_new(&options, setup, &nothing, &sim->server) < 0)
        abort();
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
    if (sim->fake->n_open > 0)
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
    } while (turns_are_waiting(&sim->server->turns) || workers_are_busy(sim->server->engine.workers));
}

void sim_advance(struct sim *sim, uint64_t ns, unsigned steps) {
    for (unsigned i = 0; i < steps; i++)
        fake_advance(sim->fake, ns / steps);
    /* An alarm that is rung early sets itself again. */
    event_base_active_by_fd(sim->server->engine.loop, -1, EV_TIMEOUT);
    sim_settle(sim);
}

struct sim_client *sim_connect(struct sim *sim, uid_t uid) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
        abort();
    connection_open(sim->server, pair[0], &(struct caller){.pid = getpid(), .uid = uid, .gid = uid});
    struct sim_client *client = xmemdup(&(struct sim_client){sim, uid, pair[1]}, sizeof(*client));
    return *APPEND(sim->clients, sim->n_clients) = client;
}

void sim_hang_up(struct sim_client *client) {
    closep(&client->fd);
    sim_settle(client->sim);
}

PRINTF_LIKE(3, 0)
static void send_call(struct sim_client *client, const char *method, const char *parameters, va_list arguments) {
    AUTO_FREE char *filled = xvasprintf(parameters, arguments);
    AUTO_FREE char *call = xasprintf("{'method':'io.perfcount.%.*s','more':%s,'parameters':{%s}}",
                                     (int)strcspn(method, "+"), method, strchr(method, '+') ? "true" : "false", filled);
    for (char *quote = call; (quote = strchr(quote, '\''));)
        *quote = '"';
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

static const char *await_end(struct sim_client *client) {
    struct buffer *input = &client->input;
    for (;;) {
        const char *end = input->length > 0 ? memchr(input->data, '\0', input->length) : NULL;
        const size_t before = input->length;
        if (end)
            return end;
        sim_settle(client->sim);
        buffer_read_all(input, client->fd, SIZE_MAX);
        if (input->length == before)
            return NULL;
    }
}

struct json_object *sim_receive(struct sim_client *client) {
    const char *end = await_end(client);
    if (!end)
        return NULL;

    /* Every reply that any test sees is checked against json-c. */
    const size_t length = (size_t)(end - client->input.data) + 1;
    struct json_tokener *tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    struct json_object *reply = json_tokener_parse_ex(tokener, client->input.data, (int)length);
    json_tokener_free(tokener);
    struct json_object *parameters = at(reply, "parameters");
    if (!parameters)
        abort();

    buffer_consume(&client->input, length);
    json_object_array_add(client->sim->replies, reply);
    if (at(reply, "error"))
        json_object_object_add(parameters, "error", json_object_new_string(strrchr(text_at(reply, "error"), '.') + 1));
    return parameters;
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

struct json_object *at(struct json_object *object, const char *path) {
    AUTO(strings_done) struct strings keys = {0};
    strings_add_words(&keys, path, "|");
    for (size_t i = 0; object && i < keys.count; i++)
        object = json_object_is_type(object, json_type_array)
                     ? json_object_array_get_idx(object, strtoul(keys.items[i], NULL, 10))
                     : json_object_object_get(object, keys.items[i]);
    return object;
}

int64_t number_at(struct json_object *object, const char *path) {
    return at(object, path) ? json_object_get_int64(at(object, path)) : -1;
}

const char *text_at(struct json_object *object, const char *path) {
    struct json_object *found = at(object, path);
    if (json_object_is_type(found, json_type_array))
        return json_object_to_json_string_ext(found, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    return found ? json_object_get_string(found) : "(null)";
}
