#include "client/cli/stat/output/layout.h"

#include <inttypes.h>

#include "client/cli/perf_link.h"
#include "client/cli/stat/output/metric_layout.h"
#include "client/ui/output.h"
#include "common/number.h"

#define CLEAR_SCREEN "\033[H\033[2J"

enum {
    INTERVALS_BETWEEN_HEADINGS = 25,
    VALUE_WIDTH = 18,
    NAME_WIDTH = 32,
    SHADOW_WIDTH = 35,
    CSV_SECONDS_WIDTH = 6,
    /* Of a second. */
    MOST_DECIMALS = 9,
    PERCENT_A_MARK = 5,
    MOST_MARKS = 40
};

static bool has_variance(const struct row *row) {
    return row->settings->repeat > 1;
}

static const char *absence(const struct line *line) {
    return line->value.count > 0 ? NULL : line->unsupported ? "<not supported>" : "<not counted>";
}

static double percent_error(const struct series *series) {
    return series->mean != 0 ? 100 * series_error(series) / series->mean : 0;
}

static double percent_running(const struct line *line) {
    return line->share.count > 0 ? 100 * line->share.mean : 100;
}

/* Returns the label of a line's INDEXth shadow for the caller to free, or NULL past the last. */
static char *take_shadow(const struct line *line, size_t index, double *ret_value) {
    static const char *const prefixes[] = {"", "K", "M", "G"};
    if (index >= line->n_shadows)
        return NULL;

    const struct shadow *shadow = &line->shadows[index];
    size_t step = 0;
    *ret_value = shadow->value.mean;
    for (; shadow->rate && *ret_value >= 1000 && step + 1 < ARRAY_SIZE(prefixes); step++)
        *ret_value /= 1000;
    return xasprintf("%s%s", prefixes[step], shadow->label);
}

static void pad_to(struct buffer *out, size_t length) {
    while (out->length < length)
        buffer_add_char(out, ' ');
}

static void add_human_shadow(struct buffer *out, const struct line *line, size_t index) {
    double value;
    AUTO_FREE char *label = take_shadow(line, index, &value);
    if (!label)
        return;
    const bool percent = *label == '%';
    buffer_printf(out, "# %*.*f%s", percent ? 7 : 8, percent ? 2 : 3, value, percent ? "" : " ");
    row_add_padded(out, label, 0);
}

static void add_human(struct buffer *out, const struct row *row) {
    const struct line *line = row->line;
    const int decimals = line->fractional ? 2 : 0;
    row_add_place(out, row);

    const size_t value_start = out->length;
    if (absence(line))
        row_add_padded(out, absence(line), VALUE_WIDTH);
    else if (row->settings->grouping == GROUPING_OF_LOCALE)
        buffer_printf(out, "%'*.*f ", VALUE_WIDTH, decimals, line->value.mean);
    else if (row->settings->grouping == GROUPING_BY_COMMAS)
        row_add_padded(out, format_fixed(line->value.mean, decimals).text, VALUE_WIDTH);
    else
        buffer_printf(out, "%*.*f ", VALUE_WIDTH, decimals, line->value.mean);
    row_add_padded(out, line->unit, -4);
    row_add_padded(out, line->name, -NAME_WIDTH);
    if (row->settings->by_cgroup)
        row_add_padded(out, line->cgroup, 0);

    const size_t shadow_start = out->length;
    add_human_shadow(out, line, 0);
    pad_to(out, shadow_start + SHADOW_WIDTH);
    if (has_variance(row) && series_error(&line->value) > 0)
        buffer_printf(out, " ( +-%6.2f%% )", percent_error(&line->value));
    if (percent_running(line) < 99.995)
        buffer_printf(out, " (%.2f%%)", percent_running(line));
    row_end_human(out);

    for (size_t i = 1; i < line->n_shadows; i++) {
        row_add_place(out, row);
        pad_to(out, out->length + shadow_start - value_start);
        add_human_shadow(out, line, i);
        row_end_human(out);
    }
}

/* A line's further shadows get rows of their own, with the counter's columns left empty. */
static void add_csv_row(struct buffer *out, const struct row *row, size_t shadow) {
    const struct line *line = row->line;
    const char *separator = row->settings->separator;
    row_add_place(out, row);

    AUTO_FREE char *value = xasprintf("%.*f", line->fractional ? 2 : 0, line->value.mean);
    AUTO_FREE char *variance = xasprintf("%.2f%%", percent_error(&line->value));
    AUTO_FREE char *running = xasprintf("%.0f", line->running_ns.mean);
    AUTO_FREE char *percent = xasprintf("%.2f", percent_running(line));
    const char *const fields[] = {absence(line) ?: value,
                                  line->unit,
                                  line->name,
                                  row->settings->by_cgroup ? line->cgroup : NULL,
                                  has_variance(row) ? variance : NULL,
                                  running,
                                  percent};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (fields[i])
            row_add_csv(out, row, shadow == 0 ? fields[i] : "");

    double metric;
    AUTO_FREE char *label = take_shadow(line, shadow, &metric);
    if (label)
        buffer_printf(out, "%.3f", metric);
    buffer_add_text(out, separator);
    /* perf's unit for a ratio in percent is its bare description. */
    output_add_csv(out, label ? text_after(label, "% of ") ? label + 2 : label : "", separator);
    buffer_add_char(out, '\n');
}

static void add_json_row(struct buffer *out, const struct row *row, size_t shadow) {
    const struct line *line = row->line;
    row_add_place(out, row);
    if (shadow == 0) {
        AUTO_FREE char *value = xasprintf("%f", line->value.mean);
        row_add_json(out, "counter-value", absence(line) ?: value);
        row_add_json(out, "unit", line->unit);
        row_add_json(out, "event", line->name);
    }
    if (row->settings->by_cgroup)
        row_add_json(out, "cgroup", line->cgroup);
    if (shadow == 0 && has_variance(row))
        buffer_printf(out, "\"variance\" : %.2f, ", percent_error(&line->value));
    if (shadow == 0)
        buffer_printf(out, "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, ", line->running_ns.mean,
                      percent_running(line));

    double metric = 0;
    AUTO_FREE char *label = take_shadow(line, shadow, &metric);
    buffer_printf(out, "\"metric-value\" : %f, ", metric);
    row_add_json(out, "metric-unit", label ?: "");
    row_end_json(out);
}

/* Most of a machine's threads do nothing, and perf leaves them out. */
static bool is_idle_thread(const struct target *target, const struct line *line) {
    return target->kind == TARGET_ALL_THREADS && line->value.count > 0 && line->value.mean == 0 &&
           percent_running(line) == 100;
}

static void add_rows(struct buffer *out, struct row row, const struct target *target, const struct report *report) {
    const struct settings *settings = row.settings;
    for (size_t i = 0; i < report->count; i++) {
        row.line = &report->lines[i];
        if (settings->metric_only)
            metric_layout_add_row(out, &row, report);
        else if (is_idle_thread(target, row.line))
            continue;
        else if (settings->style == STYLE_HUMAN)
            add_human(out, &row);
        else
            for (size_t shadow = 0; shadow < MAX(row.line->n_shadows, 1); shadow++)
                (settings->style == STYLE_CSV ? add_csv_row : add_json_row)(out, &row, shadow);
    }
}

/* Enough to show three digits of the error. */
static int decimals_for(double error_s) {
    int decimals = 2;
    for (; error_s < 1 && decimals < MOST_DECIMALS; decimals++)
        error_s *= 10;
    return decimals;
}

static void add_table(struct buffer *out, const struct report *report, int decimals) {
    const struct series *elapsed = &report->clocks[CLOCK_KIND_DURATION];
    const int indent = VALUE_WIDTH - decimals - 2;
    buffer_printf(out, "%*s# Table of individual measurements:\n", indent, "");
    for (size_t i = 0; i < elapsed->count; i++) {
        const double run = report->elapsed_ns[i], distance = run - elapsed->mean;
        const double percent = run > 0 ? 100 * MAX(distance, -distance) / run : 0;
        buffer_printf(out, "%*.*f (%+.*f) ", VALUE_WIDTH, decimals, run / NS_PER_S, decimals, distance / NS_PER_S);
        for (int mark = 0; mark < MOST_MARKS && mark * PERCENT_A_MARK <= percent; mark++)
            buffer_add_char(out, '#');
        buffer_add_char(out, '\n');
    }
    buffer_printf(out, "\n%*s# Final result:\n", indent, "");
}

static void add_times(struct buffer *out, const struct report *report) {
    const struct series *elapsed = &report->clocks[CLOCK_KIND_DURATION];
    if (elapsed->count > 1) {
        const double error_s = series_error(elapsed) / NS_PER_S;
        const int decimals = decimals_for(error_s);
        if (report->elapsed_ns)
            add_table(out, report, decimals);
        buffer_printf(out, "%*.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n\n", VALUE_WIDTH, decimals,
                      elapsed->mean / NS_PER_S, decimals, error_s, percent_error(elapsed));
        return;
    }
    buffer_printf(out, "%*.9f seconds time elapsed\n\n", VALUE_WIDTH, elapsed->mean / NS_PER_S);
    if (report->clocks[CLOCK_KIND_USER].count > 0)
        buffer_printf(out, "%*.9f seconds user\n%*.9f seconds sys\n\n", VALUE_WIDTH,
                      report->clocks[CLOCK_KIND_USER].mean / NS_PER_S, VALUE_WIDTH,
                      report->clocks[CLOCK_KIND_SYSTEM].mean / NS_PER_S);
}

static void add_title(struct buffer *out, const char *title, size_t runs) {
    buffer_add_char(out, '\n');
    if (runs > 1)
        output_add_line(out, " Performance counter stats for %s (%zu runs):", title, runs);
    else
        output_add_line(out, " Performance counter stats for %s:", title);
    buffer_add_char(out, '\n');
}

static void restore_locale(locale_t *locale) {
    uselocale(*locale);
}

void layout_add_report(struct buffer *out, const struct settings *settings, const struct target *target,
                       const struct report *report) {
    AUTO(restore_locale) UNUSED locale_t before = uselocale(settings->locale);
    const bool human = settings->style == STYLE_HUMAN;
    const struct row row =
        row_start(settings, settings->style == STYLE_CSV && settings->summary_column ? "summary" : NULL);
    if (human)
        add_title(out, target->title, report->clocks[CLOCK_KIND_DURATION].count);
    /* CSV has one heading, so that it stays one table. */
    if (settings->metric_only && (human || settings->interval_ns == 0))
        metric_layout_add_heading(out, &row, report);
    add_rows(out, row, target, report);
    if (human && report->count > 0)
        buffer_add_char(out, '\n');
    if (human)
        add_times(out, report);
}

void layout_add_interval(struct buffer *out, const struct settings *settings, const struct target *target,
                         const struct report *report, uint64_t time_ns, uint64_t number) {
    AUTO(restore_locale) UNUSED locale_t before = uselocale(settings->locale);
    /* In CSV, perf 6.1 pads the time and 6.12 does not. Scripts written for perfcount expect the padding. */
    const int width = settings->style == STYLE_CSV && !called_as_perf() ? CSV_SECONDS_WIDTH : 0;
    AUTO_FREE char *time = xasprintf("%*" PRIu64 ".%09" PRIu64, width, time_ns / NS_PER_S, time_ns % NS_PER_S);
    const struct row row = row_start(settings, time);
    const bool human = settings->style == STYLE_HUMAN;
    const bool heading = settings->interval_clear || (human ? number % INTERVALS_BETWEEN_HEADINGS : number) == 0;

    if (settings->interval_clear)
        buffer_add_text(out, CLEAR_SCREEN);
    if (heading && settings->metric_only)
        metric_layout_add_heading(out, &row, report);
    else if (heading && human)
        buffer_printf(out, "#           time %s%*s unit events\n", row.split ? row.split->heading : "", VALUE_WIDTH,
                      "counts");
    add_rows(out, row, target, report);
}

void layout_add_footnote(struct buffer *out, const struct settings *settings, const char *text) {
    if (settings->style == STYLE_JSON) {
        buffer_add_char(out, '{');
        row_add_json(out, "note", text);
        row_end_json(out);
    } else {
        output_add_line(out, "%s%s", settings->style == STYLE_CSV || settings->interval_ns > 0 ? "# " : " ", text);
    }
}
