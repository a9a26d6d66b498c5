#include "client/report/recording/header.h"

#include <byteswap.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/perf_data.h"

#define LARGEST_SECTION ((uint64_t)256 << 20)

enum {
    FEATURE_DIRECTORY = 24,
    LARGEST_ATTR = 4096,
};

static int refuse_magic(struct cursor start, const char *name, struct error *error) {
    static const struct {
        const char *magic, *program;
    } packers[] = {{"\x1f\x8b", "gzip"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"\xfd\x37zXZ", "xz"}, {"BZh", "bzip2"}};

    if (start.length == 0)
        return error_set(error, -EBADMSG, "%s is empty: nothing was recorded", name);
    for (size_t i = 0; i < ARRAY_SIZE(packers); i++)
        if (start.length >= strlen(packers[i].magic) &&
            memcmp(start.data, packers[i].magic, strlen(packers[i].magic)) == 0)
            return error_set(error, -ENOTSUP,
                             "%s is compressed with %s; read it with '%s -dc FILE | perfcount report -i -'", name,
                             packers[i].program, packers[i].program);
    if (cursor_u64(&start) == bswap_64(PERF_DATA_MAGIC))
        return error_set(error, -ENOTSUP,
                         "%s is from a machine of the other byte order, which is not supported; read it there", name);
    return error_set(error, -EBADMSG, "%s is not a recording: 'perfcount record' and 'perf record' write those", name);
}

static int refuse_header(const char *name, struct error *error) {
    return error_set(error, -EBADMSG, "%s is cut short or damaged in its header, so nothing can be read; record again",
                     name);
}

static bool has_feature(const struct perf_data_header *header, unsigned feature) {
    return header->features[feature / 64] >> feature % 64 & 1;
}

/* The sections of a sound file do not overlap, so together they are no larger than it is: that is the BUDGET. */
static bool read_section(struct input *input, struct perf_data_section section, uint64_t *budget, struct buffer *ret) {
    ret->length = 0;
    if (section.size > MIN(*budget, LARGEST_SECTION))
        return false;
    *budget -= section.size;
    return input_read_at(input, section.offset, (size_t)section.size, ret);
}

static struct cursor contents(const struct buffer *buffer) {
    return (struct cursor){buffer->data ?: "", buffer->length};
}

static bool read_events(struct input *input, const struct perf_data_header *header, uint64_t budget,
                        struct session *session) {
    AUTO(buffer_done) struct buffer attrs = {0}, ids = {0};
    struct perf_data_section id_section;
    if (header->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(id_section) || header->attr_entry_size > LARGEST_ATTR ||
        !read_section(input, header->attrs, &budget, &attrs))
        return false;

    for (struct cursor entries = contents(&attrs); entries.length >= header->attr_entry_size;) {
        const struct cursor attr = cursor_take(&entries, header->attr_entry_size - sizeof(id_section), 1);
        cursor_copy(&entries, &id_section, sizeof(id_section));
        /* A lone event needs no ids, and of several, the samples that lack theirs are counted as malformed. */
        read_section(input, id_section, &budget, &ids);
        if (!session_add_event(session, attr, contents(&ids)))
            return false;
    }
    return session->n_events > 0;
}

static bool read_features(struct input *input, const struct perf_data_header *header, uint64_t budget,
                          struct session *session) {
    AUTO(buffer_done) struct buffer bytes = {0};
    uint64_t place = header->records.offset + header->records.size;
    bool is_sound = true;
    for (unsigned feature = 0; feature <= PERF_DATA_EVENT_DESC; feature++) {
        if (!has_feature(header, feature))
            continue;
        struct perf_data_section section;
        if (!input_read_at(input, place, sizeof(section), &bytes))
            return false;
        memcpy(&section, bytes.data, sizeof(section));
        place += sizeof(section);
        if (session_wants_feature(feature)) {
            is_sound &= read_section(input, section, &budget, &bytes);
            is_sound &= session_add_feature(session, feature, contents(&bytes));
        }
    }
    return is_sound;
}

/* A recorder writes the features when it ends. perf sets their bits at once, but the size of the records only then. */
static void find_records(struct input *input, const struct perf_data_header *header, uint64_t file_size,
                         const char *name, struct session *session) {
    const uint64_t present = file_size - header->records.offset;
    const bool has_features = header->features[0] || header->features[1] || header->features[2] || header->features[3];

    input_seek(input, header->records.offset);
    if (header->records.size > present) {
        session_note_damage(session,
                            "%s is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes of records, which are shown",
                            name, present, header->records.size);
    } else if (header->records.size == 0 || !has_features) {
        session_note_damage(session, "%s is unfinished: its recorder was killed, or still runs; what it has is shown",
                            name);
    } else {
        input->end = header->records.offset + header->records.size;
        if (!read_features(input, header, file_size, session))
            session_note_damage(session,
                                "%s is cut short or damaged after its records, where the build ids and "
                                "the names of its events are",
                                name);
    }
}

static int read_file_form(struct input *input, const char *name, struct session *session, int *spool,
                          struct error *error) {
    struct stat status;
    if (fstat(input->fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        const int fd = input_spool(input);
        if (fd < 0 || fstat(input->fd = *spool = fd, &status) < 0)
            return error_set(error, -EIO, "cannot copy %s to a temporary file: %s; set TMPDIR, or give -i a file", name,
                             strerror(fd < 0 ? -fd : errno));
    }

    AUTO(buffer_done) struct buffer bytes = {0};
    struct perf_data_header header;
    if (!input_read_at(input, 0, sizeof(header), &bytes))
        return refuse_header(name, error);
    memcpy(&header, bytes.data, sizeof(header));
    if (has_feature(&header, FEATURE_DIRECTORY))
        return error_set(error, -ENOTSUP,
                         "%s is part of a folder (perf record --threads), which is not supported; "
                         "record without --threads",
                         name);

    const uint64_t file_size = (uint64_t)status.st_size;
    if (header.records.offset < sizeof(header) || header.records.offset > file_size ||
        !read_events(input, &header, file_size, session))
        return refuse_header(name, error);
    find_records(input, &header, file_size, name, session);
    return 0;
}

int header_read(struct input *input, const char *name, struct session *session, int *spool, struct error *error) {
    const struct cursor start = input_peek(input, PERF_DATA_PIPE_HEADER_SIZE);
    if (input->failure < 0)
        return error_set(error, -EIO, "cannot read %s: %s", name, strerror(-input->failure));

    struct cursor fields = start;
    if (cursor_u64(&fields) != PERF_DATA_MAGIC)
        return refuse_magic(start, name, error);
    if (cursor_u64(&fields) != PERF_DATA_PIPE_HEADER_SIZE)
        return read_file_form(input, name, session, spool, error);
    input_skip(input, PERF_DATA_PIPE_HEADER_SIZE);
    return 0;
}
