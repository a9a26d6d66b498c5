#include "client/cli/stat/output/report.h"

#include <math.h>

#include "client/ui/base_unit.h"
#include "common/number.h"

/* The readings of one moment on their way into a report. */
struct source {
    struct report *report;
    const struct settings *settings;
    const struct target *target;
    const struct readings *readings;
    const double *clocks_ns;
    struct entries entries;
};

/* Where one line's numbers are. */
struct cell {
    const json_object *reading;
    /* An index among the reading's parts, or WHOLE. */
    size_t part;
    const char *part_name, *cgroup;
};

/* Welford's method, which loses nothing to large counts that differ little. */
static void series_add(struct series *series, double value) {
    if (isnan(value))
        return;
    const double step = value - series->mean;
    series->mean += step / (double)++series->count;
    series->squares += step * (value - series->mean);
}

double series_error(const struct series *series) {
    const double count = (double)series->count;
    /* The builtin is inlined even in a build without optimisation: see client/meson.build. */
    return count < 2 || !(series->squares > 0) ? 0 : __builtin_sqrt(series->squares / (count - 1) / count);
}

/* The first reading only appends. Later ones bring the same lines in the same order, unless the parts changed. */
static struct line *find_line(struct report *report, const struct cell *cell, const char *key) {
    if (report->clocks[CLOCK_KIND_DURATION].count > 0)
        for (size_t i = 0; i < report->count; i++) {
            struct line *line = &report->lines[report->cursor++ % report->count];
            if (streq(line->key, key) && streq(line->part, cell->part_name) && streq(line->cgroup, cell->cgroup))
                return line;
        }
    struct line *line = APPEND(report->lines, report->count);
    *line = (struct line){.part = xstrdup(cell->part_name),
                          .cgroup = xstrdup(cell->cgroup),
                          .key = xstrdup(key),
                          .cpus = json_object_get_int64(item(field(cell->reading, "part_cpus"), cell->part))};
    return line;
}

static size_t shadow_index(const struct line *line, const char *key) {
    size_t i = 0;
    while (i < line->n_shadows && !streq(line->shadows[i].key, key))
        i++;
    return i;
}

const struct shadow *line_find_shadow(const struct line *line, const char *key) {
    const size_t i = shadow_index(line, key);
    return i < line->n_shadows ? &line->shadows[i] : NULL;
}

static struct shadow *name_shadow(struct line *line, const char *key, const char *label) {
    const size_t i = shadow_index(line, key);
    if (i == line->n_shadows)
        *APPEND(line->shadows, line->n_shadows) =
            (struct shadow){.key = xstrdup(key), .label = xstrdup(label), .rate = !*key};
    return &line->shadows[i];
}

static void add_shadow(struct line *line, const char *key, const char *label, double value) {
    if (isfinite(value))
        series_add(&name_shadow(line, key, label)->value, value);
}

static bool was_paused_throughout(const json_object *reading) {
    return field_number(reading, "window_ns") == 0;
}

/* perf shows CPU time in milliseconds. */
static struct value as_perf_shows(struct value value) {
    if (event_is_cpu_time(value.name)) {
        value.scale = 1.0 / NS_PER_MS;
        value.unit = "msec";
    }
    return value;
}

static double cpu_seconds(const struct cell *cell) {
    MEMBER_FOREACH(event, field(cell->reading, "events"))
        if (event_is_cpu_time(event.key))
            return number_of(value_of_event(cell->reading, event, cell->part).number) / NS_PER_S;
    return NAN;
}

/* A built-in metric's unit is a phrase that says what it is. */
static char *label_metric(const struct value *metric, bool asked) {
    if (!*metric->unit)
        return xstrdup(metric->name);
    if (streq(metric->unit, "%"))
        return xasprintf("%% %s", metric->name);
    return asked ? xasprintf("%s (%s)", metric->unit, metric->name) : xstrdup(metric->unit);
}

/* Events give more metrics than were asked for. Those would shift columns, or show other levels of top-down. */
static bool is_unwanted(const struct settings *settings, struct member metric) {
    if (field_bool(metric.value, "asked"))
        return false;
    if (text_after(metric.key, "topdown_"))
        return settings->topdown_level > 0;
    return settings->metric_only && settings->metrics.count > 0;
}

static void add_metric(const struct source *source, struct line *line, const struct cell *cell, struct member metric) {
    const bool asked = field_bool(metric.value, "asked"), columns = source->settings->metric_only;
    const struct value value = value_of_metric(cell->reading, metric, cell->part);
    if (is_unwanted(source->settings, metric) || (!asked && streq(value.state, "unsupported")))
        return;

    /* Columns that differ only in their modes or PMUs need their names to tell them apart. */
    AUTO_FREE char *label = label_metric(&value, asked || (columns && strchr(metric.key, ':')));
    /* This one must agree with the elapsed time below it, which for a command is not the daemon's window. */
    const bool stretched = source->target->kind == TARGET_COMMAND && streq(metric.key, "cpus_utilized");
    const double stretch = stretched ? (double)value.window_ns / source->clocks_ns[CLOCK_KIND_DURATION] : 1;
    add_shadow(line, metric.key, label, value_in_unit(&value) * stretch);
    if (columns)
        name_shadow(&source->report->columns, metric.key, label);
}

/* A metric goes on the line of its event, or on the one that LEADS. */
static void add_metrics(const struct source *source, struct line *line, const struct cell *cell, const char *key,
                        bool leads) {
    MEMBER_FOREACH(metric, field(cell->reading, "metrics")) {
        const char *home = key ? field_text(metric.value, "event") : NULL;
        if (home && field(field(cell->reading, "events"), home) ? streq(home, key) : leads)
            add_metric(source, line, cell, metric);
    }
}

static struct line *find_event_line(const struct source *source, const struct entry *entry, const struct cell *cell,
                                    const struct value *value) {
    AUTO_FREE char *key = entry->pmu ? xasprintf("%s [%s]", entry->event.key, entry->pmu) : NULL;
    struct line *line = find_line(source->report, cell, key ?: entry->event.key);
    if (line->name)
        return line;
    AUTO_FREE char *name = event_shown_name(field(cell->reading, "events"), entry->event.key);
    line->name = entry->pmu ? xasprintf("%s [%s]", name, entry->pmu) : TAKE(name);
    line->unit = xstrdup(value->unit);
    line->unsupported = streq(value->state, "unsupported");
    line->fractional = value->scale != (double)(int64_t)value->scale;
    return line;
}

static void add_event(const struct source *source, const struct entry *entry, const struct cell *cell) {
    const struct value value = as_perf_shows(value_of_event(cell->reading, entry->event, cell->part));
    const json_object *states = field(field(entry->event.value, "parts"), "state");
    if (cell->part != WHOLE && states && !item(states, cell->part) && !value_is_lacking(&value))
        return;

    struct line *line = find_event_line(source, entry, cell, &value);
    const json_object *count = source->settings->no_scale && value.number ? value.raw : value.number;
    const double counted = number_of(was_paused_throughout(cell->reading) ? NULL : count);
    const double enabled = number_of(value.enabled_ns), running = number_of(value.running_ns);
    const double coverage = streq(value.state, "partial") ? value.coverage : 1;
    series_add(&line->value, counted * value.scale);
    series_add(&line->running_ns, running);
    series_add(&line->share, MIN(enabled > 0 ? running / enabled : 1, coverage));

    add_metrics(source, line, cell, entry->event.key, entry->leads);
    if (!*value.unit && value.kind == VALUE_COUNT && (line->n_shadows == 0 || line->shadows[0].rate))
        add_shadow(line, "", "/sec", counted * value.scale / cpu_seconds(cell));
}

static struct line *add_clock(const struct source *source, enum clock_kind kind, const char *name,
                              const struct cell *cell) {
    const double ns = source->clocks_ns[kind];
    struct line *line = find_line(source->report, cell, name);
    if (!line->name) {
        line->name = xstrdup(name);
        line->unit = xstrdup("ns");
        line->cpus = 1;
    }
    series_add(&line->value, ns);
    series_add(&line->running_ns, ns);
    series_add(&line->share, 1);
    if (isnan(ns)) {
        footnotes_add(&source->report->footnotes, name, "not counted: it is known only for the whole run of a command",
                      false);
        source->report->flawed = true;
    }
    return line;
}

/* Metrics stand on their events' lines, and only the layout for people has the elapsed time below. Where there is no
 * other line, that time gets one. */
static void add_lone_line(const struct source *source) {
    const struct settings *settings = source->settings;
    const bool has_metrics = settings->metrics.count > 0;
    if (!has_metrics && settings->style == STYLE_HUMAN && settings->interval_ns == 0)
        return;
    const struct cell cell = {readings_first(source->readings), WHOLE, "", ""};
    struct line *line = add_clock(source, CLOCK_KIND_DURATION, clock_names[CLOCK_KIND_DURATION], &cell);
    add_metrics(source, line, &cell, NULL, true);
}

/* The parts that lines are split into, such as CPUs; NULL if there is no such split. */
static const json_object *parts_of(const struct source *source, const json_object *reading) {
    const json_object *parts = source->settings->by ? field(reading, "parts") : NULL;
    return item_count(parts) > 0 ? parts : NULL;
}

/* PART is an index into parts_of() the entry's reading, if it has any. */
static void add_cell(const struct source *source, const struct entry *entry, size_t part) {
    const struct pane *pane = &entry->pane;
    const json_object *parts = parts_of(source, entry->clock ? readings_first(source->readings) : pane->reading);
    const struct cell cell = {pane->reading, parts ? part : pane->part, item_text(parts, part) ?: "", pane->cgroup};
    if (source->settings->metric_only) {
        if (entry->leads)
            add_metrics(source, find_line(source->report, &cell, ""), &cell, NULL, true);
    } else if (entry->clock) {
        add_clock(source, entry->clock->clock, entry->clock->clock_name, &cell);
    } else {
        add_event(source, entry, &cell);
    }
}

static void add_entry_by_entry(const struct source *source) {
    for (size_t i = 0; i < source->entries.count; i++) {
        const struct entry *entry = &source->entries.items[i];
        for (size_t part = 0; part < MAX(item_count(parts_of(source, entry->pane.reading)), 1); part++)
            add_cell(source, entry, part);
    }
}

/* An entry that has no parts, as a clock has not, is shown with the first. */
static void add_part_by_part(const struct source *source) {
    AUTO(strings_done) struct strings names = {0};
    for (enum side side = 0; side < N_SIDES; side++) {
        const json_object *parts = parts_of(source, readings_of_side(source->readings, side));
        for (size_t i = 0; i < item_count(parts); i++)
            if (!strings_contain(&names, item_text(parts, i) ?: ""))
                strings_add(&names, item_text(parts, i) ?: "");
    }

    for (size_t n = 0; n < MAX(names.count, 1); n++)
        for (size_t i = 0; i < source->entries.count; i++) {
            const struct entry *entry = &source->entries.items[i];
            const json_object *parts = parts_of(source, entry->pane.reading);
            if (!parts && n == 0)
                add_cell(source, entry, 0);
            for (size_t step = 0, count = item_count(parts); n < names.count && step < count; step++)
                if (streq(item_text(parts, (n + step) % count) ?: "", names.items[n])) {
                    add_cell(source, entry, (n + step) % count);
                    break;
                }
        }
}

static void add_footnotes(const struct source *source, const json_object *reading) {
    struct report *report = source->report;
    MEMBER_FOREACH(event, field(reading, "events")) {
        const struct value value = value_of_event(reading, event, WHOLE);
        report->flawed |= !streq(value.state, "counted");
        /* The running percentage already shows an estimate for what it is. */
        if (!streq(value.state, "scaled") && (value.reason || !streq(value.state, "not_counted")))
            footnotes_add_value(&report->footnotes, &value);
    }
    MEMBER_FOREACH(metric, field(reading, "metrics")) {
        const struct value value = value_of_metric(reading, metric, WHOLE);
        const bool asked = field_bool(metric.value, "asked");
        if (asked || value.pmus)
            footnotes_add_value(&report->footnotes, &value);
        report->flawed |= asked && !value.number;
    }
    if (was_paused_throughout(reading) && source->settings->interval_ns == 0) {
        footnotes_add(&report->footnotes, NULL, "nothing was counted, as -D or --control never let the counting start",
                      false);
        report->flawed = true;
    }
    report->flawed |= *(field_text(reading, "omitted_cpus") ?: "") != '\0';
    footnotes_add_extent(&report->footnotes, reading);
}

void report_add(struct report *report, const struct settings *settings, const struct target *target,
                const struct readings *readings, const double clocks_ns[N_CLOCK_KINDS]) {
    struct source source = {report, settings, target, readings, clocks_ns, entries_of(settings, target, readings)};

    report->cursor = 0;
    if (source.entries.count == 0)
        add_lone_line(&source);
    /* perf keeps an event's CPUs or threads together, but a core's or a socket's events. */
    else if (settings_split_by(settings, "cpu") || settings_split_by(settings, "thread"))
        add_entry_by_entry(&source);
    else
        add_part_by_part(&source);
    entries_done(&source.entries);

    for (enum side side = 0; side < N_SIDES; side++)
        add_footnotes(&source, readings_of_side(readings, side));
    if (settings->metric_only && report->columns.n_shadows == 0)
        footnotes_add(&report->footnotes, NULL, "these events give no metric here; ask for one with -M", true);
    size_t n_runs = report->clocks[CLOCK_KIND_DURATION].count;
    if (settings->table)
        *APPEND(report->elapsed_ns, n_runs) = clocks_ns[CLOCK_KIND_DURATION];
    for (enum clock_kind kind = 0; kind < N_CLOCK_KINDS; kind++)
        series_add(&report->clocks[kind], clocks_ns[kind]);
}

static void line_done(struct line *line) {
    for (size_t i = 0; i < line->n_shadows; i++) {
        free(line->shadows[i].key);
        free(line->shadows[i].label);
    }
    free(line->shadows);
    free(line->part);
    free(line->cgroup);
    free(line->key);
    free(line->name);
    free(line->unit);
}

void report_clear(struct report *report) {
    for (size_t i = 0; i < report->count; i++)
        line_done(&report->lines[i]);
    free(report->lines);
    free(report->elapsed_ns);
    line_done(&report->columns);
    *report = (struct report){.footnotes = report->footnotes, .flawed = report->flawed};
}

void report_done(struct report *report) {
    report_clear(report);
    footnotes_done(&report->footnotes);
    report->flawed = false;
}
