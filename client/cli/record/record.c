/*
 * A command ends the run if there is one, and otherwise the processes or a signal do. Whatever happens to the
 * recording, the command runs to its own end.
 */
#include <fcntl.h>
#include <poll.h>

#include "client/cli/child.h"
#include "client/cli/record/recording.h"
#include "client/ui/output.h"

/* What the command prints must not mix with the records, so it goes to standard error. */
static int claim_standard_output(struct recording *recording) {
    struct error *error = &recording->invocation->error;
    if (isatty(STDOUT_FILENO))
        return error_set(error, -EINVAL,
                         "-o - writes binary data, and standard output is a terminal; send it to a pipe or a file");
    const int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd >= 0)
        data_file_open_pipe(&recording->file, fd);
    return fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ? error_set(error, -EIO, "cannot use standard output: %m")
                                                            : 0;
}

/* Returns whether the recording failed on the way. */
static bool follow(struct recording *recording, const struct child *child, struct signals *signals) {
    bool failed = false;
    for (bool has_input = true;;) {
        if (has_input && recording->is_streaming && recording_take(recording) < 0) {
            output_notice("%s; %s", recording->invocation->error.message,
                          child->pid > 0 ? "the recording ends here, and the command runs on"
                                         : "the recording ends here");
            failed = true;
        }
        if (child->pid == 0 && !recording->is_streaming)
            break;

        struct pollfd watched[] = {{child->pid > 0 ? child->pidfd : -1, POLLIN},
                                   {signals->fd, POLLIN},
                                   {recording->invocation->connection.fd, POLLIN}};
        poll(watched, ARRAY_SIZE(watched), -1);
        if (watched[0].revents || (watched[1].revents && child_relay_signal(child, signals) && child->pid == 0))
            break;
        has_input = watched[2].revents;
    }
    return failed;
}

static int run(struct invocation *invocation) {
    AUTO(recording_done) struct recording recording = {.invocation = invocation, .file.fd = -1};
    AUTO(signals_done) struct signals signals = {0};
    AUTO(child_done) struct child child = {0};
    struct error *error = &invocation->error;

    int r = record_settings_init(&recording.settings, &invocation->arguments, error);
    if (r == 0 && streq(recording.settings.output, "-"))
        r = claim_standard_output(&recording);
    else if (r == 0) /* while Ctrl-C can still end the wait */
        r = data_file_open_special(&recording.file, recording.settings.output, error);
    if (r == 0)
        r = signals_hold(&signals, error);
    if (r == 0 && recording.settings.command)
        r = child_start(&child, recording.settings.command, &signals, error);
    /* A limit on file size is then a failed write like any other. */
    signal(SIGXFSZ, SIG_IGN);
    if (r == 0)
        r = recording_start(&recording, child.pidfd);
    if (r < 0)
        return r;

    if (child.pid > 0)
        child_release(&child);
    if (child.pid == 0 || child_await_exec(&child))
        data_file_commit(&recording.file);
    const bool failed = follow(&recording, &child, &signals);
    const struct child_end end = child.pid > 0 ? child_reap(&child) : (struct child_end){0};
    if (end.never_ran) {
        data_file_withdraw(&recording.file);
        return end.status;
    }

    r = recording_finish(&recording);
    recording_sum_up(&recording);
    return failed ? EXIT_OWN_FAILURE : r < 0 ? r : signals_finish(&signals, end.status);
}

const struct command record_command = {
    .name = "record",
    .summary = "sample a command or process of your own, as perf record does",
    .syntax = {.options = record_options, .refused = record_refused, .max_operands = ANY_NUMBER, .ordered = true},
    .operands = "[--] [COMMAND [ARGUMENTS]]",
    .description = "Sample COMMAND, with its threads and children, in user mode, and write perf.data\n"
                   "for 'perfcount report' or perf. With -p, COMMAND only sets the length. The\n"
                   "daemon's Sample= must admit you. The exit status is the command's, or 125 if\n"
                   "perfcount itself fails. See perfcount-record(1).\n",
    .examples = "  perfcount record -g -- ./solver && perfcount report\n"
                "  perfcount record --call-graph dwarf -p 1234 -- sleep 10\n",
    .run = run,
    .fail = report_own_failure,
};
