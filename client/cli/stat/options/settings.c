#include "client/cli/stat/options/settings.h"

#include <inttypes.h>
#include <langinfo.h>

#include "client/cli/child.h"
#include "client/cli/perf_link.h"
#include "client/lib/environment.h"
#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"

enum {
    MOST_DETAIL = 3,
    DEEPEST_TOPDOWN_LEVEL = 6,
    LAST_CACHE_LEVEL = 4
};

/* Of several, the first in this table counts, as in perf. */
static const struct {
    const char *option, *by;
} splits[] = {
    {"no-aggr", "cpu"},         {"per-thread", "thread"}, {"per-core", "core"},     {"per-cache", "cache"},
    {"per-cluster", "cluster"}, {"per-die", "die"},       {"per-socket", "socket"}, {"per-node", "node"},
};

static const char *const *const exclusive[] = {
    (const char *const[]){"pid", "uid", "cgroup", "for-each-cgroup", "unit", NULL},
    (const char *const[]){"tid", "uid", "cgroup", "for-each-cgroup", "unit", NULL},
    (const char *const[]){"all-user", "all-kernel", NULL},
    (const char *const[]){"cputype", "pmu-filter", NULL},
    (const char *const[]){"hybrid-merge", "no-merge", NULL},
    (const char *const[]){"field-separator", "json-output", "table", NULL},
    (const char *const[]){"field-separator", "json-output", "interval-clear", NULL},
    (const char *const[]){"output", "log-fd", "interval-clear", NULL},
};

static bool have_any(const struct arguments *arguments, const char *const *names) {
    while (*names && !arguments_have(arguments, *names))
        names++;
    return *names;
}

/* As perf judges it, to which a cgroup is no target. */
static bool asks_for_whole_cpus(const struct arguments *arguments) {
    return !have_any(arguments, (const char *const[]){"pid", "tid", "uid", NULL}) &&
           (arguments->n_operands == 0 || have_any(arguments, (const char *const[]){"all-cpus", "cpu", NULL}));
}

static int take_metrics(struct settings *settings, const struct arguments *arguments, struct error *error) {
    if (arguments_number(arguments, "td-level", 0, DEEPEST_TOPDOWN_LEVEL, &settings->topdown_level, error) < 0)
        return -EINVAL;
    arguments_collect(arguments, "metrics", ", ", &settings->metrics);
    if (arguments_have(arguments, "transaction"))
        strings_add(&settings->metrics, "transaction");
    if (settings->topdown_level > 0)
        strings_addf(&settings->metrics, "TopdownL%" PRIu64, settings->topdown_level);

    const bool topdown = arguments_have(arguments, "topdown");
    settings->topdown = topdown && settings->topdown_level == 0;
    settings->metric_only = arguments_have(arguments, "metric-only") ||
                            (topdown && called_as_perf() && !arguments_deny(arguments, "metric-only"));
    settings->metric_no_group = arguments_have(arguments, "metric-no-group");
    settings->metric_no_merge = arguments_have(arguments, "metric-no-merge");
    settings->metric_no_threshold = arguments_have(arguments, "metric-no-threshold");
    return 0;
}

static int take_events(struct settings *settings, const struct arguments *arguments, struct error *error) {
    static const char *const choices[] = {"event", "pfm-events", "null", "metrics", "topdown", "transaction", NULL};
    settings->defaults = !have_any(arguments, choices);
    settings->detail = MIN(arguments_count(arguments, "detailed"), (size_t)MOST_DETAIL);
    settings->no_inherit = arguments_have(arguments, "no-inherit");
    settings->all_user = arguments_have(arguments, "all-user");
    settings->all_kernel = arguments_have(arguments, "all-kernel");
    settings->only_pmu = arguments_value(arguments, "cputype") ?: arguments_value(arguments, "pmu-filter");
    return event_list_init(&settings->events, arguments, asks_for_whole_cpus(arguments), error);
}

static bool is_negative(const char *text) {
    uint64_t number;
    return text && *text == '-' && parse_uint(text + 1, &number) == 0 && number > 0;
}

static int take_times(struct settings *settings, const struct arguments *arguments, struct error *error) {
    const bool until_told = is_negative(arguments_value(arguments, "delay"));
    settings->repeat = 1;
    if ((!until_told && arguments_duration(arguments, "delay", NS_PER_MS, true, &settings->delay_ns, error) < 0) ||
        arguments_duration(arguments, "interval-print", NS_PER_MS, true, &settings->interval_ns, error) < 0 ||
        arguments_duration(arguments, "timeout", NS_PER_MS, true, &settings->timeout_ns, error) < 0 ||
        arguments_number(arguments, "interval-count", 0, INT_MAX, &settings->interval_count, error) < 0 ||
        arguments_number(arguments, "warmup", 0, INT_MAX, &settings->warmup, error) < 0 ||
        arguments_number(arguments, "repeat", 0, INT_MAX, &settings->repeat, error) < 0)
        return -EINVAL;
    settings->start_paused = until_told || settings->delay_ns > 0;
    settings->controlled = arguments_have(arguments, "control");
    settings->table = arguments_have(arguments, "table");
    settings->interval_clear = arguments_have(arguments, "interval-clear");
    settings->summary = arguments_have(arguments, "summary");
    settings->summary_column = settings->summary && !arguments_have(arguments, "no-csv-summary");

    const bool intervals = settings->interval_ns > 0;
    if (until_told && !settings->controlled)
        return error_set(error, -EINVAL, "-D -1 needs --control, or counting would never start");
    if (intervals && settings->interval_ns < NS_PER_MS)
        return error_set(error, -EINVAL, "-I must be at least 1ms");
    if (!intervals && (settings->interval_count > 0 || settings->interval_clear))
        return error_set(error, -EINVAL, "--interval-%s needs -I", settings->interval_clear ? "clear" : "count");
    if (settings->table && settings->repeat < 2)
        return error_set(error, -EINVAL, "--table needs -r with 2 runs or more");
    if (settings->table && intervals && !settings->summary)
        return error_set(error, -EINVAL, "--table with -I needs --summary, of which it is a part");
    if (settings->repeat != 1 && !settings->command && settings->timeout_ns + settings->interval_count == 0)
        return error_set(error, -EINVAL, "-r needs a command to repeat, or --timeout or --interval-count");
    if (settings->warmup > 0 && (!settings->command || intervals))
        return error_set(error, -EINVAL, "--warmup needs a command to run, and cannot be used with -I");
    return 0;
}

static int take_split(struct settings *settings, const struct arguments *arguments, struct error *error) {
    const bool no_merge = arguments_have(arguments, "no-merge");
    for (size_t i = 0; i < ARRAY_SIZE(splits) && !settings->by; i++)
        if (arguments_have(arguments, splits[i].option))
            settings->by = splits[i].by;
    if (no_merge && !settings->by && asks_for_whole_cpus(arguments))
        settings->by = "cpu";
    /* To perf, -A and --no-merge are one option. A metric is of all its PMUs, or names one. */
    const bool implied =
        called_as_perf() && settings_split_by(settings, "cpu") && !arguments_have(arguments, "hybrid-merge");
    settings->by_pmu = (no_merge || implied) && !settings->metric_only;
    settings->by_cgroup = have_any(arguments, (const char *const[]){"cgroup", "for-each-cgroup", "unit", NULL});

    const char *level = arguments_value(arguments, "per-cache");
    if (level && ((*level != 'L' && *level != 'l') || parse_uint(level + 1, &settings->cache_level) < 0 ||
                  settings->cache_level < 1 || settings->cache_level > LAST_CACHE_LEVEL))
        return error_set(error, -EINVAL, "--per-cache takes a level from L1 to L%d, not '%s'", LAST_CACHE_LEVEL, level);
    return 0;
}

/* Scripts that parse the layout for people set LC_ALL=C to get bare digits from perf, and must get them here too. */
static void take_locale(struct settings *settings, const struct arguments *arguments) {
    /* glibc reads three files to load C.UTF-8, which is more work than all the rest of a short run. */
    const char *name = environment_value("LC_ALL") ?: environment_value("LC_NUMERIC") ?: environment_value("LANG");
    if (name && !text_after(name, "C."))
        settings->locale = newlocale(LC_NUMERIC_MASK, name, (locale_t)0);

    const bool like_c = !settings->locale || (streq(nl_langinfo_l(THOUSEP, settings->locale), "") &&
                                              streq(nl_langinfo_l(RADIXCHAR, settings->locale), "."));
    if (like_c && arguments_have(arguments, "big-num") && !called_as_perf())
        settings->grouping = GROUPING_BY_COMMAS;
    else if (!arguments_have(arguments, "no-big-num"))
        settings->grouping = GROUPING_OF_LOCALE;
}

static int take_style(struct settings *settings, const struct arguments *arguments, struct error *error) {
    const char *separator = arguments_value(arguments, "field-separator");
    if (separator && (!*separator || strpbrk(separator, "\"\n")))
        return error_set(error, -EINVAL, "-x needs a separator with no quote or line break in it, as in -x,");
    settings->separator = separator && streq(separator, "\\t") ? "\t" : separator;
    settings->style = separator ? STYLE_CSV : arguments_have(arguments, "json-output") ? STYLE_JSON : STYLE_HUMAN;
    if (settings->style == STYLE_HUMAN)
        take_locale(settings, arguments);
    settings->no_scale = arguments_have(arguments, "no-scale");
    settings->quiet = arguments_have(arguments, "quiet");
    settings->verbose = arguments_have(arguments, "verbose") && !settings->quiet;
    return 0;
}

/* Under its own name, perfcount runs a program that happens to be called so. */
static bool is_perf_subcommand(const char *word) {
    if (!streq(word, "record") && !streq(word, "report"))
        return false;
    AUTO_FREE char *path = find_program(word);
    return called_as_perf() || streq(path, word);
}

static int take_command(struct settings *settings, const struct arguments *arguments, struct error *error) {
    const char *first = arguments->operands[0];
    if (first && !arguments->ended_by_dashes && is_perf_subcommand(first))
        return error_set(error, -EINVAL,
                         "stat %s is not supported: counts are not kept in perf.data; keep them with -j -o FILE, or "
                         "put -- before a command of that name",
                         first);
    settings->command = first ? arguments->operands : NULL;
    settings->pre = arguments_value(arguments, "pre");
    settings->post = arguments_value(arguments, "post");
    return 0;
}

int settings_init(struct settings *settings, const struct arguments *arguments, struct error *error) {
    for (size_t i = 0; i < ARRAY_SIZE(exclusive); i++)
        if (arguments_exclusive(arguments, exclusive[i], error) < 0)
            return -EINVAL;

    settings->strict = arguments_have(arguments, "strict");
    settings->sync = arguments_have(arguments, "sync");
    if (take_command(settings, arguments, error) < 0 || take_events(settings, arguments, error) < 0 ||
        take_metrics(settings, arguments, error) < 0 || take_times(settings, arguments, error) < 0 ||
        take_split(settings, arguments, error) < 0)
        return -EINVAL;
    return take_style(settings, arguments, error);
}

void settings_done(struct settings *settings) {
    event_list_done(&settings->events);
    strings_done(&settings->metrics);
    if (settings->locale)
        freelocale(settings->locale);
}

bool settings_split_by(const struct settings *settings, const char *by) {
    return settings->by && streq(settings->by, by);
}

bool settings_need_daemon(const struct settings *settings, enum side side) {
    const bool unnamed = settings->defaults || settings->metrics.count > 0 || settings->topdown || settings->detail > 0;
    return event_list_has_side(&settings->events, side) || (side == SIDE_TARGET && unnamed);
}

static void add_flag(struct buffer *parameters, const char *key, bool set) {
    if (set)
        json_put_bool(parameters, key, true);
}

static void add_unnamed_events(const struct settings *settings, struct buffer *parameters) {
    if (settings->metrics.count > 0)
        json_put_strings(parameters, "metrics", settings->metrics.items, settings->metrics.count);
    if (settings->detail > 0)
        json_put_uint(parameters, "detail", settings->detail);
    add_flag(parameters, "defaults", settings->defaults);
    add_flag(parameters, "topdown", settings->topdown);
    add_flag(parameters, "metric_no_group", settings->metric_no_group);
    add_flag(parameters, "metric_no_merge", settings->metric_no_merge);
    add_flag(parameters, "metric_no_threshold", settings->metric_no_threshold);
}

void settings_add_parameters(const struct settings *settings, enum side side, struct buffer *parameters) {
    event_list_add_parameter(&settings->events, side, parameters);
    if (side == SIDE_TARGET)
        add_unnamed_events(settings, parameters);
    if (settings->no_inherit)
        json_put_bool(parameters, "inherit", false);
    if (settings_split_by(settings, "cache"))
        json_put_uint(parameters, "cache_level", settings->cache_level);
    add_flag(parameters, "by_cpu", settings->by && settings->by_cgroup);
    json_put_optional(parameters, "only_pmu", settings->only_pmu);
    add_flag(parameters, "all_user", settings->all_user);
    add_flag(parameters, "all_kernel", settings->all_kernel);
    add_flag(parameters, "paused", settings->start_paused);
    /* evlist may ask for the attrs and groups. */
    add_flag(parameters, "verbose", settings->verbose || settings->controlled);
}
