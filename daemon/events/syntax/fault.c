#include "events/syntax/fault.h"

#include "common/memory.h"
#include "common/text.h"

/* Bytes of a long text that are shown, so that a terminal does not wrap the line away from its caret. */
enum {
    SHOWN_BEFORE = 56,
    SHOWN_IN_ALL = 76
};

void fault_done(struct fault *fault) {
    error_done(&fault->cause);
}

char *fault_cause(const struct fault *fault) {
    struct buffer out = {0};
    text_add_printable(&out, fault->cause.message, false);
    return buffer_take(&out);
}

static bool continues_character(char c) {
    return ((unsigned char)c & 0xc0) == 0x80;
}

static void add_part(struct buffer *out, const char *text, size_t from, size_t to) {
    AUTO_FREE char *part = xstrndup(text + from, to - from);
    text_add_printable(out, part, false);
}

void fault_report(const struct fault *fault, const char *text, struct error *error) {
    const size_t length = strlen(text), at = MIN(fault->at, length);
    size_t first = length > SHOWN_IN_ALL && at > SHOWN_BEFORE ? at - SHOWN_BEFORE : 0;
    size_t end = MIN(length, first + SHOWN_IN_ALL);
    while (first > 0 && first < at && continues_character(text[first]))
        first++;
    while (end > at && continues_character(text[end]))
        end--;

    AUTO(buffer_done) struct buffer line = {0};
    buffer_add_text(&line, first > 0 ? "..." : "");
    add_part(&line, text, first, at);
    int column = 0;
    for (size_t i = 0; i < line.length; i++)
        column += !continues_character(line.data[i]);
    add_part(&line, text, at, end);
    buffer_add_text(&line, end < length ? "..." : "");

    AUTO_FREE char *cause = fault_cause(fault);
    error_format(error, "%s\n%s\n%*s^", cause, buffer_text(&line), column, "");
    if (error)
        error->limit = fault->cause.limit;
}
