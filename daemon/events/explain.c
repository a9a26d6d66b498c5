#include "events/explain.h"

#include <linux/perf_event.h>

#include "common/json_writer.h"
#include "events/classify.h"
#include "host/pmu_traits.h"
#include "host/topology.h"

static const struct {
    enum attr_flag flag;
    const char *name;
} flag_names[] = {
    {ATTR_DISABLED, "disabled"},
    {ATTR_INHERIT, "inherit"},
    {ATTR_NO_INHERIT, "no_inherit"},
    {ATTR_PINNED, "pinned"},
    {ATTR_EXCLUSIVE, "exclusive"},
    {ATTR_EXCLUDE_USER, "exclude_user"},
    {ATTR_EXCLUDE_KERNEL, "exclude_kernel"},
    {ATTR_EXCLUDE_HV, "exclude_hv"},
    {ATTR_EXCLUDE_IDLE, "exclude_idle"},
    {ATTR_ENABLE_ON_EXEC, "enable_on_exec"},
    {ATTR_EXCLUDE_HOST, "exclude_host"},
    {ATTR_EXCLUDE_GUEST, "exclude_guest"},
    {ATTR_PRECISE_MAX, "precise_max"},
};

struct explainer {
    struct catalog *catalog;
    const char *root;
    struct cpuset online, one_a_socket;
    explain_extra *extra;
    void *userdata;
    struct buffer *out;
};

void explain_write_attr(struct buffer *out, const char *key, const struct attr *attr) {
    json_open_object(out, key);
    json_put_uint(out, "type", attr->type);
    json_put_hex(out, "config", attr->config);
    json_put_hex(out, "config1", attr->config1);
    json_put_hex(out, "config2", attr->config2);
    if (attr->config3 != 0)
        json_put_hex(out, "config3", attr->config3);
    if (attr->type == PERF_TYPE_BREAKPOINT) {
        json_put_uint(out, "bp_type", attr->bp_type);
        json_put_hex(out, "bp_addr", attr->config1);
        json_put_uint(out, "bp_len", attr->config2);
    }
    if (attr->precise_ip != 0)
        json_put_uint(out, "precise_ip", attr->precise_ip);

    json_open_array(out, "flags");
    for (size_t i = 0; i < ARRAY_SIZE(flag_names); i++)
        if (attr->flags & flag_names[i].flag)
            json_put_string(out, NULL, flag_names[i].name);
    json_close_array(out);
    json_close_object(out);
}

static char *format_cpus(const struct explainer *explainer, const struct plan_group *group) {
    struct cpuset cpus = explainer->online;
    if (group->placement == PLACE_ONE_A_SOCKET)
        cpus = explainer->one_a_socket;
    else if (group->placement != PLACE_EVERY_CPU && pmu_read_cpus(explainer->root, group->pmu, &cpus) < 0)
        cpus = (struct cpuset){0};
    return cpuset_format(&cpus);
}

static void write_member(const struct explainer *explainer, const struct plan_event *event,
                         const struct plan_group *group, const struct plan_member *member, const char *cpus) {
    struct buffer *out = explainer->out;
    json_put_uint(out, "group", group->source);
    json_put_string(out, "pmu", member->pmu);
    json_put_string(out, "cpus", cpus);
    explain_write_attr(out, "attr", &member->attr);
    if (!event->coded)
        return;

    AUTO_FREE char *name = classify_name(catalog_lock(explainer->catalog), &member->attr);
    catalog_unlock(explainer->catalog);
    json_put_optional(out, "known_as", name);
}

static void write_entry(const struct explainer *explainer, const struct plan_event *event,
                        const struct plan_group *group, const struct plan_member *member, const char *cpus) {
    struct buffer *out = explainer->out;
    json_open_object(out, NULL);
    json_put_string(out, "name", event->name);
    if (member)
        write_member(explainer, event, group, member, cpus);
    if (event->scale != 1)
        json_put_double(out, "scale", event->scale);
    json_put_optional(out, "unit", event->unit);
    if (event->gauge)
        json_put_bool(out, "gauge", true);

    if (explainer->extra) {
        explainer->extra(explainer->userdata, event, group, member, out);
    } else if (event->unsupported) {
        json_put_bool(out, "counts", false);
        json_put_string(out, "reason", event->unsupported);
    }
    json_close_object(out);
}

struct entry {
    size_t group;
    const struct plan_member *member;
};

static int compare_entries(const void *first, const void *second) {
    const struct entry *a = first, *b = second;
    if (a->member->event != b->member->event)
        return a->member->event < b->member->event ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

/* In the order of the events, each with its PMUs side by side. */
static void write_entries(const struct explainer *explainer, const struct plan *plan) {
    AUTO(strings_done) struct strings cpus = {0};
    AUTO_FREE struct entry *entries = NULL;
    size_t count = 0;
    for (size_t i = 0; i < plan->n_groups; i++) {
        *APPEND(cpus.items, cpus.count) = format_cpus(explainer, &plan->groups[i]);
        for (size_t j = 0; j < plan->groups[i].n_members; j++)
            *APPEND(entries, count) = (struct entry){i, &plan->groups[i].members[j]};
    }
    if (entries)
        qsort(entries, count, sizeof(*entries), compare_entries);

    for (size_t event = 0, i = 0; event < plan->n_events; event++) {
        if (i == count || entries[i].member->event != event)
            write_entry(explainer, &plan->events[event], NULL, NULL, NULL);
        for (; i < count && entries[i].member->event == event; i++)
            write_entry(explainer, &plan->events[event], &plan->groups[entries[i].group], entries[i].member,
                        cpus.items[entries[i].group]);
    }
}

void explain_write(struct catalog *catalog, const struct plan *plan, explain_extra *extra, void *userdata,
                   struct buffer *out) {
    struct explainer explainer = {
        .catalog = catalog, .root = catalog_root(catalog), .extra = extra, .userdata = userdata, .out = out};
    topology_read_online(explainer.root, &explainer.online);
    explainer.one_a_socket = explainer.online;
    for (size_t i = 0; i < plan->n_groups; i++)
        if (plan->groups[i].placement == PLACE_ONE_A_SOCKET) {
            topology_keep_one_a_socket(explainer.root, &explainer.one_a_socket);
            break;
        }

    json_open_array(out, "events");
    write_entries(&explainer, plan);
    json_close_array(out);
    json_put_strings(out, "notes", plan->notes.items, plan->notes.count);
}
