#include "client/cli/probes/probe_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "client/cli/child.h"
#include "common/json_writer.h"
#include "common/memory.h"
#include "common/names/probe_name.h"

enum {
    MOST_FILES = 64,
    MOST_PROBES = 4096
};

static int open_file(const char *path, const char *if_not_found, struct error *error) {
    /* Opening a FIFO would otherwise wait for a writer. */
    const int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    const char *cure = errno == EACCES                         ? "; you can probe only a file that you can read"
                       : errno == ENOENT && !strchr(path, '/') ? if_not_found
                                                               : "";
    return error_set(error, -ENOENT, "cannot open '%s': %m%s", path, cure);
}

int probe_file_open(const char *path, struct error *error) {
    struct stat about;
    AUTO_FREE char *found = stat(path, &about) == 0 && !S_ISDIR(about.st_mode) ? xstrdup(path) : find_program(path);
    return open_file(found, "; give a library by its path, which ldd shows", error);
}

/* The kernel looks at a probe's instruction only in a process that maps the file, and tells what it cannot probe only
 * while the probe is being placed. So the command is to have the file mapped already, from its fork. */
static void map_file(struct probe_file *file) {
    struct stat about;
    if (fstat(file->fd, &about) < 0 || !S_ISREG(about.st_mode))
        return;
    file->size = (size_t)about.st_size;
    void *mapping = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, file->fd, 0);
    file->mapping = mapping == MAP_FAILED ? NULL : mapping;
}

static int add_file(struct probe_files *files, const char *path, const char *command, struct error *error) {
    if (strings_contain(&files->paths, path) || (!*path && !command))
        return 0;
    if (files->paths.count == MOST_FILES)
        return error_set(error, -EINVAL, "the probes are in more than %d files, which is the limit", MOST_FILES);

    AUTO_FREE char *program = *path ? NULL : find_program(command);
    const int fd = program ? open_file(program, "; the command is not in $PATH", error) : probe_file_open(path, error);
    if (fd < 0)
        return fd;
    size_t count = files->paths.count;
    struct probe_file *file = APPEND(files->items, count);
    file->fd = fd;
    map_file(file);
    strings_add(&files->paths, path);
    return 0;
}

int probe_files_add(struct probe_files *files, const char *events, const char *command, struct error *error) {
    AUTO(strings_done) struct strings words = {0};
    probe_words_collect(events, MOST_PROBES, &words);
    for (size_t i = 0; i < words.count; i++) {
        AUTO(probe_name_done) struct probe_name name = {0};
        /* The daemon points out what is wrong with the text. */
        const int r =
            probe_name_parse(words.items[i], &name, NULL) < 0 ? 0 : add_file(files, name.path, command, error);
        if (r < 0)
            return error_set(error, r, "%s: %s", words.items[i], error->message);
    }
    return 0;
}

void probe_files_done(struct probe_files *files) {
    for (size_t i = 0; i < files->paths.count; i++) {
        if (files->items[i].mapping)
            munmap(files->items[i].mapping, files->items[i].size);
        close(files->items[i].fd);
    }
    free(TAKE(files->items));
    strings_done(&files->paths);
}

void probe_files_put(const struct probe_files *files, struct buffer *parameters, struct wire_fds *fds) {
    if (files->paths.count > 0)
        json_put_strings(parameters, "probe_files", files->paths.items, files->paths.count);
    for (size_t i = 0; i < files->paths.count; i++)
        fds->items[fds->count++] = files->items[i].fd;
}
