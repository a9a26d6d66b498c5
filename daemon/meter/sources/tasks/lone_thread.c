#include "meter/sources/tasks/lone_thread.h"

#include <fcntl.h>

#include "host/tasks/task.h"

enum {
    /* The number, the name and the state. */
    START_OF_STAT = 128
};

void lone_thread_start(struct lone_thread *lone, const struct meter *meter, pid_t pid, const char *name) {
    if (meter->counters.attr_flags & (ATTR_INHERIT | ATTR_ENABLE_ON_EXEC))
        return;

    const struct target *thread = &meter->scopes[0]->target;
    AUTO_CLOSE int folder = task_open(pid, thread->tid);
    AUTO_CLOSE int fd = folder < 0 ? -1 : openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    /* Once the process has gone, its number may be another's. */
    if (fd < 0 || pidfd_has_exited(thread->pidfd) ||
        account_charge(meter->counters.account, RESOURCE_DESCRIPTORS, 1, NULL) < 0)
        return;
    *lone = (struct lone_thread){true, take_fd(&fd), thread->tid == pid ? name : NULL};
}

/* "7 (name) S …". The name may hold anything, and no field after it a bracket. */
static bool shows_same_thread(const struct lone_thread *lone) {
    char text[START_OF_STAT];
    const ssize_t n = pread(lone->stat_fd, text, sizeof(text) - 1, 0);
    text[MAX(n, 0)] = '\0';
    char *before = strchr(text, '('), *after = strrchr(text, ')');
    if (!before || !after || strlen(after) < 3 || after[2] == 'Z' || after[2] == 'X')
        return false;
    *after = '\0';
    return !lone->name || streq(before + 1, lone->name);
}

bool lone_thread_is_unchanged(struct lone_thread *lone, struct account *account) {
    if (lone->in_use && !shows_same_thread(lone))
        lone_thread_done(lone, account);
    return lone->in_use;
}

void lone_thread_done(struct lone_thread *lone, struct account *account) {
    if (!lone->in_use)
        return;
    close(lone->stat_fd);
    account_refund(account, RESOURCE_DESCRIPTORS, 1);
    *lone = (struct lone_thread){0};
}
