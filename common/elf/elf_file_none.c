/* A build without libelf. No file opens, so the functions that take one are never reached. */
#include "common/elf/elf_file.h"

int elf_file_open(UNUSED int fd, UNUSED const char *name, UNUSED struct elf_allowance allowance,
                  UNUSED struct elf_file **ret, struct error *error) {
    return error_set(error, -ELIBACC, "this build has no probes; build perfcount with libelf and -Dprobes=enabled");
}

void elf_file_free(UNUSED struct elf_file *file) {
}

const char *elf_file_name(UNUSED const struct elf_file *file) {
    abort();
}

int elf_file_damaged(UNUSED const struct elf_file *file, UNUSED const char *part, UNUSED struct error *error) {
    abort();
}

bool elf_file_section_address(UNUSED const struct elf_file *file, UNUSED const char *name, UNUSED uint64_t *ret) {
    abort();
}

bool elf_file_offset(UNUSED const struct elf_file *file, UNUSED uint64_t address, UNUSED uint64_t size,
                     UNUSED uint32_t flags, UNUSED uint64_t *ret) {
    abort();
}

int elf_file_visit_notes(UNUSED struct elf_file *file, UNUSED const char *section, UNUSED elf_note_visitor *visit,
                         UNUSED void *userdata, UNUSED struct error *error) {
    abort();
}

int elf_file_symbols(UNUSED struct elf_file *file, UNUSED uint32_t type, UNUSED struct elf_symbols *ret,
                     UNUSED struct error *error) {
    abort();
}
