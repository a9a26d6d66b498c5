#include "common/text.h"

#include <ctype.h>

#include "common/memory.h"

enum {
    LONGEST_COMPARED = 96
};

const char *text_after(const char *text, const char *prefix) {
    const size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix) {
    const size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && streq(text + length - tail, suffix);
}

char *text_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *text_plain_spaces(char *text) {
    char *out = text;
    for (const char *in = text; *in;) {
        const char *rest = text_after(in, "\u00a0") ?: text_after(in, "\u2009") ?: text_after(in, "\u202f");
        *out++ = *(rest ? " " : in);
        in = rest ?: in + 1;
    }
    *out = '\0';
    return text;
}

size_t text_decode(const char *text, uint32_t *ret_code) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] < 0x80) {
        *ret_code = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *ret_code = code;
    return length;
}

bool text_is_control(uint32_t code) {
    const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders;
}

void text_add_printable(struct buffer *out, const char *text, bool keep_lines) {
    while (*text) {
        uint32_t code;
        const size_t length = text_decode(text, &code);
        if (length > 0 && (!text_is_control(code) || (keep_lines && code == '\n'))) {
            buffer_add(out, text, length);
            text += length;
        } else {
            buffer_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
}

void strings_done(struct strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_add(struct strings *list, const char *text) {
    *APPEND(list->items, list->count) = xstrdup(text);
}

void strings_addf(struct strings *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    *APPEND(list->items, list->count) = xvasprintf(format, arguments);
    va_end(arguments);
}

void strings_add_words(struct strings *list, const char *text, const char *separators) {
    while (*(text += strspn(text, separators))) {
        const size_t length = strcspn(text, separators);
        *APPEND(list->items, list->count) = xstrndup(text, length);
        text += length;
    }
}

void strings_add_all(struct strings *list, const struct strings *more) {
    for (size_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}

bool strings_contain(const struct strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i], text))
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b) {
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort(struct strings *list) {
    if (list->count > 1)
        qsort(list->items, list->count, sizeof(*list->items), compare_strings);
}

char *strings_join(const struct strings *list, const char *separator) {
    struct buffer out = {0};
    for (size_t i = 0; i < list->count; i++) {
        if (i > 0)
            buffer_add_text(&out, separator);
        buffer_add_text(&out, list->items[i]);
    }
    return buffer_take(&out);
}

/* Neither case nor the choice of - or _ makes a difference. */
static void fold(char *out, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        out[i] = (char)(text[i] == '-' ? '_' : tolower((unsigned char)text[i]));
}

/* The edits that are needed in whatever order the letters stand. It is quick, and rules out most of a long list. */
static size_t fewest_edits(const char *a, size_t a_length, const char *b, size_t b_length) {
    int8_t unmatched[UINT8_MAX + 1] = {0};
    size_t shared = 0;
    for (size_t i = 0; i < a_length; i++)
        unmatched[(uint8_t)a[i]]++;
    for (size_t i = 0; i < b_length; i++)
        shared += unmatched[(uint8_t)b[i]]-- > 0;
    return MAX(a_length, b_length) - shared;
}

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_COMPARED + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;

    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *second_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            const size_t changed = above[j - 1] + (a[i - 1] != b[j - 1]);
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], second_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    const size_t length = strlen(nearest->word), other = strlen(candidate);
    const size_t too_far = nearest->best ? nearest->distance : MIN(length / 3 + 2, length);
    if (length > LONGEST_COMPARED || other > LONGEST_COMPARED || MAX(length, other) - MIN(length, other) >= too_far)
        return;

    char a[LONGEST_COMPARED], b[LONGEST_COMPARED];
    fold(a, nearest->word, length);
    fold(b, candidate, other);
    if (fewest_edits(a, length, b, other) >= too_far)
        return;
    const size_t distance = edit_distance(a, length, b, other);
    if (distance < too_far) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

char *nearest_hint(const struct nearest *nearest) {
    return nearest->best ? xasprintf("; did you mean '%s'?", nearest->best) : xstrdup("");
}
