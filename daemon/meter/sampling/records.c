#include "meter/sampling/records.h"

#include <errno.h>

#include "common/perf_data.h"
#include "host/address_space.h"

enum {
    WORD = sizeof(uint64_t),
    HEADER = sizeof(struct perf_event_header),
    /* What comes before the name, or before the origin. */
    MMAP2_FIELDS = 8 * WORD,
    COMM_FIELDS = WORD,
    TASK_FIELDS = 3 * WORD,
};

/* What is left of a record. Once something did not fit, it stays overrun and gives zeros. */
struct cursor {
    const char *at;
    size_t left;
    bool overrun;
};

static void take(struct cursor *cursor, void *into, uint64_t size) {
    cursor->overrun |= size > cursor->left;
    if (cursor->overrun)
        return;
    if (into)
        memcpy(into, cursor->at, (size_t)size);
    cursor->at += size;
    cursor->left -= (size_t)size;
}

static uint64_t take_word(struct cursor *cursor) {
    uint64_t word = 0;
    take(cursor, &word, WORD);
    return word;
}

/* Returns whether it is empty, or the user's alone. Past its mark, a chain holds whatever was on the user's stack. */
static bool take_call_chain(struct cursor *cursor) {
    const uint64_t depth = take_word(cursor);
    if (depth == 0)
        return true;
    const uint64_t context = take_word(cursor);
    take(cursor, NULL, MIN(depth - 1, UINT16_MAX) * WORD);
    return context == (uint64_t)PERF_CONTEXT_USER;
}

static void take_user_state(struct cursor *cursor, const char *start, struct sample_record *record) {
    if (take_word(cursor) != PERF_SAMPLE_REGS_ABI_NONE)
        take(cursor, NULL, (uint64_t)__builtin_popcountll(UNWIND_REGISTERS) * WORD);

    const size_t offset = (size_t)(cursor->at - start);
    const uint64_t size = take_word(cursor);
    if (size == 0)
        return;
    take(cursor, NULL, size);
    const uint64_t used = take_word(cursor);
    cursor->overrun |= used > size;
    record->stack_offset = offset;
    record->stack_used = (size_t)used;
}

static bool parse_sample(struct cursor *cursor, const char *start, uint16_t misc, const struct sample_format *format,
                         struct sample_record *record) {
    record->origin.id = take_word(cursor);
    const uint64_t address = take_word(cursor);
    take(cursor, &record->origin.pid, sizeof(pid_t));
    take(cursor, &record->origin.tid, sizeof(pid_t));
    record->origin.time = take_word(cursor);
    take(cursor, NULL, WORD);

    bool is_user =
        (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER && range_is_in_user_space(address, 1);
    if (format->call_graph != CALL_GRAPH_NONE)
        is_user &= take_call_chain(cursor);
    if (format->call_graph == CALL_GRAPH_DWARF)
        take_user_state(cursor, start, record);
    record->kind = is_user ? RECORD_SAMPLE : RECORD_NOT_USER_MODE;
    return cursor->left == 0;
}

static bool has_name_after(const struct cursor *body, size_t fields) {
    return body->left > fields && body->at[body->left - 1] == '\0';
}

static bool parse_other(struct cursor *body, uint32_t type, struct sample_record *record) {
    if (body->left < sizeof(record->origin))
        return false;
    body->left -= sizeof(record->origin);
    memcpy(&record->origin, body->at + body->left, sizeof(record->origin));

    switch (type) {
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
        record->kind = RECORD_DETAIL;
        return has_name_after(body, type == PERF_RECORD_COMM ? COMM_FIELDS : MMAP2_FIELDS);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->kind = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
        return body->left == TASK_FIELDS;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        record->kind = RECORD_LOST;
        take(body, NULL, type == PERF_RECORD_LOST ? WORD : 0);
        record->n_lost = take_word(body);
        return body->left == 0;
    default:
        record->kind = type == PERF_RECORD_THROTTLE ? RECORD_THROTTLE : RECORD_OTHER;
        return true;
    }
}

int sample_record_parse(const char *data, size_t available, const struct sample_format *format,
                        struct sample_record *ret) {
    struct perf_event_header header;
    if (available < HEADER)
        return -EBADMSG;
    memcpy(&header, data, HEADER);
    if (header.size < HEADER || header.size > available || header.size % WORD != 0)
        return -EBADMSG;

    struct sample_record record = {.size = header.size};
    struct cursor body = {data + HEADER, header.size - HEADER};
    const bool fits = header.type == PERF_RECORD_SAMPLE ? parse_sample(&body, data, header.misc, format, &record)
                                                        : parse_other(&body, header.type, &record);
    if (!fits || body.overrun)
        return -EBADMSG;
    *ret = record;
    return 0;
}

/* The kernel leaves the unused part of a stack as it was in the ring, where dropped samples have been. So that part is
 * cut off, and with it any last bytes that do not fill a word. */
static size_t move_with_stack(const struct sample_record *record, const char *from, char *to) {
    const uint64_t used = record->stack_used / WORD * WORD;
    size_t size = record->stack_offset + WORD + (size_t)used;
    memmove(to, from, size);
    memcpy(to + record->stack_offset, &used, WORD);
    if (used > 0) {
        memcpy(to + size, &used, WORD);
        size += WORD;
    }
    memcpy(to + offsetof(struct perf_event_header, size), &(uint16_t){(uint16_t)size}, sizeof(uint16_t));
    return size;
}

size_t sample_record_move(const struct sample_record *record, const char *from, char *to, uint64_t id) {
    size_t size = record->size;
    if (record->stack_offset > 0)
        size = move_with_stack(record, from, to);
    else
        memmove(to, from, size);
    memcpy(to + (record->kind == RECORD_SAMPLE ? HEADER : size - WORD), &id, WORD);
    return size;
}

static void add_header(struct buffer *out, uint32_t type, size_t content) {
    buffer_add(out, &(struct perf_event_header){.type = type, .size = (uint16_t)(HEADER + content)}, HEADER);
}

void sample_records_add_lost(struct buffer *out, uint32_t type, uint64_t count, const struct record_origin *origin) {
    const size_t id_size = type == PERF_RECORD_LOST ? WORD : 0;
    add_header(out, type, id_size + WORD + sizeof(*origin));
    buffer_add(out, &origin->id, id_size);
    buffer_add(out, &count, WORD);
    buffer_add(out, origin, sizeof(*origin));
}

void sample_records_add_mark(struct buffer *out, uint32_t type) {
    add_header(out, type, 0);
}

void sample_records_add_attr(struct buffer *out, const struct sampling *sampling, uint64_t id) {
    struct perf_event_attr attr;
    _Static_assert(sizeof(attr) >= PERF_DATA_ATTR_SIZE, "the kernel's headers are of Linux 5.13 or later");
    sampling_attr_init(&attr, sampling);
    add_header(out, PERF_DATA_RECORD_ATTR, PERF_DATA_ATTR_SIZE + WORD);
    buffer_add(out, &attr, PERF_DATA_ATTR_SIZE);
    buffer_add(out, &id, WORD);
}
