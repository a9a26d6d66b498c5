#include "client/cli/stat/options/options.h"
#include "client/cli/stat/output/layout.h"
#include "client/cli/stat/run.h"
#include "client/cli/stat/warmup.h"
#include "client/ui/output.h"

/* Runs the LINE of --pre or --post, if there is one. A failure ends the runs, as later ones would not be like for like.
 */
static int run_hook(struct session *session, const char *option, const char *line) {
    struct error *error = &session->invocation->error;
    struct child_end end = {0};
    const int r = line ? child_run_shell(line, &session->signals, &end, &session->over, error) : 0;
    if (r < 0 || end.status == 0)
        return r;
    if (session->over)
        return end.status;
    return error_set(error, -EIO, "the command of --%s failed with status %d: %s", option, end.status, line);
}

/* As in perf, --post follows only a run that succeeded. */
static int run_with_hooks(struct session *session) {
    const struct settings *settings = &session->settings;
    const bool needs_daemon =
        settings_need_daemon(settings, SIDE_TARGET) || settings_need_daemon(settings, SIDE_MACHINE);
    int r = needs_daemon && settings->pre ? invocation_connect(session->invocation) : 0;
    if (r == 0)
        r = run_hook(session, "pre", settings->pre);
    if (r != 0 || session->over)
        return r;
    r = run_once(session);
    return r != 0 ? r : run_hook(session, "post", settings->post);
}

/* The status is that of the last run that failed, so that one bad run of many is not lost in the mean. */
static int run_all(struct session *session) {
    const uint64_t repeat = session->settings.repeat;
    int status = warm_up(session, run_with_hooks);
    for (uint64_t i = 0; (repeat == 0 || i < repeat) && !session->over && !session->write_failed; i++) {
        const int r = run_with_hooks(session);
        status = r ?: status;
        if (r < 0)
            break;
        if (repeat == 0)
            session_print_report(session);
        /* A Ctrl-C between two runs would otherwise be taken to have reached the next command. */
        session->over |= child_relay_signal(&(struct child){0}, &session->signals);
    }
    session_print_report(session);
    return saver_finish(&session->saver, status, session->over);
}

static int run(struct invocation *invocation) {
    AUTO(session_done) struct session session;
    const int r = session_init(&session, invocation);
    if (r < 0)
        return r;

    const int status = run_all(&session);
    if (status < 0)
        return status;
    /* A failed write to standard error, which nobody may be reading, must not replace the command's status. */
    if (session.write_failed && (session.output_fd != STDERR_FILENO || !session.settings.command))
        return -EIO;
    if (!session.settings.strict || !session.report.flawed)
        return signals_finish(&session.signals, status);

    AUTO(buffer_done) struct buffer out = {0};
    layout_add_footnote(&out, &session.settings, "--strict: not every event was counted exactly and throughout");
    if (!session.settings.quiet)
        output_flush(&out, STDERR_FILENO, NULL);
    return EXIT_OWN_FAILURE;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "measure a command, process, service or CPU, as perf stat does",
    .syntax = {.options = stat_options,
               .refused = stat_refused,
               .max_operands = ANY_NUMBER,
               .ordered = true,
               .negatable = true},
    .operands = "[--] [COMMAND [ARGUMENTS]]",
    .description = "Count events while COMMAND runs, and report on standard error as perf stat does.\n"
                   "With another target, COMMAND only sets the length; with neither, the whole\n"
                   "machine is measured until Ctrl-C. The exit status is the command's, or 125 if\n"
                   "perfcount itself fails. See perfcount-stat(1).\n",
    .examples = "  perfcount stat -- make\n"
                "  perfcount stat -r 10 -e instructions,page-faults -- ./benchmark\n"
                "  perfcount stat -p 1234 --per-thread -I 1000\n"
                "  perfcount stat --unit nginx.service -- sleep 10\n",
    .run = run,
    .fail = report_own_failure,
};
