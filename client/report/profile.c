#include "client/report/profile.h"

#include <inttypes.h>

struct profile *profile_new(struct session *session, const struct search_paths *paths,
                            struct profile_settings settings) {
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->settings = settings;
    profile->session = session;
    binaries_init(&profile->binaries, session, paths);
    profile->tasks.binaries = &profile->binaries;
    profile->stack.tasks = &profile->tasks;
    profile->stack.wants_callers = settings.wants_callers;
    return profile;
}

static void event_profile_free(void *pointer) {
    struct event_profile *event = pointer;
    index_done(&event->rows, free);
    call_tree_done(&event->tree);
    free(event);
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    index_done(&profile->events, event_profile_free);
    tasks_done(&profile->tasks);
    binaries_done(&profile->binaries);
    free(profile);
}

struct event_profile *profile_of_event(struct profile *profile, const struct recorded_event *event) {
    struct event_profile *found = index_get(&profile->events, (uintptr_t)event, 0);
    if (!found) {
        found = xmemdup(&(struct event_profile){.event = event}, sizeof(*found));
        index_put(&profile->events, (uintptr_t)event, 0, found);
    }
    return found;
}

static struct row *find_row(struct event_profile *event, unsigned by, const struct task *task,
                            const struct function *function) {
    const uintptr_t place = by & BY_FUNCTION ? (uintptr_t)function : by & BY_FILE ? (uintptr_t)function->path : 0;
    struct row *row = index_get(&event->rows, (uintptr_t)task, place);
    if (!row) {
        row = xmemdup(&(struct row){task, place ? function : NULL}, sizeof(*row));
        index_put(&event->rows, (uintptr_t)task, place, row);
    }
    return row;
}

static void add_to_rows(const struct profile *profile, struct event_profile *event, const struct task *task,
                        uint64_t period) {
    for (size_t i = 0; i < profile->stack.depth; i++) {
        struct row *row = find_row(event, profile->settings.by, task, profile->stack.frames[i]);
        if (i == 0)
            amount_add(&row->own, period);
        if (row->last_sample != profile->n_samples)
            amount_add(&row->total, period);
        row->last_sample = profile->n_samples;
    }
}

static const char *task_label(struct profile *profile, const struct task *task) {
    AUTO_FREE char *label = xasprintf("%s-%" PRId32, task->name, (int32_t)task->tid);
    return names_intern(&profile->session->names, label);
}

static void add_to_tree(struct profile *profile, struct call_tree *tree, const struct task *task, uint64_t period) {
    struct call *call = &tree->root;
    if (task)
        call = call_tree_descend(tree, call, task_label(profile, task), BINARY_UNKNOWN);
    for (size_t i = profile->stack.depth; i-- > 0;)
        call = call_tree_descend(tree, call, profile->stack.frames[i]->label, profile->stack.frames[i]->kind);
    call->own_samples++;
    for (; call; call = call->caller)
        amount_add(&call->total, period);
}

static void add_sample(struct profile *profile, const struct record *record) {
    const unsigned by = profile->settings.by;
    const struct task *task = NULL;
    if (by & (BY_THREAD | BY_PROCESS))
        task = tasks_thread(&profile->tasks, record->pid, by & BY_THREAD ? record->tid : record->pid);

    struct event_profile *event = profile_of_event(profile, record->event);
    profile->n_samples++;
    amount_add(&event->whole, record->sample.period);
    stack_resolve(&profile->stack, record);
    if (profile->settings.wants_tree)
        add_to_tree(profile, &event->tree, task, record->sample.period);
    else
        add_to_rows(profile, event, task, record->sample.period);
}

static void add_loss(struct profile *profile, struct loss loss) {
    uint64_t *count = loss.is_sum ? &profile->n_lost_in_sums : &profile->n_lost;
    *count += MIN(loss.count, INT64_MAX - *count);
}

void profile_add(struct profile *profile, const struct record *record) {
    if (record->kind == RECORD_SAMPLE)
        add_sample(profile, record);
    else if (record->kind == RECORD_LOSS)
        add_loss(profile, record->loss);
    else
        tasks_apply(&profile->tasks, record);
}

uint64_t profile_lost(const struct profile *profile) {
    return MAX(profile->n_lost, profile->n_lost_in_sums);
}
