/*
 * How a probe is written, for the daemon that looks it up and the client that opens its file:
 *
 *     uprobe:PATH:FUNCTION     usdt:PATH:PROVIDER:NAME     sdt_PROVIDER:NAME
 *
 * The last is in the command's own program, whose PATH is "". A PATH may hold colons, slashes and spaces.
 */
#pragma once

#include "common/error.h"
#include "common/text.h"

/* What the thread of a command that is to be probed calls itself until its exec. Only it can set that, so the name is
 * its consent. */
#define PROBE_CONSENT "perfcount-probe"

enum {
    LONGEST_PROBE_WORD = 8192
};

struct probe_name {
    char *path;
    char *provider; /* NULL for a function */
    char *name;
};

/* The length of the probe that TEXT starts with, or 0. Only the last form can have modifiers, which are left out. */
size_t probe_word_length(const char *text);
/* Adds the probes of event text that WORDS lacks, until it has more than MOST. */
void probe_words_collect(const char *text, size_t most, struct strings *words);

/* -EINVAL if a part is missing. */
int probe_name_parse(const char *word, struct probe_name *ret, struct error *error);
void probe_name_done(struct probe_name *name);
