/*
 * Where the parts of event text end. A comma also stands in a group, between a PMU's slashes and in a quoted value, so
 * all code that takes such text apart asks here. Any text is accepted: the daemon's parser says what is wrong with it.
 * Each function gives a length in bytes from the start of TEXT.
 */
#pragma once

#include <stddef.h>

#define EVENT_TEXT_SPACE " \t\r\n"
#define EVENT_TEXT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define EVENT_TEXT_NAME_CHARACTERS EVENT_TEXT_LETTERS "0123456789_-.:"

/* One item of a list, an event or a whole group: up to the comma after it, or the end. */
size_t event_text_item_length(const char *text);
/* The same in a list whose items may also have just a space between them. TEXT does not start with one. */
size_t event_text_spaced_item_length(const char *text);
/* One event, with its terms, modifiers and the space round it: up to a comma, a brace or the end. */
size_t event_text_event_length(const char *text);
/* The word that an event starts with, with any colons and what follows them. */
size_t event_text_word_length(const char *text);
/* The same if that is a probe with a path, and so may hold slashes and spaces; else 0. */
size_t event_text_path_word_length(const char *text);
/* A term's value, with its quotes. One whose quote is never closed runs to the end. */
size_t event_text_value_length(const char *text);
