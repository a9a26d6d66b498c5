/* What the linker stamps on a binary to tell it from every other build. A zeroed one is absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/macro.h"

/* All that the kernel and perf.data keep. */
#define BUILD_ID_SIZE 20

/* Padded with zeros, as older files do not say how long it is. */
struct build_id {
    uint8_t bytes[BUILD_ID_SIZE];
};

static inline struct build_id build_id_from(const void *bytes, size_t size) {
    struct build_id id = {0};
    memcpy(id.bytes, bytes, MIN(size, sizeof(id.bytes)));
    return id;
}

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b) {
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

static inline bool build_id_present(const struct build_id *id) {
    return !build_id_equal(id, &(struct build_id){0});
}
