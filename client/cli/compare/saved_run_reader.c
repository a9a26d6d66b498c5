/* What a comparison computes with is checked strictly. What only describes the run may be absent. */
#include "client/cli/compare/saved_run_reader.h"

#include <fcntl.h>
#include <math.h>

#define HOW_TO_MAKE "make one with 'perfcount stat --save FILE'"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define JSON_SPACE " \t\r\n"

enum {
    HIGHEST_EXIT_STATUS = 255,
    /* Several times what a run within the other limits has. */
    MAX_CONTAINERS = 16 * SAVED_RUN_MAX_NAMES,
    MAX_COMMAS = 8 * SAVED_RUN_MAX_VALUES
};

DEFINE_FREEP(struct json_tokener, json_tokener_free)

struct reader {
    const char *path;
    struct error *error;
    struct saved_run *run;
};

PRINTF_LIKE(2, 3) static int refuse_file(const struct reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cause = xvasprintf(format, arguments);
    va_end(arguments);
    return error_set(reader->error, -EBADMSG, "'%s' %s", reader->path, cause);
}

#define refuse_damage(reader, format, ...)                                                                             \
    refuse_file(reader, "is damaged: " format "; save the run again", ##__VA_ARGS__)

static int check_bytes(const struct reader *reader, const char *text, size_t length) {
    if (text_after(text, "\x1f\x8b") || text_after(text, "PK\x03\x04") || text_after(text, "\x28\xb5\x2f\xfd"))
        return refuse_file(reader, "is compressed; unpack it first");
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff") ||
        (length >= 2 && (memcmp(text, "{\0", 2) == 0 || memcmp(text, "\0{", 2) == 0)))
        return refuse_file(reader, "is in UTF-16 or UTF-32; save it as UTF-8");
    if (text_after(text, "version https://git-lfs"))
        return refuse_file(reader, "is a Git LFS pointer; fetch the file with 'git lfs pull'");
    if (length > SAVED_RUN_MAX_BYTES)
        return refuse_file(reader, "is larger than %d MiB, which is the limit for a saved run",
                           SAVED_RUN_MAX_BYTES >> 20);
    if (strlen(text) < length)
        return refuse_file(reader, "is not a saved run, as it holds NUL bytes; " HOW_TO_MAKE);
    return 0;
}

/* json-c takes some hundred bytes for each "{}", so the limit on the file's size is none on memory. */
static bool has_too_many_parts(const char *text) {
    size_t containers = 0, commas = 0;
    for (; *text; text++) {
        containers += *text == '{' || *text == '[';
        commas += *text == ',';
    }
    return containers > MAX_CONTAINERS || commas > MAX_COMMAS;
}

static size_t line_at(const char *text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && text[i]; i++)
        line += text[i] == '\n';
    return line;
}

static int parse_json(const struct reader *reader, const char *text, json_object **ret) {
    const char first = text[strspn(text, JSON_SPACE)];
    if (first == '\0')
        return refuse_file(reader, "is empty, and so not a saved run; " HOW_TO_MAKE);
    if (first != '{')
        return refuse_file(reader, "is not a saved run, as it is not a JSON object; " HOW_TO_MAKE);
    if (has_too_many_parts(text))
        return refuse_file(reader, "is not a saved run, as it has more than %d brackets or %d commas", MAX_CONTAINERS,
                           MAX_COMMAS);

    AUTO(json_tokener_freep) struct json_tokener *tokener = json_tokener_new();
    AUTO_JSON json_object *root = json_tokener_parse_ex(tokener, text, (int)strlen(text));
    const enum json_tokener_error problem = json_tokener_get_error(tokener);
    const size_t end = json_tokener_get_parse_end(tokener);
    if (problem == json_tokener_continue)
        return refuse_file(reader, "is cut short; copy it again, or save the run again");
    if (problem != json_tokener_success)
        return refuse_file(reader, "is not valid JSON: line %zu: %s; save the run again", line_at(text, end),
                           json_tokener_error_desc(problem));
    if (!field_is(root, "format", SAVED_RUN_FORMAT))
        return refuse_file(reader, "is not a saved run, but JSON of another kind; " HOW_TO_MAKE);
    if (text[end + strspn(text + end, JSON_SPACE)] != '\0')
        return refuse_file(reader, "goes on after the saved run, in line %zu; keep one run in a file",
                           line_at(text, end));
    *ret = TAKE(root);
    return 0;
}

static bool is_whole_between(double number, double lowest, double highest) {
    return number >= lowest && number <= highest && number == (double)(int64_t)number;
}

/* A tool that has rewritten the file may have made 1.0 of 1. */
static int64_t whole_or_zero(const json_object *root, const char *key) {
    const double number = field_number(root, key);
    return is_whole_between(number, 0, 0x1p53) ? (int64_t)number : 0;
}

static int check_version(const struct reader *reader, const json_object *root) {
    const double version = field_number(root, "version");
    if (version > SAVED_RUN_VERSION)
        return refuse_file(reader,
                           "is a saved run of version %g, and this perfcount reads none newer than %d; "
                           "upgrade perfcount, or save the run again with this one",
                           version, SAVED_RUN_VERSION);
    if (!is_whole_between(version, 1, SAVED_RUN_VERSION))
        return refuse_damage(reader, "\"version\" is not a whole number from 1 up");
    return 0;
}

static int read_words(const struct reader *reader, const json_object *root, const char *key, struct strings *words) {
    const json_object *list = field(root, key);
    for (size_t i = 0; item_text(list, i); i++)
        strings_add(words, item_text(list, i));
    if (list && (!json_object_is_type(list, json_type_array) || words->count < item_count(list)))
        return refuse_damage(reader, "\"%s\" is not a list of strings", key);
    return 0;
}

static int read_exit_statuses(const struct reader *reader, const json_object *list) {
    struct saved_run *run = reader->run;
    if (item_count(list) == 0)
        return refuse_damage(reader, "\"exit_status\" lists no repetition");
    if (item_count(list) > SAVED_RUN_MAX_REPETITIONS)
        return refuse_file(reader, "has more than %d repetitions, which is the limit", SAVED_RUN_MAX_REPETITIONS);
    for (size_t i = 0; i < item_count(list); i++) {
        if (!is_whole_between(item_number(list, i), 0, HIGHEST_EXIT_STATUS))
            return refuse_damage(reader, "repetition %zu has no exit status from 0 to %d", i + 1, HIGHEST_EXIT_STATUS);
        *APPEND(run->exit_statuses, run->n_repetitions) = (int)item_number(list, i);
    }
    return 0;
}

/* json-c takes NaN and Infinity, and puts the nearest integer that it has in place of one that is too long. */
static bool is_true_number(json_object *number) {
    if (json_object_is_type(number, json_type_int))
        return json_object_get_int64(number) != INT64_MIN && json_object_get_uint64(number) != UINT64_MAX;
    return isfinite(number_of(number));
}

static int read_series(const struct reader *reader, enum saved_kind kind, struct member member) {
    struct saved_run *run = reader->run;
    const json_object *values = field(member.value, "value"), *states = field(member.value, "state");
    if (item_count(values) != run->n_repetitions || item_count(states) != run->n_repetitions)
        return refuse_damage(reader, "'%s' has not one value and one state for each of %zu repetitions", member.key,
                             run->n_repetitions);

    struct saved_series *series = APPEND(run->series, run->n_series);
    *series = (struct saved_series){
        .kind = kind,
        .name = xstrdup(member.key),
        .unit = xstrdup(field_text(member.value, "unit") ?: ""),
        .reason = xstrdup_or_null(field_text(member.value, "reason")),
    };
    for (size_t i = 0; i < run->n_repetitions; i++) {
        const enum saved_state state = saved_state_from_name(item_text(states, i));
        if (state == N_SAVED_STATES)
            return refuse_damage(reader, "'%s' has an unknown state in repetition %zu", member.key, i + 1);
        if (state <= SAVED_PARTIAL && !is_true_number(item(values, i)))
            return refuse_damage(reader, "'%s' is %s in repetition %zu, but its value is not a number in range",
                                 member.key, saved_state_names[state], i + 1);
        *APPEND(series->values, series->count) = (struct saved_value){
            .state = state,
            .value = state <= SAVED_PARTIAL ? item_number(values, i) : (double)NAN,
            .running = item_number(field(member.value, "running"), i),
        };
    }
    return 0;
}

static int read_all_series(const struct reader *reader, const json_object *root) {
    for (enum saved_kind kind = 0; kind < N_SAVED_KINDS; kind++) {
        const json_object *members = field_object(root, saved_kind_keys[kind]);
        const size_t n_names = reader->run->n_series + member_count(members);
        if (!members)
            return refuse_damage(reader, "it has no object \"%s\"", saved_kind_keys[kind]);
        if (n_names > SAVED_RUN_MAX_NAMES || n_names * reader->run->n_repetitions > SAVED_RUN_MAX_VALUES)
            return refuse_file(reader, "has more than %d events and metrics, or %d values, which are the limits",
                               SAVED_RUN_MAX_NAMES, SAVED_RUN_MAX_VALUES);
        MEMBER_FOREACH(member, members)
            if (read_series(reader, kind, member) < 0)
                return -EBADMSG;
    }
    return 0;
}

int saved_run_parse(struct buffer *contents, const char *path, struct saved_run *ret, struct error *error) {
    AUTO(saved_run_done) struct saved_run run = {0};
    const struct reader reader = {path, error, &run};
    const char *text = buffer_text(contents);
    AUTO_JSON json_object *root = NULL;
    if (check_bytes(&reader, text, contents->length) < 0 ||
        parse_json(&reader, text_after(text, BYTE_ORDER_MARK) ?: text, &root) < 0 || check_version(&reader, root) < 0 ||
        read_words(&reader, root, "command", &run.command) < 0 ||
        read_words(&reader, root, "options", &run.options) < 0 ||
        read_exit_statuses(&reader, field(root, "exit_status")) < 0 || read_all_series(&reader, root) < 0)
        return -EBADMSG;

    run.start_ms = whole_or_zero(root, "start_ms");
    run.warmup = (uint64_t)whole_or_zero(root, "warmup");
    run.host = json_object_get(field_object(root, "host"));
    run.caller = json_object_get(field_object(root, "caller"));
    *ret = run;
    run = (struct saved_run){0};
    return 0;
}

int saved_run_load(const char *path, struct saved_run *ret, struct error *error) {
    AUTO_CLOSE int fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    AUTO(buffer_done) struct buffer contents = {0};
    const int r = fd < 0 ? -errno : buffer_read_all(&contents, fd, SAVED_RUN_MAX_BYTES);
    if (r < 0 && r != -EFBIG)
        return error_set(error, -EBADMSG, "cannot read '%s': %s%s", path, strerror(-r),
                         r == -ENOENT ? "; " HOW_TO_MAKE : "");
    return saved_run_parse(&contents, path, ret, error);
}
