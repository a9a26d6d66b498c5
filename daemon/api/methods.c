#include "api/methods.h"

#include "api/parameters.h"
#include "common/json_writer.h"

/* io.perfcount.varlink, which the build puts in. */
extern const char interface_description[];

static const char standard_description[] =
    "# What every Varlink service answers.\n"
    "interface org.varlink.service\n\n"
    "method GetInfo() -> (vendor: string, product: string, version: string, url: string, interfaces: []string)\n\n"
    "method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
    "error InterfaceNotFound (interface: string)\n\n"
    "error MethodNotFound (method: string)\n\n"
    "error MethodNotImplemented (method: string)\n\n"
    "error InvalidParameter (parameter: string)\n\n"
    "error PermissionDenied ()\n\n"
    "error ExpectedMore ()\n";

static void refuse_interface(struct call *call, const char *name) {
    call_fail_standard(call, "InterfaceNotFound", "interface", name,
                       "there is no interface '%.64s'; this service has " OUR_INTERFACE, name);
}

static void method_get_info(struct call *call) {
    if (!parameters_read(call, NULL, NULL))
        return;
    struct buffer *out = call_begin_reply(call);
    json_put_string(out, "vendor", "The perfcount authors");
    json_put_string(out, "product", "perfcountd");
    json_put_string(out, "version", PERFCOUNT_VERSION);
    json_put_string(out, "url", "man:perfcountd(8)");
    json_open_array(out, "interfaces");
    json_put_string(out, NULL, OUR_INTERFACE);
    json_put_string(out, NULL, STANDARD_INTERFACE);
    json_close_array(out);
    call_reply(call);
}

static void method_describe(struct call *call) {
    static const struct parameter table[] = {{"interface", PARAMETER_STRING, 0}, {0}};
    const char *name = NULL;
    if (!parameters_read(call, table, &name))
        return;

    if (!name) {
        parameters_miss(call, "interface");
    } else if (streq(name, OUR_INTERFACE) || streq(name, STANDARD_INTERFACE)) {
        json_put_string(call_begin_reply(call), "description",
                        streq(name, OUR_INTERFACE) ? interface_description : standard_description);
        call_reply(call);
    } else {
        refuse_interface(call, name);
    }
}

static const struct {
    const char *name;
    call_step *start;
    bool streams;
    bool upgrades; /* other bytes than replies follow its first reply */
} methods[] = {
    {OUR_INTERFACE ".Read", method_read},
    {OUR_INTERFACE ".Watch", method_watch, true},
    {OUR_INTERFACE ".History", method_history},
    {OUR_INTERFACE ".Jobs", method_jobs},
    {OUR_INTERFACE ".Host", method_host},
    {OUR_INTERFACE ".Status", method_status},
    {OUR_INTERFACE ".List", method_list},
    {OUR_INTERFACE ".Explain", method_explain},
    {OUR_INTERFACE ".Bpf", method_bpf},
    {OUR_INTERFACE ".Measure", method_measure},
    {OUR_INTERFACE ".ReadMeasurement", method_read_measurement},
    {OUR_INTERFACE ".WatchMeasurement", method_watch_measurement, true},
    {OUR_INTERFACE ".PauseMeasurement", method_pause_measurement},
    {OUR_INTERFACE ".ResumeMeasurement", method_resume_measurement},
    {OUR_INTERFACE ".CloseMeasurement", method_close_measurement},
    {OUR_INTERFACE ".Sample", method_sample, .upgrades = true},
    {OUR_INTERFACE ".Lease", method_lease, true},
    {OUR_INTERFACE ".Reload", method_reload},
    {STANDARD_INTERFACE ".GetInfo", method_get_info},
    {STANDARD_INTERFACE ".GetInterfaceDescription", method_describe},
};

static void refuse_method(struct call *call, const char *method) {
    const char *dot = strrchr(method, '.');
    AUTO_FREE char *interface = xstrndup(method, dot ? (size_t)(dot - method) : 0);
    if (dot && !streq(interface, OUR_INTERFACE) && !streq(interface, STANDARD_INTERFACE)) {
        refuse_interface(call, interface);
        return;
    }

    struct nearest nearest = {.word = dot ? dot + 1 : method};
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
        if (text_after(methods[i].name, OUR_INTERFACE))
            nearest_offer(&nearest, methods[i].name + sizeof(OUR_INTERFACE));
    if (nearest.best)
        nearest.best -= sizeof(OUR_INTERFACE);
    AUTO_FREE char *hint = nearest_hint(&nearest);
    call_fail_standard(call, "MethodNotFound", "method", method, "there is no method '%.64s'%s", method, hint);
}

void methods_dispatch(struct call *call, const char *method) {
    log_debug("uid %u, pid %d calls %.64s", call_connection(call)->caller.uid, call_connection(call)->caller.pid,
              method);
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (!streq(method, methods[i].name))
            continue;
        if (methods[i].streams && (!call->more || call->oneway))
            call_fail_standard(call, "ExpectedMore", NULL, NULL, "%s streams; call it with \"more\":true", method);
        else if (methods[i].upgrades && (!call->upgrade || call->oneway))
            call_fail(call, "BadRequest", "%s sends binary records; call it with \"upgrade\":true", method);
        else if (call->upgrade && !methods[i].upgrades)
            call_fail(call, "BadRequest", "%s sends only JSON; call it without 'upgrade'", method);
        else
            methods[i].start(call);
        return;
    }
    refuse_method(call, method);
}
