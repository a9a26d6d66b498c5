#include "server/service.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "api/methods.h"
#include "api/server.h"
#include "common/wire.h"
#include "host/sysfs.h"
#include "server/confine.h"
#include "server/kept_metrics.h"
#include "server/opener_client.h"
#include "server/privilege.h"
#include "server/standby.h"

enum {
    DESCRIPTORS_FOR_CLIENTS = 16384, /* beyond what the sets need, where the hard limit can be raised */
    LOCKABLE_BYTES = 1 << 30,        /* likewise */
    PREPARED_DESCRIPTORS = 8192      /* the descriptor table is grown to this at the start */
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};

struct service {
    struct inherited inherited;
    int listen_fd;
    bool activated; /* the manager holds the socket, which stays open if the daemon ends */
    rlim_t given_descriptor_limit, lock_limit;
    struct preopened files; /* emptied once the configuration is loaded */
    struct opener_client opener;
    struct catalog *catalog;
    struct server *server;
    struct standby standby;
    struct buffer metric_record;  /* as the descriptor store has it */
    uint64_t recorded_generation; /* of the engine */
    struct event *signals[ARRAY_SIZE(handled_signals)];
    struct alarm watchdog;
    bool ending;
    int result;
};

static void service_done(struct service *service) {
    alarm_cancel(&service->watchdog);
    /* Block signals first: freeing their events restores the default actions, which would kill us halfway. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(service->signals); i++)
        if (service->signals[i])
            event_free(service->signals[i]);
    standby_done(&service->standby);
    server_free(service->server);
    buffer_done(&service->metric_record);
    catalog_freep(&service->catalog);
    opener_client_stop(&service->opener);
    preopened_done(&service->files);
    closep(&service->listen_fd);
    inherited_done(&service->inherited);
}

static void mask_signals(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
        sigaddset(&signals, handled_signals[i]);
    pthread_sigmask(how, &signals, NULL);
}

/* The configuration says how many descriptors are needed, but by the time it is parsed the limit can only be lowered.
 * So raise it now as far as is allowed. Returns the hard limit as it was, or the kernel's ceiling if that is lower. */
static rlim_t raise_descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t ceiling = (rlim_t)sysfs_read_int("", INT32_MAX, "/proc/sys/fs/nr_open");
    const rlim_t given = MIN(limit.rlim_max, ceiling);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){given, ceiling}) < 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){given, given});
    return given;
}

/* Sets both limits to WANTED, or as near as the hard one allows. Returns the limit in force. */
static rlim_t settle_descriptor_limit(rlim_t wanted) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t value = MIN(wanted, limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &(struct rlimit){value, value}) == 0 ? value : limit.rlim_cur;
}

/* The kernel charges the rings of all recordings to our RLIMIT_MEMLOCK. Returns the limit in force. */
static rlim_t raise_lock_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    const rlim_t most[] = {MAX(limit.rlim_max, (rlim_t)LOCKABLE_BYTES), limit.rlim_max};
    for (size_t i = 0; i < ARRAY_SIZE(most); i++)
        if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){most[i], most[i]}) == 0)
            return most[i];
    return limit.rlim_cur;
}

/* Once there are threads, each growth of the descriptor table stalls all who open one for milliseconds. */
static void grow_descriptor_table(int any_fd, uint64_t limit) {
    int fd = fcntl(any_fd, F_DUPFD_CLOEXEC, (int)MIN(limit, PREPARED_DESCRIPTORS) - 1);
    closep(&fd);
}

/* Returns the path of a socket that we made, and so must remove, in *RET_PATH. */
static int take_socket(struct service *service, const char *given, const char **ret_path) {
    for (size_t i = 0; i < service->inherited.count; i++) {
        int *fd = &service->inherited.items[i].fd;
        if (sd_is_socket(*fd, AF_UNIX, SOCK_STREAM, true) > 0) {
            service->listen_fd = take_fd(fd);
            service->activated = true;
            return 0;
        }
    }

    AUTO(error_done) struct error error = {0};
    const char *path = given ? given : PERFCOUNT_SOCKET;
    service->listen_fd = listener_bind(path, &error);
    if (service->listen_fd < 0)
        return log_error(service->listen_fd, "%s", error.message);
    *ret_path = path;
    return 0;
}

static void check_opener(struct service *service) {
    const enum opener_health health = opener_client_health(&service->opener);
    if (health == OPENER_FAILED && !service->ending) {
        if (WIFSIGNALED(service->opener.status) && WTERMSIG(service->opener.status) == SIGSYS)
            log_write(LOG_ERR, NULL,
                      "seccomp killed the opener %s for a system call that it may not make; the kernel's log has the "
                      "call's number",
                      service->opener.path);
        service->result = log_error(-ECHILD, "the opener has died or does not answer, so the daemon ends");
    }
    service->ending |= health == OPENER_FAILED || health == OPENER_QUIT;
}

static void on_signal(evutil_socket_t number, UNUSED short what, void *userdata) {
    struct service *service = userdata;
    if (number == SIGCHLD)
        check_opener(service);
    else if (number != SIGHUP)
        service->ending = true;
    else if (!service->standby.refused) /* A standby is about to load the files anyway. */
        reload_begin(service->server);
}

static void on_watchdog(struct alarm *alarm) {
    struct service *service = CONTAINER_OF(alarm, struct service, watchdog);
    const uint64_t period = systemd_watchdog_period_ns();
    if (period == 0)
        return;
    if (opener_client_health(&service->opener) == OPENER_RUNS)
        systemd_notify("WATCHDOG=1");
    alarm_set_aligned(alarm, period > SHARED_WAKE_NS ? period - period % SHARED_WAKE_NS : period);
}

/* All that the server does with privileges. It parses nothing here. */
static int start_privileged(struct service *service, const struct service_options *options) {
    service->given_descriptor_limit = raise_descriptor_limit();
    service->lock_limit = raise_lock_limit();
    inherited_collect(&service->inherited);

    const char *own_socket = NULL;
    int r = take_socket(service, options->socket, &own_socket);
    if (r < 0)
        return r;
    r = opener_client_start(&service->opener, options->root, own_socket);
    if (r < 0) {
        if (own_socket)
            unlink(own_socket);
        return r;
    }
    setup_preopen(&service->files, options->config);
    if (options->state_dir)
        privilege_make_folder(options->state_dir);

    r = privilege_leave_root();
    return r < 0 ? r : privilege_drop_capabilities(options->root);
}

static void record_metrics(struct service *service) {
    const struct engine *engine = &service->server->engine;
    service->recorded_generation = engine->generation;
    if (engine->keeps)
        kept_metrics_update(&service->metric_record, engine->setup);
}

static void confine(int (*load_filter)(void)) {
    const int r = load_filter();
    if (r < 0 && r != -EOPNOTSUPP)
        log_warning("the server runs without its seccomp filter for sockets: %s", strerror(-r));
}

static void start_sets(struct service *service, struct setup *setup) {
    struct server *server = service->server;
    struct recovery recovery;
    recovery_init(&recovery, &service->inherited);
    server_start(server, setup, &recovery);
    recovery_done(&recovery);
    inherited_done(&service->inherited);
    record_metrics(service);

    confine(confine_sockets);
    server_tell_status(server);
    log_info("serving %zu sets", server->engine.n_sets);
}

static void on_mended(struct standby *standby, struct setup *setup) {
    start_sets(CONTAINER_OF(standby, struct service, standby), setup);
}

/* OWNER is the user who started the daemon. */
static int start_server(struct service *service, const struct service_options *options, uid_t owner) {
    int r = opener_client_await_features(&service->opener);
    if (r < 0)
        return r;
    service->catalog = opener_client_new_catalog(&service->opener);
    const struct setup_source source = {options->config,
                                        options->config_given,
                                        options->root,
                                        service->catalog,
                                        owner,
                                        &service->files,
                                        service->opener.features.held == CAPABILITY_NONE,
                                        service->opener.features.bpf_error};
    AUTO(setup_unrefp) struct setup *setup = setup_load(&source);
    preopened_done(&service->files);
    kept_metrics_take(&service->inherited, &service->metric_record);
    standby_check_kept(setup, &service->metric_record);
    const bool is_sound = setup_log(setup) == 0;
    if (!is_sound && !service->activated)
        return -EINVAL;
    r = opener_client_grant(&service->opener, &setup->config->grants);
    if (r < 0)
        return r;

    const uint64_t needed = quota_limit_for(setup_descriptors(setup, options->root)) + DESCRIPTORS_FOR_CLIENTS;
    const uint64_t limit = settle_descriptor_limit(MAX(needed, service->given_descriptor_limit));
    grow_descriptor_table(service->listen_fd, limit);

    const struct server_options server_options = {.kernel = &service->opener.kernel,
                                                  .features = &service->opener.features,
                                                  .source = source,
                                                  .descriptor_limit = limit,
                                                  .opener_pid = service->opener.pid,
                                                  .keeps = systemd_is_listening(),
                                                  .state_dir = options->state_dir};
    r = server_new_idle(&server_options, setup, &service->server);
    if (r < 0)
        return log_error(r, "cannot start: %s", strerror(-r));
    quota_set_lockable(service->server->engine.quota, service->lock_limit);

    if (is_sound) {
        start_sets(service, setup);
    } else {
        confine(confine_network);
        service->standby = (struct standby){service->server, &service->metric_record, on_mended};
        standby_begin(&service->standby, setup);
    }
    return 0;
}

static int serve(struct service *service) {
    struct server *server = service->server;
    for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++) {
        service->signals[i] = evsignal_new(server->engine.loop, handled_signals[i], on_signal, service);
        if (!service->signals[i] || event_add(service->signals[i], NULL) < 0)
            return log_error(-EIO, "cannot handle signals");
    }
    mask_signals(SIG_UNBLOCK);
    listener_init(&server->listener, &server->endpoint, take_fd(&service->listen_fd));
    malloc_trim(0);

    alarm_init(&service->watchdog, server->engine.loop, server->engine.kernel, on_watchdog);
    on_watchdog(&service->watchdog);
    systemd_notify("READY=1");

    check_opener(service);
    while (!service->ending && !service->standby.wants_restart) {
        server_step(server, true);
        if (server->engine.generation != service->recorded_generation)
            record_metrics(service);
    }
    if (!service->ending)
        return log_error(-EACCES, "uid %u cannot read all of the configuration, so only a new start can try it again",
                         getuid());
    systemd_notify("STOPPING=1");
    return service->result;
}

int service_run(const struct service_options *options) {
    AUTO(service_done) struct service service = {.listen_fd = -1};

    /* A second arena would cost more memory than all that the workers allocate. */
    mallopt(M_ARENA_MAX, 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    mask_signals(SIG_BLOCK);

    const uid_t owner = getuid();
    int r = start_privileged(&service, options);
    if (r == 0)
        r = start_server(&service, options, owner);
    return r < 0 ? r : serve(&service);
}
