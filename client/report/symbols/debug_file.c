/* libdw's own search is not used: it asks debuginfod servers, and opens whatever kind of file a binary names. */
#include "client/report/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include "client/report/regular_file.h"
#include "common/memory.h"

DEFINE_FREEP(Elf, elf_end)

struct build_id elf_build_id(Elf *elf) {
    const void *bytes;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? build_id_from(bytes, (size_t)size) : (struct build_id){0};
}

static void add_paths_by_build_id(const struct debug_query *query, struct strings *paths) {
    const void *id;
    const ssize_t size = dwelf_elf_gnu_build_id(query->elf, &id);
    AUTO(buffer_done) struct buffer name = {0};
    for (ssize_t i = 0; i < size; i++)
        buffer_printf(&name, "%s%02x", i == 1 ? "/" : "", ((const uint8_t *)id)[i]);
    for (size_t i = 0; size > 0 && i < query->folders->count; i++)
        strings_addf(paths, "%s/.build-id/%s.debug", query->folders->items[i], buffer_text(&name));
}

static void add_paths_by_link(const struct debug_query *query, const char *link, struct strings *paths) {
    AUTO_FREE char *folder = xstrndup(query->path, (size_t)(basename(query->path) - query->path));
    strings_addf(paths, "%s%s%s", query->root, folder, link);
    strings_addf(paths, "%s%s.debug/%s", query->root, folder, link);
    for (size_t i = 0; i < query->folders->count; i++) {
        strings_addf(paths, "%s%s%s", query->folders->items[i], folder, link);
        strings_addf(paths, "%s/%s", query->folders->items[i], link);
    }
}

static bool is_same_build(int fd, const struct build_id *wanted, GElf_Word checksum) {
    AUTO(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (build_id_present(wanted)) {
        const struct build_id found = elf_build_id(elf);
        /* A link can have the binary's own name, and so lead back to it. */
        return build_id_equal(&found, wanted) && !dwelf_elf_gnu_debuglink(elf, &checksum);
    }
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

int debug_file_open(const struct debug_query *query) {
    AUTO(strings_done) struct strings paths = {0};
    add_paths_by_build_id(query, &paths);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(query->elf, &checksum);
    if (link)
        add_paths_by_link(query, link, &paths);

    const struct build_id wanted = elf_build_id(query->elf);
    for (size_t i = 0; i < paths.count; i++) {
        struct stat status;
        AUTO_CLOSE int fd = regular_file_open(paths.items[i], 0, &status);
        if (fd >= 0 && is_same_build(fd, &wanted, checksum))
            return take_fd(&fd);
    }
    return -ENOENT;
}
