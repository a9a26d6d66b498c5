#include "client/cli/compare/destination.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/ui/output.h"
#include "common/text.h"

static int cannot_save(const struct destination *destination, const char *cause, struct error *error) {
    return error_set(error, -EIO, "cannot save to '%s': %s", destination->name, cause);
}

static char *folder_of(const char *path) {
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

/* For a file that need not exist yet. NULL, with errno, if its folder does not. */
static char *resolve(const char *path) {
    char *whole = realpath(path, NULL);
    if (whole || errno != ENOENT)
        return whole;
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *resolved = realpath(folder, NULL);
    const char *slash = strrchr(path, '/');
    return resolved ? xasprintf("%s/%s", resolved, slash ? slash + 1 : path) : NULL;
}

/* Returns a descriptor, or -1 with errno. The caller frees the path in either case. */
static int create_beside(const char *path, char **ret_path) {
    AUTO_FREE char *folder = folder_of(path);
    *ret_path = xasprintf("%s/.perfcount-XXXXXX", folder);
    return mkostemp(*ret_path, O_CLOEXEC);
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* /dev/stdout may lead to a log, which is to be added to and not replaced. -1 if FILE is neither stream. */
static int standard_stream_of(const struct stat *file) {
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && same_file(file, &stream))
            return fd;
    return -1;
}

static int take_stream(struct destination *destination, int fd, struct error *error) {
    if (fd < 0)
        return cannot_save(destination, strerror(errno), error);
    destination->is_stream = true;
    destination->fd = fd;
    const int flags = fcntl(fd, F_GETFL);
    return (flags & O_ACCMODE) == O_RDONLY ? cannot_save(destination, "it is not open for writing", error) : 0;
}

/* Why the file at PATH, which exists, may not be replaced; or NULL. */
static const char *obstacle_to_replacing(const char *path) {
    AUTO_FREE char *folder = folder_of(path);
    struct statx file;
    struct stat parent;
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 || statx(AT_FDCWD, path, 0, STATX_UID, &file) < 0 ||
        stat(folder, &parent) < 0)
        return strerror(errno);
    if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return "it is a mount point, and cannot be replaced whole; mount its folder instead";
    if (file.stx_attributes & STATX_ATTR_APPEND)
        return "it is append-only";
    const uid_t uid = geteuid();
    if ((parent.st_mode & S_ISVTX) && uid != 0 && uid != file.stx_uid && uid != parent.st_uid)
        return "it is another user's, in a folder where only its owner may replace it";
    return NULL;
}

static int take_file(struct destination *destination, bool exists, struct error *error) {
    destination->path = resolve(destination->name);
    if (!destination->path)
        return cannot_save(destination, errno == ENOENT ? "its folder does not exist" : strerror(errno), error);
    const char *obstacle = exists ? obstacle_to_replacing(destination->path) : NULL;
    if (obstacle)
        return cannot_save(destination, obstacle, error);

    /* The byte finds a disk that is full. */
    AUTO_FREE char *trial = NULL;
    AUTO_CLOSE int fd = create_beside(destination->path, &trial);
    if (fd < 0 || unlink(trial) < 0 || write(fd, "", 1) < 0)
        return error_set(error, -EIO, "cannot save to '%s': no file can be made in its folder: %m", destination->name);
    return 0;
}

int destination_init(struct destination *destination, const char *name, struct error *error) {
    *destination = (struct destination){.name = name};
    if (streq(name, "-"))
        return take_stream(destination, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), error);
    if (!*name || text_ends_with(name, "/"))
        return cannot_save(destination, "that is not the name of a file", error);

    struct stat file;
    if (stat(name, &file) < 0) {
        if (errno != ENOENT)
            return cannot_save(destination, strerror(errno), error);
        if (lstat(name, &file) == 0)
            return cannot_save(destination, "it is a link to a file that does not exist", error);
        return take_file(destination, false, error);
    }
    const int stream = standard_stream_of(&file);
    if (stream >= 0)
        return take_stream(destination, fcntl(stream, F_DUPFD_CLOEXEC, 0), error);
    if (!S_ISREG(file.st_mode))
        return take_stream(destination, open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY), error);
    return take_file(destination, true, error);
}

/* FD gets the mode and, where we may give it away, the owner of the file at PATH; or the mode of any new file. */
static void take_after(int fd, const char *path) {
    const mode_t mask = umask(0);
    umask(mask);
    struct stat earlier;
    if (stat(path, &earlier) < 0)
        earlier.st_mode = DEFFILEMODE & ~mask;
    else if (fchown(fd, earlier.st_uid, earlier.st_gid) < 0 && fchown(fd, (uid_t)-1, earlier.st_gid) < 0)
        earlier.st_mode &= ~(S_IRWXG & mask);
    fchmod(fd, earlier.st_mode & ACCESSPERMS);
}

int destination_write(const struct destination *destination, struct buffer *contents, struct error *error) {
    /* Or a limit on the size of files would end us before we had cleared up. */
    signal(SIGXFSZ, SIG_IGN);
    if (destination->is_stream)
        return output_flush(contents, destination->fd, NULL) < 0 ? cannot_save(destination, strerror(errno), error) : 0;

    AUTO_FREE char *draft = NULL;
    AUTO_CLOSE int fd = create_beside(destination->path, &draft);
    if (fd < 0)
        return cannot_save(destination, strerror(errno), error);
    take_after(fd, destination->path);
    if (output_flush(contents, fd, NULL) == 0 && fsync(fd) == 0 && rename(draft, destination->path) == 0)
        return 0;
    const int cause = errno;
    unlink(draft);
    return cannot_save(destination, strerror(cause), error);
}

bool destination_is(const struct destination *destination, const char *path) {
    AUTO_FREE char *resolved = destination->path ? resolve(path) : NULL;
    struct stat ours, theirs;
    return resolved && (streq(resolved, destination->path) ||
                        (stat(destination->path, &ours) == 0 && stat(path, &theirs) == 0 && same_file(&ours, &theirs)));
}

void destination_done(struct destination *destination) {
    if (destination->is_stream)
        closep(&destination->fd);
    free(destination->path);
    *destination = (struct destination){0};
}
