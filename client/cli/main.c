/* perfcount: finds the command, parses its options, runs it, and turns its failure into a message and a status. */
#include "client/cli/command.h"
#include "client/cli/overview.h"
#include "client/cli/perf_link.h"
#include "client/ui/output.h"
#include "common/streams.h"
#include "common/wire.h"

/* In the order of the help. A row with a task begins a group. */
static const struct {
    const struct command *command;
    const char *task;
} commands[] = {
    {&top_command, "See what the machine and its jobs are doing"},
    {&read_command},
    {&watch_command},
    {&jobs_command},
    {&history_command},
    {&stat_command, "Measure and profile a program"},
    {&compare_command},
    {&record_command},
    {&report_command},
    {&get_command, "Feed scripts and monitoring"},
    {&check_command},
    {&snapshot_command},
    {&list_command, "Find out what can be counted here"},
    {&explain_command},
    {&info_command},
    {&selftest_command},
    {&status_command, "Look after the daemon and the machine"},
    {&reload_command},
    {&lease_command},
    {&bpf_command},
};

static const struct option_entry global_options[] = {
    {"socket", 0, "PATH", "the daemon's socket; else $PERFCOUNT_SOCKET, else " PERFCOUNT_SOCKET},
    {"version", 'V', NULL, "show the version"},
    {0},
};

static const struct syntax global_syntax = {.options = global_options, .ordered = true};

static void add_usage(struct buffer *out) {
    buffer_add_text(out, "Usage: perfcount [--socket PATH] [COMMAND [ARGUMENTS]]\n\n"
                         "Read Linux performance counters through perfcountd, without privileges.\n"
                         "On a terminal, with no command, show how busy the machine is.\n\nCommands:");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].task)
            buffer_printf(out, "\n %s\n", commands[i].task);
        buffer_printf(out, "  %-8s  %s\n", commands[i].command->name, commands[i].command->summary);
    }

    buffer_add_text(out, "\nOptions:\n");
    syntax_add_help(out, &global_syntax);
    buffer_add_text(out, "\nExamples:\n"
                         "  perfcount read\n"
                         "  perfcount get system context-switches --rate\n"
                         "  perfcount stat -- make\n"
                         "\nSee 'perfcount COMMAND --help', perfcount(1) and perfcount-howto(7).\n");
}

static void add_help(struct buffer *out, const struct command *command) {
    buffer_printf(out, "Usage: perfcount %s [OPTIONS]%s%s\n\n%s\nOptions:\n", command->name,
                  command->operands ? " " : "", command->operands ?: "", command->description);
    syntax_add_help(out, &command->syntax);
    buffer_printf(out, "\nExamples:\n%s", command->examples);
}

/* COMMAND may be NULL. */
static int print_help(const struct command *command, struct error *error) {
    AUTO(buffer_done) struct buffer out = {0};
    if (command)
        add_help(&out, command);
    else
        add_usage(&out);
    return output_flush(&out, STDOUT_FILENO, error);
}

static int print_version(struct error *error) {
    AUTO(buffer_done) struct buffer out = {0};
    buffer_add_text(&out, "perfcount " PERFCOUNT_VERSION "\n");
    return output_flush(&out, STDOUT_FILENO, error);
}

static int find_command(const char *name, const struct command **ret, struct error *error) {
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (streq(commands[i].command->name, name)) {
            *ret = commands[i].command;
            return 0;
        }

    struct nearest nearest = {.word = name};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        nearest_offer(&nearest, commands[i].command->name);
    AUTO_FREE char *hint = nearest_hint(&nearest);
    return error_set(error, -EINVAL, "unknown command '%s'%s", name, *hint ? hint : "; see 'perfcount --help'");
}

static int run_command(const struct command *command, int argc, char **argv, struct invocation *invocation) {
    const struct arguments *arguments = &invocation->arguments;
    struct error *error = &invocation->error;

    if (command->delegates) {
        invocation->arguments = (struct arguments){.operands = argv + 1, .n_operands = (size_t)argc - 1};
        return command->run(invocation);
    }

    const int r = arguments_parse(&invocation->arguments, &command->syntax, argc, argv, error);
    if (arguments->unknown && text_after(arguments->unknown, "--socket"))
        return error_set(error, r, "--socket goes before the command: perfcount --socket PATH %s", command->name);
    if (r < 0)
        return error_set(error, r, "%s\nSee 'perfcount %s --help'.", error->message, command->name);
    if (arguments_have(arguments, "help"))
        return print_help(command, error);
    if (arguments->n_operands < command->syntax.min_operands)
        return error_set(error, -EINVAL, "%s needs %s\nSee 'perfcount %s --help'.", command->name, command->operands,
                         command->name);
    if (arguments->n_operands > command->syntax.max_operands)
        return error_set(error, -EINVAL, "'%s' is one argument too many\nSee 'perfcount %s --help'.",
                         arguments->operands[command->syntax.max_operands], command->name);
    return command->run(invocation);
}

/* Sets *COMMAND as soon as it is known. */
static int run(int argc, char **argv, struct invocation *invocation, const struct command **command) {
    struct error *error = &invocation->error;
    AUTO(arguments_done) struct arguments global = {0};
    int r = called_as_perf() ? perf_link_prepare(&argc, argv, error) : 1;
    if (r <= 0)
        return r;
    r = arguments_parse(&global, &global_syntax, argc, argv, error);
    if (r < 0)
        return error_set(error, r, "%s\nSee 'perfcount --help'.", error->message);
    if (arguments_have(&global, "version"))
        return print_version(error);

    const bool help_word = global.n_operands > 0 && streq(global.operands[0], "help");
    const char *name = global.operands[help_word];
    if (name && (r = find_command(name, command, error)) < 0)
        return r;
    if (help_word || arguments_have(&global, "help")) {
        char *asking[] = {argv[0], (char *)"--help", NULL};
        return *command ? run_command(*command, 2, asking, invocation) : print_help(NULL, error);
    }
    invocation->socket = arguments_value(&global, "socket");
    if (!*command && isatty(STDOUT_FILENO))
        return overview_print(invocation);
    if (!*command) {
        AUTO(buffer_done) struct buffer out = {0};
        add_usage(&out);
        output_flush(&out, STDERR_FILENO, NULL);
        return EXIT_USAGE;
    }
    return run_command(*command, (int)global.n_operands, global.operands, invocation);
}

int main(int argc, char **argv) {
    struct invocation invocation = {0};
    const struct command *command = NULL;

    streams_reserve();
    int status = run(argc, argv, &invocation, &command);
    if (status < 0 && command && command->fail) {
        status = command->fail(invocation.error.message);
    } else if (status < 0) {
        output_notice("%s", invocation.error.message);
        status = exit_status(status);
    }

    arguments_done(&invocation.arguments);
    connection_done(&invocation.connection);
    error_done(&invocation.error);
    return status;
}
