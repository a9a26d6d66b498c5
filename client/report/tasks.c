/*
 * The kernel reports no unmapping, so a map lasts until another covers it or the process execs. An exit changes
 * nothing, as samples can follow it; a fork replaces whatever had the id before.
 */
#include "client/report/tasks.h"

struct map {
    uint64_t start, end, offset;
    /* NULL for memory without a file. */
    struct binary *binary;
};

/* Sorted, without overlaps. A child shares its parent's until either maps something. */
struct maps {
    size_t n_users;
    struct map *items;
    size_t count;
};

struct process {
    uint32_t pid;
    struct maps *maps;
    struct binary *unmapped;
};

/* Returns how many maps that freed. */
static size_t maps_release(struct maps *maps) {
    if (!maps || --maps->n_users > 0)
        return 0;
    const size_t count = maps->count;
    free(maps->items);
    free(maps);
    return count;
}

static void process_free(void *process) {
    maps_release(((struct process *)process)->maps);
    free(process);
}

void tasks_done(struct tasks *tasks) {
    index_done(&tasks->processes, process_free);
    index_done(&tasks->threads, NULL);
    index_done(&tasks->all, free);
}

struct process *tasks_process(struct tasks *tasks, uint32_t pid) {
    struct process *process = index_get(&tasks->processes, pid, 0);
    if (!process) {
        process = xmemdup(&(struct process){.pid = pid}, sizeof(*process));
        index_put(&tasks->processes, pid, 0, process);
    }
    return process;
}

static const struct task *name_thread(struct tasks *tasks, uint32_t pid, uint32_t tid, const char *name) {
    const uint64_t ids = (uint64_t)pid << 32 | tid;
    name = names_intern(&tasks->binaries->session->names, name);
    struct task *task = index_get(&tasks->all, ids, (uintptr_t)name);
    if (!task) {
        task = xmemdup(&(struct task){pid, tid, name}, sizeof(*task));
        index_put(&tasks->all, ids, (uintptr_t)name, task);
    }
    index_put(&tasks->threads, pid, tid, task);
    return task;
}

const struct task *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid) {
    const struct task *task = index_get(&tasks->threads, pid, tid);
    if (task)
        return task;
    const struct task *leader = index_get(&tasks->threads, pid, pid);
    return name_thread(tasks, pid, tid, leader ? leader->name : pid == 0 ? "swapper" : "[unknown]");
}

static void set_maps(struct tasks *tasks, struct process *process, struct maps *maps) {
    if (maps)
        maps->n_users++;
    tasks->n_maps -= maps_release(process->maps);
    process->maps = maps;
}

static struct maps *own_maps(struct tasks *tasks, struct process *process) {
    const struct maps *shared = process->maps;
    if (shared && shared->n_users == 1)
        return process->maps;
    struct maps *maps = xcalloc(1, sizeof(*maps));
    for (size_t i = 0; shared && i < shared->count; i++)
        *APPEND(maps->items, maps->count) = shared->items[i];
    tasks->n_maps += maps->count;
    set_maps(tasks, process, maps);
    return maps;
}

/* The position of the first map that ends after ADDRESS. */
static size_t maps_search(const struct maps *maps, uint64_t address) {
    size_t low = 0, high = maps->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (maps->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The maps that it overlaps give way to it, but for what they have on either side. */
static void maps_insert(struct maps *maps, struct map map) {
    const size_t first = maps_search(maps, map.start), old_count = maps->count;
    size_t after = first;
    while (after < old_count && maps->items[after].start < map.end)
        after++;

    struct map pieces[3];
    size_t n_pieces = 0;
    if (first < after && maps->items[first].start < map.start) {
        pieces[n_pieces] = maps->items[first];
        pieces[n_pieces++].end = map.start;
    }
    pieces[n_pieces++] = map;
    if (first < after && maps->items[after - 1].end > map.end) {
        const struct map *last = &maps->items[after - 1];
        pieces[n_pieces++] = (struct map){map.end, last->end, last->offset + (map.end - last->start), last->binary};
    }

    const size_t count = old_count - (after - first) + n_pieces;
    while (maps->count < count)
        *APPEND(maps->items, maps->count) = (struct map){0};
    memmove(maps->items + first + n_pieces, maps->items + after, (old_count - after) * sizeof(map));
    memcpy(maps->items + first, pieces, n_pieces * sizeof(map));
    maps->count = count;
}

static void apply_map(struct tasks *tasks, const struct record *record) {
    const struct map_change *change = &record->map;
    const uint64_t end = change->start + MIN(change->length, UINT64_MAX - change->start);
    struct process *process = tasks_process(tasks, record->pid);
    struct binary *binary = binaries_mapped(tasks->binaries, record);
    if (end == change->start)
        return;

    if (tasks->n_maps >= MOST_MAPS) {
        if (!tasks->is_full)
            session_warn(tasks->binaries->session,
                         "the recording has more than the limit of %d maps, so some functions are not named",
                         MOST_MAPS);
        tasks->is_full = true;
        /* Those that it has could now give wrong names. */
        set_maps(tasks, process, NULL);
        return;
    }
    struct maps *maps = own_maps(tasks, process);
    tasks->n_maps -= maps->count;
    maps_insert(maps, (struct map){change->start, end, change->offset, binary});
    tasks->n_maps += maps->count;
}

static void apply_fork(struct tasks *tasks, const struct record *record) {
    const struct task_birth *birth = &record->birth;
    name_thread(tasks, record->pid, record->tid, tasks_thread(tasks, birth->parent_pid, birth->parent_tid)->name);
    if (record->pid != birth->parent_pid && !birth->is_synthetic)
        set_maps(tasks, tasks_process(tasks, record->pid), tasks_process(tasks, birth->parent_pid)->maps);
}

void tasks_apply(struct tasks *tasks, const struct record *record) {
    if (record->kind == RECORD_MAP || record->kind == RECORD_KERNEL_SYMBOL) {
        apply_map(tasks, record);
    } else if (record->kind == RECORD_FORK) {
        apply_fork(tasks, record);
    } else if (record->kind == RECORD_NAME) {
        name_thread(tasks, record->pid, record->tid, record->name.name);
        if (record->name.is_exec)
            set_maps(tasks, tasks_process(tasks, record->pid), NULL);
    }
}

struct location tasks_locate(struct tasks *tasks, struct process *process, enum privilege privilege, uint64_t address) {
    const struct maps *maps = privilege == PRIVILEGE_USER     ? process->maps
                              : privilege == PRIVILEGE_KERNEL ? tasks_process(tasks, KERNEL_PID)->maps
                                                              : NULL;
    const size_t position = maps ? maps_search(maps, address) : 0;
    if (maps && position < maps->count) {
        const struct map *map = &maps->items[position];
        if (map->start <= address && map->binary)
            return (struct location){map->binary, address, address - map->start + map->offset};
    }

    if (privilege != PRIVILEGE_USER)
        return (struct location){binaries_unmapped(tasks->binaries, privilege, process->pid), address};
    process->unmapped = process->unmapped ?: binaries_unmapped(tasks->binaries, privilege, process->pid);
    return (struct location){process->unmapped, address};
}
