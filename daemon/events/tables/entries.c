#include "events/tables/entries.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "common/number.h"
#include "events/tables/units.h"

enum {
    MOST_MERGED_TERMS = 64 /* as many as an event can have */
};

static const struct {
    char field[12], term[12];
} field_terms[] = {
    {"UMask", "umask"},           {"CounterMask", "cmask"},       {"Invert", "inv"},
    {"EdgeDetect", "edge"},       {"AnyThread", "any"},           {"PortMask", "ch_mask"},
    {"FCMask", "fc_mask"},        {"NodeType", "type"},           {"RdWrMask", "rdwrmask"},
    {"EnAllCores", "enallcores"}, {"EnAllSlices", "enallslices"}, {"SliceId", "sliceid"},
    {"ThreadMask", "threadmask"},
};

/* By MSRIndex, the term that takes MSRValue. */
static const struct {
    uint16_t index;
    char term[12];
} register_terms[] = {{0x1a6, "offcore_rsp"}, {0x1a7, "offcore_rsp"}, {0x3f6, "ldlat"}, {0x3f7, "frontend"}};

/* Intel gives its fixed counters codes of their own, for which the kernel wants those of the same general events. */
static const struct {
    char name[28], terms[20];
} fixed_counters[] = {
    {"inst_retired.any", "event=0xc0"},
    {"inst_retired.any_p", "event=0xc0"},
    {"cpu_clk_unhalted.thread", "event=0x3c"},
    {"cpu_clk_unhalted.core", "event=0x3c"},
    {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
    {"cpu_clk_unhalted.ref", "umask=0x3"},
};

/* An entry, and the architecture's that it takes its missing fields from. */
struct entry {
    struct json_object *own, *standard;
};

static const char *text_of(struct json_object *object, const char *key) {
    const char *text = json_object_get_string(json_object_object_get(object, key));
    return text && *text ? text : NULL;
}

static const char *field_of(const struct entry *entry, const char *key) {
    return text_of(entry->own, key) ?: text_of(entry->standard, key);
}

static char *copy_in_lower_case(const char *text) {
    char *copy = xstrdup(text);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

/* The terms of one event, or what is wrong with its fields. */
struct coder {
    struct json_object *fields;
    struct buffer terms;
    struct error defect;
};

/* The first of a list. 0 if it is missing. */
static uint64_t read_number(struct coder *coder, const char *key) {
    const char *text = text_of(coder->fields, key);
    if (!text)
        return 0;
    AUTO_FREE char *first = copy_in_lower_case(text);
    first[strcspn(first, ",")] = '\0';
    uint64_t number = 0;
    if (parse_uint(text_trim(first), &number) < 0)
        error_format(&coder->defect, "its %s, '%.40s', is not a number of up to 64 bits", key, text);
    return number;
}

static void add_text(struct coder *coder, const char *terms) {
    buffer_printf(&coder->terms, "%s%s", coder->terms.length > 0 ? "," : "", terms);
}

/* A zero is left out, since the PMU may lack the term. */
static void add_term(struct coder *coder, const char *term, uint64_t value) {
    if (value != 0)
        buffer_printf(&coder->terms, "%s%s=%#" PRIx64, coder->terms.length > 0 ? "," : "", term, value);
}

static void add_register(struct coder *coder) {
    const uint64_t index = read_number(coder, "MSRIndex"), value = read_number(coder, "MSRValue");
    for (size_t i = 0; i < ARRAY_SIZE(register_terms); i++)
        if (register_terms[i].index == index) {
            add_term(coder, register_terms[i].term, value);
            return;
        }
    if (index != 0 && value != 0)
        error_format(&coder->defect, "it needs the register %#" PRIx64 ", for which no term is known", index);
}

static void add_fields(struct coder *coder, const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(fixed_counters); i++)
        if (strcasecmp(name, fixed_counters[i].name) == 0) {
            add_text(coder, fixed_counters[i].terms);
            return;
        }

    const uint64_t extension = read_number(coder, "ExtSel");
    if (extension > UINT64_MAX >> 8)
        error_format(&coder->defect, "its ExtSel is too large");
    if (text_of(coder->fields, "ConfigCode"))
        add_term(coder, "config", read_number(coder, "ConfigCode"));
    else if (text_of(coder->fields, "EventidCode"))
        add_term(coder, "eventid", read_number(coder, "EventidCode"));
    else
        add_term(coder, "event", read_number(coder, "EventCode") | extension << 8);

    for (size_t i = 0; i < ARRAY_SIZE(field_terms); i++)
        add_term(coder, field_terms[i].term, read_number(coder, field_terms[i].field));
    add_register(coder);
    if (read_number(coder, "UMaskExt") != 0)
        error_format(&coder->defect, "it has a UMaskExt, as in Intel's own files; perf's have that in UMask");
    if (text_of(coder->fields, "Filter"))
        add_text(coder, text_of(coder->fields, "Filter"));
}

/* ENCODING is "PMU/TERMS/". Returns the PMU, or NULL. */
static char *add_encoding(struct coder *coder, const char *encoding) {
    const size_t length = strcspn(encoding, "/");
    if (!encoding[length] || !text_ends_with(encoding + length + 1, "/")) {
        error_format(&coder->defect, "its Encoding, '%.80s', is not PMU/TERMS/", encoding);
        return NULL;
    }
    AUTO_FREE char *terms = xstrndup(encoding + length + 1, strlen(encoding) - length - 2);
    for (char *rest = terms, *term; (term = strsep(&rest, ","));)
        if (*term && !text_after(term, "period="))
            add_text(coder, term);
    return xstrndup(encoding, length);
}

static bool split_term(const char *term, size_t *ret_length, uint64_t *ret_value) {
    *ret_length = strcspn(term, "=") + 1;
    return term[*ret_length - 1] && parse_uint(term + *ret_length, ret_value) == 0;
}

/* A Filter may repeat a field's term, and perf then takes the bits of both. */
static char *merge_repeats(const char *text) {
    AUTO(strings_done) struct strings terms = {0};
    AUTO(strings_done) struct strings merged = {0};
    strings_add_words(&terms, text, ",");
    for (size_t i = 0; i < terms.count; i++) {
        size_t length, same = 0;
        uint64_t value, earlier;
        const bool is_number = i < MOST_MERGED_TERMS && split_term(terms.items[i], &length, &value);
        while (is_number && same < merged.count && strncmp(merged.items[same], terms.items[i], length) != 0)
            same++;
        if (is_number && same < merged.count && split_term(merged.items[same], &length, &earlier)) {
            free(merged.items[same]);
            merged.items[same] = xasprintf("%.*s%#" PRIx64, (int)length, terms.items[i], earlier | value);
        } else {
            strings_add(&merged, terms.items[i]);
        }
    }
    return merged.count > 0 ? strings_join(&merged, ",") : xstrdup("config=0");
}

/* perf lists an event without a description as "PMU/NAME/". */
static char *copy_bare_name(const char *name) {
    const char *slash = strchr(name, '/');
    char *bare = copy_in_lower_case(slash ? slash + 1 : name);
    bare[strcspn(bare, "/")] = '\0';
    return bare;
}

static void read_scale(struct pmu_alias *alias, const char *text, struct error *defect) {
    char *unit = NULL;
    alias->scale = text ? strtod(text, &unit) : 1;
    if (!isfinite(alias->scale) || alias->scale <= 0)
        error_format(defect, "its ScaleUnit, '%.40s', is not a factor and then a unit", text ?: "");
    else if (unit && unit[strspn(unit, " ")])
        alias->unit = xstrdup(unit + strspn(unit, " "));
}

static const char *description_of(const struct entry *entry) {
    return field_of(entry, "BriefDescription") ?: field_of(entry, "PublicDescription");
}

static char *copy_long_description(const struct entry *entry) {
    const char *text = field_of(entry, "PublicDescription");
    return text && !streq(text, description_of(entry)) ? xstrdup(text) : NULL;
}

static void read_event(struct entry_reader *reader, const struct entry *entry, const char *name) {
    struct table_contents *contents = reader->contents;
    const char *encoding = text_of(entry->own, "Encoding"), *standard = text_of(entry->own, "ArchStdEvent");
    struct coder coder = {.fields = entry->standard ?: entry->own};
    AUTO_FREE char *listed_pmu = encoding ? add_encoding(&coder, encoding) : NULL;
    if (standard && !entry->standard)
        error_format(&coder.defect, "the architecture's files have no ArchStdEvent '%.80s'", standard);
    else if (!encoding)
        add_fields(&coder, name);

    struct table_event *event = APPEND(contents->events, contents->n_events);
    *event = (struct table_event){
        .alias = {.name = copy_bare_name(name),
                  .source = SOURCE_TABLES,
                  .loaded = true,
                  .per_package = streq(field_of(entry, "PerPkg") ?: "", "1"),
                  .terms = merge_repeats(buffer_text(&coder.terms))},
        .pmu = table_unit_to_pmu(listed_pmu ?: field_of(entry, "Unit")) ?: xstrdup_or_null(reader->core_pmu),
        .compat = xstrdup_or_null(field_of(entry, "Compat")),
        .topic = xstrdup_or_null(field_of(entry, "Topic") ?: reader->topic),
        .description = xstrdup_or_null(description_of(entry)),
        .long_description = copy_long_description(entry),
        .deprecated = streq(field_of(entry, "Deprecated") ?: "", "1"),
        .order = contents->n_events,
    };
    read_scale(&event->alias, field_of(entry, "ScaleUnit"), &coder.defect);
    event->alias.defect = event->defect = coder.defect.message;
    buffer_done(&coder.terms);
}

/* The first PMU here that the entry's Unit and Compat fit. */
static const struct pmu *find_pmu(const struct entry_reader *reader, const struct entry *entry) {
    AUTO_FREE char *name = table_unit_to_pmu(field_of(entry, "Unit")) ?: xstrdup_or_null(reader->core_pmu);
    PMU_FOREACH(pmu, reader->pmus)
        if (table_unit_serves(name, field_of(entry, "Compat"), pmu))
            return pmu;
    return NULL;
}

static void read_metric(struct entry_reader *reader, const struct entry *entry, const char *name) {
    const char *unit = field_of(entry, "Unit") ?: "", *groups = field_of(entry, "MetricGroup");
    const struct pmu *pmu = find_pmu(reader, entry);
    const bool names_core_type = reader->core_pmu || text_after(unit, "cpu_");
    if (!pmu && (field_of(entry, "Compat") || (names_core_type && reader->pmus->n_cores > 0)))
        return;

    /* perf lists a metric that has no group under its own name, or under No_group. */
    const bool has_groups = groups && !streq(groups, name) && !streq(groups, "No_group");
    const bool has_core_pmu = names_core_type && pmu && pmu->kind == PMU_CORE && reader->pmus->n_cores > 1;
    *APPEND(reader->contents->metrics, reader->contents->n_metrics) = (struct written_metric){{
        [METRIC_NAME] = xstrdup(name),
        [METRIC_EXPRESSION] = xstrdup_or_null(field_of(entry, "MetricExpr")),
        [METRIC_THRESHOLD] = xstrdup_or_null(field_of(entry, "MetricThreshold")),
        [METRIC_GROUPS] = has_groups ? xstrdup(groups) : NULL,
        [METRIC_SCALE_UNIT] = xstrdup_or_null(field_of(entry, "ScaleUnit")),
        [METRIC_CONSTRAINT] = xstrdup_or_null(field_of(entry, "MetricConstraint")),
        [METRIC_DESCRIPTION] = xstrdup_or_null(description_of(entry)),
        [METRIC_LONG_DESCRIPTION] = copy_long_description(entry),
        [METRIC_CORE_PMU] = has_core_pmu ? xstrdup(pmu->name) : NULL,
    }};
}

/* perf also lists the generic events, tracepoints and the forms of raw ones. */
static bool is_vendor_event(struct entry_reader *reader, struct json_object *entry) {
    const char *type = text_of(entry, "EventType"), *encoding = text_of(entry, "Encoding");
    if (!type)
        return true;
    if (!streq(type, "Kernel PMU event"))
        return false;
    reader->n_without_encoding += !encoding;
    return encoding && !strstr(encoding, "legacy-") && !text_after(encoding, "tool/");
}

void entry_read(void *userdata, struct json_object *object, bool in_list) {
    struct entry_reader *reader = userdata;
    reader->has_stray_value |= !in_list;
    reader->is_full |=
        reader->contents->n_events >= MOST_TABLE_EVENTS || reader->contents->n_metrics >= MOST_TABLE_METRICS;
    if (!in_list || reader->is_full)
        return;
    if (text_of(object, "Cpuid") && !reader->cpuid)
        reader->cpuid = xstrdup(text_of(object, "Cpuid"));

    const char *standard = text_of(object, "ArchStdEvent");
    AUTO_FREE char *key = copy_in_lower_case(standard ?: "");
    const struct entry entry = {object, json_object_object_get(reader->standard, key)};
    const char *metric = field_of(&entry, "MetricName") ?: text_of(object, "MetricExpr") ? standard : NULL;
    const char *event = field_of(&entry, "EventName") ?: metric ? NULL : standard;
    if (metric)
        read_metric(reader, &entry, metric);
    if (event && is_vendor_event(reader, object))
        read_event(reader, &entry, event);
}

void entry_read_groups(void *userdata, struct json_object *descriptions, UNUSED bool in_list) {
    struct table_contents *contents = ((struct entry_reader *)userdata)->contents;
    if (!json_object_is_type(descriptions, json_type_object))
        return;
    json_object_object_foreach(descriptions, name, description) {
        if (json_object_is_type(description, json_type_string) && contents->n_groups < MOST_TABLE_METRICS)
            *APPEND(contents->groups, contents->n_groups) =
                (struct table_group){xstrdup(name), xstrdup(json_object_get_string(description))};
    }
}

void entry_read_standard(void *userdata, struct json_object *entry, UNUSED bool in_list) {
    struct entry_reader *reader = userdata;
    const char *name = text_of(entry, "EventName") ?: text_of(entry, "MetricName");
    if (!name)
        return;
    if (!reader->standard && !(reader->standard = json_object_new_object()))
        abort();
    AUTO_FREE char *key = copy_in_lower_case(name);
    reader->is_full |= json_object_object_length(reader->standard) >= MOST_TABLE_EVENTS;
    if (!reader->is_full)
        json_object_object_add(reader->standard, key, json_object_get(entry));
}
