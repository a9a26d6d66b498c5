#include "common/names/event_text.h"

#include <ctype.h>

#include "common/text.h"

#define WORD_CHARACTERS EVENT_TEXT_NAME_CHARACTERS "=*?[]!"

size_t event_text_path_word_length(const char *text) {
    size_t length = text_after(text, "uprobe:") || text_after(text, "usdt:") ? strcspn(text, ",{}\r\n") : 0;
    while (length > 0 && strchr(EVENT_TEXT_SPACE, text[length - 1]))
        length--;
    return length;
}

size_t event_text_word_length(const char *text) {
    if (event_text_path_word_length(text) > 0)
        return event_text_path_word_length(text);
    size_t length = strspn(text, WORD_CHARACTERS);
    /* The slash of mem:ADDRESS/LENGTH opens no terms. */
    if (text_after(text, "mem:") && text[length] == '/' && isdigit((unsigned char)text[length + 1]))
        length += 1 + strspn(text + length + 1, WORD_CHARACTERS);
    return length;
}

size_t event_text_value_length(const char *text) {
    if (*text != '\'' && *text != '"')
        return strcspn(text, ",/{}" EVENT_TEXT_SPACE);
    const char *close = strchr(text + 1, *text);
    return close ? (size_t)(close - text) + 1 : strlen(text);
}

/* From the opening slash to the closing one, both included. */
static size_t terms_length(const char *text) {
    size_t length = 1;
    while (text[length] && text[length] != '/')
        if (text[length++] == '=') {
            length += strspn(text + length, EVENT_TEXT_SPACE);
            length += event_text_value_length(text + length);
        }
    return length + (text[length] == '/');
}

static size_t length_up_to(const char *text, const char *stops) {
    size_t length = event_text_word_length(text);
    while (text[length] && !strchr(stops, text[length]))
        length += text[length] == '/' ? terms_length(text + length) : 1;
    return length;
}

size_t event_text_event_length(const char *text) {
    const size_t space = strspn(text, EVENT_TEXT_SPACE);
    return space + length_up_to(text + space, ",{}");
}

static size_t item_length(const char *text, bool ends_at_space) {
    bool in_group = false;
    for (size_t length = 0;; length++) {
        length += ends_at_space && !in_group ? length_up_to(text + length, ",{}" EVENT_TEXT_SPACE)
                                             : event_text_event_length(text + length);
        if (text[length] == '{' || text[length] == '}')
            in_group = text[length] == '{';
        else if (text[length] == '\0' || !in_group)
            return length;
    }
}

size_t event_text_item_length(const char *text) {
    return item_length(text, false);
}

size_t event_text_spaced_item_length(const char *text) {
    return item_length(text, true);
}
