/* Strings: lists of them, escaping of untrusted text, and suggestions for a misspelled word. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* What follows PREFIX in TEXT, or NULL if TEXT starts otherwise. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Turns the no-break and thin spaces of text that was copied from a page into plain ones, in place. Returns TEXT. */
char *text_plain_spaces(char *text);

/* The length of the UTF-8 character that TEXT starts with, or 0 if it is not valid. */
size_t text_decode(const char *text, uint32_t *ret_code);
/* Whether a terminal would act on this character rather than show it. */
bool text_is_control(uint32_t code);
/* Appends TEXT with control characters and invalid bytes spelled \xNN. Line breaks stay if KEEP_LINES. */
void text_add_printable(struct buffer *out, const char *text, bool keep_lines);

/* A list of strings that it owns. A zeroed one is empty. */
struct strings {
    char **items;
    size_t count;
};

void strings_done(struct strings *list);
void strings_add(struct strings *list, const char *text);
PRINTF_LIKE(2, 3) void strings_addf(struct strings *list, const char *format, ...);
/* Adds each word of TEXT between any of SEPARATORS. */
void strings_add_words(struct strings *list, const char *text, const char *separators);
void strings_add_all(struct strings *list, const struct strings *more);
bool strings_contain(const struct strings *list, const char *text);
/* Numbers inside the strings sort by value: imc_2 before imc_10. */
void strings_sort(struct strings *list);
char *strings_join(const struct strings *list, const char *separator);

/* Start with {.word = mistake}, offer each candidate, and read .best: NULL if none was close. Candidates are borrowed.
 */
struct nearest {
    const char *word;
    const char *best;
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
/* "; did you mean 'x'?", or "" if nothing was close. The caller frees it. */
char *nearest_hint(const struct nearest *nearest);
