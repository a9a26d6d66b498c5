/* Each image is a Dwfl of one module, so that it is read once for all the processes that map it. */
#include "client/report/symbols/image.h"

#include <elfutils/libdwfl.h>
#include <link.h>
#include <sys/auxv.h>

struct image {
    struct debug_query place;
    GElf_Ehdr header;
    GElf_Phdr *segments;
    size_t n_segments;
    void *vdso_copy;

    Dwfl *dwfl;
    Dwfl_Module *module;
    /* What libdwfl adds to the linker's addresses. */
    Dwarf_Addr bias;
    bool dwfl_owns_elf, has_sought_debug_file;
};

static int hand_over_elf(UNUSED Dwfl_Module *module, void **context, UNUSED const char *name, UNUSED Dwarf_Addr base,
                         UNUSED char **ret_path, Elf **ret_elf) {
    struct image *image = *context;
    image->dwfl_owns_elf = true;
    *ret_elf = image->place.elf;
    return -1;
}

/* A second call asks for the file of DWARF that several binaries share, which has no symbols and no frames. */
static int find_debug_file(UNUSED Dwfl_Module *module, void **context, UNUSED const char *name, UNUSED Dwarf_Addr base,
                           UNUSED const char *path, UNUSED const char *link, UNUSED GElf_Word checksum,
                           UNUSED char **ret_path) {
    struct image *image = *context;
    const int fd = image->has_sought_debug_file ? -1 : debug_file_open(&image->place);
    image->has_sought_debug_file = true;
    errno = 0;
    return MAX(fd, -1);
}

void image_free(struct image *image) {
    if (!image)
        return;
    dwfl_end(image->dwfl);
    if (!image->dwfl_owns_elf)
        elf_end(image->place.elf);
    free(image->vdso_copy);
    free(image->segments);
    free(image);
}

static bool start_dwfl(struct image *image) {
    static const Dwfl_Callbacks callbacks = {.find_elf = hand_over_elf, .find_debuginfo = find_debug_file};
    image->dwfl = dwfl_begin(&callbacks);
    if (!image->dwfl)
        return false;
    image->module = dwfl_report_module(image->dwfl, image->place.path, 0, UINT64_MAX);
    if (!image->module || dwfl_report_end(image->dwfl, NULL, NULL) != 0)
        return false;

    void **context;
    dwfl_module_info(image->module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = image;
    return dwfl_module_getelf(image->module, &image->bias);
}

/* Takes the Elf of PLACE. */
static struct image *image_new(struct debug_query place) {
    AUTO(image_freep) struct image *image = xcalloc(1, sizeof(*image));
    image->place = place;
    if (!gelf_getehdr(place.elf, &image->header) || (image->header.e_type != ET_EXEC && image->header.e_type != ET_DYN))
        return NULL;

    GElf_Phdr segment;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(place.elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            *APPEND(image->segments, image->n_segments) = segment;
    return start_dwfl(image) ? TAKE(image) : NULL;
}

struct image *image_open(int fd, struct debug_query place) {
    elf_version(EV_CURRENT);
    place.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    /* A recording can name more binaries than a process may have descriptors. */
    elf_cntl(place.elf, ELF_C_FDREAD);
    return image_new(place);
}

struct image *image_open_vdso(struct debug_query place) {
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    const size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    AUTO_FREE char *copy = xmemdup(header, size);

    elf_version(EV_CURRENT);
    place.elf = elf_memory(copy, size);
    struct image *image = image_new(place);
    if (image)
        image->vdso_copy = TAKE(copy);
    return image;
}

struct build_id image_build_id(const struct image *image) {
    return elf_build_id(image->place.elf);
}

/* The stubs through which a binary calls its libraries have no symbols. */
static void add_stubs(const struct image *image, struct symbols *symbols) {
    Elf *elf = image->place.elf;
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name && text_after(name, ".plt"))
            symbols_add(symbols, (struct symbol){header.sh_addr, header.sh_addr + header.sh_size}, "[plt]", 5);
    }
}

static void add_symbol(const struct image *image, int position, struct symbols *symbols) {
    GElf_Sym entry;
    GElf_Addr address;
    GElf_Word section_number;
    Elf *elf;
    const char *name = dwfl_module_getsym_info(image->module, position, &entry, &address, &section_number, &elf, NULL);
    if (!name || section_number == SHN_UNDEF)
        return;

    const int type = GELF_ST_TYPE(entry.st_info), binding = GELF_ST_BIND(entry.st_info);
    GElf_Shdr section = {0};
    gelf_getshdr(elf_getscn(elf, section_number), &section);
    /* Assembly often leaves out the type. Arm marks runs of code and data with $x and $d. */
    const bool is_label = type == STT_NOTYPE && (section.sh_flags & SHF_EXECINSTR) && *name != '$';
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label)
        return;

    struct symbol symbol = {.start = address - image->bias, .rank = binding != STB_LOCAL, .is_open = !entry.st_size};
    /* The lowest bit says that the function is in Thumb. */
    if (image->header.e_machine == EM_ARM)
        symbol.start &= ~UINT64_C(1);
    symbol.end = symbol.is_open ? section.sh_addr + section.sh_size : symbol.start + entry.st_size;
    symbols_add(symbols, symbol, name, strcspn(name, "@"));
}

void image_add_symbols(struct image *image, struct symbols *symbols) {
    const int count = dwfl_module_getsymtab(image->module);
    for (int i = 1; i < count; i++)
        add_symbol(image, i, symbols);
    add_stubs(image, symbols);
}

bool image_address(const struct image *image, uint64_t offset, uint64_t *ret) {
    for (size_t i = 0; i < image->n_segments; i++) {
        const GElf_Phdr *segment = &image->segments[i];
        if (offset >= segment->p_offset && offset - segment->p_offset < segment->p_filesz) {
            *ret = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

Dwarf_Frame *image_frame(struct image *image, uint64_t address) {
    /* .eh_frame goes first, since .debug_frame takes the loading of all the DWARF. */
    static Dwarf_CFI *(*const tables[])(Dwfl_Module *, Dwarf_Addr *) = {dwfl_module_eh_cfi, dwfl_module_dwarf_cfi};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        Dwarf_Addr bias;
        Dwarf_CFI *table = tables[i](image->module, &bias);
        Dwarf_Frame *frame;
        if (table && dwarf_cfi_addrframe(table, address + image->bias - bias, &frame) == 0)
            return frame;
    }
    return NULL;
}
