#include "client/cli/record/running.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "client/cli/record/perf_records.h"
#include "common/text.h"

DEFINE_FREEP(FILE, fclose)

/* With a time of 0, so that it comes before every sample; and as if from the first event. */
static void close_with_origin(struct buffer *out, size_t start, uint32_t pid, uint32_t tid) {
    record_add_32(out, pid);
    record_add_32(out, tid);
    record_add_64(out, 0);
    record_add_64(out, 1);
    record_close(out, start);
}

static void add_name(struct buffer *out, uint32_t pid, const json_object *thread) {
    const uint32_t tid = (uint32_t)field_int(thread, "tid");
    const size_t start = record_open(out, PERF_RECORD_COMM, PERF_RECORD_MISC_USER);
    record_add_32(out, pid);
    record_add_32(out, tid);
    record_add_padded(out, field_text(thread, "name") ?: "", sizeof(uint64_t));
    close_with_origin(out, start, pid, tid);
}

/* Reads a number, and steps over the character after it. */
static uint64_t take_number(char **text, int base) {
    const uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* LINE is "start-end rwxp offset major:minor inode   path". */
static void add_mapping(struct buffer *out, uint32_t pid, char *line, bool with_data) {
    struct mapping_fields mapping = {.pid = pid, .tid = pid, .start = take_number(&line, 16)};
    mapping.length = take_number(&line, 16) - mapping.start;
    if (strlen(line) < strlen("rwxp "))
        return;
    mapping.protection =
        (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) | (line[2] == 'x' ? PROT_EXEC : 0);
    mapping.flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += strlen("rwxp ");
    mapping.offset = take_number(&line, 16);
    mapping.major = (uint32_t)take_number(&line, 16);
    mapping.minor = (uint32_t)take_number(&line, 16);
    mapping.inode = take_number(&line, 10);
    char *path = line + strspn(line, " ");
    path[MIN(strcspn(path, "\n"), PATH_MAX)] = '\0';

    const bool is_code = mapping.protection & PROT_EXEC;
    if (!is_code && !(with_data && mapping.inode != 0))
        return;
    const size_t start =
        record_open(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
    buffer_add(out, &mapping, sizeof(mapping));
    record_add_padded(out, *path && !text_after(path, "[anon:") ? path : "//anon", sizeof(uint64_t));
    close_with_origin(out, start, pid, pid);
}

/* Its number in /proc, which may be that of another pid namespace than ours. */
static int find_in_proc(int pidfd) {
    AUTO_FREE char *path = xasprintf("/proc/self/fdinfo/%d", pidfd);
    AUTO(fclosep) FILE *info = fopen(path, "re");
    if (!info)
        return -errno;
    AUTO_FREE char *line = NULL;
    long pid = 0;
    for (size_t capacity = 0; pid == 0 && getline(&line, &capacity, info) > 0;)
        pid = strtol(text_after(line, "Pid:") ?: "", NULL, 10);
    return pid > 0 ? (int)pid : -ESRCH;
}

static int add_mappings(struct buffer *out, uint32_t pid, const char *threads, const char *tid, bool with_data) {
    AUTO_FREE char *path = xasprintf("%s/%s/maps", threads, tid);
    AUTO(fclosep) FILE *maps = fopen(path, "re");
    if (!maps)
        return -errno;
    const size_t before = out->length;
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;)
        add_mapping(out, pid, line, with_data);
    return out->length > before ? 0 : -ESRCH;
}

int running_add_records(struct buffer *out, const json_object *process, int pidfd, bool with_data) {
    const uint32_t recorded_pid = (uint32_t)field_int(process, "pid");
    const json_object *threads = field(process, "threads");
    for (size_t i = 0; i < item_count(threads); i++)
        add_name(out, recorded_pid, item(threads, i));

    const int pid = find_in_proc(pidfd);
    if (pid < 0)
        return pid;
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    /* A thread that has exited shows none, and the main one may have. */
    int r = -ESRCH;
    for (const struct dirent *entry; r < 0 && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            r = add_mappings(out, recorded_pid, path, entry->d_name, with_data);
    closedir(folder);
    return r;
}
