/* Finds the function at an address. Add them all, sort once, then look up. A zeroed table is empty. */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

struct function;

struct symbol {
    uint64_t start, end;
    /* An offset into the table's text. */
    size_t name;
    /* Of those that hold an address, the latest wins, and then the innermost. */
    uint32_t revision;
    /* Of several names for one function, the highest wins. */
    uint8_t rank;
    /* Its size is not known: it ends where the next one starts, or else at END. */
    bool is_open;

    /* The nearest earlier symbol that reaches past this one's start. */
    struct symbol *enclosing;
    /* For the caller to remember what it made of the symbol. */
    const struct function *function;
};

struct symbols {
    struct symbol *items;
    size_t count;
    struct buffer text;
};

void symbols_done(struct symbols *symbols);
void symbols_add(struct symbols *symbols, struct symbol symbol, const char *name, size_t name_length);
void symbols_sort(struct symbols *symbols);
/* NULL if none holds ADDRESS. */
struct symbol *symbols_find(const struct symbols *symbols, uint64_t address);

static inline const char *symbols_name(const struct symbols *symbols, const struct symbol *symbol) {
    return symbols->text.data + symbol->name;
}
