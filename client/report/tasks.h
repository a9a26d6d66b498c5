/* The recorded processes and threads as they were at the latest record: their names, and what they had mapped. */
#pragma once

#include "client/report/symbols/binaries.h"

enum {
    /* In all processes together. Those that share their parent's count once. */
    MOST_MAPS = 1 << 24
};

/* There is one for each pair of ids and name, so a thread that takes another name becomes another task. */
struct task {
    uint32_t pid, tid;
    const char *name;
};

/* Zeroed, but for the first. */
struct tasks {
    struct binaries *binaries;
    struct index processes, threads, all;
    size_t n_maps;
    bool is_full;
};

struct process;

void tasks_done(struct tasks *tasks);
/* Takes note of a map, a name, a fork or a kernel symbol. */
void tasks_apply(struct tasks *tasks, const struct record *record);

const struct task *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
/* Valid until the next record is applied. */
struct process *tasks_process(struct tasks *tasks, uint32_t pid);
struct location tasks_locate(struct tasks *tasks, struct process *process, enum privilege privilege, uint64_t address);
