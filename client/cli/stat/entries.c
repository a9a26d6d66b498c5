#include "client/cli/stat/entries.h"

/* The events of one side, in the daemon's order: those of the requests, and then those that -d, -M and the like add. */
struct side_events {
    const json_object *reply;
    struct member *items;
    size_t count, n_requested;
};

struct range {
    size_t first, count;
};

struct builder {
    const struct event_list *list;
    struct side_events sides[N_SIDES];
    /* For each request. */
    struct range *ranges;
    struct entries entries;
};

/* A cgroup, or the whole of a side. */
struct place {
    enum side side;
    /* As the daemon calls it, or NULL. */
    const char *name;
    const char *label;
};

void readings_done(struct readings *readings) {
    for (enum side side = 0; side < N_SIDES; side++)
        json_object_put(TAKE(readings->replies[side]));
}

const json_object *readings_of_side(const struct readings *readings, enum side side) {
    return field(readings->replies[side], "reading");
}

const json_object *readings_first(const struct readings *readings) {
    return readings_of_side(readings, SIDE_TARGET) ?: readings_of_side(readings, SIDE_MACHINE);
}

char *event_shown_name(const json_object *keys, const char *key) {
    const char *mark = strrchr(key, '#');
    AUTO_FREE char *first = mark ? xstrndup(key, (size_t)(mark - key)) : NULL;
    return first && (field(keys, first) || items_contain(keys, first)) ? TAKE(first) : xstrdup(key);
}

static void builder_init(struct builder *builder, const struct readings *readings) {
    size_t n_requests[N_SIDES] = {0};
    for (enum side side = 0; side < N_SIDES; side++) {
        builder->sides[side].reply = readings->replies[side];
        MEMBER_FOREACH(event, field(readings_of_side(readings, side), "events"))
            *APPEND(builder->sides[side].items, builder->sides[side].count) = event;
    }

    builder->ranges = xcalloc(builder->list->n_requests + 1, sizeof(*builder->ranges));
    for (size_t i = 0; i < builder->list->n_requests; i++) {
        const struct event_request *request = &builder->list->requests[i];
        struct side_events *events = &builder->sides[request->side];
        const json_object *told =
            item(field(readings->opened[request->side], "event_counts"), n_requests[request->side]++);
        const size_t count = told ? (size_t)json_object_get_int64(told) : request->n_places;
        builder->ranges[i] = (struct range){events->n_requested, MIN(count, events->count - events->n_requested)};
        events->n_requested += builder->ranges[i].count;
    }
}

static void builder_done(struct builder *builder) {
    for (enum side side = 0; side < N_SIDES; side++)
        free(builder->sides[side].items);
    free(builder->ranges);
}

static bool slice_is_of(const json_object *slice, const struct place *place) {
    return streq(field_text(slice, "cgroup") ?: "", place->name ?: "");
}

static struct pane find_pane(const struct builder *builder, const struct place *place) {
    const json_object *reply = builder->sides[place->side].reply, *slices = field(reply, "slices");
    const struct pane whole = {field(reply, "reading"), WHOLE, place->label};
    if (!place->name)
        return whole;
    for (size_t i = 0; i < item_count(slices); i++)
        if (slice_is_of(item(slices, i), place) && !field(item(slices, i), "pmu"))
            return (struct pane){field(item(slices, i), "reading"), WHOLE, place->label};

    const json_object *parts = field(whole.reading, "parts");
    size_t part = 0;
    while (part < item_count(parts) && !streq(item_text(parts, part) ?: "", place->name))
        part++;
    return (struct pane){whole.reading, part, place->label};
}

static void add_entry(struct builder *builder, struct pane pane, const char *key, const char *pmu) {
    struct entries *entries = &builder->entries;
    bool leads = true;
    for (size_t i = entries->count; leads && i-- > 0;)
        leads = entries->items[i].clock || entries->items[i].pane.reading != pane.reading ||
                entries->items[i].pane.part != pane.part;
    *APPEND(entries->items, entries->count) = (struct entry){
        .pane = pane, .event = {key, field(field(pane.reading, "events"), key)}, .pmu = pmu, .leads = leads};
}

static void add_events(struct builder *builder, const struct place *place, struct range range) {
    const struct side_events *events = &builder->sides[place->side];
    const json_object *slices = field(events->reply, "slices");
    const struct pane pane = find_pane(builder, place);
    for (size_t event = range.first; event < MIN(range.first + range.count, events->count); event++) {
        const char *key = events->items[event].key;
        const size_t before = builder->entries.count;
        for (size_t i = 0; i < item_count(slices); i++) {
            const json_object *slice = item(slices, i);
            if (items_contain(field(slice, "events"), key) && slice_is_of(slice, place))
                add_entry(builder, (struct pane){field(slice, "reading"), WHOLE, place->label}, key,
                          field_text(slice, "pmu"));
        }
        if (builder->entries.count == before)
            add_entry(builder, pane, key, NULL);
    }
}

static void add_slot(struct builder *builder, const struct slot *slot, const struct place *place) {
    if (slot->clock_name) {
        *APPEND(builder->entries.items, builder->entries.count) =
            (struct entry){.pane = {.part = WHOLE, .cgroup = place->label}, .clock = slot};
        return;
    }
    const struct event_request *request = &builder->list->requests[slot->request];
    const struct range all = builder->ranges[slot->request];
    const size_t surplus = all.count - MIN(all.count, request->n_places);
    const size_t offset = slot->place + (slot->place > request->elastic_place ? surplus : 0);
    const size_t count = 1 + (slot->place == request->elastic_place ? surplus : 0);
    if (offset < all.count)
        add_events(builder, place, (struct range){all.first + offset, count});
}

static void add_unrequested(struct builder *builder, const struct place *place) {
    const struct side_events *events = &builder->sides[place->side];
    add_events(builder, place, (struct range){events->n_requested, events->count - events->n_requested});
}

/* With a slash before each level and none after, so that the root is "". */
static char *normal_path(const char *path) {
    AUTO(strings_done) struct strings levels = {0};
    struct buffer normal = {0};
    strings_add_words(&levels, path, "/");
    for (size_t i = 0; i < levels.count; i++)
        if (!streq(levels.items[i], "."))
            buffer_printf(&normal, "/%s", levels.items[i]);
    return buffer_take(&normal);
}

struct places {
    struct place *items;
    size_t count;
};

static void places_done(struct places *places) {
    free(places->items);
}

static void list_counted_cgroups(const json_object *reply, struct places *places) {
    const json_object *reading = field(reply, "reading"), *slices = field(reply, "slices");
    const json_object *parts = field_is(reading, "by", "cgroup") ? field(reading, "parts") : NULL;
    for (size_t i = 0; i < item_count(parts ?: slices); i++) {
        const json_object *slice = item(slices, i);
        const char *name = parts ? item_text(parts, i) : field(slice, "pmu") ? NULL : field_text(slice, "cgroup");
        if (name)
            *APPEND(places->items, places->count) = (struct place){SIDE_TARGET, name, name};
    }
}

/* WRITTEN may start with the folder of the hierarchy, and then goes by the daemon's name for it. */
static struct place find_cgroup(const struct places *counted, const char *written) {
    AUTO_FREE char *path = normal_path(written);
    struct place found = {SIDE_TARGET, counted->count > 0 ? written : NULL, written};
    size_t longest = 0;
    for (size_t i = 0; i < counted->count; i++) {
        const char *name = counted->items[i].name, *tail = streq(name, "/") ? "" : name;
        const size_t length = strlen(tail), start = strlen(path) - length;
        if (*tail && (!text_ends_with(path, tail) || start == 0 || path[start - 1] != '/'))
            continue;
        if (start <= 1)
            return (struct place){SIDE_TARGET, name, written};
        if (*written == '/' && length >= longest) {
            found = counted->items[i];
            longest = length;
        }
    }
    return found;
}

static bool places_have(const struct places *places, const char *name) {
    for (size_t i = 0; name && i < places->count; i++)
        if (places->items[i].name && streq(places->items[i].name, name))
            return true;
    return false;
}

/* In the order in which they were written. */
static void list_places(const struct target *target, const struct places *counted, struct places *places) {
    for (size_t i = 0; i < target->cgroups.count; i++) {
        const struct place place = find_cgroup(counted, target->cgroups.items[i]);
        if (!places_have(places, place.name))
            *APPEND(places->items, places->count) = place;
    }
    for (size_t i = 0; target->cgroups.count == 0 && i < counted->count; i++)
        *APPEND(places->items, places->count) = counted->items[i];
    if (places->count == 0)
        *APPEND(places->items, places->count) = (struct place){SIDE_TARGET, NULL, ""};
}

struct entries entries_of(const struct settings *settings, const struct target *target,
                          const struct readings *readings) {
    const struct event_list *list = &settings->events;
    AUTO(builder_done) struct builder builder = {.list = list};
    AUTO(places_done) struct places counted = {0};
    AUTO(places_done) struct places places = {0};
    builder_init(&builder, readings);
    list_counted_cgroups(readings->replies[SIDE_TARGET], &counted);
    list_places(target, &counted, &places);

    for (const struct slot *slot = list->slots; list->paired && slot < list->slots + list->n_slots; slot++) {
        const enum side side = slot->clock_name ? SIDE_TARGET : list->requests[slot->request].side;
        const struct place place = *slot->cgroup ? find_cgroup(&counted, slot->cgroup) : (struct place){side, NULL, ""};
        add_slot(&builder, slot, &place);
    }
    for (const struct place *place = places.items; place < places.items + places.count; place++) {
        for (size_t i = 0; !list->paired && i < list->n_slots; i++)
            add_slot(&builder, &list->slots[i], place);
        add_unrequested(&builder, place);
    }
    return builder.entries;
}

void entries_done(struct entries *entries) {
    free(entries->items);
}
