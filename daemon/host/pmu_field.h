/* One term of a PMU's format: the bits of one config word that hold it. */
#pragma once

#include <stdbool.h>

#include "host/attr.h"

enum {
    CONFIG_WORDS = 4
};

struct pmu_field {
    unsigned word; /* 0 for config, N for configN */
    uint64_t mask;
};

/* "config1:0-7,32-35". The ranges may come in any order and overlap. */
int pmu_field_parse(const char *text, struct pmu_field *ret);
/* The whole word that NAME is ("config", "config2"). -ENOENT for another name. */
int pmu_field_whole(const char *name, struct pmu_field *ret);

static inline bool attr_same_configs(const struct attr *a, const struct attr *b) {
    return a->config == b->config && a->config1 == b->config1 && a->config2 == b->config2 && a->config3 == b->config3;
}

uint64_t pmu_field_maximum(struct pmu_field field);
/* The field's bits for VALUE, filled from the lowest up. VALUE must not pass the maximum. */
uint64_t pmu_field_spread(struct pmu_field field, uint64_t value);
uint64_t *pmu_field_word(struct pmu_field field, struct attr *attr);
