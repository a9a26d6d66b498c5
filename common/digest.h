/* FNV-1a: tells values apart, but is no defence against someone who wants two to collide. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define EMPTY_DIGEST UINT64_C(0xcbf29ce484222325)

/* SUM, continued over DATA. */
static inline uint64_t digest(uint64_t sum, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return sum;
}
