#include "client/lib/api/reading.h"

#include <math.h>

#include "client/lib/api/entry.h"
#include "client/lib/json_scan.h"
#include "common/text.h"

/* Strings are offsets into the reading's text. */
struct event {
    size_t name, unit, reason;
    double scale;
    enum perfcount_state state;
    bool has_value;
    uint64_t value;
};

struct perfcount_reading {
    struct buffer text;
    size_t epoch;
    uint64_t time_ns, window_ns, passes;
    size_t n_events;
    struct event events[];
};

static struct perfcount_reading *reading_new(size_t n_events) {
    struct perfcount_reading *reading = calloc(1, sizeof(*reading) + n_events * sizeof(struct event));
    if (reading) {
        reading->n_events = n_events;
        /* So offset 0 is the empty string. */
        buffer_add_char(&reading->text, '\0');
    }
    return reading;
}

void perfcount_reading_free(struct perfcount_reading *reading) {
    if (reading)
        buffer_done(&reading->text);
    free(reading);
}

static size_t add_text(struct perfcount_reading *reading, const char *text) {
    const size_t offset = reading->text.length;
    buffer_add(&reading->text, text, strlen(text) + 1);
    return offset;
}

static size_t add_string(struct perfcount_reading *reading, const char *string) {
    const size_t offset = reading->text.length;
    json_scan_string(string, &reading->text);
    buffer_add_char(&reading->text, '\0');
    return offset;
}

static void add_counts(struct perfcount_reading *reading, const struct counts *counts) {
    reading->time_ns = counts->time_ns;
    reading->window_ns = counts->window_ns;
    reading->passes = counts->passes;
    for (size_t i = 0; i < reading->n_events; i++) {
        const struct count *count = &counts->events[i];
        struct event *event = &reading->events[i];
        event->state = count->state ?: PERFCOUNT_NOT_COUNTED;
        event->has_value = count_has_value(count);
        event->value = count->value;
        event->reason = add_text(reading, count->state ? count->reason ?: "" : "no pass of the region has ended");
    }
}

int reading_from_reply(const char *json, struct perfcount_reading **ret, struct error *error) {
    const char *events = json_scan_find(json, "events");
    if (!json_scan_is_object(events))
        return error_set(error, -EPROTO, "the daemon's reply has no reading in it");
    size_t n_events = 0;
    JSON_SCAN_FOREACH(member, events)
        n_events++;

    AUTO(perfcount_reading_freep) struct perfcount_reading *reading = reading_new(n_events);
    AUTO_FREE struct counts *counts = counts_new(n_events);
    if (!reading || !counts)
        return entry_no_memory(error);

    reading->epoch = add_string(reading, json_scan_find(json, "epoch"));
    struct event *event = reading->events;
    JSON_SCAN_FOREACH(member, events) {
        const double scale = json_scan_double(json_scan_find(member.value, "scale"));
        event->name = add_string(reading, member.key);
        event->unit = add_string(reading, json_scan_find(member.value, "unit"));
        event->scale = isnan(scale) ? 1 : scale;
        event++;
    }

    AUTO(reasons_done) struct reasons reasons = {0};
    counts_scan(counts, json, &reasons);
    add_counts(reading, counts);
    if (buffer_failed(&reading->text))
        return entry_no_memory(error);
    *ret = TAKE(reading);
    return 0;
}

int reading_from_counts(const struct perfcount_reading *model, const struct counts *counts,
                        struct perfcount_reading **ret, struct error *error) {
    AUTO(perfcount_reading_freep) struct perfcount_reading *reading = reading_new(model->n_events);
    if (!reading)
        return entry_no_memory(error);
    for (size_t i = 0; i < model->n_events; i++) {
        reading->events[i].name = add_text(reading, perfcount_reading_name(model, i));
        reading->events[i].unit = add_text(reading, perfcount_reading_unit(model, i));
        reading->events[i].scale = model->events[i].scale;
    }
    add_counts(reading, counts);
    if (buffer_failed(&reading->text))
        return entry_no_memory(error);
    *ret = TAKE(reading);
    return 0;
}

bool reading_has_events_of(const struct perfcount_reading *reading, const char *json) {
    size_t n = 0;
    JSON_SCAN_FOREACH(member, json_scan_find(json, "events"))
        if (n == reading->n_events || !json_scan_equals(member.key, perfcount_reading_name(reading, n++)))
            return false;
    return n == reading->n_events;
}

size_t perfcount_reading_events(const struct perfcount_reading *reading) {
    return reading ? reading->n_events : 0;
}

static const struct event *event_at(const struct perfcount_reading *reading, size_t index) {
    return reading && index < reading->n_events ? &reading->events[index] : NULL;
}

int perfcount_reading_find(const struct perfcount_reading *reading, const char *event, size_t *ret_index) {
    if (!reading || !event || !ret_index)
        return entry_fail_null("the reading, the event or the result");
    for (size_t i = 0; i < reading->n_events; i++)
        if (streq(reading->text.data + reading->events[i].name, event)) {
            *ret_index = i;
            return 0;
        }
    return entry_fail(-ENOENT, "the reading has no event '%.200s'; perfcount_reading_name() gives its names", event);
}

const char *perfcount_reading_name(const struct perfcount_reading *reading, size_t index) {
    const struct event *event = event_at(reading, index);
    return event ? reading->text.data + event->name : "";
}

int perfcount_reading_value(const struct perfcount_reading *reading, size_t index, uint64_t *ret) {
    if (!reading || !ret)
        return entry_fail_null("the reading or the result");
    const struct event *event = event_at(reading, index);
    if (!event)
        return entry_fail(-EINVAL, "the reading has %zu events, and so none of index %zu", reading->n_events, index);
    if (!event->has_value)
        return entry_fail(-ENODATA, "%s has no value: %s", perfcount_reading_name(reading, index),
                          perfcount_reading_reason(reading, index));
    *ret = event->value;
    return 0;
}

enum perfcount_state perfcount_reading_state(const struct perfcount_reading *reading, size_t index) {
    const struct event *event = event_at(reading, index);
    return event ? event->state : PERFCOUNT_FAILED;
}

const char *perfcount_reading_reason(const struct perfcount_reading *reading, size_t index) {
    const struct event *event = event_at(reading, index);
    return event ? reading->text.data + event->reason : "the reading has no such event";
}

double perfcount_reading_scale(const struct perfcount_reading *reading, size_t index) {
    const struct event *event = event_at(reading, index);
    return event ? event->scale : 1;
}

const char *perfcount_reading_unit(const struct perfcount_reading *reading, size_t index) {
    const struct event *event = event_at(reading, index);
    return event ? reading->text.data + event->unit : "";
}

const char *perfcount_reading_epoch(const struct perfcount_reading *reading) {
    return reading ? reading->text.data + reading->epoch : "";
}

uint64_t perfcount_reading_time_ns(const struct perfcount_reading *reading) {
    return reading ? reading->time_ns : 0;
}

uint64_t perfcount_reading_window_ns(const struct perfcount_reading *reading) {
    return reading ? reading->window_ns : 0;
}

uint64_t perfcount_reading_passes(const struct perfcount_reading *reading) {
    return reading ? reading->passes : 0;
}
