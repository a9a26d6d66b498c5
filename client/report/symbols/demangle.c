#include "client/report/symbols/demangle.h"

#include <setjmp.h>
#include <stdbool.h>

/* Without this, libiberty.h declares a basename() that is not glibc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#undef ARRAY_SIZE

#include "common/buffer.h"

/* A symbol can refer to its own parts, so a short one can stand for terabytes. */
enum {
    LONGEST_DEMANGLED = 65536
};

struct spelling {
    struct buffer *text;
    jmp_buf too_long;
};

typedef int demangler(const char *symbol, int options, demangle_callbackref callback, void *context);

static void add_piece(const char *piece, size_t length, void *context) {
    struct spelling *spelling = context;
    if (spelling->text->length + length > LONGEST_DEMANGLED)
        longjmp(spelling->too_long, 1);
    buffer_add(spelling->text, piece, length);
}

static bool spell(demangler *language, const char *symbol, struct buffer *text) {
    struct spelling spelling = {.text = text};
    text->length = 0;
    if (setjmp(spelling.too_long) != 0)
        return false;
    return language(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, add_piece, &spelling) && text->length > 0;
}

char *demangle(const char *symbol) {
    struct buffer text = {0};
    /* Rust goes first, as its legacy symbols are valid C++ too. */
    if (!spell(rust_demangle_callback, symbol, &text) && !spell(cplus_demangle_v3_callback, symbol, &text)) {
        text.length = 0;
        buffer_add_text(&text, symbol);
    }
    return buffer_take(&text);
}
