#include "client/cli/stat/output/metric_layout.h"

enum {
    LEAST_WIDTH = 20
};

static int column_width(const struct shadow *column) {
    return (int)MAX(strlen(column->label) + 1, (size_t)LEAST_WIDTH);
}

static int cgroup_width(const struct report *report) {
    size_t width = strlen("cgroup");
    for (size_t i = 0; i < report->count; i++)
        width = MAX(width, strlen(report->lines[i].cgroup));
    return -(int)width;
}

static void add_field(struct buffer *out, const struct row *row, const char *key, const char *text, int width) {
    if (row->settings->style == STYLE_HUMAN)
        row_add_padded(out, text, width);
    else if (row->settings->style == STYLE_CSV)
        row_add_csv(out, row, text);
    else
        row_add_json(out, key, text);
}

/* As in perf, the last field of CSV is followed by a separator too. */
static void end_row(struct buffer *out, const struct row *row) {
    if (row->settings->style == STYLE_HUMAN)
        row_end_human(out);
    else if (row->settings->style == STYLE_CSV)
        buffer_add_char(out, '\n');
    else
        row_end_json(out);
}

static void add_place_heading(struct buffer *out, const struct row *row) {
    if (row->settings->style == STYLE_HUMAN) {
        buffer_printf(out, "%s%s", row->time ? "#           time " : "", row->split ? row->split->heading : "");
        return;
    }
    if (row->time)
        row_add_csv(out, row, "time");
    if (row->split)
        row_add_csv(out, row, row->split->by);
    if (row->split && row->split->cpus)
        row_add_csv(out, row, "cpus");
}

void metric_layout_add_heading(struct buffer *out, const struct row *row, const struct report *report) {
    if (row->settings->style == STYLE_JSON)
        return;
    add_place_heading(out, row);
    if (row->settings->by_cgroup)
        add_field(out, row, NULL, "cgroup", cgroup_width(report));
    for (size_t i = 0; i < report->columns.n_shadows; i++)
        add_field(out, row, NULL, report->columns.shadows[i].label, column_width(&report->columns.shadows[i]));
    end_row(out, row);
}

static void add_value(struct buffer *out, const struct row *row, const struct shadow *column) {
    static const char *const absences[] = {[STYLE_HUMAN] = "-", [STYLE_CSV] = "", [STYLE_JSON] = "none"};
    const struct shadow *shadow = line_find_shadow(row->line, column->key);
    AUTO_FREE char *number = shadow ? xasprintf("%.3f", shadow->value.mean) : NULL;
    /* A minus sign is no formula. */
    if (number && row->settings->style == STYLE_CSV)
        buffer_printf(out, "%s%s", number, row->settings->separator);
    else
        add_field(out, row, column->label, number ?: absences[row->settings->style], column_width(column));
}

void metric_layout_add_row(struct buffer *out, const struct row *row, const struct report *report) {
    row_add_place(out, row);
    if (row->settings->by_cgroup)
        add_field(out, row, "cgroup", row->line->cgroup, cgroup_width(report));
    for (size_t i = 0; i < report->columns.n_shadows; i++)
        add_value(out, row, &report->columns.shadows[i]);
    if (report->columns.n_shadows == 0 && row->settings->style == STYLE_JSON)
        row_add_json(out, "metric-value", "none");
    end_row(out, row);
}
