#include "client/cli/processes.h"

#include <fcntl.h>
#include <limits.h>

#include "client/cli/child.h"
#include "common/buffer.h"
#include "common/memory.h"
#include "common/number.h"

enum {
    LONGEST_STATUS = 1 << 20
};

/* 0 if there is no such thread. */
static pid_t process_of(pid_t thread) {
    AUTO_FREE char *path = xasprintf("/proc/%d/status", thread);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(buffer_done) struct buffer status = {0};
    if (fd < 0 || buffer_read_all(&status, fd, LONGEST_STATUS) < 0)
        return 0;
    const char *line = strstr(buffer_text(&status), "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

static int explain_failure(pid_t pid, int cause, struct error *error) {
    const pid_t process = process_of(pid);
    if (process != 0 && process != pid)
        return error_set(error, -EINVAL, "%d is a thread of process %d; name that with -p, or in stat use -t %d", pid,
                         process, pid);
    if (cause == ESRCH)
        return error_set(error, -ENOENT, "there is no process %d", pid);
    return error_set(error, -EIO, "cannot get a pidfd for process %d: %s", pid, strerror(cause));
}

int processes_add(struct processes *processes, const char *word, bool as_thread, struct error *error) {
    struct wire_fds *pidfds = &processes->pidfds;
    uint64_t id;
    if (parse_uint(word, &id) < 0 || id == 0 || id > INT_MAX)
        return error_set(error, -EINVAL, "'%s' is not a %s id", word, as_thread ? "thread" : "process");
    const pid_t pid = as_thread ? process_of((pid_t)id) : (pid_t)id;
    if (pid == 0)
        return error_set(error, -ENOENT, "there is no thread %s", word);

    for (size_t i = 0; i < pidfds->count; i++)
        if (processes->pids[i] == pid)
            return (int)id;
    if (pidfds->count == WIRE_MAX_FDS)
        return error_set(error, -EINVAL, "at most %d processes can be named; stat counts more with -u, -G or --unit",
                         WIRE_MAX_FDS);
    const int fd = open_pidfd(pid);
    if (fd < 0)
        return explain_failure(pid, errno, error);
    processes->pids[pidfds->count] = pid;
    pidfds->items[pidfds->count++] = fd;
    return (int)id;
}
