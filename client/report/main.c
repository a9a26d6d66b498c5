/* perfcount-report: where a recording's samples fell. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "client/cli/program.h"
#include "client/report/recording/reader.h"
#include "client/report/settings.h"
#include "client/report/views/flame_graph.h"
#include "client/report/views/listing.h"
#include "client/ui/format.h"
#include "client/ui/output.h"

#define SMALLEST_WITH_PROGRESS ((uint64_t)16 << 20)
#define ERASE_LINE "\r\033[K"

static void show_progress(uint64_t offset, uint64_t size) {
    if (size < SMALLEST_WITH_PROGRESS)
        return;
    AUTO(buffer_done) struct buffer line = {0};
    buffer_printf(&line, ERASE_LINE "Reading %s: %" PRIu64 "%%", format_bytes((double)size).text,
                  MIN(offset / (size / 100), 100));
    output_flush(&line, STDERR_FILENO, NULL);
}

static void erase_progress(const struct stat *status) {
    AUTO(buffer_done) struct buffer line = {0};
    if ((uint64_t)status->st_size >= SMALLEST_WITH_PROGRESS)
        buffer_add_text(&line, ERASE_LINE);
    output_flush(&line, STDERR_FILENO, NULL);
}

static void do_nothing(UNUSED int signal) {
}

static void take_record(void *profile, const struct record *record) {
    profile_add(profile, record);
}

static int read_recording(const char *path, const char *name, struct profile *profile, struct error *error) {
    AUTO_CLOSE int fd = streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -EIO, "cannot open %s: %m%s", name,
                         errno == ENOENT ? "; make a recording with 'perfcount record', or name one with -i" : "");
    if (S_ISDIR(status.st_mode))
        return error_set(error, -EIO, "%s is a folder; give -i a file, recorded without perf's --threads", name);
    if (isatty(fd))
        return error_set(error, -EINVAL, "%s is a terminal; pipe a recording into it, or give -i a file", name);

    /* Ctrl-C is how the recorder at the other end of a pipe is stopped. A second one stops us. */
    struct sigaction before;
    sigaction(SIGINT, NULL, &before);
    if (S_ISFIFO(status.st_mode) && before.sa_handler == SIG_DFL)
        sigaction(SIGINT, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = (int)SA_RESETHAND}, NULL);

    const bool shows_progress = isatty(STDERR_FILENO) && !streq(getenv("TERM") ?: "", "dumb");
    const struct reader_client client = {take_record, profile, shows_progress ? show_progress : NULL};
    const int r = reader_run(fd, name, profile->session, &client, error);
    if (shows_progress)
        erase_progress(&status);
    sigaction(SIGINT, &before, NULL);
    return r;
}

/* "cycles" stands for "cycles:u" too, unless there is one of just that name. */
static bool is_named(const struct recorded_event *event, const char *name, bool is_exact) {
    const char *rest = text_after(event->name, name);
    return rest && (!*rest || (!is_exact && (*rest == ':' || *rest == '/')));
}

/* It has no samples, and is there for its maps and names. */
static bool is_dummy(const struct recorded_event *event) {
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

static int choose_events(const char *wanted, struct profile *profile, struct listing *listing, struct error *error) {
    const struct session *session = profile->session;
    bool is_exact = false;
    for (size_t i = 0; wanted && i < session->n_events; i++)
        is_exact |= is_named(session->events[i], wanted, true);

    AUTO(strings_done) struct strings names = {0};
    for (size_t i = 0; i < session->n_events; i++) {
        const struct recorded_event *event = session->events[i];
        if (is_dummy(event))
            continue;
        strings_add(&names, event->name);
        if (!wanted || is_named(event, wanted, is_exact))
            *APPEND(listing->events, listing->n_events) = profile_of_event(profile, event);
    }
    if (!wanted || listing->n_events > 0)
        return 0;
    AUTO_FREE char *list = strings_join(&names, ", ");
    return error_set(error, -ENOKEY, "the recording has no event '%s'; it has: %s", wanted, list);
}

static void warn_of_gaps(const struct report_settings *settings, const struct profile *profile,
                         const struct event_profile *first, size_t n_sampled) {
    struct session *session = profile->session;
    const uint64_t lost = profile_lost(profile);
    AUTO(strings_done) struct strings more = {0};
    if (session->n_warnings_left_out > 0)
        strings_addf(&more, "%" PRIu64 " more warnings are left out", session->n_warnings_left_out);
    if (lost > 0)
        strings_addf(&more, "%s samples (%.1f%%) were lost while recording, and are in no share",
                     format_count((int64_t)lost).text, 100 * (double)lost / (double)(lost + profile->n_samples));
    if (settings->profile.wants_tree && n_sampled > 1)
        strings_addf(&more, "showing %s, the first of %zu events; choose with -e", first->event->name, n_sampled);
    if (first && (settings->by_total || settings->profile.wants_tree) &&
        !(first->event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)))
        strings_add(&more, "the recording has no callers; record with -g or --call-graph dwarf");

    strings_add_all(&session->warnings, &more);
    for (size_t i = 0; i < session->warnings.count; i++)
        output_notice_line(session->warnings.items[i]);
}

static int print(enum report_format format, const struct listing *listing, struct event_profile *first,
                 struct error *error) {
    AUTO(buffer_done) struct buffer out = {0};
    if (format == FORMAT_JSON) {
        listing_add_json(listing, &out);
    } else if (first && format == FORMAT_TABLE) {
        listing_add_tables(listing, &out);
    } else if (first) {
        call_tree_sort(&first->tree);
        if (format == FORMAT_FOLDED)
            return call_tree_write_folded(&first->tree, STDOUT_FILENO, error);
        AUTO_FREE char *title = listing_title(listing->profile, first);
        flame_graph_add(&out, &first->tree, title, listing->profile->session->command);
    }
    return output_flush(&out, STDOUT_FILENO, error);
}

static int run(const struct arguments *arguments, struct error *error) {
    AUTO(report_settings_done) struct report_settings settings = {0};
    int r = report_settings_parse(&settings, arguments, error);
    if (r < 0)
        return r;

    const char *name = streq(settings.input, "-") ? "standard input" : settings.input;
    AUTO(session_done) struct session session = {0};
    AUTO(profile_freep) struct profile *profile = profile_new(&session, &settings.paths, settings.profile);
    AUTO(listing_done) struct listing listing = {profile, .by_total = settings.by_total, .limit = settings.limit};
    if ((r = read_recording(settings.input, name, profile, error)) < 0 ||
        (r = choose_events(settings.event, profile, &listing, error)) < 0)
        return r;

    struct event_profile *first = NULL;
    size_t n_sampled = 0;
    for (size_t i = 0; i < listing.n_events; i++)
        if (listing.events[i]->whole.samples > 0 && n_sampled++ == 0)
            first = listing.events[i];
    warn_of_gaps(&settings, profile, first, n_sampled);

    r = print(settings.format, &listing, first, error);
    if (r < 0 || first)
        return r;
    return error_set(error, -ENODATA, "%s has no samples%s%s; record for longer, or with a higher -F", name,
                     settings.event ? " of " : "", settings.event ?: "");
}

int main(int argc, char **argv) {
    static const struct program program = {
        .name = "perfcount-report",
        .syntax = {.options = report_options, .refused = report_refused_options, .max_operands = 1},
        .operands = " [FILE]",
        .description = "Show which functions the samples of a recording fell in, the largest share first.\n"
                       "It reads what 'perfcount record' and 'perf record' write, and needs no daemon.\n",
        .examples = "  perfcount report\n"
                    "  perfcount report --total --limit 20\n"
                    "  perfcount report -i old.data --by thread,function\n"
                    "  perfcount report --svg >flame.svg\n",
        .run = run,
    };
    return program_main(&program, argc, argv);
}
