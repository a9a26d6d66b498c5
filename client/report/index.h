/* A hash table from a pair of numbers to a pointer. A zeroed one is empty. Nothing is ever removed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct index_slot {
    uint64_t first, second;
    void *value;
};

struct index {
    /* A slot whose value is NULL is vacant. */
    struct index_slot *slots;
    size_t n_slots, count;
};

/* FREE_VALUE is called on each value, unless it is NULL. */
void index_done(struct index *index, void (*free_value)(void *value));
void *index_get(const struct index *index, uint64_t first, uint64_t second);
/* Returns the value that it replaces, or NULL. */
void *index_put(struct index *index, uint64_t first, uint64_t second, void *value);
/* An array of all its values, in no order. The caller frees it. */
void **index_values(const struct index *index);
