/*
 * A command ends the run if there is one, and otherwise the targets, a signal or a limit do. Whatever happens to the
 * counting, the command runs to its own end.
 */
#include "client/cli/stat/run.h"

#include <math.h>
#include <poll.h>

#include "client/cli/stat/layout.h"
#include "client/cli/stat/measurement.h"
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
    /* The time spent counting since the last report is counted_ns, and, unless paused, all since counting_since. */
    bool paused;
    uint64_t counting_since, counted_ns;
    uint64_t intervals;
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

void session_write(struct session *session, struct buffer *out) {
    if (output_flush(out, session->output_fd, &session->invocation->error) < 0)
        session->write_failed = true;
}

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

static void set_paused(struct run *run, bool paused) {
    run->resume_at = NEVER;
    if (run->paused == paused)
        return;
    measurement_pause(&run->measurement, paused);
    bank_time(run);
    run->paused = paused;
}

static double timeval_ns(struct timeval time) {
    return (double)time.tv_sec * NS_PER_S + (double)time.tv_usec * NS_PER_US;
}

/*
 * USAGE is that of a measured command, whose time is taken here: the daemon's window also holds the calls before and
 * after it. For other targets that window is the time that was counted.
 */
static void record(struct run *run, const json_object *reading, const struct rusage *usage) {
    struct session *session = run->session;
    bank_time(run);
    const double clocks_ns[N_CLOCK_KINDS] = {
        [CLOCK_KIND_DURATION] =
            !usage && field(reading, "window_ns") ? field_number(reading, "window_ns") : (double)run->counted_ns,
        [CLOCK_KIND_USER] = usage ? timeval_ns(usage->ru_utime) : (double)NAN,
        [CLOCK_KIND_SYSTEM] = usage ? timeval_ns(usage->ru_stime) : (double)NAN,
    };
    run->counted_ns = 0;
    report_add(&session->report, &session->settings, &session->target, reading, clocks_ns);
}

static void print_interval(struct run *run, const json_object *reading) {
    struct session *session = run->session;
    const uint64_t time = now();
    record(run, reading, NULL);
    AUTO(buffer_done) struct buffer out = {0};
    layout_add_interval(&out, &session->settings, &session->report, time - MIN(time, run->start), run->intervals++);
    session_write(session, &out);
    report_clear(&session->report);
}

static void end_interval(struct run *run) {
    const struct settings *settings = &run->session->settings;
    AUTO_JSON json_object *reading = measurement_read(&run->measurement, true);
    print_interval(run, reading);

    /* Intervals that were slept through are not made up for. */
    run->interval_at += ((now() - run->interval_at) / settings->interval_ns + 1) * settings->interval_ns;
    if (run->intervals == settings->interval_count || run->measurement.lost || run->session->write_failed ||
        (run->measurement.ended && !settings->command)) {
        run->interval_at = NEVER;
        run->finished = !settings->command;
        measurement_close(&run->measurement);
    }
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
        json_object_put(measurement_read(&run->measurement, false));
        run->finished |= run->measurement.ended && !run->session->settings.command;
        run->check_at = after(now(), check_interval(run->session));
    }
}

static void obey_control(struct run *run) {
    struct control *control = &run->session->control;
    AUTO(strings_done) struct strings words = {0};
    control_read(control, &words);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (streq(word, "enable") || streq(word, "disable"))
            set_paused(run, streq(word, "disable"));
        else if (!streq(word, "ping"))
            output_notice("--control takes enable, disable and ping, not '%s'", word);
        control_acknowledge(control);
    }
}

static void wait_for_news(struct run *run) {
    struct session *session = run->session;
    const bool command = run->child.pid > 0;
    struct pollfd watched[WATCH_TARGETS + WIRE_MAX_FDS];
    watched[WATCH_CHILD] = (struct pollfd){command ? run->child.pidfd : -1, POLLIN};
    watched[WATCH_SIGNALS] = (struct pollfd){session->signals.fd, POLLIN};
    watched[WATCH_DAEMON] = (struct pollfd){run->measurement.open ? session->invocation->connection.fd : -1, POLLIN};
    watched[WATCH_CONTROL] = (struct pollfd){session->control.fd, POLLIN};
    const size_t n_targets = command ? 0 : session->target.pidfds.count;
    for (size_t i = 0; i < n_targets; i++)
        watched[WATCH_TARGETS + i] = (struct pollfd){run->exited[i] ? -1 : session->target.pidfds.items[i], POLLIN};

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
    const bool intervals = settings->interval_ns > 0, due = !intervals || run->interval_at != NEVER;

    bank_time(run);
    run->paused = true;

    /* Before the reaping: the zombie tells the daemon whether a setuid exec stopped the counters. */
    AUTO_JSON json_object *reading = due ? measurement_read(&run->measurement, intervals) : NULL;
    const struct child_end end = settings->command ? child_reap(&run->child) : (struct child_end){0};
    if (end.never_ran) {
        report_done(&session->report);
        session->over = true;
        return end.status;
    }

    if (end.signal != 0 && end.signal != SIGINT && end.signal != SIGPIPE)
        footnotes_add(&session->report.footnotes, settings->command[0], strsignal(end.signal), false);
    if (intervals && due)
        print_interval(run, reading);
    else if (due)
        record(run, reading, session->target.kind == TARGET_COMMAND ? &end.usage : NULL);
    if (settings->repeat != 1)
        measurement_close(&run->measurement);

    session->over |= run->measurement.lost || end.signal == SIGINT;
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
