/*
 * Bpf: what is loaded in the kernel, and what it costs.
 *
 * The kernel counts programs' runs while anyone holds a descriptor from BPF_ENABLE_STATS. Ours belongs to the call, so
 * whatever ends the call or the process switches the statistics off. The programs are listed before it is opened and
 * after it is closed, which gives them all the same window.
 */
#include "api/json/bpf_json.h"
#include "api/methods.h"
#include "api/parameters.h"

#define LONGEST_STATISTICS_NS (3600 * NS_PER_S)

struct inspection {
    struct call *call; /* NULL until a descriptor is charged for the statistics */
    struct kernel *kernel;
    uint64_t statistics_ns; /* as asked for, or UNSET */
    struct loaded_bpf before;
    int statistics_fd;
    uint64_t started_ns;
    struct alarm alarm;
    int result;
};

static void inspection_done(void *state) {
    struct inspection *inspection = state;
    alarm_cancel(&inspection->alarm);
    loaded_bpf_done(&inspection->before);
    if (!inspection->call)
        return;

    /* The last close patches the kernel's code on every CPU. */
    const struct connection *connection = call_connection(inspection->call);
    if (inspection->statistics_fd >= 0)
        closer_take_unclaimed(&connection->endpoint->closer, connection->account, &inspection->statistics_fd, 1);
    else
        account_refund(connection->account, RESOURCE_DESCRIPTORS, 1);
}

static bool check_caller(struct call *call) {
    if (call_standing(call) != STANDING_ORDINARY)
        return true;
    call_fail(call, "NotAllowed", "only trusted callers may list the BPF programs; ask to join TrustedGroup=");
    return false;
}

static const char *describe_failure(int code) {
    switch (code) {
    case -ENOSYS:
        return "this kernel has no bpf(2), or a seccomp filter hides it; boot one with CONFIG_BPF_SYSCALL";
    case -EPERM:
    case -EACCES:
        return "the kernel refused although perfcountd holds CAP_SYS_ADMIN; run it outside any user namespace, and let "
               "its seccomp filter and security module allow bpf(2)";
    case -ENOOPENER:
        return "the opener did not answer; restart the service";
    case -EFBIG:
        return "the list would take more than 32 MiB; use bpftool";
    default:
        return strerror(-code);
    }
}

static bool check_result(struct call *call) {
    const struct inspection *inspection = call->state;
    if (inspection->result < 0)
        call_fail(call, "Failed", "cannot list the BPF programs: %s", describe_failure(inspection->result));
    return inspection->result >= 0;
}

static void write_listing(void *state, struct buffer *out) {
    struct inspection *inspection = state;
    struct kernel *kernel = inspection->kernel;
    const uint64_t window_ns = inspection->statistics_fd >= 0 ? kernel->now(kernel) - inspection->started_ns : 0;
    closep(&inspection->statistics_fd);

    AUTO(loaded_bpf_done) struct loaded_bpf loaded = {0};
    inspection->result = loaded_bpf_list_programs(&loaded, kernel);
    if (inspection->result == 0)
        inspection->result = loaded_bpf_list_btf(&loaded, kernel);
    if (inspection->result < 0)
        return;
    if (window_ns > 0)
        loaded_bpf_subtract(&loaded, &inspection->before);
    bpf_json_write(out, &loaded, kernel, window_ns);
}

static void send_listing(struct call *call) {
    if (check_caller(call) && check_result(call))
        call_reply(call);
}

static void list(struct call *call) {
    call_offload_reply(call, write_listing, send_listing);
}

/* It looks each second whether a reload has taken the caller's trust away. */
static void await_end(struct call *call) {
    struct inspection *inspection = call->state;
    const uint64_t now = inspection->kernel->now(inspection->kernel);
    const uint64_t end = inspection->started_ns + inspection->statistics_ns;
    if (now >= end)
        list(call);
    else if (check_caller(call))
        alarm_set(&inspection->alarm, MIN(end, now + NS_PER_S));
}

static void on_alarm(struct alarm *alarm) {
    call_resume(CONTAINER_OF(alarm, struct inspection, alarm)->call, await_end);
}

static void start_statistics(void *state) {
    struct inspection *inspection = state;
    struct kernel *kernel = inspection->kernel;
    inspection->result = loaded_bpf_list_programs(&inspection->before, kernel);
    if (inspection->result < 0)
        return;
    inspection->result = inspection->statistics_fd = kernel->ask_bpf(kernel, BPF_ASK_STATISTICS, 0);
    inspection->started_ns = kernel->now(kernel);
}

static void begin_window(struct call *call) {
    const struct inspection *inspection = call->state;
    if (check_result(call) && call_hold(call, inspection->before.bytes))
        await_end(call);
}

static void measure(struct call *call) {
    struct inspection *inspection = call->state;
    struct server *server = call_server(call);
    AUTO(error_done) struct error error = {0};
    if (account_charge(call_connection(call)->account, RESOURCE_DESCRIPTORS, 1, &error) < 0) {
        call_fail_quota(call, &error);
        return;
    }

    inspection->call = call;
    alarm_init(&inspection->alarm, server->engine.loop, inspection->kernel, on_alarm);
    if (log_limit_allows(&server->endpoint.client_log))
        log_info("uid %u measures the BPF programs for %s", call_connection(call)->caller.uid,
                 format_duration(inspection->statistics_ns).text);
    call_offload(call, start_statistics, begin_window);
}

void method_bpf(struct call *call) {
    static const struct parameter table[] = {
        {"stats_ms", PARAMETER_MS, offsetof(struct inspection, statistics_ns)},
        {0},
    };
    const struct engine *engine = &call_server(call)->engine;
    struct inspection *inspection = call_state(call, sizeof(*inspection), inspection_done);
    *inspection = (struct inspection){.kernel = engine->kernel, .statistics_ns = UNSET, .statistics_fd = -1};
    if (!parameters_read(call, table, inspection) || !check_caller(call))
        return;

    const bool measures = inspection->statistics_ns != UNSET;
    if (measures && (inspection->statistics_ns == 0 || inspection->statistics_ns > LONGEST_STATISTICS_NS))
        call_fail_value(call, "stats_ms", "BPF statistics can be on for 1ms to %s",
                        format_duration(LONGEST_STATISTICS_NS).text);
    else if (!features_have_sys_admin(engine->features))
        call_fail(call, "NotAllowed",
                  "listing BPF programs takes CAP_SYS_ADMIN, which perfcountd does not hold; it keeps that if it is "
                  "started as root or through its unit with Probe=trusted in [Daemon]; see perfcount-security(7)");
    else if (call->oneway) /* it would outlive its connection, for a reply that nobody gets */
        call_fail_value(call, NULL, "a oneway call lists nothing");
    else if (measures)
        measure(call);
    else
        list(call);
}
