#include "client/report/symbols/binaries.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "client/report/provenance.h"
#include "client/report/regular_file.h"
#include "client/report/symbols/demangle.h"
#include "client/report/symbols/jit_map.h"
#include "common/digest.h"
#include "common/number.h"

#define UNKNOWN_PATH "[unknown]"

struct binary {
    enum binary_kind kind;
    const char *path;
    struct file_identity identity;
    /* Of a module or of kernel code. */
    uint64_t start;

    bool is_loaded;
    struct image *image;
    struct symbols symbols;
    const struct function *unnamed;
};

void binaries_init(struct binaries *binaries, struct session *session, const struct search_paths *paths) {
    *binaries = (struct binaries){session, paths, {paths->kallsyms, session}};
}

static void binary_free(void *pointer) {
    struct binary *binary = pointer;
    image_free(binary->image);
    symbols_done(&binary->symbols);
    free(binary);
}

void binaries_done(struct binaries *binaries) {
    index_done(&binaries->by_identity, binary_free);
    index_done(&binaries->functions, free);
    kallsyms_done(&binaries->kallsyms);
}

static struct binary *intern_binary(struct binaries *binaries, struct binary wanted) {
    /* Not a struct, whose padding would count. */
    uint64_t key[4 + (BUILD_ID_SIZE + 7) / 8] = {wanted.kind, wanted.start, wanted.identity.inode,
                                                 wanted.identity.generation};
    memcpy(key + 4, &wanted.identity.build_id, BUILD_ID_SIZE);
    const uint64_t sum = digest(EMPTY_DIGEST, key, sizeof(key));
    wanted.path = names_intern(&binaries->session->names, wanted.path);
    struct binary *binary = index_get(&binaries->by_identity, (uintptr_t)wanted.path, sum);
    if (!binary) {
        binary = xmemdup(&wanted, sizeof(wanted));
        index_put(&binaries->by_identity, (uintptr_t)wanted.path, sum, binary);
    }
    return binary;
}

static bool is_file(const char *path) {
    static const char *const anonymous[] = {"//", "/anon_hugepage", "/dev/zero", "/memfd:", "/SYSV"};
    for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
        if (text_after(path, anonymous[i]))
            return false;
    return *path == '/';
}

struct binary *binaries_mapped(struct binaries *binaries, const struct record *record) {
    const struct map_change *map = &record->map;
    if (record->kind == RECORD_KERNEL_SYMBOL)
        return intern_binary(binaries, (struct binary){BINARY_KERNEL_CODE, map->path});
    if (record->pid == KERNEL_PID && text_after(map->path, KERNEL_PATH)) {
        kallsyms_note_kernel(&binaries->kallsyms, map);
        return intern_binary(binaries, (struct binary){BINARY_KERNEL, "[kernel]"});
    }
    if (record->pid == KERNEL_PID)
        return intern_binary(binaries, (struct binary){BINARY_MODULE, map->path, .start = map->start});
    /* A 32-bit process has another vDSO than ours. */
    if (streq(map->path, "[vdso]"))
        return intern_binary(binaries, (struct binary){map->start >> 32 ? BINARY_VDSO : BINARY_UNKNOWN, map->path});
    return is_file(map->path) ? intern_binary(binaries, (struct binary){BINARY_FILE, map->path, map->identity}) : NULL;
}

struct binary *binaries_unmapped(struct binaries *binaries, enum privilege privilege, uint32_t pid) {
    if (privilege == PRIVILEGE_USER) {
        AUTO_FREE char *path = xasprintf("/tmp/perf-%" PRIu32 ".map", pid);
        return intern_binary(binaries, (struct binary){BINARY_JIT, path});
    }
    if (privilege == PRIVILEGE_FOREIGN)
        return intern_binary(binaries, (struct binary){BINARY_UNKNOWN, "[guest]"});
    /* Without a map of the kernel, any of its addresses may be in it. */
    const bool has_map = binaries->kallsyms.anchor_address != 0;
    return intern_binary(binaries, (struct binary){has_map ? BINARY_UNKNOWN : BINARY_KERNEL, "[kernel]"});
}

static struct debug_query place_of(const struct binaries *binaries, const struct binary *binary) {
    return (struct debug_query){NULL, binaries->paths->root, binary->path, &binaries->paths->debug_folders};
}

static const char *find_difference(const struct session *session, const struct binary *binary,
                                   const struct image *image, int fd, const struct stat *status) {
    /* The request is declared for a long, and file systems write an int. */
    union {
        long room;
        uint32_t value;
    } generation = {0};
    ioctl(fd, FS_IOC_GETVERSION, &generation);
    return provenance_difference(&(struct provenance){
        .then = binary->identity,
        .now = {image_build_id(image), status->st_ino, generation.value},
        .listed = session_build_id(session, binary->path),
        .changed_ns = (uint64_t)status->st_ctim.tv_sec * NS_PER_S + (uint64_t)status->st_ctim.tv_nsec,
        .started_ns = session->started_ns,
        .ended_ns = session->ended_ns,
    });
}

static struct image *open_file(struct binaries *binaries, const struct binary *binary) {
    struct session *session = binaries->session;
    AUTO_FREE char *path = xasprintf("%s%s", binaries->paths->root, binary->path);
    /* An upgrade unlinks the files of a running process. The same build may be back at the path. */
    if (text_ends_with(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';

    struct stat status;
    AUTO_CLOSE int fd = regular_file_open(path, 0, &status);
    AUTO(image_freep) struct image *image = fd < 0 ? NULL : image_open(fd, place_of(binaries, binary));
    if (!image) {
        session_warn(session, "cannot name the functions of %s: %s%s", path,
                     fd < 0 ? regular_file_cause(fd) : "it is not an ELF program or library",
                     fd == -ENOENT ? "; if it ran in a container or on another machine, see --root" : "");
        return NULL;
    }

    const char *difference = find_difference(session, binary, image, fd, &status);
    if (!difference)
        return TAKE(image);
    session_warn(session,
                 "%s has changed since it was recorded (%s), so its functions are not named; "
                 "record again, or put that build back",
                 path, difference);
    return NULL;
}

static struct image *open_vdso(struct binaries *binaries, const struct binary *binary) {
    AUTO(image_freep) struct image *image = image_open_vdso(place_of(binaries, binary));
    if (!image)
        return NULL;
    const struct build_id ours = image_build_id(image), *listed = session_build_id(binaries->session, binary->path);
    if (listed ? build_id_equal(listed, &ours) : session_is_of_this_kernel(binaries->session))
        return TAKE(image);
    session_warn(binaries->session, "cannot name the functions of [vdso]: the recording may be of another kernel");
    return NULL;
}

static const struct function *intern_function(struct binaries *binaries, const struct binary *binary, const char *path,
                                              const char *name) {
    struct names *names = &binaries->session->names;
    path = names_intern(names, path);
    name = name ? names_intern(names, name) : NULL;
    struct function *function = index_get(&binaries->functions, (uintptr_t)path, (uintptr_t)name);
    if (function)
        return function;

    AUTO_FREE char *file = *path == '[' ? xstrdup(path) : xasprintf("[%s]", basename(path));
    function = xcalloc(1, sizeof(*function));
    *function = (struct function){name, path, name ?: names_intern(names, file), binary->kind};
    index_put(&binaries->functions, (uintptr_t)path, (uintptr_t)name, function);
    return function;
}

static void load(struct binaries *binaries, struct binary *binary) {
    if (binary->is_loaded)
        return;
    binary->is_loaded = true;

    switch (binary->kind) {
    case BINARY_FILE:
    case BINARY_VDSO:
        binary->image = binary->kind == BINARY_FILE ? open_file(binaries, binary) : open_vdso(binaries, binary);
        if (binary->image)
            image_add_symbols(binary->image, &binary->symbols);
        break;
    case BINARY_JIT: {
        AUTO_FREE char *path = xasprintf("%s%s", binaries->paths->root, binary->path);
        if (!jit_map_load(path, binaries->session, &binary->symbols))
            binary->unnamed = intern_function(binaries, &(struct binary){BINARY_UNKNOWN}, UNKNOWN_PATH, NULL);
        break;
    }
    case BINARY_KERNEL:
        kallsyms_add_kernel(&binaries->kallsyms, &binary->symbols);
        break;
    case BINARY_MODULE:
        kallsyms_add_module(&binaries->kallsyms, binary->path, binary->start, &binary->symbols);
        break;
    case BINARY_KERNEL_CODE:
        binary->unnamed = intern_function(binaries, binary, "[kernel]", binary->path);
        break;
    case BINARY_UNKNOWN:
        break;
    }
    symbols_sort(&binary->symbols);
    binary->unnamed = binary->unnamed ?: intern_function(binaries, binary, binary->path, NULL);
}

const struct function *binaries_function(struct binaries *binaries, const struct location *location) {
    struct binary *binary = location->binary;
    load(binaries, binary);
    uint64_t address = location->address;
    if (binary->image && !image_address(binary->image, location->offset, &address))
        return binary->unnamed;

    struct symbol *symbol = symbols_find(&binary->symbols, address);
    if (!symbol)
        return binary->unnamed;
    if (!symbol->function) {
        AUTO_FREE char *name = demangle(symbols_name(&binary->symbols, symbol));
        symbol->function = intern_function(binaries, binary, binary->path, name);
    }
    return symbol->function;
}

Dwarf_Frame *binaries_frame(struct binaries *binaries, const struct location *location) {
    load(binaries, location->binary);
    struct image *image = location->binary->image;
    uint64_t address;
    return image && image_address(image, location->offset, &address) ? image_frame(image, address) : NULL;
}
