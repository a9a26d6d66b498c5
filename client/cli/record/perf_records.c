#include "client/cli/record/perf_records.h"

static void add_zeros(struct buffer *out, size_t count) {
    memset(buffer_reserve(out, count), 0, count);
    out->length += count;
}

size_t record_open(struct buffer *out, uint32_t type, uint16_t misc) {
    const size_t start = out->length;
    buffer_add(out, &(struct perf_event_header){.type = type, .misc = misc}, sizeof(struct perf_event_header));
    return start;
}

void record_close(struct buffer *out, size_t start) {
    add_zeros(out, -(out->length - start) % sizeof(uint64_t));
    const uint16_t size = (uint16_t)(out->length - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

void record_add_padded(struct buffer *out, const char *text, size_t align) {
    buffer_add_text(out, text);
    add_zeros(out, align - strlen(text) % align);
}
