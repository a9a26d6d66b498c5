/*
 * The syntax is systemd's: sections, Key=value, and comments on lines of their own. inih does not fit it: as most
 * distributions build it, it cuts lines at 200 bytes and values at a semicolon, and tells no handler its line number.
 */
#include "policy/config/config_file.h"

#include "policy/config/config_keys.h"
#include "policy/config/config_list.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define UNREADABLE_FORMAT "%s: cannot be read by uid %u: %s"

enum {
    LARGEST_FILE = 1 << 20,
    LONGEST_SET_NAME = 63,
    MOST_PROBLEMS = 50
};

struct parser {
    struct config *config;
    enum {
        BEFORE_SECTIONS,
        IN_DAEMON,
        IN_SET,
        IN_BAD_SECTION
    } section;
    struct set_config *set;
    const char *origin;
    struct error error;
};

static int enter_section(struct parser *parser, char *line) {
    parser->section = IN_BAD_SECTION;
    parser->set = NULL;
    char *end = strchr(line, ']');
    if (!end || !strchr("#;", *text_trim(end + 1)))
        return error_set(&parser->error, -EINVAL, "a section's header is [Daemon] or [Set NAME], alone on its line");
    *end = '\0';

    AUTO(strings_done) struct strings words = {0};
    strings_add_words(&words, line + 1, " \t\"");
    const char *kind = words.count > 0 ? words.items[0] : "";
    if (strcasecmp(kind, "Daemon") == 0 && words.count == 1) {
        parser->section = IN_DAEMON;
        return 0;
    }
    if (strcasecmp(kind, "Set") != 0) {
        struct nearest nearest = {.word = kind};
        nearest_offer(&nearest, "Daemon");
        nearest_offer(&nearest, "Set");
        AUTO_FREE char *hint = nearest_hint(&nearest);
        return error_set(&parser->error, -EINVAL, "unknown section [%s], which is neither [Daemon] nor [Set NAME]%s",
                         line + 1, hint);
    }

    const char *name = words.count == 2 ? words.items[1] : "";
    if (strchr("-.", *name) || name[strspn(name, NAME_CHARACTERS)] != '\0' || strlen(name) > LONGEST_SET_NAME)
        return error_set(&parser->error, -EINVAL,
                         "[%s] needs one name of up to %d letters, digits, '_', '-' and '.', as in [Set scheduler]",
                         line + 1, LONGEST_SET_NAME);
    parser->section = IN_SET;
    parser->set = config_set(parser->config, name);
    if (!parser->set->origin)
        parser->set->origin = xstrdup(parser->origin);
    return 0;
}

static char *unquote(char *value) {
    const size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", value[0]) || strchr(value + 1, value[0]) != value + length - 1)
        return value;
    value[length - 1] = '\0';
    return text_trim(value + 1);
}

static int parse_line(struct parser *parser, char *line) {
    if (strchr("#;", *line))
        return 0;
    if (*line == '[')
        return enter_section(parser, line);

    char *equals = strchr(line, '=');
    if (!equals)
        return error_set(&parser->error, -EINVAL, "this is neither Key=value, a [section] nor a comment");
    *equals = '\0';
    const char *key = text_trim(line), *value = unquote(text_trim(equals + 1));
    if (parser->section == BEFORE_SECTIONS)
        return error_set(&parser->error, -EINVAL, "%s= stands before any section; put [Daemon] or [Set NAME] above it",
                         key);
    if (parser->section == IN_BAD_SECTION)
        return 0;
    const int r = config_assign(parser->config, parser->set, key, value, parser->origin, &parser->error);
    if (r < 0 && (strstr(value, " #") || strstr(value, " ;")) && !strstr(parser->error.message, COMMENT_NEEDS_A_LINE))
        error_format(&parser->error, "%s; " COMMENT_NEEDS_A_LINE, parser->error.message);
    return r;
}

void config_parse(struct config *config, const char *file, const char *text, size_t length, struct strings *problems) {
    if (memchr(text, '\0', length)) {
        strings_addf(problems, "%s:1: the file holds NUL bytes; save it as UTF-8, not UTF-16", file);
        return;
    }

    AUTO_FREE char *copy = text_plain_spaces(xstrndup(text, length));
    struct parser parser = {.config = config};
    char *rest = copy + (text_after(copy, "\xef\xbb\xbf") ? 3 : 0);
    for (unsigned number = 1; *rest && problems->count < MOST_PROBLEMS; number++) {
        char *line = rest;
        rest += strcspn(rest, "\r\n");
        const size_t ending = text_after(rest, "\r\n") ? 2 : *rest != '\0';
        *rest = '\0';
        rest += ending;

        AUTO_FREE char *origin = xasprintf("%s:%u", file, number);
        parser.origin = origin;
        if (parse_line(&parser, text_trim(line)) < 0)
            strings_addf(problems, "%s: %s", origin, parser.error.message);
        error_done(&parser.error);
    }
}

static void read_file(struct config *config, const struct preopened *files, const char *path, bool required,
                      struct strings *problems) {
    AUTO_CLOSE int fd = preopened_open(files, path, 0);
    if (fd == -ENOENT && !required)
        return;
    AUTO(buffer_done) struct buffer text = {0};
    const int r = fd < 0 ? fd : buffer_read_all(&text, fd, LARGEST_FILE);
    if (r == 0)
        config_parse(config, path, buffer_text(&text), text.length, problems);
    else
        strings_addf(problems, UNREADABLE_FORMAT, path, geteuid(), strerror(-r));
}

void config_read(struct config *config, const struct preopened *files, const char *path, bool required,
                 struct strings *problems) {
    read_file(config, files, path, required, problems);

    AUTO_FREE char *folder = xasprintf("%s.d", path);
    AUTO(strings_done) struct strings names = {0};
    const int r = preopened_list(files, folder, &names);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR)
        strings_addf(problems, UNREADABLE_FORMAT, folder, geteuid(), strerror(-r));

    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *drop_in = xasprintf("%s/%s", folder, names.items[i]);
        if (names.items[i][0] != '.' && text_ends_with(drop_in, ".conf"))
            read_file(config, files, drop_in, true, problems);
    }
}
