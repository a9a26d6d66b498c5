#include "client/cli/probes/list_sdt.h"

#include "client/cli/probes/probe_files.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "common/elf/sdt_notes.h"
#include "common/json_writer.h"

static void add_table(struct buffer *out, const struct sdt_notes *notes) {
    AUTO(table_done) struct table table = {.max_width = 60};
    table_add_column(&table, "PROVIDER", ALIGN_LEFT);
    table_add_column(&table, "NAME", ALIGN_LEFT);
    table_add_column(&table, "PLACES", ALIGN_RIGHT);
    table_add_column(&table, "SEMAPHORE", ALIGN_LEFT);
    for (size_t i = 0; i < notes->count; i += sdt_notes_count_places(notes, i)) {
        table_add_row(&table);
        table_add(&table, notes->items[i].provider);
        table_add(&table, notes->items[i].name);
        table_printf(&table, "%zu", sdt_notes_count_places(notes, i));
        table_add(&table, notes->items[i].semaphore ? "yes" : "no");
    }
    table_render(&table, out);
}

static void add_json(struct buffer *out, const char *path, const struct sdt_notes *notes) {
    json_open_object(out, NULL);
    json_put_string(out, "path", path);
    json_open_array(out, "probes");
    for (size_t i = 0; i < notes->count; i += sdt_notes_count_places(notes, i)) {
        const struct sdt_note *note = &notes->items[i];
        AUTO_FREE char *event = xasprintf("usdt:%s:%s:%s", path, note->provider, note->name);
        json_open_object(out, NULL);
        json_put_string(out, "provider", note->provider);
        json_put_string(out, "name", note->name);
        json_put_uint(out, "places", sdt_notes_count_places(notes, i));
        json_put_bool(out, "semaphore", note->semaphore != 0);
        json_put_string(out, "event", event);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    buffer_add_char(out, '\n');
}

int list_sdt(struct invocation *invocation, const char *path, bool as_json) {
    struct error *error = &invocation->error;
    AUTO_CLOSE int fd = probe_file_open(path, error);
    if (fd < 0)
        return fd;

    AUTO(elf_file_freep) struct elf_file *file = NULL;
    AUTO(sdt_notes_done) struct sdt_notes notes = {0};
    if (elf_file_open(fd, path, (struct elf_allowance){0}, &file, error) < 0 || sdt_notes_read(file, &notes, error) < 0)
        return -EIO;

    AUTO(buffer_done) struct buffer out = {0};
    if (as_json)
        add_json(&out, path, &notes);
    else if (notes.count > 0)
        add_table(&out, &notes);
    else
        output_notice("%s has no SDT probes; its functions can still be counted, as uprobe:PATH:FUNCTION", path);
    return output_flush(&out, STDOUT_FILENO, error);
}
