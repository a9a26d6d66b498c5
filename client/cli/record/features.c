#include "client/cli/record/features.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "client/cli/record/perf_records.h"

enum {
    /* In a pipe, a feature must fit one record. */
    LONGEST_TEXT = 2048,
    LONGEST_COMMAND_LINE = 32 << 10,
};

static void add_string(struct buffer *out, const char *text) {
    AUTO_FREE char *cut = xstrndup(text, strnlen(text, LONGEST_TEXT));
    record_add_32(out, (uint32_t)(strlen(cut) / PERF_DATA_STRING_ALIGN + 1) * PERF_DATA_STRING_ALIGN);
    record_add_padded(out, cut, PERF_DATA_STRING_ALIGN);
}

static void describe_command_line(struct buffer *out) {
    AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    AUTO(buffer_done) struct buffer line = {0};
    if (fd < 0 || buffer_read_all(&line, fd, (size_t)sysconf(_SC_ARG_MAX)) < 0)
        return;

    AUTO(buffer_done) struct buffer words = {0};
    uint32_t count = 0;
    for (const char *word = buffer_text(&line); word < line.data + line.length && words.length < LONGEST_COMMAND_LINE;
         word += strlen(word) + 1, count++)
        add_string(&words, word);
    record_add_32(out, count);
    buffer_add(out, words.data, words.length);
}

void features_describe_host(struct features *features, const json_object *host) {
    struct buffer *sections = features->sections;
    struct utsname system = {0};
    uname(&system);
    add_string(&sections[PERF_DATA_HOSTNAME], system.nodename);
    add_string(&sections[PERF_DATA_OSRELEASE], system.release);
    add_string(&sections[PERF_DATA_VERSION], "perfcount " PERFCOUNT_VERSION);
    add_string(&sections[PERF_DATA_ARCH], system.machine);
    record_add_32(&sections[PERF_DATA_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
    record_add_32(&sections[PERF_DATA_NRCPUS], (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    if (field_text(host, "cpu_model"))
        add_string(&sections[PERF_DATA_CPUDESC], field_text(host, "cpu_model"));
    if (field(host, "memory_bytes"))
        record_add_64(&sections[PERF_DATA_TOTAL_MEM], (uint64_t)field_int(host, "memory_bytes") / 1024);
    describe_command_line(&sections[PERF_DATA_CMDLINE]);
}

void features_describe_events(struct features *features, const struct recorded_event *events, size_t count,
                              const json_object *names) {
    struct buffer *out = &features->sections[PERF_DATA_EVENT_DESC];
    record_add_32(out, (uint32_t)count);
    record_add_32(out, PERF_DATA_ATTR_SIZE);
    for (size_t i = 0; i < count; i++) {
        buffer_add(out, events[i].attr, sizeof(events[i].attr));
        record_add_32(out, 1);
        add_string(out, item_text(names, i) ?: "");
        record_add_64(out, events[i].id);
    }
}

void features_done(struct features *features) {
    for (size_t i = 0; i < N_FEATURES; i++)
        buffer_done(&features->sections[i]);
}
