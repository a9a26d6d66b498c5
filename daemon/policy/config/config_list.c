#include "policy/config/config_list.h"

#include "common/memory.h"
#include "common/names/event_text.h"

#define SEPARATORS " \t,"
#define QUOTES "\"'"
#define COMMENT_MARKS "#;"

static bool is_one_of(char c, const char *characters) {
    return c != '\0' && strchr(characters, c);
}

static bool starts_with_curly_quote(const char *text) {
    uint32_t code = 0;
    return text_decode(text, &code) > 0 && code >= 0x2018 && code <= 0x201f;
}

/* A cgroup's name may hold any of these characters, so only the places where they cannot be meant so are refused. */
static const char *check_word(const char *word) {
    const char last = word[strlen(word) - 1];
    if (is_one_of(last, COMMENT_MARKS))
        return COMMENT_NEEDS_A_LINE;
    if (is_one_of(last, QUOTES) || strstr(word, "/\"") || strstr(word, "/'"))
        return "quotes go round a whole item";
    return NULL;
}

static const char *take_quoted(struct config_list *list, const char **text) {
    const char *start = *text + 1, *close = strchr(start, **text);
    if (!close)
        return "a quote is never closed";
    if (close == start)
        return "an item is empty";
    if (close[1] && !is_one_of(close[1], SEPARATORS))
        return is_one_of(close[1], COMMENT_MARKS) ? COMMENT_NEEDS_A_LINE : "quotes go round a whole item";
    strings_addf(&list->items, "%.*s", (int)(close - start), start);
    *text = close + 1;
    return NULL;
}

static const char *take_bare(struct config_list *list, const char **text, enum list_kind kind) {
    if (is_one_of(**text, COMMENT_MARKS))
        return COMMENT_NEEDS_A_LINE;
    if (starts_with_curly_quote(*text))
        return "quotes must be straight ones";

    const size_t length = kind == LIST_OF_EVENTS ? event_text_spaced_item_length(*text) : strcspn(*text, SEPARATORS);
    AUTO_FREE char *item = xstrndup(*text, length);
    *text += length;
    strings_add(&list->items, item);
    if (kind == LIST_OF_EVENTS)
        return NULL;
    if (strpbrk(item, COMMENT_MARKS "\""))
        strings_add(&list->doubtful, item);
    return check_word(item);
}

const char *config_list_split(struct config_list *list, const char *value, enum list_kind kind) {
    const char *between = kind == LIST_OF_EVENTS ? EVENT_TEXT_SPACE "," : SEPARATORS;
    const char *fault = NULL;
    while (!fault && *(value += strspn(value, between)))
        fault = is_one_of(*value, QUOTES) ? take_quoted(list, &value) : take_bare(list, &value, kind);
    return fault;
}

void config_list_done(struct config_list *list) {
    strings_done(&list->items);
    strings_done(&list->doubtful);
}

/* A word with both kinds of quote was written bare, and so reads back bare. */
static const char *quote_for(const char *word) {
    const bool is_plain = !strpbrk(word, SEPARATORS QUOTES COMMENT_MARKS "\v\f") && !starts_with_curly_quote(word);
    return is_plain ? "" : !strchr(word, '"') ? "\"" : !strchr(word, '\'') ? "'" : "";
}

void config_list_print(struct buffer *out, const struct strings *words) {
    for (size_t i = 0; i < words->count; i++) {
        const char *quote = quote_for(words->items[i]);
        buffer_printf(out, "%s%s%s%s", i > 0 ? " " : "", quote, words->items[i], quote);
        /* Quotes round a whole value are dropped before it is split. */
        if (*quote && words->count == 1)
            buffer_add_char(out, ',');
    }
}
