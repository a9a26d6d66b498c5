/*
 * A program or shared library of this machine's architecture, read with libelf, which is loaded on first use.
 *
 * The file may be hostile, and its owner may change or cut it at any moment. So libelf never sees the file. It is given
 * an image in private memory, into which each part is read once, when it is first needed. All of it blocks.
 */
#pragma once

#include <elf.h>

#include "common/error.h"
#include "common/memory.h"
#include "common/text.h"

struct elf_file;

/* Is asked before each part is read, and may refuse it with a negative errno and a message. */
struct elf_allowance {
    int (*ask)(void *userdata, size_t bytes, struct error *error);
    void *userdata;
};

/* Messages call the file NAME. That and FD are borrowed, and ALLOWANCE may be zeroed. -ENOEXEC if it is not such a
 * file, -EBADMSG if it is cut or damaged, -EFBIG past a limit, and -ELIBACC without libelf. */
int elf_file_open(int fd, const char *name, struct elf_allowance allowance, struct elf_file **ret, struct error *error);
void elf_file_free(struct elf_file *file);
DEFINE_FREEP(struct elf_file, elf_file_free)

const char *elf_file_name(const struct elf_file *file);
/* Sets the message for a file whose PART makes no sense, and returns -EBADMSG. */
int elf_file_damaged(const struct elf_file *file, const char *part, struct error *error);

/* The address of the section with this name. Returns false if there is none. */
bool elf_file_section_address(const struct elf_file *file, const char *name, uint64_t *ret);
/* Where in the file the SIZE bytes at ADDRESS lie. Returns false unless a segment with FLAGS of PF_* loads them. */
bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t size, uint32_t flags, uint64_t *ret);

/* What these point to lasts as long as the file. */
struct elf_note {
    uint32_t type;
    const char *owner, *contents;
    size_t owner_size, size;
};

typedef int elf_note_visitor(void *userdata, const struct elf_note *note, struct error *error);
/* Visits the notes in the section with this name, if there is one, until a visit fails. */
int elf_file_visit_notes(struct elf_file *file, const char *section, elf_note_visitor *visit, void *userdata,
                         struct error *error);

struct elf_symbols {
    const Elf64_Sym *items;
    size_t count;
    const char *names; /* each st_name that is below names_size starts a string */
    size_t names_size;
};

/* TYPE is SHT_SYMTAB or SHT_DYNSYM. A table that the file lacks is empty. */
int elf_file_symbols(struct elf_file *file, uint32_t type, struct elf_symbols *ret, struct error *error);
