/*
 * A record's layout follows from its event's attr, and its event from an id inside it. So that this is no circle, all
 * events of a file have their ids in one place, and the first event says where.
 */
#include "client/report/recording/record.h"

/* These are newer than the oldest kernel headers that we build with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_COUNTERS (1U << 19)
#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_LOST_TO_FILTER (1U << 15)

#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | FIELDS_AFTER_ID | PERF_SAMPLE_IDENTIFIER)

static size_t count_bits(uint64_t bits) {
    return (size_t)__builtin_popcountll(bits);
}

static void skip_words(struct cursor *cursor, uint64_t count) {
    cursor_take(cursor, count, sizeof(uint64_t));
}

static const struct recorded_event *find_event(const struct session *session, bool is_sample, struct cursor body) {
    const struct recorded_event *first = session->events[0];
    const uint64_t fields = first->attr.sample_type;
    if (session->n_events == 1 || !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
        (!is_sample && !first->attr.sample_id_all))
        return first;

    const uint64_t around = fields & PERF_SAMPLE_IDENTIFIER ? 0 : fields;
    if (is_sample)
        skip_words(&body, count_bits(around & FIELDS_BEFORE_ID));
    else
        cursor_take(&body, body.length - (1 + count_bits(around & FIELDS_AFTER_ID)) * sizeof(uint64_t), 1);
    const uint64_t id = cursor_u64(&body);
    /* The records that a recorder makes up have no id. */
    return session_event(session, id) ?: is_sample && id != 0 ? NULL : first;
}

static void skip_counts(struct cursor *body, uint64_t format) {
    const uint64_t n_counters = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;
    skip_words(body, count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
    cursor_take(body, n_counters, (1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST))) * sizeof(uint64_t));
}

static void skip_branches(struct cursor *body, uint64_t type) {
    const uint64_t count = cursor_u64(body);
    skip_words(body, count_bits(type & PERF_SAMPLE_BRANCH_HW_INDEX));
    cursor_take(body, count, sizeof(struct perf_branch_entry) + (type & BRANCH_COUNTERS ? sizeof(uint64_t) : 0));
}

static void take_user_state(struct cursor *body, const struct perf_event_attr *attr, struct sample *sample) {
    const uint64_t abi = attr->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : PERF_SAMPLE_REGS_ABI_NONE;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        const struct cursor registers = cursor_take(body, count_bits(attr->sample_regs_user), sizeof(uint64_t));
        if (abi == PERF_SAMPLE_REGS_ABI_64)
            sample->registers = registers;
    }

    const uint64_t room = attr->sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(body) : 0;
    if (room > 0) {
        struct cursor stack = cursor_take(body, room, 1);
        sample->stack = cursor_take(&stack, cursor_u64(body), 1);
        body->overrun |= stack.overrun;
    }
}

static enum privilege privilege_of(uint16_t misc) {
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_USER:
    case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
        return PRIVILEGE_USER;
    case PERF_RECORD_MISC_KERNEL:
        return PRIVILEGE_KERNEL;
    default:
        return PRIVILEGE_FOREIGN;
    }
}

static void take_task(struct cursor *body, struct record *record) {
    record->pid = cursor_u32(body);
    record->tid = cursor_u32(body);
}

static void take_sample(struct cursor *body, uint16_t misc, struct record *record) {
    const struct perf_event_attr *attr = &record->event->attr;
    const uint64_t fields = attr->sample_type;
    struct sample *sample = &record->sample;
    record->kind = RECORD_SAMPLE;
    *sample = (struct sample){.privilege = privilege_of(misc), .period = attr->freq ? 1 : MAX(attr->sample_period, 1)};

    skip_words(body, count_bits(fields & PERF_SAMPLE_IDENTIFIER));
    if (fields & PERF_SAMPLE_IP)
        sample->ip = cursor_u64(body);
    if (fields & PERF_SAMPLE_TID)
        take_task(body, record);
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(body);
    skip_words(body, count_bits(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | FIELDS_AFTER_ID)));
    if (fields & PERF_SAMPLE_PERIOD)
        sample->period = cursor_u64(body);
    if (fields & PERF_SAMPLE_READ)
        skip_counts(body, attr->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        sample->chain = cursor_take(body, cursor_u64(body), sizeof(uint64_t));
    if (fields & PERF_SAMPLE_RAW)
        cursor_take(body, cursor_u32(body), 1);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr->branch_sample_type);
    take_user_state(body, attr, sample);
}

/* Removes from the end of BODY what sample_id_all adds to every record but a sample. */
static void take_trailer(struct cursor *body, struct record *record) {
    const uint64_t fields = record->event->attr.sample_id_all ? record->event->attr.sample_type & TRAILER_FIELDS : 0;
    struct cursor trailer = *body;
    *body = cursor_take(&trailer, body->length - count_bits(fields) * sizeof(uint64_t), 1);
    skip_words(&trailer, count_bits(fields & PERF_SAMPLE_TID));
    if (fields & PERF_SAMPLE_TIME)
        record->time = cursor_u64(&trailer);
}

static void take_identity(struct cursor *body, uint16_t misc, struct file_identity *identity) {
    if (misc & MISC_MMAP_BUILD_ID) {
        uint8_t field[4 + BUILD_ID_SIZE];
        cursor_copy(body, field, sizeof(field));
        identity->build_id = build_id_from(field + 4, field[0]);
    } else {
        /* The device is of no use: on btrfs and overlayfs it is not the one that stat() gives. */
        skip_words(body, 1);
        identity->inode = cursor_u64(body);
        identity->generation = cursor_u64(body);
    }
}

static void take_map(struct cursor *body, const struct perf_event_header *header, struct record *record) {
    struct map_change *map = &record->map;
    record->kind = privilege_of(header->misc) == PRIVILEGE_FOREIGN ? RECORD_OTHER : RECORD_MAP;
    take_task(body, record);
    *map = (struct map_change){.start = cursor_u64(body)};
    map->length = cursor_u64(body);
    map->offset = cursor_u64(body);
    if (header->type == PERF_RECORD_MMAP2) {
        take_identity(body, header->misc, &map->identity);
        skip_words(body, 1);
    }
    map->path = cursor_text(body);
}

static void take_kernel_symbol(struct cursor *body, struct record *record) {
    struct {
        uint64_t address;
        uint32_t length;
        uint16_t type, flags;
    } symbol;
    cursor_copy(body, &symbol, sizeof(symbol));
    record->kind = symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? RECORD_OTHER : RECORD_KERNEL_SYMBOL;
    record->pid = KERNEL_PID;
    record->map = (struct map_change){.start = symbol.address, .length = symbol.length, .path = cursor_text(body)};
}

static void take_fork(struct cursor *body, uint16_t misc, struct record *record) {
    record->kind = RECORD_FORK;
    record->pid = cursor_u32(body);
    record->birth.parent_pid = cursor_u32(body);
    record->tid = cursor_u32(body);
    record->birth.parent_tid = cursor_u32(body);
    record->birth.is_synthetic = misc & PERF_RECORD_MISC_FORK_EXEC;
}

static void take_loss(struct cursor *body, const struct perf_event_header *header, struct record *record) {
    record->kind = header->misc & MISC_LOST_TO_FILTER ? RECORD_OTHER : RECORD_LOSS;
    record->loss.is_sum = header->type == PERF_RECORD_LOST_SAMPLES;
    skip_words(body, !record->loss.is_sum);
    record->loss.count = cursor_u64(body);
}

bool record_decode(const struct session *session, struct cursor bytes, struct record *ret) {
    struct perf_event_header header;
    cursor_copy(&bytes, &header, sizeof(header));
    if (session->n_events == 0)
        return false;
    struct record record = {.event = find_event(session, header.type == PERF_RECORD_SAMPLE, bytes)};
    if (!record.event)
        return false;
    if (header.type != PERF_RECORD_SAMPLE)
        take_trailer(&bytes, &record);

    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        take_sample(&bytes, header.misc, &record);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        take_map(&bytes, &header, &record);
        break;
    case PERF_RECORD_KSYMBOL:
        take_kernel_symbol(&bytes, &record);
        break;
    case PERF_RECORD_COMM:
        record.kind = RECORD_NAME;
        take_task(&bytes, &record);
        record.name = (struct name_change){cursor_text(&bytes), header.misc & PERF_RECORD_MISC_COMM_EXEC};
        break;
    case PERF_RECORD_FORK:
        take_fork(&bytes, header.misc, &record);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        take_loss(&bytes, &header, &record);
        break;
    default:
        bytes.overrun = false;
    }
    if (!bytes.overrun)
        *ret = record;
    return !bytes.overrun;
}
