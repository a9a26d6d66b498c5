/* A comparison for a terminal, for a pull request and for a program. Text from the files stays text in each. */
#pragma once

#include "client/cli/compare/caveats.h"

void comparison_add_table(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats);
void comparison_add_markdown(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats);
void comparison_add_json(struct buffer *out, const struct comparison *comparison, const struct caveats *caveats);

/* Why ROW did not pass its gate, in a sentence that the caller frees; or NULL if it did, or has none. */
char *comparison_row_complaint(const struct comparison *comparison, const struct comparison_row *row);
