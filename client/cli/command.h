/* A command of perfcount: what it takes, how it is described, and what runs it. Each lives in a file of its name. */
#pragma once

#include "client/cli/arguments.h"
#include "client/lib/connection.h"

struct invocation {
    struct arguments arguments;
    /* From --socket, or NULL. */
    const char *socket;
    struct connection connection;
    struct error error;
    bool has_told_of_archive;
};

struct command {
    const char *name;
    const char *summary;
    struct syntax syntax;
    /* Another program parses its arguments, --help among them: they are all operands here. */
    bool delegates;
    /* For --help: what follows the options in the usage line, a paragraph, and lines to try. */
    const char *operands;
    const char *description;
    const char *examples;
    /* An exit status, or one of connection.h's negative codes with the invocation's error set. */
    int (*run)(struct invocation *invocation);
    /* If set, it reports every failure, those of usage too, and gives the exit status. */
    int (*fail)(const char *message);
};

extern const struct command bpf_command, check_command, compare_command, explain_command, get_command, history_command,
    info_command, jobs_command, lease_command, list_command, read_command, record_command, reload_command,
    report_command, selftest_command, snapshot_command, stat_command, status_command, top_command, watch_command;

#define JSON_OPTION {"json", 0, NULL, "print the daemon's reply as one line of JSON"}

/* Connects, unless it is connected. */
int invocation_connect(struct invocation *invocation);

/* Connects and calls. */
int invocation_call(struct invocation *invocation, const char *method, const struct buffer *parameters,
                    json_object **ret);

/* Prints REPLY: as it is with --json, and else as RENDER puts it. */
int invocation_print(struct invocation *invocation, json_object *reply,
                     void (*render)(struct buffer *out, const json_object *reply));

/* For a command that delegates: becomes PROGRAM, or fails, saying that it is built only with LIBRARIES. */
int invocation_delegate(struct invocation *invocation, const char *program, const char *libraries);
