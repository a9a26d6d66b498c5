#include "client/cli/stat/session.h"

#include <fcntl.h>
#include <time.h>

#include "client/cli/stat/output/layout.h"
#include "client/ui/output.h"

void session_done(struct session *session) {
    settings_done(&session->settings);
    target_done(&session->target);
    control_done(&session->control);
    signals_done(&session->signals);
    report_done(&session->report);
    saver_done(&session->saver);
    if (session->output_fd != STDERR_FILENO)
        closep(&session->output_fd);
}

static int open_output(struct session *session) {
    const struct arguments *arguments = &session->invocation->arguments;
    struct error *error = &session->invocation->error;
    const char *path = arguments_value(arguments, "output"), *number = arguments_value(arguments, "log-fd");
    const int mode = arguments_have(arguments, "append") ? O_APPEND : O_TRUNC;
    if (number) {
        session->output_fd = copy_descriptor(number, error);
        if (session->output_fd >= 0 && mode == O_APPEND)
            lseek(session->output_fd, 0, SEEK_END);
        return session->output_fd;
    }
    if (!path || streq(path, "-") || session->settings.quiet)
        return 0;

    session->output_fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
    if (session->output_fd < 0)
        return error_set(error, -EIO, "cannot write to '%s': %m", path);
    if (session->settings.style == STYLE_JSON)
        return 0;

    char date[32];
    AUTO(buffer_done) struct buffer out = {0};
    buffer_printf(&out, "# started on %s\n", ctime_r(&(time_t){time(NULL)}, date));
    return output_flush(&out, session->output_fd, error);
}

static int open_saver(struct session *session) {
    const struct settings *settings = &session->settings;
    const struct event_list *events = &settings->events;
    const bool several_targets =
        events->paired && (events->cgroups.count > 1 || event_list_has_side(events, SIDE_MACHINE));
    if (several_targets && arguments_have(&session->invocation->arguments, "save"))
        return error_set(&session->invocation->error, -EINVAL,
                         "--save keeps the totals of one target, so -G cannot give the events different cgroups");

    const struct saver_plan plan = {settings->command, settings->repeat, settings->warmup, settings->interval_ns > 0,
                                    settings_need_daemon(settings, SIDE_TARGET)};
    return saver_init(&session->saver, session->invocation, &plan);
}

int session_init(struct session *session, struct invocation *invocation) {
    *session = (struct session){.invocation = invocation, .control = CONTROL_NONE, .output_fd = STDERR_FILENO};
    const struct arguments *arguments = &session->invocation->arguments;
    struct error *error = &session->invocation->error;
    const char *control = arguments_value(arguments, "control");

    int r = settings_init(&session->settings, arguments, error);
    if (r >= 0)
        r = open_saver(session);
    if (r >= 0 && control)
        r = control_open(&session->control, control, error);
    if (r >= 0)
        r = open_output(session);
    if (r >= 0)
        r = target_init(&session->target, arguments, &session->settings, error);
    return r < 0 ? r : signals_hold(&session->signals, error);
}

/* A failure must not end the command, so it is only recorded. */
static void session_write(struct session *session, struct buffer *out) {
    if (!session->settings.quiet && output_flush(out, session->output_fd, &session->invocation->error) < 0)
        session->write_failed = true;
}

/*
 * Scripts take every line of perf's CSV and JSON for a counter. So those layouts leave footnotes to standard error if
 * the report goes elsewhere, and otherwise admit only the ones without which a number would mislead.
 */
static void print_footnotes(struct session *session) {
    const struct settings *settings = &session->settings;
    const bool human = settings->style == STYLE_HUMAN;
    const bool all = human || settings->verbose || (settings->strict && session->report.flawed);
    const bool apart = !human && session->output_fd != STDERR_FILENO;

    AUTO(buffer_done) struct buffer out = {0};
    for (size_t i = 0; i < session->report.footnotes.count && !settings->quiet; i++) {
        const struct footnote *footnote = &session->report.footnotes.items[i];
        AUTO_FREE char *line = footnote_line(footnote);
        if (apart)
            output_notice_line(line);
        else if (all || footnote->grave)
            layout_add_footnote(&out, settings, line);
    }
    if (human && out.length > 0 && settings->interval_ns == 0)
        buffer_add_char(&out, '\n');
    session_write(session, &out);
    footnotes_done(&session->report.footnotes);
}

void session_print_interval(struct session *session, const struct readings *readings,
                            const double clocks_ns[N_CLOCK_KINDS], uint64_t time_ns) {
    /* The session's own lines are for --summary, and may be those of earlier runs. */
    struct report interval = {.footnotes = session->report.footnotes, .flawed = session->report.flawed};
    report_add(&interval, &session->settings, &session->target, readings, clocks_ns);
    AUTO(buffer_done) struct buffer out = {0};
    layout_add_interval(&out, &session->settings, &session->target, &interval, time_ns, session->n_intervals++);
    session_write(session, &out);
    report_clear(&interval);
    session->report.footnotes = interval.footnotes;
    session->report.flawed = interval.flawed;
}

void session_print_report(struct session *session) {
    if (session->report.clocks[CLOCK_KIND_DURATION].count > 0) {
        AUTO(buffer_done) struct buffer out = {0};
        layout_add_report(&out, &session->settings, &session->target, &session->report);
        session_write(session, &out);
        report_clear(&session->report);
    }
    print_footnotes(session);
}
