/*
 * Records have no checksums and no marks between them, only a size. After one whose header makes no sense, reading
 * resumes at the next end of a round, whose eight bytes are always the same.
 */
#include "client/report/recording/reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "client/report/recording/header.h"
#include "client/report/recording/order.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/perf_data.h"

/* The records that only perf writes. The first two are followed by data that their size leaves out. */
enum {
    TYPE_TRACING_DATA = 66,
    TYPE_AUXTRACE = 71,
    TYPE_EVENT_UPDATE = 78,
    TYPE_COMPRESSED = 81,
    TYPE_COMPRESSED_2 = 83,
    /* With room for those to come. */
    LAST_TYPE = 127,
};

enum {
    PROGRESS_STEP = 1 << 20
};

struct reader {
    const char *name;
    struct session *session;
    struct input input;
    struct order order;
    /* Of a regular file, or else 0. */
    uint64_t size;
    uint64_t n_skipped, first_skipped;
    bool has_trace;
};

static void reader_done(struct reader *reader) {
    input_done(&reader->input);
    order_done(&reader->order);
}

static uint64_t nanoseconds(struct statx_timestamp time) {
    return (uint64_t)time.tv_sec * NS_PER_S + time.tv_nsec;
}

static void examine_file(struct reader *reader) {
    struct statx status;
    if (statx(reader->input.fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0 ||
        !S_ISREG(status.stx_mode))
        return;
    reader->size = status.stx_size;
    reader->session->owner = status.stx_uid;
    reader->session->started_ns = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0;
    reader->session->ended_ns = nanoseconds(status.stx_mtime);
}

static void note_skipped(struct reader *reader, uint64_t offset) {
    if (reader->n_skipped == 0)
        reader->first_skipped = offset;
    reader->n_skipped += reader->input.offset - offset;
}

static bool take_attr(struct session *session, struct cursor body) {
    struct cursor fields = body;
    cursor_u32(&fields);
    const struct cursor attr = cursor_take(&body, cursor_u32(&fields), 1);
    return attr.length >= PERF_ATTR_SIZE_VER0 && session_add_event(session, attr, body);
}

/* False if the record is malformed. *RET_EXTRA is set to how many more bytes belong to it. */
static bool take_record(struct reader *reader, uint32_t type, struct cursor bytes, uint64_t *ret_extra) {
    struct cursor body = bytes;
    cursor_take(&body, 1, sizeof(struct perf_event_header));

    switch (type) {
    case PERF_DATA_RECORD_ATTR:
        return take_attr(reader->session, body);
    case PERF_DATA_RECORD_BUILD_ID:
        return session_add_build_id(reader->session, bytes);
    case PERF_DATA_RECORD_FEATURE: {
        const uint64_t feature = cursor_u64(&body);
        return session_add_feature(reader->session, feature, body);
    }
    case TYPE_EVENT_UPDATE:
        return session_update_event(reader->session, body);
    case PERF_DATA_RECORD_FINISHED_ROUND:
        order_end_round(&reader->order);
        return true;
    case TYPE_TRACING_DATA:
        *ret_extra = cursor_u32(&body);
        return !body.overrun;
    case TYPE_AUXTRACE:
        reader->has_trace = true;
        *ret_extra = cursor_u64(&body);
        return !body.overrun;
    default:
        return type >= PERF_DATA_RECORD_ATTR || order_add(&reader->order, bytes);
    }
}

static void resume_at_round(struct reader *reader) {
    const struct perf_event_header round = {.type = PERF_DATA_RECORD_FINISHED_ROUND, .size = sizeof(round)};
    const uint64_t offset = reader->input.offset;
    input_find(&reader->input, &round, sizeof(round));
    note_skipped(reader, offset);
}

/* Returns 1 if there may be more, 0 at the end, -EBADMSG if that is inside a record, and -ENOTSUP if compressed. */
static int read_record(struct reader *reader) {
    struct input *input = &reader->input;
    const uint64_t offset = input->offset;
    struct perf_event_header header;
    struct cursor bytes = input_peek(input, sizeof(header));
    if (bytes.length < sizeof(header))
        return bytes.length > 0 ? -EBADMSG : 0;
    cursor_copy(&bytes, &header, sizeof(header));

    if (header.size < sizeof(header) || header.type == 0 || header.type > LAST_TYPE) {
        resume_at_round(reader);
        return 1;
    }
    if (header.type == TYPE_COMPRESSED || header.type == TYPE_COMPRESSED_2)
        return -ENOTSUP;
    bytes = input_peek(input, header.size);
    if (bytes.length < header.size)
        return -EBADMSG;

    uint64_t extra = 0;
    const bool is_sound = take_record(reader, header.type, bytes, &extra);
    if (!input_skip(input, header.size) || !input_skip(input, extra))
        return -EBADMSG;
    if (!is_sound)
        note_skipped(reader, offset);
    return 1;
}

static void tell_faults(struct reader *reader, bool ends_in_record) {
    struct session *session = reader->session;
    if (reader->input.failure < 0)
        session_note_damage(session, "cannot read %s past byte %" PRIu64 ": %s; what came before is shown",
                            reader->name, reader->input.offset, strerror(-reader->input.failure));
    else if (ends_in_record && !session->is_damaged)
        session_note_damage(session, "%s is cut short in the record at byte %" PRIu64 "; what came before is shown",
                            reader->name, reader->input.offset);
    if (reader->n_skipped > 0)
        session_note_damage(
            session, "%s is damaged: %" PRIu64 " bytes were skipped, the first at byte %" PRIu64 "; the rest is shown",
            reader->name, reader->n_skipped, reader->first_skipped);
    if (reader->has_trace)
        session_warn(session, "%s has a hardware trace, which is not decoded; 'perf report' can", reader->name);
}

int reader_run(int fd, const char *name, struct session *session, const struct reader_client *client,
               struct error *error) {
    AUTO(reader_done) struct reader reader = {name, session, {fd}, {client->take, client->context, session}};
    AUTO_CLOSE int spool = -1;
    examine_file(&reader);
    int r = header_read(&reader.input, name, session, &spool, error);
    if (r < 0)
        return r;

    for (uint64_t told = 0; (r = read_record(&reader)) > 0;)
        if (client->progress && reader.size > 0 && reader.input.offset - told >= PROGRESS_STEP)
            client->progress(told = reader.input.offset, reader.size);
    if (r == -ENOTSUP)
        return error_set(error, -ENOTSUP,
                         "%s is compressed (perf record -z), which is not supported; "
                         "read it with 'perf report', or record without -z",
                         name);
    order_flush(&reader.order);
    tell_faults(&reader, r < 0);
    return 0;
}
