#include <fcntl.h>

#include "client/cli/command.h"
#include "client/cli/list/own_table.h"
#include "client/cli/list/perf_forms.h"
#include "client/cli/perf_link.h"
#include "client/cli/probes/list_sdt.h"
#include "client/ui/output.h"
#include "common/json_writer.h"

enum form {
    FORM_TABLE,
    FORM_REPLY,
    /* The rest are perf's. */
    FORM_TEXT,
    FORM_NAMES,
    FORM_JSON
};

struct request {
    struct strings words; /* borrowed */
    enum form form;
    struct perf_detail detail;
    bool all, deprecated;
    char *unit;
};

static void request_done(struct request *request) {
    free(request->unit);
}

/* The later of --NAME and --no-NAME counts. */
static bool is_on(const struct arguments *arguments, const char *name, bool otherwise) {
    for (size_t i = arguments->count; i-- > 0;) {
        const char *given = arguments->items[i].option->name;
        if (streq(text_after(given, "no-") ?: given, name))
            return streq(given, name);
    }
    return otherwise;
}

static enum form choose_form(const struct arguments *arguments) {
    const bool is_perf = called_as_perf();
    const bool json = is_on(arguments, "json", false);
    if ((json && is_perf) || (arguments_have(arguments, "perf-json") && is_on(arguments, "json", true)))
        return FORM_JSON;
    if (json)
        return FORM_REPLY;
    if (is_on(arguments, "raw-dump", false))
        return FORM_NAMES;
    const bool asks_for_detail = arguments_have(arguments, "desc") || arguments_have(arguments, "no-desc") ||
                                 is_on(arguments, "long-desc", false) || is_on(arguments, "details", false);
    return is_perf || asks_for_detail ? FORM_TEXT : FORM_TABLE;
}

/* --cputype takes "atom" for cpu_atom. */
static char *choose_unit(const struct arguments *arguments) {
    const char *unit = arguments_value(arguments, "unit"), *type = arguments_value(arguments, "cputype");
    if (!unit && type && (streq(type, "core") || streq(type, "atom") || streq(type, "lowpower")))
        return xasprintf("cpu_%s", type);
    return xstrdup_or_null(unit ?: type);
}

static void request_init(struct request *ret, const struct arguments *arguments) {
    *ret = (struct request){
        .words = {arguments->operands, arguments->n_operands},
        .form = choose_form(arguments),
        .detail = {.descriptions = is_on(arguments, "desc", true),
                   .long_descriptions = is_on(arguments, "long-desc", false),
                   .definitions = is_on(arguments, "details", false)},
        .all = arguments_have(arguments, "all"),
        .unit = choose_unit(arguments),
    };
    ret->deprecated = is_on(arguments, "deprecated", ret->all || ret->form == FORM_REPLY || ret->form == FORM_JSON);
}

/* An older daemon knows only `pattern` and `all`, so the others are sent only where they are needed. */
static int ask(struct invocation *invocation, const struct request *request, json_object **ret) {
    AUTO(strings_done) struct strings patterns = {0};
    if (request->form >= FORM_TEXT)
        perf_entries_add_patterns(&request->words, &patterns);
    else
        strings_add_all(&patterns, &request->words);

    AUTO(buffer_done) struct buffer parameters = {0};
    if (patterns.count == 1)
        json_put_string(&parameters, "pattern", patterns.items[0]);
    if (patterns.count > 1)
        json_put_strings(&parameters, "patterns", patterns.items, patterns.count);
    json_put_bool(&parameters, "all", request->all);
    json_put_optional(&parameters, "pmu", request->unit);
    if (request->detail.long_descriptions || request->form == FORM_JSON)
        json_put_bool(&parameters, "long_descriptions", true);
    return invocation_call(invocation, "List", &parameters, ret);
}

/* Returns how many there were. */
static size_t drop_deprecated(json_object *events) {
    const size_t count = item_count(events);
    for (size_t i = count; i-- > 0;)
        if (field_bool(item(events, i), "deprecated"))
            json_object_array_del_idx(events, i, 1);
    return count - item_count(events);
}

static void render(struct buffer *out, json_object *reply, const struct request *request) {
    if (request->form == FORM_TABLE) {
        own_table_render(out, reply);
        return;
    }
    if (request->form == FORM_REPLY) {
        output_add_json(out, reply);
        return;
    }

    AUTO(perf_entries_done) struct perf_entries entries;
    perf_entries_init(&entries, reply, &request->words, request->unit);
    if (request->form == FORM_TEXT)
        perf_forms_add_text(out, &entries, request->detail);
    else if (request->form == FORM_NAMES)
        perf_forms_add_names(out, &entries);
    else
        perf_forms_add_json(out, &entries);
}

static void tell_of_no_match(const struct request *request, size_t n_deprecated) {
    AUTO_FREE char *words = strings_join(&request->words, "' or '");
    if (n_deprecated > 0)
        output_notice("only deprecated events match '%s'; --deprecated lists them", words);
    else
        output_notice("nothing %smatches '%s'%s%s%s%s", request->all ? "" : "that you can count here ",
                      request->words.count > 0 ? words : "*", request->unit ? " on the PMU " : "", request->unit ?: "",
                      request->all ? "" : "; --all adds the rest, each with its reason",
                      strchr(words, ':') ? "; tracepoints are listed only to trusted callers" : "");
}

/* The file takes the place of standard output, by which tables choose their width. */
static int redirect_output(const char *path, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
        return error_set(error, -EIO, "cannot write to %s: %m", path);
    return 0;
}

static int run(struct invocation *invocation) {
    AUTO(request_done) struct request request;
    request_init(&request, &invocation->arguments);
    const char *path = arguments_value(&invocation->arguments, "output");
    if (request.words.count == 2 && streq(request.words.items[0], "sdt"))
        return path && redirect_output(path, &invocation->error) < 0
                   ? -EIO
                   : list_sdt(invocation, request.words.items[1],
                              request.form == FORM_REPLY || request.form == FORM_JSON);
    if (strings_contain(&request.words, "sdt"))
        return error_set(&invocation->error, -EINVAL,
                         "there is no cache of SDT probes, as perf has; list a file's with 'perfcount list sdt PATH'");

    AUTO_JSON json_object *reply = NULL;
    int r = ask(invocation, &request, &reply);
    if (r < 0 || (path && (r = redirect_output(path, &invocation->error)) < 0))
        return r;

    const size_t n_deprecated = request.deprecated ? 0 : drop_deprecated(field(reply, "events"));
    AUTO(buffer_done) struct buffer out = {0};
    render(&out, reply, &request);
    if (out.length == 0)
        tell_of_no_match(&request, n_deprecated);
    return output_flush(&out, STDOUT_FILENO, &invocation->error);
}

static const struct option_entry options[] = {
    {"all", 'a', NULL, "add what cannot be counted here, each with the reason"},
    {"deprecated", 0, NULL, "add the events that their vendor has deprecated"},
    {"unit", 0, "PMU", "only what counts on this PMU"},
    {"output", 'o', "FILE", "write to FILE"},
    JSON_OPTION,
    {"perf-json", 'j', NULL, "print JSON as perf list does"},
    {"raw-dump", 0, NULL, "print the names alone, on one line"},
    {"desc", 'd', NULL, "print as perf list does, with descriptions"},
    {"no-desc", 0, NULL, "the same without them"},
    {"long-desc", 'v', NULL, "the same with longer ones"},
    {"details", 0, NULL, "the same with encodings and formulas"},
    {"cputype", 0, "TYPE"},
    {"no-deprecated"},
    {"no-details"},
    {"no-json"},
    {"no-long-desc"},
    {"no-raw-dump"},
    {0},
};

static const struct option_entry refused[] = {
    {"debug", 0, NULL, "it is the daemon that tries the events; --all tells why each was left out"},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "list the events and metrics that can be counted here",
    .syntax = {.options = options, .refused = refused, .max_operands = ANY_NUMBER},
    .operands = "[PATTERN... | sdt PATH]",
    .description = "List the events and metrics that can be counted on this machine. A PATTERN is a\n"
                   "glob or a part of a name, a topic or a metric group; or a kind: hw, sw, cache,\n"
                   "pmu, vendor, tracepoint, metric or metricgroup. Only trusted users see tracepoints.\n"
                   "With sdt PATH, list the SDT probes in a program or library, which needs no daemon.\n",
    .examples = "  perfcount list\n"
                "  perfcount list 'sched:*'\n"
                "  perfcount list --all cache\n"
                "  perfcount list --raw-dump sw hw\n"
                "  perfcount list sdt /usr/bin/python3\n",
    .run = run,
};
