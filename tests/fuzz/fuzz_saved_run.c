/* Whatever reads as a saved run can be compared and shown, never fails against itself, and can be saved again. */
#include "client/cli/compare/saved_run_reader.h"
#include "client/cli/compare/views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void show(const struct comparison *comparison) {
    AUTO(caveats_done) struct caveats caveats = {0};
    caveats_find(&caveats, comparison);
    AUTO(buffer_done) struct buffer out = {0};
    comparison_add_json(&out, comparison, &caveats);
    AUTO_JSON json_object *parsed = json_tokener_parse(buffer_text(&out));
    comparison_add_table(&out, comparison, &caveats);
    comparison_add_markdown(&out, comparison, &caveats);
    if (!parsed || strchr(buffer_text(&out), '\x1b'))
        abort();
    for (size_t i = 0; i < comparison->n_rows; i++)
        free(comparison_row_complaint(comparison, &comparison->rows[i]));
}

static enum verdict gate_on_all(const struct saved_run *old, const struct saved_run *new) {
    AUTO(comparison_done) struct comparison comparison = {{"old", "new"}, {old, new}};
    comparison_make_rows(&comparison);
    for (size_t i = 0; i < comparison.n_rows; i++) {
        const char *name = comparison.rows[i].name;
        if (comparison_apply_gate(&comparison, &(struct gate){name, strlen(name), 0}, NULL) < 0)
            abort();
    }
    show(&comparison);
    return comparison.verdict;
}

static bool parse(const uint8_t *data, size_t size, struct saved_run *ret) {
    AUTO(buffer_done) struct buffer contents = {0};
    AUTO(error_done) struct error error = {0};
    buffer_add(&contents, data, size);
    if (saved_run_parse(&contents, "input", ret, &error) < 0) {
        if (!text_after(error.message, "'input' "))
            abort();
        return false;
    }

    AUTO(buffer_done) struct buffer encoded = {0};
    AUTO(saved_run_done) struct saved_run again = {0};
    saved_run_encode(ret, &encoded);
    if (saved_run_parse(&encoded, "again", &again, NULL) < 0 || gate_on_all(ret, ret) == VERDICT_FAILED)
        abort();
    return true;
}

/* A form feed parts the old run from the new. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *parting = memchr(data, '\f', size);
    const size_t length = parting ? (size_t)(parting - data) : size;
    AUTO(saved_run_done) struct saved_run old = {0};
    AUTO(saved_run_done) struct saved_run new = {0};
    if (parse(data, length, &old) && parting && parse(parting + 1, size - length - 1, &new))
        gate_on_all(&old, &new);
    return 0;
}
