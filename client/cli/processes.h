/* Running processes that a command line names. They go to the daemon as pidfds, which are never reused and mean the
 * same in any pid namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"
#include "common/wire.h"

/* Lists often come from pidof or pgrep. */
#define WORD_SEPARATORS ", \n"

struct processes {
    pid_t pids[WIRE_MAX_FDS];
    struct wire_fds pidfds;
};

/* WORD is the id of a process, or with AS_THREAD of any of its threads. Returns that id. Repeats are left out. */
int processes_add(struct processes *processes, const char *word, bool as_thread, struct error *error);
