/* Any bytes as a ring's content, after one that picks the format. What is passed on must parse again as the same. */
#include "common/memory.h"
#include "meter/sampling/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2)
        return 0;
    const struct sample_format format = {.call_graph = data[0] % CALL_GRAPH_END};
    AUTO_FREE char *bytes = xmemdup(data + 1, --size);
    struct sample_record record, moved;
    for (size_t at = 0, kept = 0; sample_record_parse(bytes + at, size - at, &format, &record) == 0;
         at += record.size) {
        if (record.kind != RECORD_SAMPLE && record.kind != RECORD_DETAIL)
            continue;
        const size_t length = sample_record_move(&record, bytes + at, bytes + kept, 1);
        if (length > record.size || sample_record_parse(bytes + kept, length, &format, &moved) < 0 ||
            moved.kind != record.kind || moved.origin.id != 1 || moved.origin.tid != record.origin.tid)
            abort();
        kept += length;
    }
    return 0;
}
