#include "client/cli/command.h"
#include "client/cli/compare/saved_run_reader.h"
#include "client/cli/compare/views.h"
#include "client/ui/output.h"

enum {
    EXIT_ABOVE_BOUND = 6
};

static const struct option_entry options[] = {
    {"fail-above", 0, "BOUND", "exit with 6 if a median rose by more, as in instructions=2%; may be repeated"},
    {"json", 0, NULL, "print one line of JSON"},
    {"markdown", 0, NULL, "print Markdown, for a pull request"},
    {0},
};

struct gates {
    struct gate *items;
    size_t count;
};

static void gates_done(struct gates *gates) {
    free(gates->items);
}

static int take_options(const struct arguments *arguments, struct gates *gates, struct error *error) {
    for (size_t i = 0; i < arguments->count; i++)
        if (streq(arguments->items[i].option->name, "fail-above") &&
            gate_parse(arguments->items[i].value, APPEND(gates->items, gates->count), error) < 0)
            return -EINVAL;
    if (streq(arguments->operands[SIDE_OLD], "-") && streq(arguments->operands[SIDE_NEW], "-"))
        return error_set(error, -EINVAL, "only one of OLD and NEW can be standard input");
    return arguments_exclusive(arguments, (const char *const[]){"json", "markdown", NULL}, error);
}

static int print_comparison(const struct comparison *comparison, struct invocation *invocation) {
    AUTO(caveats_done) struct caveats caveats = {0};
    caveats_find(&caveats, comparison);

    AUTO(buffer_done) struct buffer out = {0};
    if (arguments_have(&invocation->arguments, "json"))
        comparison_add_json(&out, comparison, &caveats);
    else if (arguments_have(&invocation->arguments, "markdown"))
        comparison_add_markdown(&out, comparison, &caveats);
    else
        comparison_add_table(&out, comparison, &caveats);
    return output_flush(&out, STDOUT_FILENO, &invocation->error);
}

/* The comparison often goes to a file, and the job's log should still say why it failed. */
static int conclude(const struct comparison *comparison) {
    for (size_t i = 0; i < comparison->n_rows; i++) {
        AUTO_FREE char *complaint = comparison_row_complaint(comparison, &comparison->rows[i]);
        if (complaint)
            output_notice_line(complaint);
    }
    if (comparison->verdict == VERDICT_FAILED)
        return EXIT_ABOVE_BOUND;
    return comparison->verdict == VERDICT_NO_VALUE ? EXIT_NO_VALUE : 0;
}

static int run(struct invocation *invocation) {
    char *const *paths = invocation->arguments.operands;
    struct error *error = &invocation->error;
    AUTO(gates_done) struct gates gates = {0};
    AUTO(saved_run_done) struct saved_run old = {0};
    AUTO(saved_run_done) struct saved_run new = {0};
    int r = take_options(&invocation->arguments, &gates, error);
    if (r >= 0)
        r = saved_run_load(paths[SIDE_OLD], &old, error);
    if (r >= 0)
        r = saved_run_load(paths[SIDE_NEW], &new, error);
    if (r < 0)
        return r;

    AUTO(comparison_done) struct comparison comparison = {{paths[SIDE_OLD], paths[SIDE_NEW]}, {&old, &new}};
    comparison_make_rows(&comparison);
    for (size_t i = 0; i < gates.count && r >= 0; i++)
        r = comparison_apply_gate(&comparison, &gates.items[i], error);
    if (r >= 0)
        r = print_comparison(&comparison, invocation);
    return r < 0 ? r : conclude(&comparison);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "compare two runs that stat saved, and fail on a rise",
    .syntax = {.options = options, .min_operands = N_SIDES, .max_operands = N_SIDES},
    .operands = "OLD NEW",
    .description = "Show each event's and metric's medians in two files from 'perfcount stat --save',\n"
                   "the change, and whether that exceeds the noise. It needs no daemon. The status is\n"
                   "6 if one that --fail-above names rose by more than its bound, and 5 if one has no\n"
                   "true value. See perfcount-compare(1).\n",
    .examples = "  perfcount stat -r 10 --warmup 1 --save old.json -- ./benchmark\n"
                "  perfcount compare old.json new.json\n"
                "  perfcount compare old.json new.json --fail-above page-faults=2% --markdown\n",
    .run = run,
};
