#include "events/probes/probe_list.h"

#include "common/limit.h"

/* Each failed search reads and compares every name of a file. */
enum {
    MOST_MISSES = 4
};

/* A file, as far as it has been read. */
struct opened {
    struct elf_file *file;
    struct sdt_notes notes;
    bool has_notes;
};

void probe_list_init(struct probe_list *ret, const struct strings *words) {
    *ret = (struct probe_list){0};
    for (size_t i = 0; i < words->count; i++)
        *APPEND(ret->items, ret->count) = (struct probe){.word = xstrdup(words->items[i]), .file_fd = -1};
}

void probe_list_done(struct probe_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].word);
        places_done(&list->items[i].places);
        error_done(&list->items[i].error);
    }
    free(list->items);
    *list = (struct probe_list){0};
}

static int open_file(const struct probe_files *files, size_t index, struct opened *opened, struct error *error) {
    const char *path = *files->paths->items[index] ? files->paths->items[index] : "the command";
    const char *refusal = uprobe_file_refusal(files->fds[index], files->task_fd);
    if (refusal)
        return error_set(error, -EPERM, "%s cannot be probed: %s", path, refusal);
    return elf_file_open(files->fds[index], path, files->allowance, &opened->file, error);
}

static int find_places(struct probe *probe, const struct probe_files *files, struct opened *all, size_t most) {
    AUTO(probe_name_done) struct probe_name name = {0};
    int r = probe_name_parse(probe->word, &name, &probe->error);
    if (r < 0)
        return r;
    size_t index = 0;
    while (index < files->paths->count && !streq(files->paths->items[index], name.path))
        index++;
    if (index == files->paths->count)
        return error_set(&probe->error, -ENODATA,
                         "no descriptor of its file came with the request; send one, and name it in probe_files");

    struct opened *opened = &all[index];
    probe->file_fd = files->fds[index];
    r = opened->file ? 0 : open_file(files, index, opened, &probe->error);
    if (r < 0)
        return r;
    if (!name.provider)
        return places_of_function(opened->file, name.name, most, &probe->places, &probe->error);

    r = opened->has_notes ? 0 : sdt_notes_read(opened->file, &opened->notes, &probe->error);
    if (r < 0)
        return r;
    opened->has_notes = true;
    return places_of_sdt(opened->file, &opened->notes, name.provider, name.name, most, &probe->places, &probe->error);
}

void probe_list_resolve(struct probe_list *list, const struct probe_files *files, size_t most_places) {
    AUTO_FREE struct opened *all = xcalloc(files->paths->count + 1, sizeof(*all));
    size_t n_misses = 0;
    for (size_t n = 0; n < list->count; n++) {
        struct probe *probe = &list->items[n];
        const size_t room = most_places - list->n_places;
        probe->result = n_misses < MOST_MISSES
                            ? find_places(probe, files, all, room)
                            : error_set(&probe->error, -EINVAL, "it was not looked for, as others are missing");
        if (probe->result == 0 && probe->places.count > room) {
            probe->result = error_set(&probe->error, -EDQUOT,
                                      "the probes stand at more places than %s=%zu; count fewer, or have the limit "
                                      "raised in perfcountd.conf",
                                      limit_table[LIMIT_PROBES].key, most_places);
            probe->error.limit = limit_table[LIMIT_PROBES].key;
        }
        if (probe->result < 0)
            places_done(&probe->places);
        n_misses += probe->result < 0 && probe->result != -ENODATA;
        list->n_places += probe->places.count;
    }
    for (size_t i = 0; i < files->paths->count; i++) {
        sdt_notes_done(&all[i].notes);
        elf_file_free(all[i].file);
    }
}

size_t probe_list_find(const struct probe_list *list, const char *word) {
    for (size_t i = 0; i < list->count; i++)
        if (streq(list->items[i].word, word))
            return i;
    return SIZE_MAX;
}
