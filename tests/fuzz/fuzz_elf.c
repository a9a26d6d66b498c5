/* Whatever a file holds, its notes and symbols give places that lie inside it, or an error with a message. */
#include <assert.h>
#include <sys/mman.h>

#include "events/probes/places.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MOST_PLACES = 4,
    MOST_LOOKUPS = 8
};

static void check(int result, struct places *places, struct error *error, size_t size) {
    assert(result < 0 ? error->message != NULL : places->count > 0 && places->count <= MOST_PLACES + 1);
    for (size_t i = 0; i < places->count; i++)
        assert(places->items[i].offset < size && places->items[i].semaphore + sizeof(uint16_t) <= size);
    places_done(places);
    error_done(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
    if (write(fd, data, size) != (ssize_t)size)
        abort();

    AUTO(error_done) struct error error = {0};
    AUTO(elf_file_freep) struct elf_file *file = NULL;
    AUTO(sdt_notes_done) struct sdt_notes notes = {0};
    struct places places = {0};
    if (elf_file_open(fd, "file", (struct elf_allowance){0}, &file, &error) < 0 ||
        sdt_notes_read(file, &notes, &error) < 0) {
        assert(error.message);
        return 0;
    }

    for (size_t i = 0; i < MIN(notes.count, MOST_LOOKUPS); i += sdt_notes_count_places(&notes, i))
        check(places_of_sdt(file, &notes, notes.items[i].provider, notes.items[i].name, MOST_PLACES, &places, &error),
              &places, &error, size);
    check(places_of_sdt(file, &notes, "library", "guardd", MOST_PLACES, &places, &error), &places, &error, size);
    check(places_of_function(file, "counted_in_library", MOST_PLACES, &places, &error), &places, &error, size);
    check(places_of_function(file, "countd_in_library", MOST_PLACES, &places, &error), &places, &error, size);
    return 0;
}
