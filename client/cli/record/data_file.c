#include "client/cli/record/data_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/cli/record/perf_records.h"

static int fail(const struct data_file *file, struct error *error) {
    return error_set(error, -EIO, "cannot write to '%s': %m", file->path);
}

int data_file_open(struct data_file *file, const char *path, struct error *error) {
    file->path = path;
    struct stat earlier;
    const bool exists = stat(path, &earlier) == 0;
    file->is_pipe = exists && !S_ISREG(earlier.st_mode);
    if (exists && !file->is_pipe && earlier.st_size > 0) {
        AUTO_FREE char *old_path = xasprintf("%s.old", path);
        if (rename(path, old_path) < 0)
            return error_set(error, -EIO, "cannot keep the earlier '%s' as '%s': %m; name another file with -o", path,
                             old_path);
        file->old_path = TAKE(old_path);
    }

    /* A stack's copy may hold anything that the program knew. */
    file->is_new = !exists || file->old_path;
    file->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | (file->is_new ? O_CREAT | O_EXCL : 0), 0600);
    return file->fd < 0 ? fail(file, error) : 0;
}

void data_file_open_pipe(struct data_file *file, int fd) {
    file->path = "standard output";
    file->fd = fd;
    file->is_pipe = true;
}

void data_file_done(struct data_file *file) {
    closep(&file->fd);
    free(TAKE(file->old_path));
    features_done(&file->features);
    build_ids_done(&file->build_ids);
}

static int append(struct data_file *file, const char *data, size_t size, struct error *error) {
    for (size_t done = 0; done < size;) {
        const ssize_t n = file->is_pipe ? write(file->fd, data + done, size - done)
                                        : pwrite(file->fd, data + done, size - done, (off_t)(file->size + done));
        if (n < 0) {
            const int r = fail(file, error);
            if (!file->is_pipe && ftruncate(file->fd, (off_t)file->size) < 0)
                return fail(file, error);
            return r;
        }
        done += (size_t)n;
    }
    file->size += size;
    return 0;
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

void data_file_withdraw(struct data_file *file) {
    if (file->old_path)
        rename(file->old_path, file->path);
    else if (file->is_new && file->fd >= 0)
        unlink(file->path);
    closep(&file->fd);
}
