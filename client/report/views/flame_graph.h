/* A call tree as an SVG document: each call a box on top of its caller's, as wide as its share. */
#pragma once

#include "client/report/views/call_tree.h"

/* TREE is sorted. SUBTITLE may be NULL. */
void flame_graph_add(struct buffer *out, const struct call_tree *tree, const char *title, const char *subtitle);
