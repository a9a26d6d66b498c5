#include "client/cli/stat/options/event_list.h"

#include "common/json_writer.h"
#include "common/memory.h"
#include "common/names/event_text.h"

/* One -e with its filters. */
struct event_option {
    const char *text;
    char *filter;
};

struct event_options {
    struct event_option *items;
    size_t count;
    struct written_events events;
    /* The places of every -G in a row, empty ones too, which perf deals out to the events in order. */
    struct strings places;
    /* If there is just one place, it goes to all of so many events. */
    size_t n_before_last_list;
    /* Some cgroup came before its event. */
    bool has_surplus;
};

static void event_options_done(struct event_options *options) {
    for (size_t i = 0; i < options->count; i++)
        free(options->items[i].filter);
    free(options->items);
    written_events_done(&options->events);
    strings_done(&options->places);
}

static void add_filter(struct event_option *option, const char *filter) {
    AUTO_FREE char *before = option->filter;
    option->filter = before ? xasprintf("(%s) && (%s)", before, filter) : xstrdup(filter);
}

static void add_places(struct event_options *options, const char *list) {
    for (bool more = true; more;) {
        const size_t length = strcspn(list, ",\n");
        strings_addf(&options->places, "%.*s", (int)length, list);
        options->has_surplus |= length > 0 && options->places.count > options->events.count;
        more = list[length] == ',' || (list[length] == '\n' && list[length + 1]);
        list += length + 1;
    }
    options->n_before_last_list = options->events.count;
}

static int read_options(struct event_options *options, const struct arguments *arguments, struct error *error) {
    bool may_filter = false;
    for (const struct argument *argument = arguments->items; argument < arguments->items + arguments->count;
         argument++) {
        const char *name = argument->option->name;
        if (streq(name, "event") || streq(name, "pfm-events")) {
            AUTO_FREE char *rest = clocks_extract(&options->events, argument->value);
            *APPEND(options->items, options->count) = (struct event_option){argument->value};
            may_filter = *rest || !*argument->value;
        } else if (streq(name, "filter")) {
            if (!may_filter)
                return error_set(error, -EINVAL, "each --filter must follow an -e that names tracepoints");
            add_filter(&options->items[options->count - 1], argument->value);
        } else if (streq(name, "cgroup")) {
            if (!*argument->value)
                return error_set(error, -EINVAL, "the list of cgroups is empty");
            add_places(options, argument->value);
        }
    }
    return 0;
}

static const char *cgroup_of(const struct event_options *options, size_t event) {
    if (options->places.count == 1)
        return event < options->n_before_last_list ? options->places.items[0] : "";
    return event < options->places.count ? options->places.items[event] : "";
}

/* In a paired list, the cgroups share an event that is written for each of them. */
static size_t find_request(struct event_list *list, const char *events, const char *filter, enum side side) {
    for (size_t i = 0; list->paired && i < list->n_requests; i++) {
        const struct event_request *request = &list->requests[i];
        if (request->side == side && streq(request->events, events) && streq(request->filter ?: "", filter ?: ""))
            return i;
    }
    *APPEND(list->requests, list->n_requests) =
        (struct event_request){.events = xstrdup(events), .filter = xstrdup_or_null(filter), .side = side};
    return list->n_requests - 1;
}

/* TEXT stays whole, so a group whose members are in different places is counted in each of them. */
static void add_text(struct event_list *list, const struct event_options *options, const char *text,
                     const char *filter) {
    AUTO(written_events_done) struct written_events events = {0};
    AUTO_FREE char *rest = clocks_extract(&events, text);
    size_t n_places = 0, first_glob = SIZE_MAX;
    for (size_t i = 0; i < events.count; i++) {
        first_glob = events.items[i].glob ? MIN(first_glob, n_places) : first_glob;
        n_places += !events.items[i].clock_name;
    }
    /* The daemon says what is wrong with it. */
    if (n_places == 0 && (*rest || !*text))
        find_request(list, rest, filter, SIDE_TARGET);

    size_t requests[N_SIDES] = {SIZE_MAX, SIZE_MAX}, place = 0;
    for (struct written_event *event = events.items; event < events.items + events.count; event++) {
        const char *cgroup = list->paired ? cgroup_of(options, list->n_slots) : NULL;
        const enum side side = cgroup && !*cgroup && list->cgroups.count > 0 ? SIDE_MACHINE : SIDE_TARGET;
        struct slot *slot = APPEND(list->slots, list->n_slots);
        *slot = (struct slot){TAKE(event->clock_name), event->clock, .cgroup = xstrdup_or_null(cgroup)};
        list->n_clocks += slot->clock_name != NULL;
        if (slot->clock_name)
            continue;

        if (requests[side] == SIZE_MAX)
            requests[side] = find_request(list, rest, filter, side);
        slot->request = requests[side];
        slot->place = place++;
        list->requests[slot->request].n_places = n_places;
        list->requests[slot->request].elastic_place = MIN(first_glob, n_places - 1);
    }
}

static void add_items(struct event_list *list, const struct event_options *options, const struct event_option *option) {
    for (const char *text = option->text;; text++) {
        AUTO_FREE char *one = xstrndup(text, event_text_item_length(text));
        add_text(list, options, one, option->filter);
        text += strlen(one);
        if (!*text)
            return;
    }
}

int event_list_init(struct event_list *list, const struct arguments *arguments, bool whole_cpus, struct error *error) {
    AUTO(event_options_done) struct event_options options = {0};
    const int r = read_options(&options, arguments, error);
    if (r < 0)
        return r;

    const struct strings *places = &options.places;
    for (size_t i = 0; i < places->count; i++)
        if (*places->items[i] && !strings_contain(&list->cgroups, places->items[i]))
            strings_add(&list->cgroups, places->items[i]);
    const bool has_gap = strings_contain(places, ""), one_each = places->count == options.events.count;
    if (has_gap && !one_each && (options.has_surplus || options.events.count == 0))
        return error_set(error, -EINVAL,
                         "the list after -G has an empty place, which needs the events before it, one for each place");

    /* Where perf would refuse the line, nothing says that an event is meant for the machine. */
    const bool as_perf = whole_cpus && !options.has_surplus;
    const bool one_for_all = places->count == 1 && options.n_before_last_list == options.events.count;
    list->paired = places->count > 0 && !one_for_all && (has_gap || as_perf || (one_each && places->count > 1));
    for (size_t i = 0; i < options.count; i++)
        if (list->paired)
            add_items(list, &options, &options.items[i]);
        else
            add_text(list, &options, options.items[i].text, options.items[i].filter);
    return 0;
}

void event_list_done(struct event_list *list) {
    for (size_t i = 0; i < list->n_requests; i++) {
        free(list->requests[i].events);
        free(list->requests[i].filter);
    }
    for (size_t i = 0; i < list->n_slots; i++) {
        free(list->slots[i].clock_name);
        free(list->slots[i].cgroup);
    }
    free(list->requests);
    free(list->slots);
    strings_done(&list->cgroups);
}

bool event_list_has_side(const struct event_list *list, enum side side) {
    for (size_t i = 0; i < list->n_requests; i++)
        if (list->requests[i].side == side)
            return true;
    return false;
}

void event_list_add_parameter(const struct event_list *list, enum side side, struct buffer *parameters) {
    if (!event_list_has_side(list, side))
        return;
    json_open_array(parameters, "filtered_events");
    for (size_t i = 0; i < list->n_requests; i++) {
        if (list->requests[i].side != side)
            continue;
        json_open_object(parameters, NULL);
        json_put_string(parameters, "events", list->requests[i].events);
        json_put_optional(parameters, "filter", list->requests[i].filter);
        json_close_object(parameters);
    }
    json_close_array(parameters);
}
