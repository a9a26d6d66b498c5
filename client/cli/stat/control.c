#include "client/cli/stat/control.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/number.h"

int copy_descriptor(const char *text, struct error *error) {
    uint64_t number;
    /* One that is close-on-exec was not inherited, but is our own. */
    const bool valid = parse_uint(text, &number) == 0 && number <= INT_MAX && fcntl((int)number, F_GETFD) == 0;
    const int fd = valid ? fcntl((int)number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    return fd < 0 ? error_set(error, -EINVAL, "'%s' is not the number of an open descriptor", text) : fd;
}

/* Open for both directions, so that it neither waits for the other end nor ends when a writer leaves. */
static int open_fifo(const char *path, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -EINVAL, "cannot open the FIFO '%s': %m; make it with mkfifo", path);
    if (!S_ISFIFO(status.st_mode))
        return error_set(error, -EINVAL, "'%s' is not a FIFO; make one with mkfifo", path);
    return take_fd(&fd);
}

int control_open(struct control *control, const char *text, struct error *error) {
    const char *fifos = text_after(text, "fifo:");
    AUTO(strings_done) struct strings ends = {0};
    strings_add_words(&ends, fifos ?: text_after(text, "fd:") ?: "", ",");
    if (ends.count < 1 || ends.count > 2)
        return error_set(error, -EINVAL, "--control takes fd:N[,ACK] or fifo:PATH[,ACK], not '%s'", text);

    int *const fds[] = {&control->fd, &control->ack_fd};
    for (size_t i = 0; i < ends.count; i++) {
        const int fd = (fifos ? open_fifo : copy_descriptor)(ends.items[i], error);
        if (fd < 0)
            return fd;
        *fds[i] = fd;
    }
    return 0;
}

void control_done(struct control *control) {
    closep(&control->fd);
    closep(&control->ack_fd);
}

enum control_verb control_parse(char *line, const char **ret_argument) {
    static const char *const verbs[] = {"enable", "disable", "evlist", "stop", "ping"};
    line = text_trim(line);
    const size_t length = strcspn(line, " \t");
    *ret_argument = line + length + strspn(line + length, " \t");
    enum control_verb verb = 0;
    while (verb < CONTROL_UNKNOWN && (strlen(verbs[verb]) != length || !text_after(line, verbs[verb])))
        verb++;
    return verb >= CONTROL_STOP && **ret_argument ? CONTROL_UNKNOWN : verb;
}

void control_read(struct control *control, struct strings *lines) {
    /* A write of up to this much is atomic, so no line is cut in two. */
    char text[PIPE_BUF + 1];
    const ssize_t n = read(control->fd, text, PIPE_BUF);
    if (n == 0 || (n < 0 && errno != EAGAIN))
        closep(&control->fd);
    if (n <= 0)
        return;

    text[n] = '\0';
    for (const char *piece = text; piece < text + n; piece += strlen(piece) + 1)
        strings_add_words(lines, piece, "\r\n");
}

void control_acknowledge(const struct control *control) {
    /* perf sends the NUL too, and programs written for it read five bytes. One that has stopped listening is no fault.
     */
    static const char ack[] = "ack\n";
    if (control->ack_fd >= 0)
        (void)!write(control->ack_fd, ack, sizeof(ack));
}
