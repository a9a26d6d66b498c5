#include "client/cli/compare/views.h"

#include <math.h>

#include "client/ui/format.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "common/json_writer.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
#define LOWEST_P_SHOWN 0.001

enum {
    MOST_DECIMALS = 12
};

static const struct {
    const char *heading, *markdown_heading;
    enum alignment alignment;
    /* Its cells are from the files. */
    bool foreign;
} columns[] = {
    {"NAME", "Name", ALIGN_LEFT, true}, {"OLD", "Old", ALIGN_RIGHT},       {"NEW", "New", ALIGN_RIGHT},
    {"UNIT", "Unit", ALIGN_LEFT, true}, {"CHANGE", "Change", ALIGN_RIGHT}, {"P", "p", ALIGN_RIGHT},
    {"NOISE", "Noise", ALIGN_LEFT},     {"GATE", "Gate", ALIGN_LEFT},
};

static const char *const noise_words[] = {
    [NOISE_UNKNOWN] = "", [NOISE_TOO_FEW] = "too few runs", [NOISE_WITHIN] = "within", [NOISE_EXCEEDED] = "exceeded"};
static const char *const verdict_words[] = {
    [VERDICT_PASSED] = "passed", [VERDICT_NO_VALUE] = "NO VALUE", [VERDICT_FAILED] = "FAILED"};
static const char *const verdict_keys[] = {
    [VERDICT_PASSED] = "passed", [VERDICT_NO_VALUE] = "no_value", [VERDICT_FAILED] = "failed"};

static const char *state_of(const struct saved_series *series) {
    return series ? saved_state_names[saved_series_worst(series)] : "absent";
}

static char *show_median(const struct comparison_row *row, enum side side) {
    const double median = row->median[side];
    if (isnan(median))
        return xstrdup(state_of(row->series[side]));
    /* The median of an even number of counts may end in a half, which matters in a small one. */
    const double halves = median * 2;
    const bool count = row->kind == SAVED_EVENT && fabs(median) < 1e4 && halves == (double)(int64_t)halves;
    const struct number_text number = count ? format_fixed(median, (int64_t)halves % 2 != 0) : format_rounded(median);
    return xasprintf("%s%s", saved_series_worst(row->series[side]) == SAVED_SCALED ? "~" : "", number.text);
}

/* With as many decimals as it takes for a change that fails not to look like one that passes. */
static char *show_change(const struct comparison_row *row) {
    if (!isfinite(row->change))
        return xstrdup(isnan(row->change) ? "" : row->change > 0 ? "up from 0" : "down from 0");
    int decimals = 2;
    for (double step = 0.01; row->change > row->bound && row->change - row->bound < step && decimals < MOST_DECIMALS;) {
        step /= 10;
        decimals++;
    }
    return xasprintf("%s%s%%", row->change > 0 ? "+" : "", format_fixed(row->change, decimals).text);
}

/* One for each of the columns. */
static struct strings cells_of(const struct comparison_row *row) {
    struct strings cells = {0};
    strings_add(&cells, row->name);
    for (enum side side = 0; side < N_SIDES; side++)
        *APPEND(cells.items, cells.count) = show_median(row, side);
    strings_add(&cells, comparison_row_has_two_units(row) ? "" : row->unit);
    *APPEND(cells.items, cells.count) = show_change(row);
    if (row->noise < NOISE_WITHIN)
        strings_add(&cells, "");
    else
        strings_addf(&cells, "%s%.3f", row->p < LOWEST_P_SHOWN ? "<" : "", MAX(row->p, LOWEST_P_SHOWN));
    strings_add(&cells, noise_words[row->noise]);
    if (row->verdict == VERDICT_NONE)
        strings_add(&cells, "");
    else
        strings_addf(&cells, "%s (%s%%)", verdict_words[row->verdict], format_plain(row->bound).text);
    return cells;
}

/* As it would be typed. */
static char *show_command(const struct strings *words) {
    struct buffer out = {0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        const char *quote = *word && word[strspn(word, SHELL_SAFE)] == '\0' ? "" : "'";
        buffer_printf(&out, "%s%s", i > 0 ? " " : "", quote);
        for (; *word; word++)
            buffer_add(&out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
        buffer_add_text(&out, quote);
    }
    return buffer_take(&out);
}

static char *show_extent(const struct saved_run *run) {
    return xasprintf("%zu repetition%s%s%s", run->n_repetitions, run->n_repetitions == 1 ? "" : "s",
                     run->start_ms > 0 ? " at " : "",
                     run->start_ms > 0 ? format_moment((uint64_t)run->start_ms).text : "");
}

void comparison_add_table(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats) {
    AUTO(table_done) struct table runs = {0};
    for (enum side side = 0; side < N_SIDES; side++) {
        AUTO_FREE char *extent = show_extent(comparison->runs[side]);
        AUTO_FREE char *command = show_command(&comparison->runs[side]->command);
        table_add_pair(&runs, side_names[side], "%s", comparison->paths[side]);
        table_add(&runs, extent);
        table_add(&runs, command);
    }
    table_render(&runs, out);
    buffer_add_char(out, '\n');

    AUTO(table_done) struct table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        table_add_column(&table, columns[i].heading, columns[i].alignment);
    for (size_t i = 0; i < comparison->n_rows; i++) {
        if (comparison_row_is_moot(&comparison->rows[i]))
            continue;
        AUTO(strings_done) struct strings cells = cells_of(&comparison->rows[i]);
        table_add_row(&table);
        for (size_t j = 0; j < cells.count; j++)
            table_add(&table, cells.items[j]);
    }
    table_render(&table, out);

    if (caveats->count > 0)
        buffer_add_char(out, '\n');
    for (size_t i = 0; i < caveats->count; i++)
        output_add_line(out, "warning: %s: %s", caveats->items[i].headline, caveats->items[i].detail);
}

/* The fence is longer than any run of backticks inside, and a renderer drops one space from each end. */
static void add_code_span(struct buffer *out, const char *text, size_t length) {
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < length; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        fence = MAX(fence, run + 1);
    }
    const bool padded = fence > 1 || (*text == ' ' && text[length - 1] == ' ' && strspn(text, " ") < length);
    for (size_t i = 0; i < fence + padded; i++)
        buffer_add_char(out, i < fence ? '`' : ' ');
    buffer_add(out, text, length);
    for (size_t i = fence + padded; i > 0; i--)
        buffer_add_char(out, i > fence ? ' ' : '`');
}

/*
 * Backslashes would stop the markup, but only in code does a forge leave @names, #numbers and addresses alone. In a
 * table a bar stands between two spans, since renderers disagree on one inside a span that follows a backslash.
 */
static void add_code(struct buffer *out, const char *text, bool in_table) {
    AUTO(buffer_done) struct buffer printable = {0};
    text_add_printable(&printable, text, false);
    for (text = buffer_text(&printable); *text;) {
        const size_t length = strcspn(text, in_table ? "|" : "");
        if (length > 0)
            add_code_span(out, text, length);
        else
            buffer_add_text(out, "\\|");
        text += MAX(length, 1);
    }
}

static void add_markdown_row(struct buffer *out, const struct comparison_row *row, size_t n_columns) {
    AUTO(strings_done) struct strings cells = cells_of(row);
    for (size_t i = 0; i < n_columns; i++) {
        const char *cell = cells.items[i];
        const char *stress = i + 1 == ARRAY_SIZE(columns) && row->verdict > VERDICT_PASSED ? "**" : "";
        buffer_add_text(out, "| ");
        if (columns[i].foreign)
            add_code(out, cell, true);
        else
            buffer_printf(out, "%s%s%s%s", stress, *cell == '~' || *cell == '<' ? "\\" : "", cell, stress);
        buffer_add_char(out, ' ');
    }
    buffer_add_text(out, "|\n");
}

void comparison_add_markdown(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats) {
    const size_t n_columns = ARRAY_SIZE(columns) - (comparison->verdict == VERDICT_NONE);
    for (size_t i = 0; i < n_columns; i++)
        buffer_printf(out, "| %s ", columns[i].markdown_heading);
    buffer_add_text(out, "|\n");
    for (size_t i = 0; i < n_columns; i++)
        buffer_add_text(out, columns[i].alignment == ALIGN_RIGHT ? "|--:" : "|:--");
    buffer_add_text(out, "|\n");
    for (size_t i = 0; i < comparison->n_rows; i++)
        if (!comparison_row_is_moot(&comparison->rows[i]))
            add_markdown_row(out, &comparison->rows[i], n_columns);
    buffer_add_char(out, '\n');

    for (enum side side = 0; side < N_SIDES; side++) {
        AUTO_FREE char *extent = show_extent(comparison->runs[side]);
        AUTO_FREE char *command = show_command(&comparison->runs[side]->command);
        buffer_printf(out, "- The %s run, ", side_names[side]);
        add_code(out, comparison->paths[side], false);
        buffer_printf(out, ", has %s%s", extent, *command ? " of " : "");
        add_code(out, command, false);
        buffer_add_char(out, '\n');
    }
    for (size_t i = 0; i < caveats->count; i++) {
        buffer_printf(out, "- **Warning:** %s: ", caveats->items[i].headline);
        add_code(out, caveats->items[i].detail, false);
        buffer_add_char(out, '\n');
    }
    /* What is appended to the same summary must not become a part of the list. */
    buffer_add_char(out, '\n');
}

static void put_run(struct buffer *out, const struct comparison *comparison, enum side side) {
    const struct saved_run *run = comparison->runs[side];
    json_open_object(out, side_names[side]);
    json_put_string(out, "file", comparison->paths[side]);
    json_put_strings(out, "command", run->command.items, run->command.count);
    json_put_uint(out, "repetitions", run->n_repetitions);
    json_put_int(out, "start_ms", run->start_ms);
    json_put_value(out, "host", run->host);
    json_close_object(out);
}

static void put_row(struct buffer *out, const struct comparison_row *row) {
    json_open_object(out, row->name);
    for (enum side side = 0; side < N_SIDES; side++) {
        const struct saved_series *series = row->series[side];
        json_open_object(out, side_names[side]);
        json_put_string(out, "state", state_of(series));
        json_put_double(out, "median", row->median[side]);
        json_put_optional(out, "unit", series && *series->unit ? series->unit : NULL);
        json_close_object(out);
    }
    json_put_double(out, "change_percent", row->change);
    json_put_double(out, "p_value", row->p);
    if (row->noise < NOISE_WITHIN)
        json_put_null(out, "exceeds_noise");
    else
        json_put_bool(out, "exceeds_noise", row->noise == NOISE_EXCEEDED);
    json_put_double(out, "bound_percent", row->bound);
    json_put_string(out, "gate", verdict_keys[row->verdict]);
    json_close_object(out);
}

void comparison_add_json(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats) {
    json_open_object(out, NULL);
    for (enum side side = 0; side < N_SIDES; side++)
        put_run(out, comparison, side);
    for (enum saved_kind kind = 0; kind < N_SAVED_KINDS; kind++) {
        json_open_object(out, saved_kind_keys[kind]);
        for (size_t i = 0; i < comparison->n_rows; i++)
            if (comparison->rows[i].kind == kind)
                put_row(out, &comparison->rows[i]);
        json_close_object(out);
    }
    json_open_array(out, "warnings");
    for (size_t i = 0; i < caveats->count; i++) {
        AUTO_FREE char *message = xasprintf("%s: %s", caveats->items[i].headline, caveats->items[i].detail);
        json_open_object(out, NULL);
        json_put_string(out, "kind", caveats->items[i].kind);
        json_put_string(out, "message", message);
        json_close_object(out);
    }
    json_close_array(out);
    json_put_string(out, "gate", verdict_keys[comparison->verdict]);
    json_close_object(out);
    buffer_add_char(out, '\n');
}

char *comparison_row_complaint(const struct comparison *comparison, const struct comparison_row *row) {
    if (row->verdict <= VERDICT_PASSED)
        return NULL;
    if (row->verdict == VERDICT_FAILED) {
        AUTO_FREE char *change = show_change(row);
        return xasprintf("%s rose by more than %s%%: %s%s", row->name, format_plain(row->bound).text, change,
                         row->noise == NOISE_WITHIN ? "; that is within the noise, so try more repetitions" : "");
    }
    for (enum side side = 0; side < N_SIDES; side++)
        if (isnan(row->median[side]))
            return xasprintf("%s cannot be judged: it is %s in '%s'", row->name, state_of(row->series[side]),
                             comparison->paths[side]);
    return xasprintf("%s cannot be judged: %s", row->name,
                     comparison->unlike_ends ? "the command was killed, or did not always exit with the same status"
                                             : "the runs have it in different units");
}
