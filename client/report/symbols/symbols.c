#include "client/report/symbols/symbols.h"

#include "common/memory.h"
#include "common/number.h"

enum {
    /* How many overlapping symbols a look-up compares. */
    DEEPEST_NESTING = 256,
    LONGEST_NAME = 65536,
};

void symbols_done(struct symbols *symbols) {
    free(symbols->items);
    buffer_done(&symbols->text);
    *symbols = (struct symbols){0};
}

void symbols_add(struct symbols *symbols, struct symbol symbol, const char *name, size_t name_length) {
    if (symbol.end <= symbol.start || name_length == 0)
        return;
    symbol.name = symbols->text.length;
    buffer_add(&symbols->text, name, MIN(name_length, LONGEST_NAME));
    buffer_add_char(&symbols->text, '\0');
    *APPEND(symbols->items, symbols->count) = symbol;
}

/* Above 0 if A is the name that a programmer would write: malloc rather than __libc_malloc. */
static int compare_names(const char *a, const char *b) {
    return (int)strspn(b, "_") - (int)strspn(a, "_") ?: (int)strlen(b) - (int)strlen(a) ?: strcmp(b, a);
}

/* Of those that start together the best comes last, where a look-up meets it first. */
static int compare_symbols(const void *a, const void *b, void *symbols) {
    const struct symbol *first = a, *second = b;
    if (first->start != second->start)
        return compare_uint64(&first->start, &second->start);
    if (first->is_open != second->is_open)
        return first->is_open ? -1 : 1;
    if (first->end != second->end)
        return compare_uint64(&second->end, &first->end);
    if (first->revision != second->revision)
        return first->revision < second->revision ? -1 : 1;
    return first->rank - second->rank ?: compare_names(symbols_name(symbols, first), symbols_name(symbols, second));
}

void symbols_sort(struct symbols *symbols) {
    if (symbols->count == 0)
        return;
    qsort_r(symbols->items, symbols->count, sizeof(*symbols->items), compare_symbols, symbols);

    for (size_t i = 1; i < symbols->count; i++) {
        struct symbol *symbol = &symbols->items[i], *earlier = symbol - 1;
        if (earlier->is_open)
            earlier->end = MIN(earlier->end, symbol->start);
        while (earlier && earlier->end <= symbol->start)
            earlier = earlier->enclosing;
        symbol->enclosing = earlier;
    }
}

struct symbol *symbols_find(const struct symbols *symbols, uint64_t address) {
    size_t low = 0, high = symbols->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (symbols->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }

    struct symbol *best = NULL, *symbol = low > 0 ? &symbols->items[low - 1] : NULL;
    for (int depth = 0; symbol && depth < DEEPEST_NESTING; depth++, symbol = symbol->enclosing)
        if (address < symbol->end && (!best || symbol->revision > best->revision))
            best = symbol;
    return best;
}
