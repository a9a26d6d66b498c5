/* A command line, parsed by getopt_long() from one table, which also gives the help and the hints. */
#pragma once

#include <limits.h>

#include "common/error.h"
#include "common/text.h"

struct option_entry {
    const char *name;
    char letter;
    /* What its value is called; NULL for a flag, and "" for one that may have a value after =. */
    const char *value;
    /* NULL keeps it out of the help. */
    const char *help;
};

#define ANY_NUMBER UINT_MAX

struct syntax {
    /* Ends with a zeroed entry, or is NULL. --help is implied. */
    const struct option_entry *options;
    /* The same for options that are known only to be refused; their help says why. */
    const struct option_entry *refused;
    unsigned min_operands, max_operands;
    /* The first operand ends the options, as what follows belongs to another command. */
    bool ordered;
    /* As in perf, --no-NAME takes back every --NAME before it, and --NAME every --no-NAME. */
    bool negatable;
};

struct argument {
    const struct option_entry *option;
    const char *value;
};

/* Borrows from argv. Options are in the order given, and the operands end with NULL. */
struct arguments {
    struct argument *items;
    size_t count;
    const struct option_entry **negated;
    size_t n_negated;
    char **operands;
    size_t n_operands;
    /* The options of an ordered syntax ended with --. */
    bool ended_by_dashes;
    /* After a failure, the long option that was not recognised, as it was written; or NULL. */
    const char *unknown;
};

/* Every failure here is -EINVAL. ARGV[0] is skipped. */
int arguments_parse(struct arguments *arguments, const struct syntax *syntax, int argc, char **argv,
                    struct error *error);
void arguments_done(struct arguments *arguments);

/* NAME is always the long name. Of a repeated option, the last counts. */
size_t arguments_count(const struct arguments *arguments, const char *name);
bool arguments_have(const struct arguments *arguments, const char *name);
/* Whether the last word on it was --no-NAME, for an option that another one implies. */
bool arguments_deny(const struct arguments *arguments, const char *name);
const char *arguments_value(const struct arguments *arguments, const char *name);
/* Adds every value, cut at any of SEPARATORS. */
void arguments_collect(const struct arguments *arguments, const char *name, const char *separators,
                       struct strings *list);

/* These leave *VALUE alone if the option is absent. A duration is a millisecond or more, unless ZERO_TOO. */
int arguments_number(const struct arguments *arguments, const char *name, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error);
int arguments_duration(const struct arguments *arguments, const char *name, uint64_t bare_unit_ns, bool zero_too,
                       uint64_t *value_ns, struct error *error);

/* Fails if more than one of NAMES, which end with NULL, is present. */
int arguments_exclusive(const struct arguments *arguments, const char *const *names, struct error *error);

void syntax_add_help(struct buffer *out, const struct syntax *syntax);
