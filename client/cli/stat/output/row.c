#include "client/cli/stat/output/row.h"

#include <inttypes.h>

#include "client/ui/output.h"
#include "common/json_writer.h"

static const struct split splits[] = {
    {"cpu", "CPU", -10, false, "CPU        "},
    {"core", "", -15, true, "core            cpus "},
    {"cache", "", -22, true, "cache                  cpus "},
    {"cluster", "", -20, true, "cluster              cpus "},
    {"die", "", -12, true, "die          cpus "},
    {"socket", "S", -6, true, "socket cpus "},
    {"node", "N", -6, true, "node   cpus "},
    {"thread", "", 22, false, "            comm-pid      "},
};

struct row row_start(const struct settings *settings, const char *time) {
    struct row row = {.settings = settings, .time = time};
    for (size_t i = 0; i < ARRAY_SIZE(splits); i++)
        if (settings_split_by(settings, splits[i].by))
            row.split = &splits[i];
    return row;
}

void row_add_padded(struct buffer *out, const char *text, int width) {
    AUTO(buffer_done) struct buffer printable = {0};
    text_add_printable(&printable, text, false);
    buffer_printf(out, "%*s ", width, buffer_text(&printable));
}

void row_add_csv(struct buffer *out, const struct row *row, const char *text) {
    output_add_csv(out, text, row->settings->separator);
    buffer_add_text(out, row->settings->separator);
}

/* Scripts match perf's spaces round the colon. */
void row_add_json(struct buffer *out, const char *key, const char *text) {
    const char *const pieces[] = {key, text};
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
        AUTO(buffer_done) struct buffer quoted = {0};
        json_put_string(&quoted, NULL, pieces[i]);
        buffer_printf(out, "%s%s", buffer_text(&quoted), i == 0 ? " : " : ", ");
    }
}

void row_end_human(struct buffer *out) {
    while (out->length > 0 && out->data[out->length - 1] == ' ')
        out->length--;
    buffer_add_char(out, '\n');
}

void row_end_json(struct buffer *out) {
    out->length -= strlen(", ");
    buffer_add_text(out, "}\n");
}

static void add_human_place(struct buffer *out, const struct row *row, const char *part) {
    if (row->time)
        buffer_printf(out, "%16s ", row->time);
    if (!part)
        return;
    row_add_padded(out, part, row->split->width);
    if (row->split->cpus)
        buffer_printf(out, "%4" PRId64 " ", row->line->cpus);
    else if (row->split->width > 0)
        buffer_add_text(out, "   ");
}

static void add_csv_place(struct buffer *out, const struct row *row, const char *part) {
    if (row->time)
        buffer_printf(out, "%s%s", row->time, row->settings->separator);
    if (part)
        row_add_csv(out, row, part);
    if (part && row->split->cpus)
        buffer_printf(out, "%" PRId64 "%s", row->line->cpus, row->settings->separator);
}

static void add_json_place(struct buffer *out, const struct row *row, const char *part) {
    buffer_add_char(out, '{');
    if (row->time)
        buffer_printf(out, "\"interval\" : %s, ", row->time);
    if (part)
        row_add_json(out, row->split->by, row->split->cpus ? part : row->line->part);
    if (part && row->split->cpus)
        buffer_printf(out, "\"aggregate-number\" : %" PRId64 ", ", row->line->cpus);
}

void row_add_place(struct buffer *out, const struct row *row) {
    AUTO_FREE char *part = row->split ? xasprintf("%s%s", row->split->prefix, row->line->part) : NULL;
    const enum style style = row->settings->style;
    (style == STYLE_HUMAN ? add_human_place : style == STYLE_CSV ? add_csv_place : add_json_place)(out, row, part);
}
