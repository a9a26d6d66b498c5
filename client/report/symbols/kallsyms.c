#include "client/report/symbols/kallsyms.h"

#include <ctype.h>
#include <elf.h>
#include <fcntl.h>

#include "common/memory.h"

#define LARGEST_LIST ((size_t)256 << 20)

struct kernel_symbol {
    uint64_t address;
    const char *name;
    /* In brackets, or empty for the kernel itself. */
    const char *module;
    bool is_code, is_global;
};

void kallsyms_done(struct kallsyms *kallsyms) {
    free(TAKE(kallsyms->items));
    buffer_done(&kallsyms->text);
}

void kallsyms_note_kernel(struct kallsyms *kallsyms, const struct map_change *map) {
    kallsyms->anchor = names_intern(&kallsyms->session->names, map->path + strlen(KERNEL_PATH));
    kallsyms->anchor_address = map->offset;
    kallsyms->build_id = map->identity.build_id;
}

static int read_file(const char *path, struct buffer *text) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : buffer_read_all(text, fd, LARGEST_LIST);
}

static struct build_id running_build_id(void) {
    AUTO(buffer_done) struct buffer file = {0};
    read_file("/sys/kernel/notes", &file);
    for (struct cursor notes = {file.data, file.length}; notes.length > 0;) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof(note));
        struct cursor owner = cursor_take(&notes, (note.n_namesz + UINT64_C(3)) / 4, 4);
        const struct cursor value = cursor_take(&notes, (note.n_descsz + UINT64_C(3)) / 4, 4);
        if (!notes.overrun && note.n_type == NT_GNU_BUILD_ID && streq(cursor_text(&owner), ELF_NOTE_GNU))
            return build_id_from(value.data, note.n_descsz);
    }
    return (struct build_id){0};
}

/* Every address is 0 for a reader who may not see them. */
static void parse(struct kallsyms *kallsyms) {
    for (char *text = (char *)buffer_text(&kallsyms->text); text;) {
        char *line = text_trim(strsep(&text, "\n"));
        const uint64_t address = strtoull(line, &line, 16);
        if (address == 0 || line[0] != ' ' || !line[1] || line[2] != ' ')
            continue;
        char *module = line + 3;
        const char *name = strsep(&module, "\t ");
        *APPEND(kallsyms->items, kallsyms->count) = (struct kernel_symbol){
            address, name, module ? text_trim(module) : "", strchr("tTwW", line[1]), isupper((unsigned char)line[1])};
    }
}

static bool find_shift(struct kallsyms *kallsyms) {
    for (size_t i = 0; kallsyms->anchor_address != 0 && i < kallsyms->count; i++)
        if (streq(kallsyms->items[i].name, kallsyms->anchor)) {
            kallsyms->shift = kallsyms->items[i].address - kallsyms->anchor_address;
            return true;
        }
    return false;
}

static bool is_running_kernel(const struct kallsyms *kallsyms) {
    struct session *session = kallsyms->session;
    const struct build_id running = running_build_id();
    const struct build_id *recorded = build_id_present(&kallsyms->build_id)
                                          ? &kallsyms->build_id
                                          : session_build_id(session, names_intern(&session->names, KERNEL_PATH));
    if (recorded && build_id_present(&running))
        return build_id_equal(recorded, &running);
    return session->kernel_release ? session_is_of_this_kernel(session) : kallsyms->shift == 0;
}

/* Returns why the list is of no use, or NULL. */
static const char *read_list(struct kallsyms *kallsyms, const char *path) {
    const int r = read_file(path, &kallsyms->text);
    if (r < 0)
        return strerror(-r);
    parse(kallsyms);
    if (kallsyms->count == 0)
        return "it shows no addresses; only root may see them";
    if (!find_shift(kallsyms) && !kallsyms->path)
        return "the recording does not say where the kernel was loaded; give --kallsyms a copy from that boot";
    if (!kallsyms->path && !is_running_kernel(kallsyms))
        return "the recording is of another kernel; give --kallsyms a copy from that one";
    return NULL;
}

static void load(struct kallsyms *kallsyms) {
    if (kallsyms->is_loaded)
        return;
    kallsyms->is_loaded = true;
    const char *path = kallsyms->path ?: "/proc/kallsyms", *cause = read_list(kallsyms, path);
    if (cause) {
        kallsyms->count = 0;
        session_warn(kallsyms->session, "cannot name the kernel's functions from %s: %s", path, cause);
    }
}

/* The list has no sizes. A function ends where the next starts, and the last one with the recorded map. */
static void add_functions(const struct kallsyms *kallsyms, const char *module, uint64_t shift,
                          struct symbols *symbols) {
    for (size_t i = 0; i < kallsyms->count; i++) {
        const struct kernel_symbol *item = &kallsyms->items[i];
        const struct symbol symbol = {item->address - shift, UINT64_MAX, .rank = item->is_global, .is_open = true};
        if (item->is_code && *item->name != '$' && streq(item->module, module))
            symbols_add(symbols, symbol, item->name, strlen(item->name));
    }
}

void kallsyms_add_kernel(struct kallsyms *kallsyms, struct symbols *symbols) {
    load(kallsyms);
    add_functions(kallsyms, "", kallsyms->shift, symbols);
}

/* "[nf_nat]", from that or from "/lib/modules/…/nf-nat.ko.xz". */
static char *module_name(const char *path) {
    const char *file = basename(path);
    char *name = *path == '[' ? xstrdup(path) : xasprintf("[%.*s]", (int)strcspn(file, "."), file);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

void kallsyms_add_module(struct kallsyms *kallsyms, const char *path, uint64_t start, struct symbols *symbols) {
    load(kallsyms);
    AUTO_FREE char *module = module_name(path);
    for (size_t i = 0; i < kallsyms->count; i++)
        if (kallsyms->items[i].address == start && streq(kallsyms->items[i].module, module)) {
            add_functions(kallsyms, module, 0, symbols);
            return;
        }
    if (kallsyms->count > 0)
        session_warn(kallsyms->session,
                     "the module %s is no longer loaded where it was; give --kallsyms a copy from that time", module);
}
