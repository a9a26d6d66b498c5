#include "client/cli/stat/evlist.h"

#include <inttypes.h>

#include "client/ui/attr.h"
#include "client/ui/output.h"

static void add_attrs(struct buffer *out, const json_object *reply, const char *prefix) {
    const json_object *opened = field(reply, "opened");
    for (size_t i = 0; i < item_count(opened); i++) {
        const json_object *event = item(opened, i);
        AUTO_FREE char *attr = attr_describe(field(event, "attr"));
        output_add_line(out, "%s%s: pmu=%s group=%" PRId64 " %s", prefix, field_text(event, "name") ?: "",
                        field_text(event, "pmu") ?: "", field_int(event, "group"), attr);
    }
}

void evlist_show_attrs(const struct measurement *measurement) {
    AUTO(buffer_done) struct buffer out = {0};
    for (enum side side = 0; side < N_SIDES; side++)
        add_attrs(&out, measurement->opened[side], "# ");
    output_flush(&out, STDERR_FILENO, NULL);
}

/* -1 for an event that is not open. */
static int64_t group_of(const json_object *reply, const char *key) {
    const json_object *opened = field(reply, "opened");
    for (size_t i = 0; key && i < item_count(opened); i++)
        if (field_is(item(opened, i), "name", key))
            return field_int(item(opened, i), "group");
    return -1;
}

static void add_names(struct buffer *out, const json_object *reply, bool grouped, const char *suffix) {
    const json_object *keys = field(reply, "events");
    AUTO(strings_done) struct strings members = {0};
    for (size_t i = 0; i < item_count(keys); i++) {
        AUTO_FREE char *name = event_shown_name(keys, item_text(keys, i) ?: "");
        strings_add(&members, name);
        const int64_t group = grouped ? group_of(reply, item_text(keys, i)) : -1;
        if (group >= 0 && group == group_of(reply, item_text(keys, i + 1)))
            continue;
        AUTO_FREE char *list = strings_join(&members, ",");
        output_add_line(out, "%s%s%s", members.count > 1 ? "{" : "", list, members.count > 1 ? "}" : suffix);
        strings_done(&members);
    }
}

bool evlist_show(const struct measurement *measurement, const char *form) {
    const bool attrs = streq(form, "-v"), groups = streq(form, "-g"), periods = streq(form, "-F");
    if (*form && !attrs && !groups && !periods)
        return false;

    AUTO(buffer_done) struct buffer out = {0};
    for (enum side side = 0; side < N_SIDES; side++)
        if (attrs)
            add_attrs(&out, measurement->opened[side], "");
        else
            add_names(&out, measurement->opened[side], groups, periods ? ": sample_period=0" : "");
    const struct event_list *list = &measurement->settings->events;
    for (size_t i = 0; i < list->n_slots; i++)
        if (list->slots[i].clock_name)
            output_add_line(&out, "%s", list->slots[i].clock_name);
    output_flush(&out, STDERR_FILENO, NULL);
    return true;
}
