/* Host, List and Explain. Each reads files or opens events, so its reply is written on a worker. */
#include "api/json/explain_json.h"
#include "api/json/features_json.h"
#include "api/json/host_json.h"
#include "api/json/list_json.h"
#include "api/methods.h"
#include "api/parameters.h"
#include "api/probe_request.h"
#include "common/json_writer.h"
#include "meter/test_open.h"

struct inquiry {
    const char *text;
    struct listing_options listing; /* as far as List's parameters give it */
    struct setup *setup;
    struct test_open test;
    enum standing standing;
    struct probe_request probes;

    const struct plan *plan;
    enum cause **causes; /* for each group of the plan that has been tried, those of its members */
    int result;
    struct error error;
    struct buffer members;
};

static void inquiry_done(void *state) {
    struct inquiry *inquiry = state;
    strings_done(&inquiry->listing.more_patterns);
    probe_request_done(&inquiry->probes);
    setup_unref(inquiry->setup);
    error_done(&inquiry->error);
    buffer_done(&inquiry->members);
}

static struct inquiry *inquiry_new(struct call *call) {
    const struct server *server = call_server(call);
    const struct engine *engine = &server->engine;
    struct inquiry *inquiry = call_state(call, sizeof(*inquiry), inquiry_done);
    *inquiry = (struct inquiry){
        .setup = setup_ref(engine->setup),
        .test = {engine->kernel, engine->features, call_connection(call)->account, server->opener_pid,
                 engine->setup->no_guests},
        .standing = call_standing(call),
    };
    return inquiry;
}

static void answer(struct call *call) {
    const struct inquiry *inquiry = call->state;
    if (inquiry->result < 0) {
        call_fail_events(call, inquiry->result, &inquiry->error);
        return;
    }
    buffer_add(call_begin_reply(call), inquiry->members.data, inquiry->members.length);
    call_reply(call);
}

static void describe_host(void *state) {
    struct inquiry *inquiry = state;
    host_describe(inquiry->test.kernel->root, &inquiry->members);
    features_json_write(inquiry->test.features, inquiry->test.kernel->root, &inquiry->members, "features");
}

void method_host(struct call *call) {
    inquiry_new(call);
    if (parameters_read(call, NULL, NULL))
        call_offload(call, describe_host, answer);
}

/* The cause for EVENT in the first group that holds it. */
static enum cause try_event(const struct inquiry *inquiry, const struct plan *plan, size_t event) {
    for (size_t g = 0; g < plan->n_groups; g++)
        for (size_t m = 0; m < plan->groups[g].n_members; m++) {
            if (plan->groups[g].members[m].event != event)
                continue;
            AUTO_FREE enum cause *causes = xcalloc(plan->groups[g].n_members, sizeof(*causes));
            test_open_group(&inquiry->test, plan, g, causes);
            return causes[m];
        }
    return CAUSE_NO_SUCH_EVENT;
}

/* Some events open only as a measurement would have them: top-down's behind slots, and all in user mode where the
 * daemon may not count the kernel. */
static bool opens_when_measured(const struct inquiry *inquiry, const char *name) {
    const struct resolve_options options = {.user_only = !inquiry->test.features->kernel_mode};
    AUTO(plan_freep) struct plan *plan = plan_new();
    AUTO(error_done) struct error ignored = {0};
    if (catalog_resolve(inquiry->setup->catalog, name, &options, plan, &ignored) < 0)
        return false;
    metrics_finish_plan(inquiry->setup->metrics, plan);
    return try_event(inquiry, plan, 0) == CAUSE_NONE;
}

static char *try_listed(void *userdata, const struct plan *plan) {
    const struct inquiry *inquiry = userdata;
    if (plan->events[0].unsupported)
        return xstrdup(plan->events[0].unsupported);

    const enum cause cause = try_event(inquiry, plan, 0);
    const bool may_help = cause == CAUSE_NOT_ACCEPTED || cause == CAUSE_PARANOID;
    if (cause == CAUSE_NONE || (may_help && opens_when_measured(inquiry, plan->events[0].name)))
        return NULL;
    return xstrdup(cause_text(cause));
}

static struct listing_options listing_options_of(struct inquiry *inquiry) {
    struct listing_options options = inquiry->listing;
    options.tracepoints = inquiry->standing != STANDING_ORDINARY;
    options.try_open = try_listed;
    options.userdata = inquiry;
    return options;
}

static void list_events(void *state) {
    struct inquiry *inquiry = state;
    const struct listing_options options = listing_options_of(inquiry);
    list_json_write_events(&inquiry->members, inquiry->setup->catalog, &options);
    list_json_write_metrics(&inquiry->members, inquiry->setup->metrics, &options);
}

void method_list(struct call *call) {
    static const struct parameter table[] = {
        {"pattern", PARAMETER_STRING, offsetof(struct inquiry, listing.pattern)},
        {"patterns", PARAMETER_STRINGS, offsetof(struct inquiry, listing.more_patterns)},
        {"pmu", PARAMETER_STRING, offsetof(struct inquiry, listing.pmu)},
        {"all", PARAMETER_BOOL, offsetof(struct inquiry, listing.all)},
        {"long_descriptions", PARAMETER_BOOL, offsetof(struct inquiry, listing.long_descriptions)},
        {0},
    };
    struct inquiry *inquiry = inquiry_new(call);
    if (!parameters_read(call, table, inquiry))
        return;
    AUTO_FREE char *together = strings_join(&inquiry->listing.more_patterns, "");
    if (inquiry->listing.more_patterns.count > LISTING_MOST_PATTERNS || strlen(together) > LISTING_MOST_PATTERN_BYTES)
        call_fail_value(call, "patterns", "there can be at most %d patterns, of %d bytes in all; write wider ones",
                        LISTING_MOST_PATTERNS, LISTING_MOST_PATTERN_BYTES);
    else
        call_offload(call, list_events, answer);
}

/* Why the caller may not measure it, or NULL. *RET_NARROWED says that a measurement would make it user-mode to pass. */
static const char *judge(const struct inquiry *inquiry, const struct plan_event *event,
                         const struct plan_member *member, bool *ret_narrowed) {
    const uint32_t modes = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
    struct plan_member measured = *member;
    *ret_narrowed = inquiry->standing == STANDING_ORDINARY &&
                    (member_is_core(member) || member->class == EVENT_BREAKPOINT) && !(member->attr.flags & modes);
    if (*ret_narrowed)
        measured.attr.flags |= ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV;
    if (inquiry->standing == STANDING_ORDINARY && !inquiry->setup->config->everyone_measures)
        return MEASURE_IS_CLOSED;
    if (member->class == EVENT_PROBE)
        return inquiry->probes.refusal.message;
    return access_refusal(inquiry->standing, inquiry->setup->no_guests, event, &measured);
}

static void try_groups(struct inquiry *inquiry) {
    const struct plan *plan = inquiry->plan;
    inquiry->causes = xcalloc(plan->n_groups, sizeof(*inquiry->causes));
    for (size_t g = 0; g < plan->n_groups; g++) {
        const struct plan_group *group = &plan->groups[g];
        bool allowed = true, narrowed;
        for (size_t i = 0; i < group->n_members; i++)
            allowed &= !judge(inquiry, &plan->events[group->members[i].event], &group->members[i], &narrowed);
        if (!allowed || group->members[0].class == EVENT_PROBE)
            continue;
        inquiry->causes[g] = xcalloc(group->n_members, sizeof(enum cause));
        test_open_group(&inquiry->test, plan, g, inquiry->causes[g]);
    }
}

static void explain_more(void *userdata, const struct plan_event *event, const struct plan_group *group,
                         const struct plan_member *member, struct buffer *out) {
    struct inquiry *inquiry = userdata;
    if (!member) {
        json_put_bool(out, "counts", false);
        json_put_string(out, "reason", event->unsupported);
        return;
    }

    const enum cause *causes = inquiry->causes[group - inquiry->plan->groups];
    if (causes) {
        json_put_bool(out, "counts", causes[member - group->members] == CAUSE_NONE);
        json_put_optional(out, "reason", cause_text(causes[member - group->members]));
    } else {
        json_put_null(out, "counts");
    }

    bool narrowed;
    const char *refusal = judge(inquiry, event, member, &narrowed);
    json_put_bool(out, "allowed", !refusal);
    json_put_optional(out, "rule",
                      refusal    ? refusal
                      : narrowed ? "you may count it in user mode only, shown as :u"
                                 : NULL);
}

static void explain_events(void *state) {
    struct inquiry *inquiry = state;
    struct resolve_options options = {.hide_tracepoints = inquiry->standing == STANDING_ORDINARY,
                                      .max_events = inquiry->setup->config->limits[LIMIT_REQUEST_EVENTS]};
    AUTO(plan_freep) struct plan *plan = plan_new();
    probe_request_add_text(&inquiry->probes, inquiry->text);
    probe_request_explain(&inquiry->probes, &options);
    inquiry->result = metrics_resolve_any(inquiry->setup->metrics, inquiry->text, &options, plan, &inquiry->error);
    if (inquiry->result < 0)
        return;
    metrics_finish_plan(inquiry->setup->metrics, plan);
    probe_request_add_notes(&inquiry->probes, plan);
    inquiry->plan = plan;
    try_groups(inquiry);
    explain_json_write(&inquiry->members, inquiry->setup->catalog, plan, explain_more, inquiry);
    const struct listing_options listing = listing_options_of(inquiry);
    list_json_write_asked(&inquiry->members, inquiry->setup->metrics, plan, &listing);
    for (size_t g = 0; g < plan->n_groups; g++)
        free(inquiry->causes[g]);
    free(TAKE(inquiry->causes));
    inquiry->plan = NULL;
}

void method_explain(struct call *call) {
    static const struct parameter table[] = {
        {"events", PARAMETER_STRING, offsetof(struct inquiry, text)},
        {"probe_files", PARAMETER_STRINGS, offsetof(struct inquiry, probes.paths)},
        {0},
    };
    struct inquiry *inquiry = inquiry_new(call);
    if (!parameters_read(call, table, inquiry) || !probe_request_begin(&inquiry->probes, call))
        return;
    if (inquiry->text)
        call_offload(call, explain_events, answer);
    else
        parameters_miss(call, "events");
}
