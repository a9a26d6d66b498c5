/* Stacks merged by their common callers. A zeroed tree is empty. */
#pragma once

#include "client/report/symbols/binaries.h"
#include "common/error.h"

/* Samples, and the sum of their periods, by which shares are reckoned. */
struct amount {
    uint64_t samples;
    double period;
};

static inline void amount_add(struct amount *amount, uint64_t period) {
    amount->samples++;
    amount->period += (double)period;
}

/* In percent. */
static inline double amount_share(struct amount part, struct amount whole) {
    return whole.period > 0 ? 100 * part.period / whole.period : 0;
}

struct call {
    const char *label;
    enum binary_kind kind;
    /* The root's is 0. */
    unsigned depth;
    struct amount total;
    uint64_t own_samples;
    /* The last two are set by call_tree_sort(). */
    struct call *caller, *first_callee, *next;
};

struct call_tree {
    struct call root;
    struct index calls;
};

void call_tree_done(struct call_tree *tree);
/* The call of LABEL from CALLER, made if it is new. LABEL is interned. */
struct call *call_tree_descend(struct call_tree *tree, struct call *caller, const char *label, enum binary_kind kind);
/* Links each call's callees in the order of their labels. Once, when the tree is complete. */
void call_tree_sort(struct call_tree *tree);
/* The call after CALL, with each one before its callees; or NULL. */
const struct call *call_tree_next(const struct call *call);

/* Writes a line for each stack: "main;solve;step 1463". */
int call_tree_write_folded(const struct call_tree *tree, int fd, struct error *error);
