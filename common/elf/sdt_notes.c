#include "common/elf/sdt_notes.h"

#define SDT_OWNER "stapsdt"

enum {
    SDT_NOTE_TYPE = 3
};

/* What a note starts with. Three strings follow: the provider, the name and the arguments. */
struct sdt_addresses {
    uint64_t place, base, semaphore;
};

struct collector {
    const struct elf_file *file;
    bool has_base;
    uint64_t base;
    struct sdt_notes notes;
};

/* NULL if the string at *CURSOR does not end before END. */
static const char *take_string(const char **cursor, const char *end) {
    const char *start = *cursor, *nul = memchr(start, '\0', (size_t)(end - start));
    *cursor = nul ? nul + 1 : end;
    return nul ? start : NULL;
}

static int collect(void *userdata, const struct elf_note *note, struct error *error) {
    struct collector *collector = userdata;
    struct sdt_addresses addresses;
    if (note->type != SDT_NOTE_TYPE || note->owner_size != sizeof(SDT_OWNER) ||
        memcmp(note->owner, SDT_OWNER, sizeof(SDT_OWNER)) != 0)
        return 0;
    if (note->size < sizeof(addresses))
        return elf_file_damaged(collector->file, "notes", error);
    memcpy(&addresses, note->contents, sizeof(addresses));

    const char *cursor = note->contents + sizeof(addresses), *end = note->contents + note->size;
    const char *provider = take_string(&cursor, end);
    const char *name = take_string(&cursor, end);
    if (!name)
        return elf_file_damaged(collector->file, "notes", error);
    /* The linker leaves the note of code that it threw away, with no address. */
    if (addresses.place == 0)
        return 0;

    /* A tool that moves a linked file, as prelink does, leaves the notes as they were. */
    const uint64_t moved = collector->has_base && addresses.base != 0 ? collector->base - addresses.base : 0;
    *APPEND(collector->notes.items, collector->notes.count) =
        (struct sdt_note){provider, name, take_string(&cursor, end) ?: "", addresses.place + moved,
                          addresses.semaphore == 0 ? 0 : addresses.semaphore + moved};
    return 0;
}

static int compare_probes(const struct sdt_note *a, const struct sdt_note *b) {
    return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static int compare_notes(const void *first, const void *second) {
    const struct sdt_note *a = first, *b = second;
    return compare_probes(a, b) ?: (a->address > b->address) - (a->address < b->address);
}

int sdt_notes_read(struct elf_file *file, struct sdt_notes *ret, struct error *error) {
    struct collector collector = {.file = file};
    collector.has_base = elf_file_section_address(file, ".stapsdt.base", &collector.base);
    const int r = elf_file_visit_notes(file, ".note.stapsdt", collect, &collector, error);
    if (r < 0) {
        sdt_notes_done(&collector.notes);
        return r;
    }

    /* Where the linker has folded identical functions, several notes name one place. */
    struct sdt_note *items = collector.notes.items;
    size_t kept = 0;
    if (items)
        qsort(items, collector.notes.count, sizeof(*items), compare_notes);
    for (size_t i = 0; items && i < collector.notes.count; i++)
        if (kept == 0 || compare_notes(&items[kept - 1], &items[i]) != 0)
            items[kept++] = items[i];
    *ret = (struct sdt_notes){items, kept};
    return 0;
}

void sdt_notes_done(struct sdt_notes *notes) {
    free(notes->items);
    *notes = (struct sdt_notes){0};
}

size_t sdt_notes_count_places(const struct sdt_notes *notes, size_t first) {
    size_t end = first;
    while (end < notes->count && compare_probes(&notes->items[first], &notes->items[end]) == 0)
        end++;
    return end - first;
}
