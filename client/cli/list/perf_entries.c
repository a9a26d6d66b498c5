#include "client/cli/list/perf_entries.h"

#include <fnmatch.h>

#include "client/cli/list/metric_groups.h"
#include "client/cli/stat/options/clocks.h"
#include "client/ui/format.h"

static const struct kind {
    const char *name, *other_word, *type;
    const char *pmu; /* that takes the config of its TYPE:CONFIG encodings, or NULL */
} kinds[] = {
    {"hardware", "hw", "Hardware event"},         {"software", "sw", "Software event", "software"},
    {"cache", "hwcache", "Hardware cache event"}, {"pmu", NULL, "Kernel PMU event"},
    {"vendor", "pfm", "Kernel PMU event"},        {"tracepoint", NULL, "Tracepoint event", "tracepoint"},
    {"raw", NULL, "Raw event descriptor"},        {"breakpoint", NULL, "Hardware breakpoint"},
};

static const char *const clock_descriptions[N_CLOCK_KINDS] = {
    [CLOCK_KIND_DURATION] = "Nanoseconds for which the measurement lasted",
    [CLOCK_KIND_USER] = "Nanoseconds that the command ran in user mode",
    [CLOCK_KIND_SYSTEM] = "Nanoseconds that the command ran in kernel mode",
};

static bool is_word(const char *word, const char *one, const char *other) {
    return strcasecmp(word, one) == 0 || (other && strcasecmp(word, other) == 0);
}

static bool has_word(const struct strings *words, const char *one, const char *other) {
    for (size_t i = 0; i < words->count; i++)
        if (is_word(words->items[i], one, other))
            return true;
    return false;
}

static const struct kind *find_kind(const char *word) {
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (is_word(word, kinds[i].name, kinds[i].other_word))
            return &kinds[i];
    return NULL;
}

static bool is_pattern(const char *word) {
    return !find_kind(word) && !is_word(word, "metric", "metrics") && !is_word(word, "metricgroup", "metricgroups");
}

/* As the daemon matches. NAME is NULL for any name. */
static bool some_pattern_matches(const struct strings *words, const char *name) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (is_pattern(word) &&
            (!name || (strpbrk(word, "*?[") ? fnmatch(word, name, FNM_CASEFOLD) == 0 : strcasestr(name, word) != NULL)))
            return true;
    }
    return words->count == 0;
}

void perf_entries_add_patterns(const struct strings *words, struct strings *patterns) {
    strings_add_all(patterns, words);
    if (has_word(words, "pmu", NULL))
        strings_add(patterns, "vendor");
}

char *perf_scale_unit(const json_object *entry) {
    const double scale = field(entry, "scale") ? field_number(entry, "scale") : 1;
    const char *unit = field_text(entry, "unit");
    return unit || scale != 1 ? xasprintf("%s%s", format_plain(scale).text, unit ?: "") : NULL;
}

/* An alias that needs values has those terms in its name, and scripts pass it over by their question marks. */
static char *spell_name(const char *name, const char *encoding) {
    if (!encoding || !text_ends_with(name, "/"))
        return xstrdup(name);
    AUTO(strings_done) struct strings terms = {0};
    strings_add_words(&terms, encoding, ",");
    struct buffer text = {0};
    buffer_add(&text, name, strlen(name) - 1);
    for (size_t i = 0; i < terms.count; i++)
        if (text_ends_with(terms.items[i], "=?"))
            buffer_printf(&text, ",%s", terms.items[i]);
    buffer_add_char(&text, '/');
    return buffer_take(&text);
}

static char *spell_encoding(const struct kind *kind, const char *pmu, const char *encoding) {
    if (encoding && pmu)
        return xasprintf("%s/%s/", pmu, encoding);
    if (encoding && kind->pmu && strchr(encoding, ':'))
        return xasprintf("%s/config=%#llx/", kind->pmu, strtoull(strchr(encoding, ':') + 1, NULL, 0));
    return xstrdup_or_null(encoding);
}

static void add_event(struct perf_entries *entries, const json_object *event) {
    const struct kind *kind = find_kind(field_text(event, "kind") ?: "");
    const char *name = field_text(event, "name"), *alias = item_text(field(event, "aliases"), 0);
    const char *pmu = field_text(event, "pmu"), *encoding = field_text(event, "encoding");
    if (!kind || !name)
        return;

    /* Of these two, perf takes the longer spelling for the name. */
    const bool swapped = alias && is_word(name, "cycles", "branches");
    *APPEND(entries->events, entries->n_events) =
        (struct perf_event){.fields =
                                {
                                    [PERF_UNIT] = xstrdup_or_null(pmu),
                                    [PERF_TOPIC] = xstrdup_or_null(field_text(event, "topic")),
                                    [PERF_NAME] = spell_name(swapped ? alias : name, encoding),
                                    [PERF_ALIAS] = xstrdup_or_null(swapped ? name : alias),
                                    [PERF_SCALE_UNIT] = perf_scale_unit(event),
                                    [PERF_TYPE] = xstrdup(kind->type),
                                    [PERF_DEPRECATED] = field_bool(event, "deprecated") ? xstrdup("1") : NULL,
                                    [PERF_DESCRIPTION] = xstrdup_or_null(field_text(event, "description")),
                                    [PERF_LONG_DESCRIPTION] = xstrdup_or_null(field_text(event, "long_description")),
                                    [PERF_ENCODING] = spell_encoding(kind, pmu, encoding),
                                    [PERF_REASON] = xstrdup_or_null(field_text(event, "reason")),
                                },
                            .rank = (size_t)(kind - kinds)};
}

static void add_clocks(struct perf_entries *entries, const struct strings *words) {
    const bool all = has_word(words, "software", "sw") || some_pattern_matches(words, "tool");
    for (size_t i = 0; i < N_CLOCK_KINDS; i++)
        if (all || some_pattern_matches(words, clock_names[i]))
            *APPEND(entries->events, entries->n_events) =
                (struct perf_event){.fields = {
                                        [PERF_TOPIC] = xstrdup("tool"),
                                        [PERF_NAME] = xstrdup(clock_names[i]),
                                        [PERF_TYPE] = xstrdup("Tool event"),
                                        [PERF_DESCRIPTION] = xstrdup(clock_descriptions[i]),
                                    }};
}

static int compare_text(const struct perf_event *a, const struct perf_event *b, enum perf_field which) {
    return strcmp(a->fields[which] ?: "", b->fields[which] ?: "");
}

static int compare_events(const void *a_pointer, const void *b_pointer) {
    const struct perf_event *a = a_pointer, *b = b_pointer;
    const int by_section = compare_text(a, b, PERF_TOPIC) ?: (a->rank > b->rank) - (a->rank < b->rank);
    return by_section ?: compare_text(a, b, PERF_UNIT) ?: compare_text(a, b, PERF_NAME);
}

static void select_metrics(struct perf_entries *entries, const json_object *reply, const struct strings *words) {
    const bool all_groups = has_word(words, "metricgroup", "metricgroups");
    const bool names = has_word(words, "metric", "metrics") || some_pattern_matches(words, NULL);
    if (!all_groups && !names)
        return;

    entries->metrics = field(reply, "metrics");
    entries->group_descriptions = field(reply, "metric_groups");
    entries->groups_only = !names;
    metric_groups_collect(entries->metrics, &entries->groups);
    for (size_t i = 0; i < entries->groups.count; i++)
        if (all_groups || some_pattern_matches(words, entries->groups.items[i]))
            strings_add(&entries->named_groups, entries->groups.items[i]);
}

void perf_entries_init(struct perf_entries *ret, const json_object *reply, const struct strings *words,
                       const char *unit) {
    *ret = (struct perf_entries){0};
    const json_object *events = field(reply, "events");
    for (size_t i = 0; i < item_count(events); i++)
        add_event(ret, item(events, i));
    if (!unit || fnmatch(unit, "tool", 0) == 0)
        add_clocks(ret, words);
    if (ret->n_events > 0)
        qsort(ret->events, ret->n_events, sizeof(*ret->events), compare_events);
    select_metrics(ret, reply, words);
}

void perf_entries_done(struct perf_entries *entries) {
    for (size_t i = 0; i < entries->n_events; i++)
        for (size_t k = 0; k < N_PERF_FIELDS; k++)
            free(entries->events[i].fields[k]);
    free(entries->events);
    strings_done(&entries->groups);
    strings_done(&entries->named_groups);
}
