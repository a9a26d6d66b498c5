#include "metrics/metric_file.h"

#include <fcntl.h>
#include <math.h>

#include "events/tables/json_file.h"
#include "events/tables/mapfile.h"

#define NO_FOLDER_FORMAT "%s: the folder for this CPU (%s), %s, cannot be read: %s"

enum {
    MAX_FILE_BYTES = 16 << 20
};

PRINTF_LIKE(3, 4)
static void refuse_file(struct metric_table *table, struct strings *problems, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *problem = xvasprintf(format, arguments);
    va_end(arguments);
    strings_add(problems, problem);
    strings_add(&table->file_faults, problem);
}

static struct json_object *find_member(struct json_object *entry, const char *name) {
    if (!json_object_is_type(entry, json_type_object))
        return NULL;
    json_object_object_foreach(entry, key, value) {
        if (strcasecmp(key, name) == 0)
            return value;
    }
    return NULL;
}

/* The member's text without the space round it, or NULL if it is missing or empty. */
static char *copy_text(struct json_object *entry, const char *name) {
    struct json_object *member = find_member(entry, name);
    AUTO_FREE char *copy = xstrdup(member ? json_object_get_string(member) : "");
    const char *text = text_trim(copy);
    return *text ? xstrdup(text) : NULL;
}

static int check_types(struct json_object *entry, struct error *error) {
    static const char keys[][16] = {"MetricName", "MetricExpr", "MetricGroup", "ScaleUnit", "MetricThreshold"};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        struct json_object *member = find_member(entry, keys[i]);
        if (member && (!json_object_is_type(member, json_type_string) ||
                       strlen(json_object_get_string(member)) != (size_t)json_object_get_string_len(member)))
            return error_set(error, -EINVAL, "%s must be text in quotes", keys[i]);
    }
    return 0;
}

static int check_leaf(const char *text, const struct expression_node *node, struct error *error) {
    struct nearest nearest = {.word = node->name};
    if (node->kind != NODE_CONSTANT || metric_constant_find(node->name, &nearest) >= 0)
        return 0;
    AUTO_FREE char *hint = nearest_hint(&nearest);
    AUTO_FREE char *cause = xasprintf("no such constant%s", hint);
    return expression_fault(text, node->offset - 1, cause, error);
}

static int parse_expression(const char *key, const char *text, struct expression *ret, struct error *error) {
    int r = expression_parse(text, ret, error);
    for (size_t i = 0; r >= 0 && i < ret->n_nodes; i++)
        r = check_leaf(text, &ret->nodes[i], error);
    return r < 0 ? error_set(error, r, "%s, %s", key, error->message) : 0;
}

static int parse_scale(struct metric_definition *metric, const char *written, struct error *error) {
    AUTO_FREE char *text = xstrdup(written);
    char *unit = NULL;
    metric->scale = strtod(text, &unit);
    if (unit == text || *unit == ',' || !isfinite(metric->scale) || metric->scale == 0)
        return error_set(error, -EINVAL, "ScaleUnit '%s' must be a factor and then a unit, such as 100%% or 0.5MB/s",
                         text);
    unit = text_trim(unit);
    metric->unit = *unit ? xstrdup(unit) : NULL;
    return 0;
}

static int parse_fields(struct metric_definition *metric, const char *scale, struct error *error) {
    if (!metric->text)
        return error_set(error, -EINVAL, "it has no MetricExpr");
    int r = parse_expression("MetricExpr", metric->text, &metric->expression, error);
    if (r >= 0 && metric->threshold_text)
        r = parse_expression("MetricThreshold", metric->threshold_text, &metric->threshold, error);
    return r >= 0 && scale ? parse_scale(metric, scale, error) : r;
}

static struct metric_definition *append_written(struct metric_table *table, const char *path,
                                                const struct written_metric *written) {
    struct metric_definition *metric = metric_table_append(table);
    metric->file = xstrdup(path);
    metric->name = xstrdup(written->fields[METRIC_NAME]);
    metric->text = xstrdup_or_null(written->fields[METRIC_EXPRESSION]);
    metric->threshold_text = xstrdup_or_null(written->fields[METRIC_THRESHOLD]);
    metric->pmu = xstrdup_or_null(written->fields[METRIC_CORE_PMU]);
    metric->groups = xstrdup_or_null(written->fields[METRIC_GROUPS]);
    metric->constraint = xstrdup_or_null(written->fields[METRIC_CONSTRAINT]);
    metric->description = xstrdup_or_null(written->fields[METRIC_DESCRIPTION]);
    metric->long_description = xstrdup_or_null(written->fields[METRIC_LONG_DESCRIPTION]);
    return metric;
}

struct metric_definition *metric_define(struct metric_table *table, const char *path,
                                        const struct written_metric *written, struct strings *problems) {
    struct metric_definition *metric = append_written(table, path, written);
    AUTO(error_done) struct error error = {0};
    if (parse_fields(metric, written->fields[METRIC_SCALE_UNIT], &error) < 0)
        metric_refuse(metric, problems, "%s", error.message);
    return metric;
}

struct file_reader {
    struct metric_table *table;
    const char *path;
    size_t n_entries;
    enum event_values event_values; /* for the whole file */
    struct strings problems;
    struct error fault; /* for which the whole file is refused */
};

static int parse_event_values(struct json_object *entry, enum event_values *ret, struct error *error) {
    AUTO_FREE char *text = copy_text(entry, "EventValues");
    if (text && strcasecmp(text, "raw") != 0 && strcasecmp(text, "scaled") != 0)
        return error_set(error, -EINVAL, "EventValues must be \"raw\" or \"scaled\"");
    if (text)
        *ret = strcasecmp(text, "raw") == 0 ? VALUES_RAW : VALUES_SCALED;
    return 0;
}

static void parse_metric(struct file_reader *reader, struct json_object *entry) {
    AUTO_FREE char *pmu = copy_text(entry, "Unit");
    AUTO(written_metric_done)
    struct written_metric written = {{
        [METRIC_NAME] = copy_text(entry, "MetricName") ?: copy_text(entry, "ArchStdEvent"),
        [METRIC_EXPRESSION] = copy_text(entry, "MetricExpr"),
        [METRIC_THRESHOLD] = copy_text(entry, "MetricThreshold"),
        [METRIC_GROUPS] = copy_text(entry, "MetricGroup"),
        [METRIC_SCALE_UNIT] = copy_text(entry, "ScaleUnit"),
        [METRIC_CONSTRAINT] = copy_text(entry, "MetricConstraint"),
        [METRIC_DESCRIPTION] = copy_text(entry, "BriefDescription") ?: copy_text(entry, "PublicDescription"),
        [METRIC_LONG_DESCRIPTION] = copy_text(entry, "PublicDescription"),
        [METRIC_CORE_PMU] = pmu && text_after(pmu, "cpu_") ? xstrdup(pmu) : NULL,
    }};
    if (!written.fields[METRIC_NAME]) {
        strings_addf(&reader->problems, "%s: entry %zu has a MetricExpr but no MetricName", reader->path,
                     reader->n_entries);
        return;
    }

    AUTO(error_done) struct error error = {0};
    enum event_values values = VALUES_UNSTATED;
    if (check_types(entry, &error) < 0 || parse_event_values(entry, &values, &error) < 0)
        metric_refuse(append_written(reader->table, reader->path, &written), &reader->problems, "%s", error.message);
    else
        metric_define(reader->table, reader->path, &written, &reader->problems)->event_values = values;
}

static void parse_entry(void *userdata, struct json_object *entry, bool in_list) {
    struct file_reader *reader = userdata;
    AUTO_FREE char *name = copy_text(entry, "MetricName"), *text = copy_text(entry, "MetricExpr");
    AUTO(error_done) struct error error = {0};
    reader->n_entries++;
    if (!in_list && (!json_object_is_type(entry, json_type_object) || find_member(entry, "Metrics")))
        error_format(&reader->fault,
                     "%s: not in perf's format, a [list] of objects that each have a MetricName and a MetricExpr",
                     reader->path);
    else if (name || text)
        parse_metric(reader, entry);
    else if (parse_event_values(entry, &reader->event_values, &error) < 0)
        error_format(&reader->fault, "%s: entry %zu: %s", reader->path, reader->n_entries, error.message);
}

void metric_file_parse(struct metric_table *table, const char *path, const char *text, struct strings *problems) {
    struct file_reader reader = {.table = table, .path = path};
    const size_t before = table->count;
    json_file_visit(text, path, parse_entry, &reader, &reader.fault);
    if (reader.fault.message) {
        metric_table_truncate(table, before);
        refuse_file(table, problems, "%s", reader.fault.message);
    } else {
        strings_add_all(problems, &reader.problems);
    }
    for (size_t i = before; i < table->count; i++)
        table->items[i].event_values = table->items[i].event_values ?: reader.event_values;
    strings_done(&reader.problems);
    error_done(&reader.fault);
}

/* The text, inside CONTENTS, or NULL after a report. */
static char *read_text(struct metric_table *table, const struct preopened *files, const char *path,
                       struct buffer *contents, struct strings *problems) {
    AUTO_CLOSE int fd = preopened_open(files, path, O_NONBLOCK);
    AUTO(error_done) struct error error = {0};
    char *text = json_file_read(fd, path, MAX_FILE_BYTES, contents, &error);
    if (!text)
        refuse_file(table, problems, "%s", error.message);
    return text;
}

static int load_folder(struct metric_table *table, const struct preopened *files, const char *folder,
                       struct strings *problems) {
    AUTO(strings_done) struct strings names = {0};
    const int r = preopened_list(files, folder, &names);

    for (size_t i = 0; i < names.count; i++) {
        const char *suffix = strrchr(names.items[i], '.');
        if (names.items[i][0] == '.' || !suffix || strcasecmp(suffix, ".json") != 0)
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names.items[i]);
        AUTO(buffer_done) struct buffer contents = {0};
        const char *text = read_text(table, files, path, &contents, problems);
        if (text)
            metric_file_parse(table, path, text, problems);
    }
    return r;
}

void metric_files_load(struct metric_table *table, const struct preopened *files, const char *directory,
                       struct strings *problems) {
    const char *cpuid = table->cpuid;
    int r = load_folder(table, files, directory, problems);
    if (r < 0 && r != -ENOENT)
        refuse_file(table, problems, "%s: cannot be read: %s", directory, strerror(-r));

    AUTO(strings_done) struct strings names = {0};
    if (preopened_list(files, directory, &names) < 0 || !strings_contain(&names, "mapfile.csv"))
        return;
    AUTO_FREE char *path = xasprintf("%s/mapfile.csv", directory);
    AUTO(buffer_done) struct buffer contents = {0};
    char *text = read_text(table, files, path, &contents, problems);
    AUTO(strings_done) struct strings bad_rows = {0};
    const char *picked = text ? mapfile_pick(text, path, cpuid, &bad_rows) : NULL;
    for (size_t i = 0; i < bad_rows.count; i++)
        refuse_file(table, problems, "%s", bad_rows.items[i]);
    if (!picked)
        return;

    AUTO_FREE char *folder = xasprintf("%s/%s", directory, picked);
    r = load_folder(table, files, folder, problems);
    /* A copy of perf's mapfile.csv names more folders than anyone installs. */
    if (r == -ENOENT)
        strings_addf(problems, NO_FOLDER_FORMAT, path, cpuid, folder, strerror(-r));
    else if (r < 0)
        refuse_file(table, problems, NO_FOLDER_FORMAT, path, cpuid, folder, strerror(-r));
}
