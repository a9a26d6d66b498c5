#include "client/report/settings.h"

#include <sys/stat.h>

const struct option_entry report_options[] = {
    {"input", 'i', "FILE", "read FILE (perf.data), or with - standard input"},
    {"event", 'e', "NAME", "show only this event"},
    {"by", 0, "KEYS", "a line for each function (the default), file, thread or process"},
    {"total", 0, NULL, "show each line's share with all that it called, and sort by that"},
    {"limit", 0, "N", "show only the first N lines of each event"},
    {"json", 0, NULL, "print one line of JSON"},
    {"folded", 0, NULL, "print a line for each stack, for tools that draw flame graphs"},
    {"svg", 0, NULL, "print a flame graph"},
    {"debug-dir", 0, "DIR", "look for debug files here, before /usr/lib/debug"},
    {"root", 0, "DIR", "find the recorded programs below DIR"},
    {"kallsyms", 0, "FILE", "name the kernel's functions from this copy of /proc/kallsyms"},
    {"version", 'V', NULL, "show the version"},
    /* perf's names for --total, and for what happens anyway. */
    {"children"},
    {"no-children"},
    {"stdio"},
    {0},
};

const struct option_entry report_refused_options[] = {
    {"sort", 's', "KEYS", "use --by for what a line stands for, and --total for the order"},
    {"call-graph", 'g', NULL, "use --total, --folded or --svg to see the callers"},
    {"symfs", 0, "DIR", "use --root"},
    {"output", 'o', "FILE", "redirect standard output"},
    {0},
};

static const struct {
    const char *name;
    unsigned bit;
} keys[] = {{"function", BY_FUNCTION}, {"file", BY_FILE}, {"thread", BY_THREAD}, {"process", BY_PROCESS}};

static int parse_keys(const struct arguments *arguments, unsigned *ret, struct error *error) {
    AUTO(strings_done) struct strings words = {0};
    arguments_collect(arguments, "by", ", ", &words);
    unsigned by = 0;
    for (size_t i = 0; i < words.count; i++) {
        size_t k = 0;
        while (k < ARRAY_SIZE(keys) && !streq(keys[k].name, words.items[i]))
            k++;
        if (k == ARRAY_SIZE(keys))
            return error_set(error, -EINVAL, "--by takes function, file, thread or process, not '%s'", words.items[i]);
        by |= keys[k].bit;
    }
    *ret = by ?: BY_FUNCTION;
    return 0;
}

static int check_folder(const char *option, const char *path, struct error *error) {
    struct stat status;
    if (stat(path, &status) < 0)
        return error_set(error, -EINVAL, "--%s: cannot use %s: %m", option, path);
    return S_ISDIR(status.st_mode) ? 0 : error_set(error, -EINVAL, "--%s: %s is not a folder", option, path);
}

static int parse_paths(const struct arguments *arguments, struct search_paths *paths, struct error *error) {
    paths->root = arguments_value(arguments, "root") ?: "";
    paths->kallsyms = arguments_value(arguments, "kallsyms");
    arguments_collect(arguments, "debug-dir", "", &paths->debug_folders);

    if (*paths->root && check_folder("root", paths->root, error) < 0)
        return -EINVAL;
    for (size_t i = 0; i < paths->debug_folders.count; i++)
        if (check_folder("debug-dir", paths->debug_folders.items[i], error) < 0)
            return -EINVAL;
    if (paths->kallsyms && access(paths->kallsyms, R_OK) < 0)
        return error_set(error, -EINVAL, "--kallsyms: cannot read %s: %m", paths->kallsyms);

    if (*paths->root)
        strings_addf(&paths->debug_folders, "%s/usr/lib/debug", paths->root);
    strings_add(&paths->debug_folders, "/usr/lib/debug");
    return 0;
}

int report_settings_parse(struct report_settings *settings, const struct arguments *arguments, struct error *error) {
    *settings = (struct report_settings){
        .input = arguments_value(arguments, "input") ?: arguments->operands[0] ?: "perf.data",
        .event = arguments_value(arguments, "event"),
        .format = arguments_have(arguments, "json")     ? FORMAT_JSON
                  : arguments_have(arguments, "folded") ? FORMAT_FOLDED
                  : arguments_have(arguments, "svg")    ? FORMAT_SVG
                                                        : FORMAT_TABLE,
        .by_total = arguments_have(arguments, "total") || arguments_have(arguments, "children"),
        .limit = UINT64_MAX,
    };
    struct profile_settings *profile = &settings->profile;
    if (arguments_exclusive(arguments, (const char *const[]){"json", "folded", "svg", NULL}, error) < 0 ||
        arguments_exclusive(arguments, (const char *const[]){"limit", "folded", "svg", NULL}, error) < 0 ||
        arguments_number(arguments, "limit", 1, UINT32_MAX, &settings->limit, error) < 0 ||
        parse_keys(arguments, &profile->by, error) < 0)
        return -EINVAL;
    if (arguments_have(arguments, "input") && arguments->n_operands > 0)
        return error_set(error, -EINVAL, "one recording can be read at a time: give -i or '%s'",
                         arguments->operands[0]);

    profile->wants_tree = settings->format == FORMAT_FOLDED || settings->format == FORMAT_SVG;
    profile->wants_callers = settings->format != FORMAT_TABLE || settings->by_total;
    if (profile->wants_tree && (profile->by & BY_FILE))
        return error_set(error, -EINVAL, "stacks are of functions: --by file goes with the table and with --json");
    if (settings->format == FORMAT_SVG && isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL,
                         "--svg prints a picture; send it to a file: perfcount report --svg >flame.svg");
    return parse_paths(arguments, &settings->paths, error);
}

void report_settings_done(struct report_settings *settings) {
    strings_done(&settings->paths.debug_folders);
}
