/* The document has no script and refers to nothing else. Names appear only as character data, never in an attribute. */
#include "client/report/views/flame_graph.h"

#include "client/ui/format.h"
#include "common/digest.h"

/* In the picture's units, which are pixels at its natural size. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADING_HEIGHT = 52,
    ROW_HEIGHT = 16,
    PADDING = 3,
    FEWEST_CHARACTERS = 3,
    LONGEST_HEADING = 160,
};

#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.1

/* Adds no more than MOST characters, the last of them an ellipsis if the text is longer. */
static void add_text(struct buffer *out, const char *text, size_t most) {
    AUTO(buffer_done) struct buffer printable = {0};
    text_add_printable(&printable, text, false);
    for (text = buffer_text(&printable); *text; most--) {
        uint32_t code = 0;
        const size_t length = text_decode(text, &code);
        if (most == 1 && text[length]) {
            buffer_add_text(out, "&#8230;");
            return;
        }
        /* XML has no way to write these two. */
        if (code == 0xfffe || code == 0xffff)
            buffer_add_text(out, "&#65533;");
        else if (code == '<' || code == '>' || code == '&')
            buffer_add_text(out, code == '<' ? "&lt;" : code == '>' ? "&gt;" : "&amp;");
        else
            buffer_add(out, text, length);
        text += length;
    }
}

/* A shade follows from the name, so that a function looks the same in every picture. */
static void add_colour(struct buffer *out, const struct call *call, const char *label) {
    static const uint8_t darkest[][3] = {
        [BINARY_FILE] = {230, 140, 60},     [BINARY_VDSO] = {230, 140, 60},    [BINARY_JIT] = {120, 190, 100},
        [BINARY_KERNEL] = {120, 165, 225},  [BINARY_MODULE] = {120, 165, 225}, [BINARY_KERNEL_CODE] = {120, 165, 225},
        [BINARY_UNKNOWN] = {205, 170, 185},
    };
    const uint8_t *base = darkest[call->caller ? call->kind : BINARY_UNKNOWN];
    const unsigned shade = (unsigned)(digest(EMPTY_DIGEST, label, strlen(label)) % 61);
    buffer_printf(out, "#%02x%02x%02x", base[0] + shade / 3, base[1] + shade, base[2] + shade / 2);
}

static double width_of(const struct call_tree *tree, const struct call *call) {
    return (WIDTH - 2 * MARGIN) * amount_share(call->total, tree->root.total) / 100;
}

static void add_box(struct buffer *out, const struct call_tree *tree, const struct call *call, double x, unsigned y) {
    const char *label = call->label ?: "all";
    const double width = width_of(tree, call);
    buffer_add_text(out, "<g><title>");
    add_text(out, label, SIZE_MAX);
    buffer_printf(out, " (%s sample%s, %.2f%%)</title>", format_count((int64_t)call->total.samples).text,
                  call->total.samples == 1 ? "" : "s", amount_share(call->total, tree->root.total));
    buffer_printf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"", x, y, width,
                  ROW_HEIGHT - 1);
    add_colour(out, call, label);
    buffer_add_text(out, "\"/>");

    const double room = (width - 2 * PADDING) / CHARACTER_WIDTH;
    if (room >= FEWEST_CHARACTERS) {
        buffer_printf(out, "<text x=\"%.2f\" y=\"%u\">", x + PADDING, y + ROW_HEIGHT - 5);
        add_text(out, label, (size_t)room);
        buffer_add_text(out, "</text>");
    }
    buffer_add_text(out, "</g>\n");
}

static void add_heading(struct buffer *out, const char *text, int y, int size) {
    buffer_printf(out, "<text x=\"%d\" y=\"%d\" font-size=\"%d\">", MARGIN, y, size);
    add_text(out, text, LONGEST_HEADING);
    buffer_add_text(out, "</text>\n");
}

void flame_graph_add(struct buffer *out, const struct call_tree *tree, const char *title, const char *subtitle) {
    unsigned deepest = 0;
    for (const struct call *call = &tree->root; call; call = call_tree_next(call))
        if (width_of(tree, call) >= NARROWEST_BOX)
            deepest = MAX(deepest, call->depth);

    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %u\" width=\"100%%\" "
                  "preserveAspectRatio=\"xMidYMin meet\" font-family=\"monospace\" font-size=\"11\">\n"
                  "<style>g:hover rect { stroke: black; stroke-width: 0.5 }</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                  WIDTH, HEADING_HEIGHT + (deepest + 1) * ROW_HEIGHT + MARGIN);
    add_heading(out, title, 22, 15);
    if (subtitle)
        add_heading(out, subtitle, 40, 11);

    /* Where the next box of each row starts. */
    AUTO_FREE double *edges = xcalloc(deepest + 2, sizeof(*edges));
    edges[0] = MARGIN;
    for (const struct call *call = &tree->root; call; call = call_tree_next(call)) {
        if (call->depth > deepest)
            continue;
        const double x = edges[call->depth], width = width_of(tree, call);
        edges[call->depth] += width;
        edges[call->depth + 1] = x;
        if (width >= NARROWEST_BOX)
            add_box(out, tree, call, x, HEADING_HEIGHT + (deepest - call->depth) * ROW_HEIGHT);
    }
    buffer_add_text(out, "</svg>\n");
}
