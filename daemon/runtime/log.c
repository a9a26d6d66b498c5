#include "runtime/log.h"

#include <stdio.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

enum {
    MESSAGES_A_MINUTE = 10
};

static struct {
    bool verbose, journal;
} settings;

static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    AUTO_FREE char *ours = xasprintf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return streq(stream, ours);
}

void log_setup(bool verbose) {
    settings.verbose = verbose;
    settings.journal = stderr_is_journal();
}

static bool send_to_journal(int priority, const char *set, const char *line) {
    return sd_journal_send("MESSAGE=%s", line, "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=perfcountd",
                           set ? "PERFCOUNT_SET=%s" : NULL, set, NULL) >= 0;
}

void log_write(int priority, const char *set, const char *format, ...) {
    if (priority == LOG_DEBUG && !settings.verbose)
        return;

    const int saved = errno;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO(buffer_done) struct buffer line = {0};
    if (set)
        buffer_printf(&line, "set %s: ", set);
    text_add_printable(&line, message, priority != LOG_DEBUG);
    if (!settings.journal || !send_to_journal(priority, set, buffer_text(&line)))
        fprintf(stderr, "perfcountd: %s%s\n", priority == LOG_WARNING ? "warning: " : "", buffer_text(&line));
    errno = saved;
}

bool log_limit_allows(struct log_limit *limit) {
    const uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (limit->count == 0 || now - limit->since_ns >= 60 * NS_PER_S)
        *limit = (struct log_limit){.since_ns = now};
    if (limit->count == MESSAGES_A_MINUTE)
        return false;
    limit->count++;
    return true;
}
