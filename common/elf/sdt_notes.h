/* The SDT probes that <sys/sdt.h> leaves in a file: a note for each place at which one stands. */
#pragma once

#include "common/elf/elf_file.h"

struct sdt_note {
    const char *provider, *name, *arguments; /* they last as long as the file */
    uint64_t address;
    uint64_t semaphore; /* the address of a 16-bit count of watchers, which the program tests; or 0 */
};

/* Sorted by provider, name and address, so that the places of a probe lie together. None is there twice. */
struct sdt_notes {
    struct sdt_note *items;
    size_t count;
};

int sdt_notes_read(struct elf_file *file, struct sdt_notes *ret, struct error *error);
void sdt_notes_done(struct sdt_notes *notes);

/* How many notes from FIRST on are of the same probe. */
size_t sdt_notes_count_places(const struct sdt_notes *notes, size_t first);
