#include "client/cli/stat/options/clocks.h"

#include "common/memory.h"
#include "common/names/event_text.h"
#include "common/text.h"

const char *const clock_names[N_CLOCK_KINDS] = {"duration_time", "user_time", "system_time"};

void written_events_done(struct written_events *events) {
    for (size_t i = 0; i < events->count; i++)
        free(events->items[i].clock_name);
    free(events->items);
}

/* perf has them on a PMU of its own too, as in tool/duration_time/ and tool/duration_time,name=wall/. */
static char *name_if_clock(const char *event, const char *clock) {
    const char *terms = text_after(event, "tool/"), *rest = text_after(terms ?: event, clock);
    if (!rest)
        return NULL;
    if (!terms)
        return *rest == '\0' || *rest == ':' ? xstrdup(event) : NULL;
    const char *name = text_after(rest, ",name=");
    const size_t length = name ? strcspn(name, ",/") : 0;
    return length > 0 && name[length] == '/' ? xstrndup(name, length) : *rest == '/' ? xstrdup(event) : NULL;
}

/* Returns whether it is a clock. */
static bool take_event(struct written_events *events, const char *text, size_t length) {
    AUTO_FREE char *copy = xstrndup(text, length);
    const char *trimmed = text_trim(copy);
    if (*trimmed == '\0')
        return false;

    struct written_event *event = APPEND(events->items, events->count);
    *event = (struct written_event){.glob = strpbrk(trimmed, "*?[") && !strchr(trimmed, '/')};
    for (enum clock_kind kind = 0; kind < N_CLOCK_KINDS && !event->clock_name; kind++) {
        event->clock = kind;
        event->clock_name = name_if_clock(trimmed, clock_names[kind]);
    }
    return event->clock_name;
}

/* Something has been left out at the end of OUT: one of the commas round it goes too. Returns the text that follows. */
static const char *close_gap(struct buffer *out, const char *text) {
    if (*text == ',')
        return text + 1;
    if (out->length > 0 && out->data[out->length - 1] == ',')
        out->length--;
    return text;
}

char *clocks_extract(struct written_events *events, const char *text) {
    struct buffer out = {0};
    size_t group_start = 0;
    bool group_had_clock = false;
    while (*text) {
        const size_t length = event_text_event_length(text);
        if (text[length] == '{') {
            group_start = out.length;
            group_had_clock = false;
            buffer_add(&out, text, length + 1);
            text += length + 1;
        } else if (*text == '}') {
            const size_t with_modifiers = strcspn(text, ",");
            const bool emptied = group_had_clock && out.length > 0 && out.data[out.length - 1] == '{';
            if (emptied)
                out.length = group_start;
            else
                buffer_add(&out, text, with_modifiers);
            text = emptied ? close_gap(&out, text + with_modifiers) : text + with_modifiers;
        } else if (take_event(events, text, length)) {
            group_had_clock = true;
            text = close_gap(&out, text + length);
        } else {
            buffer_add(&out, text, MAX(length, 1));
            text += MAX(length, 1);
        }
    }
    return buffer_take(&out);
}
