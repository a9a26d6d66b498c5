#include "client/cli/arguments.h"

#include <getopt.h>
#include <inttypes.h>

#include "client/ui/table.h"
#include "common/memory.h"
#include "common/number.h"

/* getopt_long() gives this plus its index for an option that has no letter. */
enum {
    FIRST_UNLETTERED = 256
};

static const struct option_entry help_options[] = {{"help", 'h', NULL, "show this help"}, {0}};

struct parser {
    const struct option_entry **entries;
    size_t count, n_accepted;
    struct option *long_options;
    struct buffer letters;
};

static void parser_add(struct parser *parser, const struct option_entry *entries) {
    for (; entries && entries->name; entries++)
        *APPEND(parser->entries, parser->count) = entries;
}

static bool needs_value(const struct option_entry *entry) {
    return entry->value && *entry->value;
}

static void parser_init(struct parser *parser, const struct syntax *syntax) {
    parser_add(parser, syntax->options);
    parser_add(parser, help_options);
    parser->n_accepted = parser->count;
    parser_add(parser, syntax->refused);

    buffer_add_text(&parser->letters, syntax->ordered ? "+:" : ":");
    parser->long_options = xcalloc(parser->count + 1, sizeof(struct option));
    for (size_t i = 0; i < parser->count; i++) {
        const struct option_entry *entry = parser->entries[i];
        const int unvalued = i < parser->n_accepted && !entry->value ? no_argument : optional_argument;
        parser->long_options[i] = (struct option){.name = entry->name,
                                                  .has_arg = needs_value(entry) ? required_argument : unvalued,
                                                  .val = entry->letter ?: FIRST_UNLETTERED + (int)i};
        if (entry->letter)
            buffer_add(&parser->letters, (const char[]){entry->letter, ':'}, needs_value(entry) ? 2 : 1);
    }
}

static void parser_done(struct parser *parser) {
    free(parser->entries);
    free(parser->long_options);
    buffer_done(&parser->letters);
}

/* The index of the option that getopt_long() calls CODE, or the count. */
static size_t parser_find(const struct parser *parser, int code) {
    size_t i = 0;
    while (i < parser->count && parser->long_options[i].val != code)
        i++;
    return i;
}

static int explain_unknown(const struct parser *parser, const char *word, struct error *error) {
    AUTO_FREE char *name = xstrndup(word + 2, strcspn(word + 2, "="));
    AUTO(buffer_done) struct buffer longer = {0};
    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < parser->count; i++) {
        if (text_after(parser->entries[i]->name, name))
            buffer_printf(&longer, " --%s", parser->entries[i]->name);
        if (i < parser->n_accepted)
            nearest_offer(&nearest, parser->entries[i]->name);
    }
    if (longer.length > 0)
        return error_set(error, -EINVAL, "--%s could be any of%s", name, buffer_text(&longer));
    if (nearest.best)
        return error_set(error, -EINVAL, "unknown option --%s; did you mean --%s?", name, nearest.best);
    return error_set(error, -EINVAL, "unknown option --%s", name);
}

static int explain_mistake(const struct parser *parser, struct error *error) {
    const size_t index = parser_find(parser, optopt);
    if (index == parser->count)
        return error_set(error, -EINVAL, "unknown option -%c", optopt);
    const struct option_entry *entry = parser->entries[index];
    if (entry->value)
        return error_set(error, -EINVAL, "--%s needs a value: --%s %s", entry->name, entry->name, entry->value);
    return error_set(error, -EINVAL, "--%s takes no value", entry->name);
}

static int refuse(const struct option_entry *entry, struct error *error) {
    if (entry->letter)
        return error_set(error, -EINVAL, "-%c (--%s) is not supported: %s", entry->letter, entry->name, entry->help);
    return error_set(error, -EINVAL, "--%s is not supported: %s", entry->name, entry->help);
}

/* The option that NAME is or abbreviates, or NULL. One that the help lists is preferred to a hidden or refused one. */
static const struct option_entry *match_accepted(const struct parser *parser, const char *name, size_t *ret_matches) {
    const struct option_entry *listed = NULL, *hidden = NULL;
    size_t n_listed = 0;
    *ret_matches = 0;
    for (size_t i = 0; i < parser->count; i++) {
        const struct option_entry *entry = parser->entries[i];
        const char *rest = text_after(entry->name, name);
        *ret_matches += rest != NULL;
        if (!rest || i >= parser->n_accepted)
            continue;
        if (!*rest)
            return entry;
        n_listed += entry->help != NULL;
        *(entry->help ? &listed : &hidden) = entry;
    }
    return n_listed == 1 ? listed : *ret_matches == 1 ? hidden : NULL;
}

static char *opposite_of(const char *name) {
    return text_after(name, "no-") ? xstrdup(name + strlen("no-")) : xasprintf("no-%s", name);
}

static void take_back(struct arguments *arguments, const char *name) {
    size_t kept = 0;
    for (size_t i = 0; i < arguments->count; i++)
        if (!streq(arguments->items[i].option->name, name))
            arguments->items[kept++] = arguments->items[i];
    arguments->count = kept;
}

static void add_argument(struct arguments *arguments, const struct syntax *syntax, struct argument argument) {
    AUTO_FREE char *opposite = syntax->negatable ? opposite_of(argument.option->name) : NULL;
    if (opposite)
        take_back(arguments, opposite);
    *APPEND(arguments->items, arguments->count) = argument;
}

/* For the long option before optind, which getopt_long() did not know or found ambiguous. Returns 1 if it was taken. */
static int take_unlisted(struct arguments *arguments, const struct syntax *syntax, const struct parser *parser,
                         char **argv, struct error *error) {
    const char *word = argv[optind - 1] + 2, *equals = strchr(word, '=');
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    AUTO_FREE char *opposite = opposite_of(name);
    size_t matches;
    const struct option_entry *entry = match_accepted(parser, name, &matches);
    const bool negated = matches == 0;
    if (negated)
        entry = match_accepted(parser, opposite, &matches);
    if (!entry)
        return 0;

    if (equals && (negated || !entry->value))
        return error_set(error, -EINVAL, "--%s takes no value", name);
    if (negated) {
        take_back(arguments, entry->name);
        *APPEND(arguments->negated, arguments->n_negated) = entry;
        return 1;
    }
    if (!equals && needs_value(entry) && !argv[optind])
        return error_set(error, -EINVAL, "--%s needs a value: --%s %s", entry->name, entry->name, entry->value);
    const char *value = equals ? equals + 1 : needs_value(entry) ? argv[optind++] : NULL;
    add_argument(arguments, syntax, (struct argument){entry, value});
    return 1;
}

int arguments_parse(struct arguments *arguments, const struct syntax *syntax, int argc, char **argv,
                    struct error *error) {
    AUTO(parser_done) struct parser parser = {0};
    parser_init(&parser, syntax);

    optind = 0;
    int options_end = 1;
    for (int code; (code = getopt_long(argc, argv, buffer_text(&parser.letters), parser.long_options, NULL)) != -1;
         options_end = optind) {
        const size_t index = parser_find(&parser, code);
        if (index == parser.count && optopt == 0) {
            const int r = syntax->negatable ? take_unlisted(arguments, syntax, &parser, argv, error) : 0;
            if (r < 0)
                return r;
            if (r > 0)
                continue;
            arguments->unknown = argv[optind - 1];
            return explain_unknown(&parser, arguments->unknown, error);
        }
        if (index == parser.count)
            return explain_mistake(&parser, error);
        if (index >= parser.n_accepted)
            return refuse(parser.entries[index], error);
        add_argument(arguments, syntax, (struct argument){parser.entries[index], optarg});
    }
    arguments->operands = argv + optind;
    arguments->n_operands = (size_t)(argc - optind);
    arguments->ended_by_dashes = syntax->ordered && optind > options_end;
    return 0;
}

void arguments_done(struct arguments *arguments) {
    free(arguments->items);
    free(arguments->negated);
    *arguments = (struct arguments){0};
}

size_t arguments_count(const struct arguments *arguments, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < arguments->count; i++)
        count += streq(arguments->items[i].option->name, name);
    return count;
}

bool arguments_have(const struct arguments *arguments, const char *name) {
    return arguments_count(arguments, name) > 0;
}

bool arguments_deny(const struct arguments *arguments, const char *name) {
    for (size_t i = 0; i < arguments->n_negated; i++)
        if (streq(arguments->negated[i]->name, name))
            return !arguments_have(arguments, name);
    return false;
}

const char *arguments_value(const struct arguments *arguments, const char *name) {
    for (size_t i = arguments->count; i-- > 0;)
        if (streq(arguments->items[i].option->name, name))
            return arguments->items[i].value;
    return NULL;
}

void arguments_collect(const struct arguments *arguments, const char *name, const char *separators,
                       struct strings *list) {
    for (size_t i = 0; i < arguments->count; i++) {
        if (!streq(arguments->items[i].option->name, name))
            continue;
        /* An empty value is kept, to be refused: as nothing at all it would select everything. */
        const size_t before = list->count;
        strings_add_words(list, arguments->items[i].value, separators);
        if (list->count == before)
            strings_add(list, "");
    }
}

int arguments_number(const struct arguments *arguments, const char *name, uint64_t min, uint64_t max, uint64_t *value,
                     struct error *error) {
    const char *text = arguments_value(arguments, name);
    uint64_t number;
    if (!text)
        return 0;
    if (parse_uint(text, &number) < 0 || number < min || number > max)
        return error_set(error, -EINVAL, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", name,
                         min, max, text);
    *value = number;
    return 0;
}

int arguments_duration(const struct arguments *arguments, const char *name, uint64_t bare_unit_ns, bool zero_too,
                       uint64_t *value_ns, struct error *error) {
    const char *text = arguments_value(arguments, name);
    uint64_t ns;
    if (!text)
        return 0;
    AUTO_FREE char *plain = text_plain_spaces(xstrdup(text));
    if (parse_duration(text_trim(plain), bare_unit_ns, &ns) < 0)
        return error_set(error, -EINVAL, "--%s takes a time such as 500ms, 10s or 5m, not '%s'", name, text);
    if (ns < NS_PER_MS && !zero_too)
        return error_set(error, -EINVAL, "--%s must be at least 1ms, not '%s'", name, text);
    *value_ns = ns;
    return 0;
}

int arguments_exclusive(const struct arguments *arguments, const char *const *names, struct error *error) {
    const char *first = NULL;
    for (; *names; names++) {
        if (!arguments_have(arguments, *names))
            continue;
        if (first)
            return error_set(error, -EINVAL, "--%s and --%s cannot be used together", first, *names);
        first = *names;
    }
    return 0;
}

static void add_help_rows(struct table *table, const struct option_entry *entries) {
    for (; entries && entries->name; entries++) {
        if (!entries->help)
            continue;
        const char letter[] = {'-', entries->letter, ',', '\0'};
        table_add_row(table);
        table_printf(table, "%3s --%s %s", entries->letter ? letter : "", entries->name, entries->value ?: "");
        table_add(table, entries->help);
    }
}

void syntax_add_help(struct buffer *out, const struct syntax *syntax) {
    AUTO(table_done) struct table table = {.indent = 2};
    add_help_rows(&table, syntax->options);
    add_help_rows(&table, help_options);
    table_render(&table, out);
}
