#include "api/read/event_filter.h"

#include "common/names/event_text.h"

void event_filter_done(struct event_filter *filter) {
    for (size_t i = 0; i < filter->count; i++)
        free(filter->names[i].text);
    free(filter->names);
    plan_freep(&filter->plan);
    *filter = (struct event_filter){0};
}

void event_filter_add(struct event_filter *filter, const char *text) {
    APPEND(filter->names, filter->count)->text = xstrdup(text);
}

void event_filter_add_list(struct event_filter *filter, const char *text, size_t most) {
    do {
        const size_t length = event_text_item_length(text);
        AUTO_FREE char *item = xstrndup(text, length);
        event_filter_add(filter, text_trim(item));
        text += length;
    } while (*text++ == ',' && filter->count <= most);
}

int event_filter_resolve(struct event_filter *filter, struct catalog *catalog, const struct resolve_options *options,
                         struct error *error) {
    filter->plan = plan_new();
    for (size_t i = 0; i < filter->count; i++) {
        struct filter_name *name = &filter->names[i];
        name->first = filter->plan->n_events;
        if (name->spelled && catalog_resolve(catalog, name->text, options, filter->plan, error) == -E2BIG)
            return -E2BIG;
        name->end = filter->plan->n_events;
    }
    return 0;
}

bool plan_has_name(const struct plan *plan, const char *name) {
    for (size_t i = 0; i < plan->n_events; i++)
        if (streq(plan->events[i].name, name))
            return true;
    for (size_t i = 0; i < plan->n_metrics; i++)
        if (strcasecmp(plan->metrics[i].name, name) == 0)
            return true;
    return false;
}

void plan_list_names(const struct plan *plan, struct strings *names) {
    for (size_t i = 0; i < plan->n_events; i++)
        strings_add(names, plan->events[i].name);
    for (size_t i = 0; i < plan->n_metrics; i++)
        strings_add(names, plan->metrics[i].name);
}

static bool names_event(const struct event_filter *filter, const struct filter_name *name, const struct plan *plan,
                        size_t event) {
    if (streq(name->text, plan->events[event].name))
        return true;
    for (size_t i = name->first; i < name->end; i++)
        if (plan_same_event(filter->plan, i, plan, event))
            return true;
    return false;
}

bool event_filter_name_is_in(const struct event_filter *filter, const struct filter_name *name,
                             const struct plan *plan) {
    for (size_t event = 0; name->first < name->end && event < plan->n_events; event++)
        if (names_event(filter, name, plan, event))
            return true;
    return plan_has_name(plan, name->text);
}

bool event_filter_has_event(const struct event_filter *filter, const struct plan *plan, size_t event) {
    for (size_t i = 0; i < filter->count; i++)
        if (names_event(filter, &filter->names[i], plan, event))
            return true;
    return filter->count == 0;
}

bool event_filter_has_metric(const struct event_filter *filter, const struct plan_metric *metric) {
    for (size_t i = 0; i < filter->count; i++)
        if (strcasecmp(filter->names[i].text, metric->name) == 0)
            return true;
    return filter->count == 0;
}
