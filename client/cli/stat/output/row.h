/* What the layouts of counts and of metrics share: a line's first columns, and how a field is written in each style. */
#pragma once

#include "client/cli/stat/output/report.h"

/* How a split names its parts. A negative width aligns left, as in printf. */
struct split {
    const char *by, *prefix;
    int width;
    /* The name is followed by the number of CPUs in the part. */
    bool cpus;
    /* Of the columns before the value, in the layout for people. */
    const char *heading;
};

/* One line, with everything that the three styles need. */
struct row {
    const struct settings *settings;
    const struct line *line;
    /* The end of an interval, or the word that stands for it in a summary; or NULL. */
    const char *time;
    /* NULL without a split that has a column before the value. */
    const struct split *split;
};

struct row row_start(const struct settings *settings, const char *time);

/* The time, the part and its number of CPUs, in the row's style. In JSON, this opens the object. */
void row_add_place(struct buffer *out, const struct row *row);

/* Each ends with what separates it from the next. */
void row_add_padded(struct buffer *out, const char *text, int width);
void row_add_csv(struct buffer *out, const struct row *row, const char *text);
void row_add_json(struct buffer *out, const char *key, const char *text);

/* Ends a line for people, and one of JSON whose last member has been followed by a separator. */
void row_end_human(struct buffer *out);
void row_end_json(struct buffer *out);
