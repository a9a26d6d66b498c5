#include "client/lib/api/counts.h"

#include <stdlib.h>

#include "client/lib/json_scan.h"

static const char *const state_names[] = {
    [PERFCOUNT_COUNTED] = "counted",         [PERFCOUNT_SCALED] = "scaled",           [PERFCOUNT_PARTIAL] = "partial",
    [PERFCOUNT_NOT_COUNTED] = "not_counted", [PERFCOUNT_UNSUPPORTED] = "unsupported", [PERFCOUNT_FAILED] = "failed",
};

const char *perfcount_state_name(enum perfcount_state state) {
    return state >= PERFCOUNT_COUNTED && state <= PERFCOUNT_FAILED ? state_names[state] : "unknown";
}

void reasons_done(struct reasons *reasons) {
    while (reasons->count > 0)
        free(reasons->items[--reasons->count]);
}

static const char *keep_reason(struct reasons *reasons, const char *string) {
    if (!json_scan_is_string(string))
        return "the daemon gave no reason";
    for (size_t i = 0; i < reasons->count; i++)
        if (json_scan_equals(string, reasons->items[i]))
            return reasons->items[i];
    if (reasons->count == ARRAY_SIZE(reasons->items))
        return "the reason was not kept, as there have been too many others";

    struct buffer text = {0};
    json_scan_string(string, &text);
    buffer_add_char(&text, '\0');
    if (buffer_failed(&text))
        return "the reason was not kept, for lack of memory";
    reasons->items[reasons->count++] = text.data;
    return text.data;
}

static size_t counts_size(size_t n_events) {
    return sizeof(struct counts) + n_events * sizeof(struct count);
}

struct counts *counts_new(size_t n_events) {
    struct counts *counts = malloc(counts_size(n_events));
    if (counts) {
        counts->n_events = n_events;
        counts_clear(counts);
    }
    return counts;
}

void counts_clear(struct counts *counts) {
    *counts = (struct counts){.n_events = counts->n_events};
    for (size_t i = 0; i < counts->n_events; i++)
        counts->events[i] = (struct count){0};
}

static void count_add(struct count *sum, const struct count *more) {
    const bool any_value = count_has_value(sum) || count_has_value(more);
    if (more->state > sum->state) {
        sum->state = more->state;
        sum->reason = more->reason;
    }
    if (any_value)
        sum->state = MIN(sum->state, PERFCOUNT_PARTIAL);
    sum->value += more->value;
}

void counts_add(struct counts *sum, const struct counts *more) {
    sum->time_ns = MAX(sum->time_ns, more->time_ns);
    sum->window_ns += more->window_ns;
    sum->passes += more->passes;
    for (size_t i = 0; i < sum->n_events; i++)
        count_add(&sum->events[i], &more->events[i]);
}

void counts_add_hole(struct counts *sum, const char *reason) {
    for (size_t i = 0; i < sum->n_events; i++)
        count_add(&sum->events[i], &(struct count){.state = PERFCOUNT_NOT_COUNTED, .reason = reason});
}

static struct count scan_event(const char *event, struct reasons *reasons) {
    /* A state from a later version, like one that lacks its value, is taken as having none. */
    struct count count = {.state = PERFCOUNT_NOT_COUNTED};
    const char *state = json_scan_find(event, "state");
    for (enum perfcount_state known = PERFCOUNT_COUNTED; known <= PERFCOUNT_FAILED; known++)
        if (json_scan_equals(state, state_names[known]))
            count.state = known;

    if (count_has_value(&count) && !json_scan_uint(json_scan_find(event, "value"), &count.value))
        count.state = PERFCOUNT_NOT_COUNTED;
    if (count.state >= PERFCOUNT_PARTIAL)
        count.reason = keep_reason(reasons, json_scan_find(event, "reason"));
    return count;
}

bool counts_scan(struct counts *counts, const char *reading, struct reasons *reasons) {
    counts_clear(counts);
    json_scan_uint(json_scan_find(reading, "time_ns"), &counts->time_ns);
    json_scan_uint(json_scan_find(reading, "window_ns"), &counts->window_ns);

    size_t n = 0;
    JSON_SCAN_FOREACH(event, json_scan_find(reading, "events")) {
        if (n == counts->n_events)
            return false;
        counts->events[n++] = scan_event(event.value, reasons);
    }
    return n == counts->n_events;
}
