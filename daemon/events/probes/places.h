/* Where a function or an SDT probe stands, by its file's own symbols and notes. Nothing else ever gives a place. */
#pragma once

#include "common/elf/sdt_notes.h"
#include "host/uprobe.h"

struct places {
    struct uprobe_place *items;
    size_t count;
};

void places_done(struct places *places);

/* Both add to an empty PLACES, and stop once it has more than MOST. -ENOENT if there is no such name, -ENOEXEC if it is
 * not of code that can be probed, and the errors of elf_file.h. */
int places_of_function(struct elf_file *file, const char *name, size_t most, struct places *places,
                       struct error *error);
int places_of_sdt(const struct elf_file *file, const struct sdt_notes *notes, const char *provider, const char *name,
                  size_t most, struct places *places, struct error *error);
