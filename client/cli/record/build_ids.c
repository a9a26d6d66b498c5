#include "client/cli/record/build_ids.h"

#include <fcntl.h>
#include <link.h>
#include <search.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/cli/record/perf_records.h"
#include "common/memory.h"

enum {
    MOST_SEGMENTS = 64,
    MOST_NOTE_BYTES = 4096
};

static size_t round_up(size_t size, size_t align) {
    return (size + align - 1) / align * align;
}

static bool search_notes(int fd, const ElfW(Phdr) * segment, struct perf_data_build_id *ret) {
    char notes[MOST_NOTE_BYTES];
    const ssize_t length = pread(fd, notes, MIN(segment->p_filesz, sizeof(notes)), (off_t)segment->p_offset);
    const size_t align = segment->p_align == 8 ? 8 : 4;
    ElfW(Nhdr) note;
    for (size_t at = 0; (ssize_t)(at + sizeof(note)) <= length;) {
        memcpy(&note, notes + at, sizeof(note));
        if (note.n_namesz > sizeof(notes) || note.n_descsz > sizeof(notes))
            return false;
        const size_t name = at + sizeof(note), value = round_up(name + note.n_namesz, align);
        at = round_up(value + note.n_descsz, align);
        if ((ssize_t)at <= length && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
            ret->id_size = (uint8_t)MIN(note.n_descsz, sizeof(ret->id));
            memcpy(ret->id, notes + value, ret->id_size);
            return true;
        }
    }
    return false;
}

/* Only from a file of our own class, and only if it is still the one that was mapped. */
static bool read_build_id(const char *path, uint64_t inode, struct perf_data_build_id *ret) {
    struct stat file;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode) || file.st_ino != inode)
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ElfW(Ehdr) header;
    if (fd < 0 || pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr)))
        return false;

    ElfW(Phdr) segments[MOST_SEGMENTS];
    const ssize_t size =
        pread(fd, segments, MIN(header.e_phnum, MOST_SEGMENTS) * sizeof(*segments), (off_t)header.e_phoff);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*segments); i++)
        if (segments[i].p_type == PT_NOTE && search_notes(fd, &segments[i], ret))
            return true;
    return false;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(a, b);
}

void build_ids_note(struct build_ids *ids, const char *record, size_t size, struct buffer *out) {
    struct mapping_fields mapping;
    const size_t path_offset = sizeof(struct perf_event_header) + sizeof(mapping);
    const char *path = record + path_offset;
    if (size <= path_offset || !memchr(path, '\0', size - path_offset))
        return;
    memcpy(&mapping, record + sizeof(struct perf_event_header), sizeof(mapping));
    if (!(mapping.protection & PROT_EXEC) || mapping.inode == 0 || tfind(path, &ids->paths, compare_paths))
        return;
    AUTO_FREE char *copy = xstrdup(path);
    if (tsearch(copy, &ids->paths, compare_paths))
        copy = NULL;

    struct perf_data_build_id entry = {.pid = -1};
    if (!read_build_id(path, mapping.inode, &entry))
        return;
    const size_t start = record_open(out, PERF_DATA_RECORD_BUILD_ID, PERF_RECORD_MISC_USER | PERF_DATA_MISC_ID_SIZE);
    buffer_add(out, (const char *)&entry + sizeof(entry.header), sizeof(entry) - sizeof(entry.header));
    record_add_padded(out, path, PERF_DATA_STRING_ALIGN);
    record_close(out, start);
}

void build_ids_done(struct build_ids *ids) {
    tdestroy(TAKE(ids->paths), free);
}
