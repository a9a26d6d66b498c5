#include "events/probes/places.h"

enum {
    LONGEST_OFFERED = 128,
    MOST_OFFERS = 200000 /* each takes a microsecond or so */
};

void places_done(struct places *places) {
    free(places->items);
    *places = (struct places){0};
}

/* Returns false unless both addresses are where such things can be. */
static bool add_place(const struct elf_file *file, uint64_t address, uint64_t semaphore, struct places *places) {
    struct uprobe_place place = {0};
    if (!elf_file_offset(file, address, 1, PF_X, &place.offset))
        return false;
    if (semaphore != 0 && (!elf_file_offset(file, semaphore, sizeof(uint16_t), PF_W, &place.semaphore) ||
                           place.semaphore % sizeof(uint16_t) != 0 || place.semaphore > UINT32_MAX))
        return false;

    for (size_t i = 0; i < places->count; i++)
        if (places->items[i].offset == place.offset)
            return true;
    *APPEND(places->items, places->count) = place;
    return true;
}

static const char *name_of(const struct elf_symbols *table, const Elf64_Sym *symbol) {
    return symbol->st_name < table->names_size ? table->names + symbol->st_name : "";
}

static bool is_function(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

/* What the symbols of one name turned out to be. */
struct sightings {
    bool imported, indirect, other, misplaced;
};

static void search(const struct elf_file *file, const struct elf_symbols *table, const char *name, size_t most,
                   struct places *places, struct sightings *seen) {
    for (size_t i = 0; i < table->count && places->count <= most; i++) {
        const Elf64_Sym *symbol = &table->items[i];
        const char *version = text_after(name_of(table, symbol), name);
        if (!version || (*version && *version != '@'))
            continue;
        if (is_function(symbol))
            seen->misplaced |= !add_place(file, symbol->st_value, 0, places);
        else if (symbol->st_shndx == SHN_UNDEF)
            seen->imported = true;
        else if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            seen->indirect = true;
        else
            seen->other = true;
    }
}

/* The compiler may have kept only a copy of its own, such as NAME.constprop.0. */
static void offer_functions(const struct elf_symbols *table, struct nearest *nearest) {
    for (size_t i = 0, offers = 0; i < table->count && offers < MOST_OFFERS; i++) {
        const char *name = name_of(table, &table->items[i]), *suffix = text_after(name, nearest->word);
        if (!is_function(&table->items[i]) || strnlen(name, LONGEST_OFFERED) == LONGEST_OFFERED)
            continue;
        offers++;
        if (suffix && *suffix == '.')
            *nearest = (struct nearest){nearest->word, name, 0};
        else
            nearest_offer(nearest, name);
    }
}

static int miss_function(const char *path, const char *name, const struct elf_symbols *all,
                         const struct elf_symbols *exported, struct error *error) {
    struct nearest nearest = {.word = name};
    offer_functions(exported, &nearest);
    offer_functions(all, &nearest);
    AUTO_FREE char *hint = nearest_hint(&nearest);
    if (all->count == 0)
        return error_set(error, -ENOENT, "%s is stripped, and exports no function '%s'%s", path, name,
                         *hint ? hint : "; use a build that has its symbols, or one of its SDT probes");
    return error_set(error, -ENOENT, "%s has no function '%s'%s", path, name,
                     *hint ? hint : "; it may have been inlined, and nm lists those that there are");
}

int places_of_function(struct elf_file *file, const char *name, size_t most, struct places *places,
                       struct error *error) {
    const char *path = elf_file_name(file);
    struct elf_symbols all = {0}, exported = {0};
    int r = elf_file_symbols(file, SHT_SYMTAB, &all, error);
    if (r == 0)
        r = elf_file_symbols(file, SHT_DYNSYM, &exported, error);
    if (r < 0)
        return r;

    struct sightings seen = {0};
    search(file, &all, name, most, places, &seen);
    search(file, &exported, name, most, places, &seen);
    /* Even beside a plain function of that name: glibc keeps an old memcpy, which no program of today calls. */
    if (seen.indirect)
        return error_set(error, -ENOEXEC,
                         "'%s' is an indirect function in %s: its symbol only chooses the code, once, when that is "
                         "loaded; name the chosen function, in a build that has its symbols",
                         name, path);
    if (seen.misplaced)
        return elf_file_damaged(file, "symbols", error);
    if (places->count > 0)
        return 0;
    if (seen.imported)
        return error_set(error, -ENOENT, "%s only imports '%s'; name the library that has it, which ldd lists", path,
                         name);
    if (seen.other)
        return error_set(error, -ENOEXEC, "'%s' is not a function in %s; mem: counts accesses to data", name, path);
    return miss_function(path, name, &all, &exported, error);
}

static int miss_sdt(const char *path, const struct sdt_notes *notes, const char *provider, const char *name,
                    struct error *error) {
    if (notes->count == 0)
        return error_set(error, -ENOENT,
                         "%s has no SDT probes; if they are in one of its libraries, write usdt:PATH:PROVIDER:NAME",
                         path);

    AUTO_FREE char *wanted = xasprintf("%s:%s", provider, name);
    AUTO(strings_done) struct strings known = {0};
    struct nearest nearest = {.word = wanted};
    for (size_t i = 0; i < notes->count; i += sdt_notes_count_places(notes, i)) {
        strings_addf(&known, "%.*s:%.*s", LONGEST_OFFERED, notes->items[i].provider, LONGEST_OFFERED,
                     notes->items[i].name);
        if (streq(notes->items[i].name, name))
            nearest = (struct nearest){wanted, known.items[known.count - 1], 0};
        else
            nearest_offer(&nearest, known.items[known.count - 1]);
    }
    AUTO_FREE char *hint = nearest_hint(&nearest);
    return error_set(error, -ENOENT, "%s has no SDT probe '%s'%s", path, wanted,
                     *hint ? hint : "; 'perfcount list sdt PATH' shows those that it has");
}

int places_of_sdt(const struct elf_file *file, const struct sdt_notes *notes, const char *provider, const char *name,
                  size_t most, struct places *places, struct error *error) {
    for (size_t i = 0; i < notes->count && places->count <= most; i++) {
        const struct sdt_note *note = &notes->items[i];
        if (streq(note->name, name) && streq(note->provider, provider) &&
            !add_place(file, note->address, note->semaphore, places))
            return error_set(error, -EBADMSG,
                             "the note of '%s:%s' in %s points outside its code or data; the file is damaged, or holds "
                             "only debug information",
                             provider, name, elf_file_name(file));
    }
    return places->count > 0 ? 0 : miss_sdt(elf_file_name(file), notes, provider, name, error);
}
