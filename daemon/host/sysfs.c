#include "host/sysfs.h"

#include <fcntl.h>

#include "common/memory.h"

/* /proc/cpuinfo of the largest machines fits. */
enum {
    LARGEST_FILE = 16 << 20
};

static _Thread_local struct {
    unsigned count;
    int error;
} shortages;

int sysfs_note_failure(int error) {
    if (error == EMFILE || error == ENFILE || error == ENOMEM) {
        shortages.count++;
        shortages.error = error;
    }
    return -error;
}

unsigned sysfs_mark(void) {
    return shortages.count;
}

int sysfs_shortage_since(unsigned mark) {
    return shortages.count == mark ? 0 : -shortages.error;
}

int sysfs_open(int dir_fd, const char *path, int flags) {
    const int fd = openat(dir_fd, path, flags | O_CLOEXEC, 0);
    if (fd < 0)
        sysfs_note_failure(errno);
    return fd;
}

DIR *sysfs_open_folder(const char *path) {
    DIR *dir = opendir(path);
    if (!dir)
        sysfs_note_failure(errno);
    return dir;
}

PRINTF_LIKE(2, 0) static char *make_path(const char *root, const char *format, va_list arguments) {
    AUTO_FREE char *rest = xvasprintf(format, arguments);
    return xasprintf("%s%s", root, rest);
}

#define PATH_FROM_ARGUMENTS(root, format)                                                                              \
    ({                                                                                                                 \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        char *path_ = make_path((root), (format), arguments);                                                          \
        va_end(arguments);                                                                                             \
        path_;                                                                                                         \
    })

char *sysfs_read_at(int dir_fd, const char *path) {
    AUTO_CLOSE int fd = sysfs_open(dir_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return NULL;

    AUTO(buffer_done) struct buffer contents = {0};
    const int r = buffer_read_all(&contents, fd, LARGEST_FILE);
    if (r < 0) {
        sysfs_note_failure(-r);
        errno = -r;
        return NULL;
    }
    buffer_add_char(&contents, '\0');
    return xstrdup(text_trim(contents.data));
}

char *sysfs_read(const char *root, const char *format, ...) {
    AUTO_FREE char *path = PATH_FROM_ARGUMENTS(root, format);
    return sysfs_read_at(AT_FDCWD, path);
}

int64_t sysfs_read_int(const char *root, int64_t fallback, const char *format, ...) {
    AUTO_FREE char *path = PATH_FROM_ARGUMENTS(root, format);
    AUTO_FREE char *text = sysfs_read_at(AT_FDCWD, path);
    if (!text)
        return fallback;

    char *end;
    errno = 0;
    const int64_t value = strtoll(text, &end, 10);
    return errno != 0 || end == text || *end != '\0' ? fallback : value;
}

int sysfs_read_cpus(const char *root, struct cpuset *ret, const char *format, ...) {
    AUTO_FREE char *path = PATH_FROM_ARGUMENTS(root, format);
    AUTO_FREE char *text = sysfs_read_at(AT_FDCWD, path);
    return text ? cpuset_parse(text, ret) : -errno;
}

int sysfs_list(const char *root, struct strings *names, const char *format, ...) {
    AUTO_FREE char *path = PATH_FROM_ARGUMENTS(root, format);
    DIR *dir = sysfs_open_folder(path);
    if (!dir)
        return -errno;

    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strings_add(names, entry->d_name);
    closedir(dir);
    strings_sort(names);
    return 0;
}

bool sysfs_exists(const char *root, const char *format, ...) {
    AUTO_FREE char *path = PATH_FROM_ARGUMENTS(root, format);
    return access(path, F_OK) == 0;
}

const char *sysfs_field(const char *text, const char *key) {
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *rest = text_after(line, key);
        if (!rest)
            continue;
        rest += strspn(rest, " \t");
        if (*rest == ':')
            return rest + 1 + strspn(rest + 1, " \t");
    }
    return NULL;
}
