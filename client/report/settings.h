/* What the command line asks for. */
#pragma once

#include "client/cli/arguments.h"
#include "client/report/profile.h"

enum report_format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_SVG,
};

struct report_settings {
    /* "-" is standard input. */
    const char *input;
    /* NULL for all, or where only one can be shown, for the first that has samples. */
    const char *event;
    enum report_format format;
    bool by_total;
    uint64_t limit;
    struct profile_settings profile;
    struct search_paths paths;
};

extern const struct option_entry report_options[], report_refused_options[];

/* Borrows from ARGUMENTS. */
int report_settings_parse(struct report_settings *settings, const struct arguments *arguments, struct error *error);
void report_settings_done(struct report_settings *settings);
