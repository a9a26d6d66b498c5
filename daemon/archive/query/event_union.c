#include "archive/query/event_union.h"

static void append(struct event_union *all, const struct plan_event *event) {
    all->names = array_grow(all->names, all->plan.n_events, sizeof(*all->names));
    all->names[all->plan.n_events] = event->name;
    *APPEND(all->plan.events, all->plan.n_events) = *event;
}

void event_union_init(struct event_union *ret, const struct plan *now) {
    *ret = (struct event_union){.plan = now ? *now : (struct plan){0}};
    ret->plan.events = NULL;
    ret->plan.n_events = 0;
    for (size_t i = 0; now && i < now->n_events; i++)
        append(ret, &now->events[i]);
}

void event_union_done(struct event_union *all) {
    free(all->plan.events);
    free(all->names);
    strings_done(&all->made_names);
    *all = (struct event_union){0};
}

/* Codes are not compared: a tracepoint's changes with each boot. An event that a machine lacks has no scale. */
static bool is_alike(const struct plan_event *a, const struct plan_event *b) {
    return streq(a->filter ?: "", b->filter ?: "") &&
           (a->unsupported || b->unsupported || (a->scale == b->scale && a->gauge == b->gauge));
}

static size_t place_event(struct event_union *all, const struct plan_event *event) {
    size_t namesakes = 0;
    for (size_t i = 0; i < all->plan.n_events; i++) {
        struct plan_event *known = &all->plan.events[i];
        if (!streq(all->names[i], event->name))
            continue;
        if (!is_alike(known, event)) {
            namesakes++;
            continue;
        }
        if (known->unsupported && !event->unsupported) {
            char *name = known->name;
            *known = *event;
            known->name = name;
        }
        return i;
    }

    append(all, event);
    struct plan_event *added = &all->plan.events[all->plan.n_events - 1];
    added->core_types = 0;
    if (namesakes > 0) {
        strings_addf(&all->made_names, "%s#earlier%zu", event->name, namesakes);
        added->name = all->made_names.items[all->made_names.count - 1];
    }
    return all->plan.n_events - 1;
}

size_t *event_union_add(struct event_union *all, const struct plan *plan) {
    size_t *places = xcalloc(plan->n_events, sizeof(*places));
    for (size_t i = 0; i < plan->n_events; i++)
        places[i] = place_event(all, &plan->events[i]);
    return places;
}
