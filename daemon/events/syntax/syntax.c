#include "events/syntax/syntax.h"

#include "common/memory.h"
#include "common/names/event_text.h"
#include "common/names/probe_name.h"
#include "common/text.h"

enum {
    LONGEST_WORD = 255,
    MOST_MODIFIERS = 32,
    MOST_TERMS = 64,
    MOST_MEMBERS = 2048, /* the kernel reads a group into 16 KiB */
};

struct parser {
    const char *text;
    size_t at;
    struct fault *fault;
};

static char peek(const struct parser *parser) {
    return parser->text[parser->at];
}

static size_t span(const struct parser *parser, const char *characters) {
    return strspn(parser->text + parser->at, characters);
}

static bool take(struct parser *parser, char c) {
    const bool there = peek(parser) == c;
    parser->at += there;
    return there;
}

static bool take_after_space(struct parser *parser, char c) {
    parser->at += span(parser, EVENT_TEXT_SPACE);
    return take(parser, c);
}

static int expected(const struct parser *parser, const char *what) {
    return fault_set(parser->fault, -EINVAL, parser->at, "expected %s%s", what,
                     peek(parser) ? "" : " before the end of the text");
}

static int take_text(struct parser *parser, size_t length, char **ret) {
    const size_t most = probe_word_length(parser->text + parser->at) == length ? LONGEST_PROBE_WORD : LONGEST_WORD;
    if (length > most)
        return fault_set(parser->fault, -EINVAL, parser->at, "this is longer than %zu characters", most);
    *ret = xstrndup(parser->text + parser->at, length);
    parser->at += length;
    return 0;
}

static int read_value(struct parser *parser, struct term *term) {
    parser->at += span(parser, EVENT_TEXT_SPACE);
    term->value_at = parser->at;
    const char *value = parser->text + parser->at;
    const size_t whole = event_text_value_length(value);
    const bool quoted = take(parser, '\'') || take(parser, '"');
    const bool closed = quoted && whole > 1 && value[whole - 1] == *value;
    const size_t length = whole - quoted - closed;
    if (length == 0)
        return fault_set(parser->fault, -EINVAL, term->value_at, "expected a value for '%s'", term->name);

    const int r = take_text(parser, length, &term->value);
    if (r == 0 && quoted && !take(parser, *value))
        return fault_set(parser->fault, -EINVAL, term->value_at, "this quote is never closed");
    return r;
}

static int read_terms(struct parser *parser, struct terms *terms) {
    do {
        parser->at += span(parser, EVENT_TEXT_SPACE);
        if (terms->count == MOST_TERMS)
            return fault_set(parser->fault, -EINVAL, parser->at, "an event can have at most %d terms", MOST_TERMS);
        const size_t length = span(parser, EVENT_TEXT_NAME_CHARACTERS);
        if (length == 0)
            return expected(parser, "the name of a term");

        struct term *term = APPEND(terms->items, terms->count);
        term->at = term->value_at = parser->at;
        int r = take_text(parser, length, &term->name);
        if (r == 0 && take_after_space(parser, '='))
            r = read_value(parser, term);
        if (r < 0)
            return r;
    } while (take_after_space(parser, ','));
    return 0;
}

static int read_modifiers(struct parser *parser, struct modifiers *ret) {
    const bool colon = take(parser, ':');
    const size_t at = parser->at, length = span(parser, EVENT_TEXT_LETTERS);
    if (colon && length == 0)
        return expected(parser, "modifiers, such as u or k");
    if (length > MOST_MODIFIERS)
        return fault_set(parser->fault, -EINVAL, at, "there can be at most %d modifiers", MOST_MODIFIERS);
    parser->at += length;
    return modifiers_parse(parser->text + at, length, at, ret, parser->fault);
}

/* Without the modifiers at its end. */
static size_t word_length(const char *word) {
    if (probe_word_length(word) > 0)
        return probe_word_length(word);
    const size_t length = event_text_word_length(word);
    const char *colon = memrchr(word, ':', length);
    if (!colon || word[length] == '/')
        return length;
    const size_t before = (size_t)(colon - word), after = length - before - 1;
    return after == 0 || modifiers_are(colon + 1, after) ? before : length;
}

static int read_slashes(struct parser *parser, struct written_event *event) {
    event->has_slashes = true;
    if (take_after_space(parser, '/'))
        return 0;
    const int r = read_terms(parser, &event->terms);
    if (r == 0 && !take(parser, '/'))
        return expected(parser, "',' or the '/' that closes the terms");
    return r;
}

static int read_event(struct parser *parser, struct written_group *group) {
    parser->at += span(parser, EVENT_TEXT_SPACE);
    const size_t length = word_length(parser->text + parser->at);
    if (peek(parser) == '{')
        return fault_set(parser->fault, -EINVAL, parser->at, "a group cannot hold another group");
    if (length == 0 || peek(parser) == ':')
        return expected(parser, "an event");
    if (group->n_events == MOST_MEMBERS)
        return fault_set(parser->fault, -EINVAL, parser->at, "a group can have at most %d events", MOST_MEMBERS);

    struct written_event *event = APPEND(group->events, group->n_events);
    event->at = parser->at;
    int r = take_text(parser, length, &event->word);
    if (r == 0 && take(parser, '/'))
        r = read_slashes(parser, event);
    if (r < 0)
        return r;

    const size_t letters_at = parser->at + (peek(parser) == ':');
    r = read_modifiers(parser, &event->modifiers);
    event->end = parser->at;
    event->letters = xstrndup(parser->text + letters_at, event->end - letters_at);
    return r;
}

static int read_members(struct parser *parser, struct written_group *group) {
    group->braced = true;
    do {
        const int r = read_event(parser, group);
        if (r < 0)
            return r;
    } while (take_after_space(parser, ','));

    if (!take(parser, '}'))
        return expected(parser, "',' or the '}' that closes the group");
    return peek(parser) == ':' ? read_modifiers(parser, &group->modifiers) : 0;
}

int syntax_read_group(const char *text, size_t *cursor, struct written_group *group, struct fault *fault) {
    struct parser parser = {.text = text, .at = *cursor, .fault = fault};
    const size_t end = *cursor + event_text_item_length(text + *cursor);
    parser.at += span(&parser, EVENT_TEXT_SPACE);

    /* A group's name has no effect. */
    const size_t name_length = span(&parser, EVENT_TEXT_NAME_CHARACTERS);
    if (text[parser.at + name_length] == '{')
        parser.at += name_length;

    const int r = take(&parser, '{') ? read_members(&parser, group) : read_event(&parser, group);
    if (r < 0)
        return r;
    parser.at += span(&parser, EVENT_TEXT_SPACE);
    if (parser.at != end)
        return expected(&parser, "',' between events");
    const bool more = take(&parser, ',');
    *cursor = parser.at;
    return more;
}

void written_group_done(struct written_group *group) {
    for (size_t i = 0; i < group->n_events; i++) {
        free(group->events[i].word);
        free(group->events[i].letters);
        terms_done(&group->events[i].terms);
    }
    free(group->events);
}

int syntax_read_terms(const char *text, struct terms *terms, struct fault *fault) {
    struct parser parser = {.text = text, .fault = fault};
    const int r = read_terms(&parser, terms);
    return r == 0 && peek(&parser) != '\0' ? expected(&parser, "',' between terms") : r;
}

void terms_done(struct terms *terms) {
    for (size_t i = 0; i < terms->count; i++) {
        free(terms->items[i].name);
        free(terms->items[i].value);
    }
    free(terms->items);
}

const struct term *terms_find(const struct terms *terms, const char *name) {
    for (size_t i = 0; i < terms->count; i++)
        if (strcasecmp(terms->items[i].name, name) == 0)
            return &terms->items[i];
    return NULL;
}
