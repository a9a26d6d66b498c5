#include "client/report/views/call_tree.h"

#include <inttypes.h>

#include "client/report/stack.h"
#include "client/ui/output.h"

enum {
    WRITE_SIZE = 1 << 16
};

void call_tree_done(struct call_tree *tree) {
    index_done(&tree->calls, free);
}

struct call *call_tree_descend(struct call_tree *tree, struct call *caller, const char *label, enum binary_kind kind) {
    struct call *call = index_get(&tree->calls, (uintptr_t)caller, (uintptr_t)label);
    if (!call) {
        call = xmemdup(&(struct call){label, kind, caller->depth + 1, .caller = caller}, sizeof(*call));
        index_put(&tree->calls, (uintptr_t)caller, (uintptr_t)label, call);
    }
    return call;
}

static int compare_labels(const void *a, const void *b) {
    return strcmp((*(struct call *const *)a)->label, (*(struct call *const *)b)->label);
}

void call_tree_sort(struct call_tree *tree) {
    AUTO_FREE void **calls = index_values(&tree->calls);
    qsort(calls, tree->calls.count, sizeof(*calls), compare_labels);
    for (size_t i = tree->calls.count; i-- > 0;) {
        struct call *call = calls[i];
        call->next = call->caller->first_callee;
        call->caller->first_callee = call;
    }
}

const struct call *call_tree_next(const struct call *call) {
    if (call->first_callee)
        return call->first_callee;
    while (call && !call->next)
        call = call->caller;
    return call ? call->next : NULL;
}

/* The format has no escapes, so a semicolon in a name becomes a colon, as other tools have it. */
static void add_frame(struct buffer *path, const char *label) {
    const size_t start = path->length;
    text_add_printable(path, label, false);
    for (size_t i = start; i < path->length; i++)
        if (path->data[i] == ';')
            path->data[i] = ':';
    buffer_add_char(path, ';');
}

int call_tree_write_folded(const struct call_tree *tree, int fd, struct error *error) {
    AUTO(buffer_done) struct buffer out = {0}, path = {0};
    /* The length of the path up to each depth. A task may stand before the frames. */
    AUTO_FREE size_t *lengths = xcalloc(DEEPEST_STACK + 2, sizeof(*lengths));
    for (const struct call *call = &tree->root; (call = call_tree_next(call));) {
        path.length = lengths[call->depth - 1];
        add_frame(&path, call->label);
        lengths[call->depth] = path.length;

        if (call->own_samples > 0) {
            buffer_add(&out, path.data, path.length - 1);
            buffer_printf(&out, " %" PRIu64 "\n", call->own_samples);
        }
        if (out.length >= WRITE_SIZE && output_flush(&out, fd, error) < 0)
            return -EIO;
    }
    return output_flush(&out, fd, error);
}
