#include "client/cli/record/data_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/cli/record/perf_records.h"
#include "client/ui/output.h"

enum {
    MOST_LINKS = 40,
    /* A stack's copy may hold anything that the program knew. */
    PRIVATE_MODE = 0600
};

static int fail(const struct data_file *file, struct error *error) {
    return error_set(error, -EIO, "cannot write to '%s': %m", file->path);
}

int data_file_open_special(struct data_file *file, const char *path, struct error *error) {
    struct stat about;
    if (stat(path, &about) < 0 || S_ISREG(about.st_mode))
        return 0;
    file->path = path;
    file->is_pipe = true;
    file->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return file->fd < 0 ? fail(file, error) : 0;
}

/* Another user's link could have us move any file of ours. */
static int follow_links(struct data_file *file, struct error *error) {
    file->target = xstrdup(file->path);
    struct stat link;
    for (int followed = 0; lstat(file->target, &link) == 0 && S_ISLNK(link.st_mode); followed++) {
        if (link.st_uid != geteuid() && link.st_uid != 0)
            return error_set(error, -EIO, "'%s' is another user's symbolic link; name another file with -o",
                             file->target);
        char text[PATH_MAX] = {0};
        errno = ELOOP;
        if (followed == MOST_LINKS || readlink(file->target, text, sizeof(text) - 1) < 0)
            return fail(file, error);
        AUTO_FREE char *from = file->target;
        const char *slash = *text == '/' ? NULL : strrchr(from, '/');
        file->target = xasprintf("%.*s%s", slash ? (int)(slash + 1 - from) : 0, from, text);
    }
    return 0;
}

/* A file at OLD_PATH is not removed yet, as nothing may run after all. Returns false with errno set. */
static bool set_oldest_aside(struct data_file *file, const char *old_path) {
    struct stat about;
    if (lstat(old_path, &about) < 0 || S_ISDIR(about.st_mode))
        return true;
    AUTO_FREE char *aside = xasprintf("%s.XXXXXX", old_path);
    AUTO_CLOSE int fd = mkostemp(aside, O_CLOEXEC);
    if (fd < 0)
        return false;
    if (rename(old_path, aside) < 0) {
        const int cause = errno;
        unlink(aside);
        errno = cause;
        return false;
    }
    file->oldest_path = TAKE(aside);
    return true;
}

static int keep_earlier(struct data_file *file, struct error *error) {
    AUTO_FREE char *old_path = xasprintf("%s.old", file->target);
    if (set_oldest_aside(file, old_path) && rename(file->target, old_path) == 0) {
        file->old_path = TAKE(old_path);
        return 0;
    }
    const int r = error_set(error, -EIO, "cannot keep the earlier '%s' as '%s': %m; name another file with -o",
                            file->target, old_path);
    if (file->oldest_path)
        rename(file->oldest_path, old_path);
    free(TAKE(file->oldest_path));
    return r;
}

/* Whoever made it, as with mktemp or a redirection, may hold it open. So it is not replaced. */
static int take_over_empty(struct data_file *file, const struct stat *about, struct error *error) {
    if (about->st_uid != geteuid() && about->st_uid != 0)
        return error_set(error, -EIO, "'%s' is another user's, who could read the samples; name another file with -o",
                         file->path);
    file->fd = open(file->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (file->fd < 0)
        return fail(file, error);
    /* Some file systems have no modes. */
    fchmod(file->fd, PRIVATE_MODE);
    return 0;
}

int data_file_open(struct data_file *file, const char *path, struct error *error) {
    file->path = path;
    struct stat earlier;
    const bool is_file = stat(path, &earlier) == 0 && S_ISREG(earlier.st_mode);
    int r = follow_links(file, error);
    if (r == 0 && is_file && earlier.st_size == 0)
        return take_over_empty(file, &earlier, error);
    if (r == 0 && is_file)
        r = keep_earlier(file, error);
    if (r < 0)
        return r;

    file->fd = open(file->target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    file->is_new = file->fd >= 0;
    return file->fd < 0 ? fail(file, error) : 0;
}

void data_file_open_pipe(struct data_file *file, int fd) {
    file->path = "standard output";
    file->fd = fd;
    file->is_pipe = true;
}

void data_file_done(struct data_file *file) {
    closep(&file->fd);
    free(TAKE(file->target));
    free(TAKE(file->old_path));
    free(TAKE(file->oldest_path));
    features_done(&file->features);
    build_ids_done(&file->build_ids);
}

static int append(struct data_file *file, const char *data, size_t size, struct error *error) {
    const char *cause = output_write(file->fd, data, size);
    if (!cause) {
        file->size += size;
        return 0;
    }
    const int r = error_set(error, -EIO, "cannot write to '%s': %s", file->path, cause);
    const off_t end = (off_t)file->size;
    return file->is_pipe || (ftruncate(file->fd, end) == 0 && lseek(file->fd, end, SEEK_SET) == end)
               ? r
               : fail(file, error);
}

static int update_header(const struct data_file *file, struct error *error) {
    return pwrite(file->fd, &file->header, sizeof(file->header), 0) < 0 ? fail(file, error) : 0;
}

static void add_pipe_start(struct buffer *out, const struct data_file *file, const struct recorded_event *events,
                           size_t count) {
    record_add_64(out, PERF_DATA_MAGIC);
    record_add_64(out, PERF_DATA_PIPE_HEADER_SIZE);
    for (size_t i = 0; i < count; i++) {
        const size_t start = record_open(out, PERF_DATA_RECORD_ATTR, 0);
        buffer_add(out, &events[i], sizeof(events[i]));
        record_close(out, start);
    }
    for (size_t feature = 0; feature < N_FEATURES; feature++) {
        const struct buffer *section = &file->features.sections[feature];
        if (section->length == 0)
            continue;
        const size_t start = record_open(out, PERF_DATA_RECORD_FEATURE, 0);
        record_add_64(out, feature);
        buffer_add(out, section->data, section->length);
        record_close(out, start);
    }
}

static void add_file_start(struct buffer *out, struct data_file *file, const struct recorded_event *events,
                           size_t count) {
    struct perf_data_header *header = &file->header;
    *header = (struct perf_data_header){PERF_DATA_MAGIC, sizeof(*header),
                                        PERF_DATA_ATTR_SIZE + sizeof(struct perf_data_section)};
    header->attrs =
        (struct perf_data_section){sizeof(*header) + count * sizeof(uint64_t), count * header->attr_entry_size};
    header->records.offset = header->attrs.offset + header->attrs.size;

    buffer_add(out, header, sizeof(*header));
    for (size_t i = 0; i < count; i++)
        record_add_64(out, events[i].id);
    for (size_t i = 0; i < count; i++) {
        const struct perf_data_section ids = {sizeof(*header) + i * sizeof(uint64_t), sizeof(uint64_t)};
        buffer_add(out, events[i].attr, sizeof(events[i].attr));
        buffer_add(out, &ids, sizeof(ids));
    }
}

int data_file_begin(struct data_file *file, const struct recorded_event *events, size_t count, struct error *error) {
    AUTO(buffer_done) struct buffer out = {0};
    if (file->is_pipe)
        add_pipe_start(&out, file, events, count);
    else
        add_file_start(&out, file, events, count);
    const int r = append(file, out.data, out.length, error);

    /* To perf, a file with no record at all is a broken one. */
    const struct perf_event_header mark = {.type = PERF_DATA_RECORD_FINISHED_ROUND, .size = sizeof(mark)};
    return r < 0 ? r : data_file_add(file, (const char *)&mark, sizeof(mark), error);
}

int data_file_add(struct data_file *file, const char *records, size_t size, struct error *error) {
    AUTO(buffer_done) struct buffer new_ids = {0};
    struct perf_event_header header;
    uint64_t n_samples = 0;
    for (size_t at = 0; at < size; at += header.size) {
        memcpy(&header, records + at, sizeof(header));
        n_samples += header.type == PERF_RECORD_SAMPLE;
        if (header.type == PERF_RECORD_MMAP2)
            build_ids_note(&file->build_ids, records + at, header.size, &new_ids);
    }

    int r = file->is_pipe ? append(file, new_ids.data, new_ids.length, error) : 0;
    if (r == 0)
        r = append(file, records, size, error);
    if (r < 0)
        return r;
    file->n_samples += n_samples;
    if (file->is_pipe)
        return 0;
    buffer_add(&file->features.sections[PERF_DATA_BUILD_ID], new_ids.data, new_ids.length);
    file->header.records.size += size;
    return update_header(file, error);
}

static int add_features(struct data_file *file, struct error *error) {
    const struct buffer *sections = file->features.sections;
    uint64_t offset = file->size, present = 0;
    for (size_t i = 0; i < N_FEATURES; i++)
        if (sections[i].length > 0) {
            present |= UINT64_C(1) << i;
            offset += sizeof(struct perf_data_section);
        }

    AUTO(buffer_done) struct buffer out = {0};
    for (size_t i = 0; i < N_FEATURES; offset += sections[i++].length)
        if (sections[i].length > 0)
            buffer_add(&out, &(struct perf_data_section){offset, sections[i].length}, sizeof(struct perf_data_section));
    for (size_t i = 0; i < N_FEATURES; i++)
        buffer_add(&out, sections[i].data, sections[i].length);
    const int r = append(file, out.data, out.length, error);
    file->header.features[0] = present;
    return r < 0 ? r : update_header(file, error);
}

int data_file_finish(struct data_file *file, struct error *error) {
    const int r = file->is_pipe ? 0 : add_features(file, error);
    /* A network file system may tell of a full disk only now. */
    return close(take_fd(&file->fd)) < 0 && r == 0 ? fail(file, error) : r;
}

void data_file_commit(struct data_file *file) {
    if (file->oldest_path)
        unlink(file->oldest_path);
    free(TAKE(file->oldest_path));
}

void data_file_withdraw(struct data_file *file) {
    if (file->old_path && rename(file->old_path, file->target) == 0 && file->oldest_path)
        rename(file->oldest_path, file->old_path);
    else if (!file->old_path && file->is_new)
        unlink(file->target);
    closep(&file->fd);
}
