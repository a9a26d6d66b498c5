#include "common/elf/elf_file.h"

#include <dlfcn.h>
#include <gelf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#if defined(__x86_64__) && defined(__LP64__)
#define OWN_MACHINE EM_X86_64
#elif defined(__AARCH64EL__) && defined(__LP64__)
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_NONE
#endif

enum {
    CHUNK_BYTES = 64 << 10,
    MOST_SECTIONS = 4096,
    MOST_SEGMENTS = 256,
    LARGEST_FILE_GIB = 16,
    LARGEST_NOTES_MIB = 8,
    LARGEST_TABLE_MIB = 512
};

/* clang-format off */
#define FUNCTIONS(F)                                                                                                   \
    F(elf_end) F(elf_getdata) F(elf_getscn) F(elf_memory) F(elf_nextscn) F(elf_version) F(gelf_getnote)                \
    F(gelf_getphdr) F(gelf_getshdr)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
} libelf;

struct elf_file {
    int fd;
    const char *name;
    struct elf_allowance allowance;
    char *image; /* zeros, but for the chunks that have been read */
    size_t size;
    bool *has_chunk;
    Elf *elf;
    GElf_Phdr segments[MOST_SEGMENTS];
    size_t n_segments;
    const char *section_names;
    size_t section_names_size;
};

static bool load_library(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    void *library = loaded ? NULL : dlopen("libelf.so.1", RTLD_NOW | RTLD_LOCAL);
#define BIND(name) &&(libelf.name = (__typeof__(libelf.name))dlsym(library, #name))
    const bool result = loaded = loaded || (library FUNCTIONS(BIND) && libelf.elf_version(EV_CURRENT) != EV_NONE);
    pthread_mutex_unlock(&lock);
    return result;
}

const char *elf_file_name(const struct elf_file *file) {
    return file->name;
}

int elf_file_damaged(const struct elf_file *file, const char *part, struct error *error) {
    return error_set(error, -EBADMSG, "%s is cut short or damaged, in its %s; build or install it again", file->name,
                     part);
}

static int read_chunk(struct elf_file *file, size_t chunk, const char *part, struct error *error) {
    const size_t start = chunk * CHUNK_BYTES, length = MIN(file->size - start, CHUNK_BYTES);
    const int r = file->allowance.ask ? file->allowance.ask(file->allowance.userdata, length, error) : 0;
    if (r < 0)
        return r;
    const ssize_t n = TEMP_FAILURE_RETRY(pread(file->fd, file->image + start, length, (off_t)start));
    if (n < 0)
        return error_set(error, -EIO, "cannot read %s: %m", file->name);
    file->has_chunk[chunk] = true;
    return (size_t)n == length ? 0 : elf_file_damaged(file, part, error);
}

static int read_part(struct elf_file *file, uint64_t offset, uint64_t size, const char *part, struct error *error) {
    if (offset > file->size || size > file->size - offset)
        return elf_file_damaged(file, part, error);
    int r = 0;
    for (size_t chunk = offset / CHUNK_BYTES; r == 0 && chunk * CHUNK_BYTES < offset + size; chunk++)
        r = file->has_chunk[chunk] ? 0 : read_chunk(file, chunk, part, error);
    return r;
}

static int read_section(struct elf_file *file, Elf_Scn *section, uint32_t type, size_t most_mib, const char *part,
                        Elf_Data **ret, struct error *error) {
    GElf_Shdr header;
    if (!libelf.gelf_getshdr(section, &header) || header.sh_type != type || (header.sh_flags & SHF_COMPRESSED))
        return elf_file_damaged(file, part, error);
    if (header.sh_size > most_mib << 20 && header.sh_size <= file->size)
        return error_set(error, -EFBIG, "the %s of %s take more than %zu MiB, which is the limit", part, file->name,
                         most_mib);
    const int r = read_part(file, header.sh_offset, header.sh_size, part, error);
    if (r < 0)
        return r;
    *ret = libelf.elf_getdata(section, NULL);
    return *ret ? 0 : elf_file_damaged(file, part, error);
}

/* elf_strptr() may search the whole table for each name. One look at its end does for all. */
static int read_strings(struct elf_file *file, size_t index, const char *part, const char **ret, size_t *ret_size,
                        struct error *error) {
    Elf_Data *data;
    const int r =
        read_section(file, libelf.elf_getscn(file->elf, index), SHT_STRTAB, LARGEST_TABLE_MIB, part, &data, error);
    if (r < 0)
        return r;
    if (data->d_size == 0 || ((const char *)data->d_buf)[data->d_size - 1] != '\0')
        return elf_file_damaged(file, part, error);
    *ret = data->d_buf;
    *ret_size = data->d_size;
    return 0;
}

static const char *machine_name(const Elf64_Ehdr *header) {
    static const struct {
        uint16_t machine;
        const char *name;
    } machines[] = {{EM_X86_64, "x86-64"},  {EM_AARCH64, "arm64"}, {EM_386, "32-bit x86"},
                    {EM_ARM, "32-bit Arm"}, {EM_RISCV, "RISC-V"},  {EM_PPC64, "POWER"}};
    for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
        if (machines[i].machine == header->e_machine && header->e_machine != OWN_MACHINE)
            return machines[i].name;
    return "another architecture";
}

/* libelf allocates by the header's counts, so those are checked first. */
static int check_header(const struct elf_file *file, const Elf64_Ehdr *header, struct error *error) {
    if (memcmp(header->e_ident, "#!", 2) == 0)
        return error_set(error, -ENOEXEC,
                         "%s is a script, which has no machine code to probe; name its interpreter's file, as in "
                         "usdt:/usr/bin/python3:python:gc__start",
                         file->name);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return error_set(error, -ENOEXEC, "%s is not an ELF file; name a program or a shared library", file->name);
    if (file->size < sizeof(*header))
        return elf_file_damaged(file, "header", error);
    if (OWN_MACHINE == EM_NONE)
        return error_set(error, -ENOEXEC, "probes work only on x86-64 and arm64; use perf as root");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != OWN_MACHINE)
        return error_set(error, -ENOEXEC, "%s is built for %s; name a 64-bit build for this machine's architecture",
                         file->name, machine_name(header));
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_set(error, -ENOEXEC,
                         "%s is an object file or a core dump; name a linked program or shared library", file->name);
    if (header->e_shoff == 0)
        return error_set(error, -ENOEXEC, "%s is stripped even of its section headers; use a build that has them",
                         file->name);
    if (header->e_shnum == 0 || header->e_shnum > MOST_SECTIONS || header->e_phnum > MOST_SEGMENTS)
        return error_set(error, -EFBIG, "%s is damaged, or is past the limit of %d sections and %d segments",
                         file->name, MOST_SECTIONS, MOST_SEGMENTS);
    const bool sound = header->e_shentsize == sizeof(Elf64_Shdr) && header->e_phentsize == sizeof(Elf64_Phdr);
    return sound ? 0 : elf_file_damaged(file, "header", error);
}

static int read_headers(struct elf_file *file, struct error *error) {
    const Elf64_Ehdr *header = (const void *)file->image;
    int r = read_part(file, 0, MIN(file->size, sizeof(*header)), "header", error);
    if (r == 0)
        r = check_header(file, header, error);
    if (r == 0)
        r = read_part(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), "program headers", error);
    if (r == 0)
        r = read_part(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), "section headers", error);
    if (r < 0)
        return r;

    if (!load_library())
        return error_set(error, -ELIBACC, "libelf.so.1 cannot be loaded; install elfutils' libelf");
    file->elf = libelf.elf_memory(file->image, file->size);
    if (!file->elf)
        return elf_file_damaged(file, "header", error);
    for (; file->n_segments < header->e_phnum; file->n_segments++)
        if (!libelf.gelf_getphdr(file->elf, (int)file->n_segments, &file->segments[file->n_segments]))
            return elf_file_damaged(file, "program headers", error);
    return read_strings(file, header->e_shstrndx, "section names", &file->section_names, &file->section_names_size,
                        error);
}

int elf_file_open(int fd, const char *name, struct elf_allowance allowance, struct elf_file **ret,
                  struct error *error) {
    struct stat about;
    if (fstat(fd, &about) < 0)
        return error_set(error, -EIO, "cannot read %s: %m", name);
    if (!S_ISREG(about.st_mode) || about.st_size == 0)
        return error_set(error, -ENOEXEC, "%s is %s; name a program or a shared library", name,
                         S_ISREG(about.st_mode) ? "empty" : "not a regular file");
    if ((uint64_t)about.st_size > (uint64_t)LARGEST_FILE_GIB << 30)
        return error_set(error, -EFBIG, "%s is larger than %d GiB, which is the limit; strip its debug sections", name,
                         LARGEST_FILE_GIB);

    const size_t size = (size_t)about.st_size;
    void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (image == MAP_FAILED)
        return error_set(error, -ENOMEM, "cannot make room for %s: %m", name);
    /* A huge page would cost far more than the chunk that was allowed. */
    madvise(image, size, MADV_NOHUGEPAGE);

    AUTO(elf_file_freep) struct elf_file *file = xcalloc(1, sizeof(*file));
    file->fd = fd;
    file->name = name;
    file->allowance = allowance;
    file->image = image;
    file->size = size;
    file->has_chunk = xcalloc(size / CHUNK_BYTES + 1, sizeof(*file->has_chunk));
    const int r = read_headers(file, error);
    if (r == 0)
        *ret = TAKE(file);
    return r;
}

void elf_file_free(struct elf_file *file) {
    if (!file)
        return;
    if (file->elf)
        libelf.elf_end(file->elf);
    munmap(file->image, file->size);
    free(file->has_chunk);
    free(file);
}

/* The first with NAME, or if that is NULL, of TYPE. */
static Elf_Scn *find_section(const struct elf_file *file, const char *name, uint32_t type, GElf_Shdr *ret) {
    for (Elf_Scn *section = NULL; (section = libelf.elf_nextscn(file->elf, section));)
        if (libelf.gelf_getshdr(section, ret) &&
            (name ? ret->sh_name < file->section_names_size && streq(file->section_names + ret->sh_name, name)
                  : ret->sh_type == type))
            return section;
    return NULL;
}

bool elf_file_section_address(const struct elf_file *file, const char *name, uint64_t *ret) {
    GElf_Shdr header;
    if (!find_section(file, name, SHT_NULL, &header))
        return false;
    *ret = header.sh_addr;
    return true;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t size, uint32_t flags, uint64_t *ret) {
    for (const GElf_Phdr *segment = file->segments; segment < file->segments + file->n_segments; segment++) {
        const uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags && segment->p_offset <= file->size &&
            segment->p_filesz <= file->size - segment->p_offset && address >= segment->p_vaddr &&
            within < segment->p_filesz && size <= segment->p_filesz - within) {
            *ret = segment->p_offset + within;
            return true;
        }
    }
    return false;
}

int elf_file_visit_notes(struct elf_file *file, const char *section, elf_note_visitor *visit, void *userdata,
                         struct error *error) {
    GElf_Shdr header;
    Elf_Scn *found = find_section(file, section, SHT_NULL, &header);
    if (!found)
        return 0;

    Elf_Data *data;
    int r = read_section(file, found, SHT_NOTE, LARGEST_NOTES_MIB, "notes", &data, error);
    for (size_t next = 0; r == 0 && next < data->d_size;) {
        GElf_Nhdr note;
        size_t owner, contents;
        next = libelf.gelf_getnote(data, next, &note, &owner, &contents);
        if (next == 0)
            return elf_file_damaged(file, "notes", error);
        const char *bytes = data->d_buf;
        r = visit(userdata,
                  &(struct elf_note){note.n_type, bytes + owner, bytes + contents, note.n_namesz, note.n_descsz},
                  error);
    }
    return r;
}

int elf_file_symbols(struct elf_file *file, uint32_t type, struct elf_symbols *ret, struct error *error) {
    struct elf_symbols symbols = {0};
    GElf_Shdr header;
    Elf_Scn *found = find_section(file, NULL, type, &header);
    if (found) {
        Elf_Data *data;
        int r = read_section(file, found, type, LARGEST_TABLE_MIB, "symbols", &data, error);
        if (r == 0)
            r = read_strings(file, header.sh_link, "symbols' names", &symbols.names, &symbols.names_size, error);
        if (r < 0)
            return r;
        symbols.items = data->d_buf;
        symbols.count = data->d_size / sizeof(Elf64_Sym);
    }
    *ret = symbols;
    return 0;
}
