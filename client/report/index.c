#include "client/report/index.h"

#include "common/memory.h"

enum {
    FEWEST_SLOTS = 16
};

static uint64_t mix(uint64_t value) {
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 29;
}

/* The table's address is the seed, so that no file can be made whose keys all collide. */
static struct index_slot *find_slot(const struct index *index, uint64_t first, uint64_t second) {
    for (uint64_t place = mix(mix(mix(first ^ (uintptr_t)index->slots) + second));; place++) {
        struct index_slot *slot = &index->slots[place & (index->n_slots - 1)];
        if (!slot->value || (slot->first == first && slot->second == second))
            return slot;
    }
}

static void grow(struct index *index) {
    struct index larger = {.n_slots = MAX(2 * index->n_slots, FEWEST_SLOTS), .count = index->count};
    larger.slots = xcalloc(larger.n_slots, sizeof(*larger.slots));
    for (size_t i = 0; i < index->n_slots; i++)
        if (index->slots[i].value)
            *find_slot(&larger, index->slots[i].first, index->slots[i].second) = index->slots[i];
    free(index->slots);
    *index = larger;
}

void index_done(struct index *index, void (*free_value)(void *value)) {
    for (size_t i = 0; free_value && i < index->n_slots; i++)
        if (index->slots[i].value)
            free_value(index->slots[i].value);
    free(index->slots);
    *index = (struct index){0};
}

void *index_get(const struct index *index, uint64_t first, uint64_t second) {
    return index->count > 0 ? find_slot(index, first, second)->value : NULL;
}

void *index_put(struct index *index, uint64_t first, uint64_t second, void *value) {
    if (2 * index->count >= index->n_slots)
        grow(index);
    struct index_slot *slot = find_slot(index, first, second);
    void *replaced = slot->value;
    index->count += !replaced;
    *slot = (struct index_slot){first, second, value};
    return replaced;
}

void **index_values(const struct index *index) {
    void **values = xcalloc(index->count, sizeof(*values));
    for (size_t i = 0, n = 0; i < index->n_slots; i++)
        if (index->slots[i].value)
            values[n++] = index->slots[i].value;
    return values;
}
