/* The functions that a sample was in: by the kernel's call chain, by unwinding, or by its address alone. */
#pragma once

#include "client/report/tasks.h"
#include "client/report/unwind.h"

enum {
    DEEPEST_STACK = 4096
};

/* Zeroed, but for the first two. */
struct stack {
    struct tasks *tasks;
    /* Otherwise only the innermost function is found. */
    bool wants_callers;

    /* From the innermost out. There is at least one. */
    const struct function *frames[DEEPEST_STACK];
    size_t depth;

    bool has_sought_architecture;
    const struct architecture *architecture;
};

void stack_resolve(struct stack *stack, const struct record *record);
