/*
 * A command ends the run if there is one, and otherwise the targets, a signal or a limit do. Whatever happens to the
 * counting, the command runs to its own end.
 */
#include "client/cli/stat/run.h"

#include <math.h>
#include <poll.h>

#include "client/cli/perf_link.h"
#include "client/cli/stat/evlist.h"
#include "client/ui/output.h"
#include "common/number.h"

#define NEVER UINT64_MAX
/* How often to ask the daemon whether the targets have ended, where no pidfd tells. */
#define END_CHECK_NS (250 * NS_PER_MS)
/* The daemon sees a running process's setuid children only when it is asked, and nothing once the process is reaped. */
#define TASK_CHECK_NS (100 * NS_PER_MS)

struct run {
    struct session *session;
    struct measurement measurement;
    struct child child;
    /* CLOCK_MONOTONIC. The start is that of the counting, after any delay. */
    uint64_t start, resume_at, interval_at, timeout_at, check_at;
    /* The time spent counting is counted_ns, and, unless paused, all since counting_since. */
    bool paused;
    uint64_t counting_since, counted_ns;
    /* The intervals printed, and the part of counted_ns that they cover. */
    uint64_t intervals, printed_ns;
    /* The counting is over and has been reported, though the command may run on. */
    bool concluded;
    /* The processes of the target that have exited. */
    bool exited[WIRE_MAX_FDS];
    size_t n_exited;
    bool finished;
};

enum {
    WATCH_CHILD,
    WATCH_SIGNALS,
    WATCH_DAEMON,
    WATCH_CONTROL,
    WATCH_TARGETS
};

static void run_done(struct run *run) {
    child_done(&run->child);
    measurement_done(&run->measurement);
}

static uint64_t now(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

static uint64_t after(uint64_t time, uint64_t ns) {
    return ns == 0 || ns > NEVER - time ? NEVER : time + ns;
}

static void bank_time(struct run *run) {
    const uint64_t time = now();
    if (!run->paused)
        run->counted_ns += time - run->counting_since;
    run->counting_since = time;
}

/* Programs written for perf wait for these lines. Those written for perfcount take every line for a count. */
static void announce(const struct run *run, const char *event, bool paused) {
    const struct settings *settings = &run->session->settings;
    if (settings->quiet || !(settings->verbose || called_as_perf()))
        return;
    AUTO(buffer_done) struct buffer out = {0};
    output_add_line(&out, "%sEvent%s%s %s", called_as_perf() ? "" : "# ", event ? " " : "s", event ?: "",
                    paused ? "disabled" : "enabled");
    output_flush(&out, STDERR_FILENO, NULL);
}

static void note_paused(struct run *run, bool paused) {
    bank_time(run);
    run->paused = paused;
}

static void set_paused(struct run *run, bool paused) {
    run->resume_at = NEVER;
    measurement_pause(&run->measurement, paused);
    note_paused(run, paused);
    announce(run, NULL, paused);
}

static double timeval_ns(struct timeval time) {
    return (double)time.tv_sec * NS_PER_S + (double)time.tv_usec * NS_PER_US;
}

/*
 * USAGE is that of a measured command, whose time is taken here: the daemon's window also holds the calls before and
 * after it. For other targets that window is the time that was counted.
 */
static void read_clocks(const struct readings *readings, uint64_t counted_ns, const struct rusage *usage,
                        double ret_ns[N_CLOCK_KINDS]) {
    const json_object *window = usage ? NULL : field(readings_first(readings), "window_ns");
    ret_ns[CLOCK_KIND_DURATION] = window ? number_of(window) : (double)counted_ns;
    ret_ns[CLOCK_KIND_USER] = usage ? timeval_ns(usage->ru_utime) : (double)NAN;
    ret_ns[CLOCK_KIND_SYSTEM] = usage ? timeval_ns(usage->ru_stime) : (double)NAN;
}

/* Adds the whole run to the session's report. */
static void record(struct run *run, const struct readings *readings, const struct rusage *usage) {
    struct session *session = run->session;
    double clocks_ns[N_CLOCK_KINDS];
    read_clocks(readings, run->counted_ns, usage, clocks_ns);
    report_add(&session->report, &session->settings, &session->target, readings, clocks_ns);
    saver_add(&session->saver, readings_first(readings), clocks_ns);
}

static void print_interval(struct run *run) {
    AUTO(readings_done) struct readings readings = measurement_read(&run->measurement, true);
    double clocks_ns[N_CLOCK_KINDS];
    bank_time(run);
    read_clocks(&readings, run->counted_ns - run->printed_ns, NULL, clocks_ns);
    run->printed_ns = run->counted_ns;
    run->intervals++;
    session_print_interval(run->session, &readings, clocks_ns, minus(now(), run->start));
}

static bool reports_whole_run(const struct settings *settings) {
    return settings->interval_ns == 0 || settings->summary;
}

/* Prints the last interval, if PRINT, and returns the readings of the whole run where they are wanted. */
static struct readings stop_counting(struct run *run, bool print) {
    const struct settings *settings = &run->session->settings;
    note_paused(run, true);
    /* So that the intervals add up to the summary. */
    if (settings->interval_ns > 0 && settings->summary)
        measurement_pause(&run->measurement, true);
    if (print && settings->interval_ns > 0)
        print_interval(run);
    run->resume_at = run->interval_at = run->check_at = NEVER;
    run->concluded = true;
    return reports_whole_run(settings) ? measurement_read(&run->measurement, false) : (struct readings){0};
}

/* Ends the counting before the command or the targets do. */
static void conclude(struct run *run, bool print) {
    const struct settings *settings = &run->session->settings;
    if (run->concluded)
        return;
    AUTO(readings_done) struct readings readings = stop_counting(run, print);
    if (reports_whole_run(settings))
        record(run, &readings, NULL);
    measurement_close(&run->measurement);
    run->finished |= !settings->command;
}

static void end_interval(struct run *run) {
    const struct settings *settings = &run->session->settings;
    /* A command is counted from its exec, so until then there is nothing to show. */
    if (run->session->target.kind != TARGET_COMMAND || !child_is_starting(&run->child)) {
        if (run->intervals + 1 == settings->interval_count) {
            conclude(run, true);
            return;
        }
        print_interval(run);
    }

    /* Intervals that were slept through are not made up for. */
    run->interval_at += ((now() - run->interval_at) / settings->interval_ns + 1) * settings->interval_ns;
    if (run->measurement.lost || run->session->write_failed || (run->measurement.ended && !settings->command))
        conclude(run, false);
}

/* 0 for never. */
static uint64_t check_interval(const struct session *session) {
    const enum target_kind kind = session->target.kind;
    if (kind == TARGET_PROCESSES || kind == TARGET_THREADS || kind == TARGET_USER)
        return TASK_CHECK_NS;
    return kind == TARGET_CGROUPS && !session->settings.command ? END_CHECK_NS : 0;
}

static void meet_deadlines(struct run *run) {
    const uint64_t time = now();
    if (time >= run->resume_at)
        set_paused(run, false);
    if (time >= run->interval_at)
        end_interval(run);
    if (time >= run->timeout_at) {
        run->timeout_at = NEVER;
        if (run->child.pid > 0)
            kill(run->child.pid, SIGTERM);
        else
            run->finished = true;
    }
    if (time >= run->check_at) {
        measurement_check_targets(&run->measurement);
        run->finished |= run->measurement.ended && !run->session->settings.command;
        run->check_at = after(now(), check_interval(run->session));
    }
}

static void obey_switch(struct run *run, const char *event, bool paused) {
    if (run->concluded) {
        output_notice("--control: the counting is over, and cannot be %s", paused ? "disabled" : "enabled");
    } else if (!*event) {
        set_paused(run, paused);
    } else if (measurement_pause_event(&run->measurement, event, paused)) {
        note_paused(run, measurement_is_paused(&run->measurement));
        announce(run, event, paused);
    } else {
        output_notice("--control: there is no counter '%s' to %s; evlist names the events", event,
                      paused ? "disable" : "enable");
    }
}

/* Returns whether to acknowledge it. Like perf, this answers each command that it knows, even one that failed. */
static bool obey(struct run *run, char *line) {
    const char *argument;
    const enum control_verb verb = control_parse(line, &argument);
    if (verb == CONTROL_ENABLE || verb == CONTROL_DISABLE) {
        obey_switch(run, argument, verb == CONTROL_DISABLE);
    } else if (verb == CONTROL_EVLIST && !evlist_show(&run->measurement, argument)) {
        output_notice("--control: evlist takes -v, -g or -F, not '%s'", argument);
    } else if (verb == CONTROL_STOP) {
        conclude(run, true);
        run->session->over = true;
        if (run->session->n_runs > run->session->settings.warmup)
            session_print_report(run->session);
    } else if (verb == CONTROL_UNKNOWN) {
        output_notice("--control takes enable, disable, evlist, stop and ping, not '%s'", line);
    }
    return verb != CONTROL_UNKNOWN;
}

static void obey_control(struct run *run) {
    struct control *control = &run->session->control;
    AUTO(strings_done) struct strings lines = {0};
    control_read(control, &lines);
    for (size_t i = 0; i < lines.count; i++)
        if (obey(run, lines.items[i]))
            control_acknowledge(control);
}

static void wait_for_news(struct run *run) {
    struct session *session = run->session;
    const bool command = run->child.pid > 0;
    struct pollfd watched[WATCH_TARGETS + WIRE_MAX_FDS];
    watched[WATCH_CHILD] = (struct pollfd){command ? run->child.pidfd : -1, POLLIN};
    watched[WATCH_SIGNALS] = (struct pollfd){session->signals.fd, POLLIN};
    watched[WATCH_DAEMON] = (struct pollfd){run->measurement.open ? session->invocation->connection.fd : -1, POLLIN};
    watched[WATCH_CONTROL] = (struct pollfd){session->control.fd, POLLIN};
    const size_t n_targets = command ? 0 : session->target.processes.pidfds.count;
    for (size_t i = 0; i < n_targets; i++)
        watched[WATCH_TARGETS + i] =
            (struct pollfd){run->exited[i] ? -1 : session->target.processes.pidfds.items[i], POLLIN};

    const uint64_t deadline = MIN(MIN(run->resume_at, run->interval_at), MIN(run->timeout_at, run->check_at));
    poll(watched, WATCH_TARGETS + n_targets, poll_timeout(deadline));

    if (watched[WATCH_SIGNALS].revents && child_relay_signal(&run->child, &session->signals)) {
        session->over = true;
        run->finished = !command;
    }
    if (watched[WATCH_DAEMON].revents)
        measurement_check_connection(&run->measurement);
    if (watched[WATCH_CONTROL].revents)
        obey_control(run);
    for (size_t i = 0; i < n_targets; i++)
        if (watched[WATCH_TARGETS + i].revents) {
            run->exited[i] = true;
            run->finished |= ++run->n_exited == n_targets;
        }
    run->finished |= watched[WATCH_CHILD].revents != 0;
}

static int begin(struct run *run) {
    struct session *session = run->session;
    const struct settings *settings = &session->settings;
    if (settings->sync)
        sync();
    int r = session->target.kind == TARGET_COMMAND ? measurement_open_probe_files(&run->measurement) : 0;
    if (r == 0 && settings->command)
        r = child_start(&run->child, settings->command, &session->signals, &session->invocation->error);
    if (r == 0 && run->measurement.probe_files.paths.count > 0)
        child_admit_probes(&run->child);
    if (r == 0)
        r = measurement_open(&run->measurement, &session->target, run->child.pidfd);
    if (r < 0)
        return r;

    if (session->target.kind == TARGET_PROCESSES && arguments_have(&session->invocation->arguments, "tid"))
        footnotes_add(&session->report.footnotes, NULL, "-t is ignored beside -p, as in perf", true);
    if (session->n_runs++ == 0 && settings->verbose)
        evlist_show_attrs(&run->measurement);
    if (settings->start_paused)
        announce(run, NULL, true);
    run->paused = settings->start_paused;
    run->counting_since = now();
    run->resume_at = after(run->counting_since, settings->delay_ns);
    run->start = run->counting_since + settings->delay_ns;
    run->interval_at = after(run->start, settings->interval_ns);
    run->timeout_at = after(run->start, settings->timeout_ns);
    run->check_at = after(run->counting_since, check_interval(session));
    if (settings->command)
        child_release(&run->child);
    return 0;
}

static int finish(struct run *run) {
    struct session *session = run->session;
    const struct settings *settings = &session->settings;
    const bool due = !run->concluded && reports_whole_run(settings);
    const bool ran = !settings->command || !child_failed_to_start(&run->child);

    /* Before the reaping: the zombie tells the daemon whether a setuid exec stopped the counters. */
    AUTO(readings_done)
    struct readings readings = ran && !run->concluded ? stop_counting(run, true) : (struct readings){0};
    const struct child_end end = settings->command ? child_reap(&run->child) : (struct child_end){0};
    if (end.never_ran) {
        report_done(&session->report);
        session->over = true;
        return end.status;
    }

    if (end.signal != 0 && end.signal != SIGINT && end.signal != SIGPIPE)
        footnotes_add(&session->report.footnotes, settings->command[0], strsignal(end.signal), false);
    if (due)
        record(run, &readings, session->target.kind == TARGET_COMMAND ? &end.usage : NULL);
    saver_set_status(&session->saver, end.status);
    if (settings->repeat != 1 || settings->post || settings->warmup > 0)
        measurement_close(&run->measurement);

    const bool targets_ended = !settings->command && (run->measurement.ended || run->n_exited > 0);
    session->over |= run->measurement.lost || end.signal == SIGINT || targets_ended || session->saver.overfull;
    session->report.flawed |= run->measurement.lost;
    return run->measurement.lost && !settings->command ? EXIT_OWN_FAILURE : end.status;
}

int run_once(struct session *session) {
    AUTO(run_done)
    struct run run = {
        .session = session,
        .measurement = {session->invocation, &session->settings, &session->report.footnotes},
    };
    const int r = begin(&run);
    if (r < 0)
        return r;

    while (!run.finished && (session->settings.command || !run.measurement.lost)) {
        wait_for_news(&run);
        if (!run.finished)
            meet_deadlines(&run);
    }
    return finish(&run);
}
