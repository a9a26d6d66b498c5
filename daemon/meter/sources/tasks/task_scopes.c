#include "meter/sources/tasks/task_scopes.h"

#include "host/sysfs.h"
#include "meter/sources/tasks/holes/task_holes.h"
#include "meter/sources/tasks/thread_read.h"

struct task_meter {
    struct meter meter;
    struct attachment *attachment;
};

static struct attachment *attachment_of(struct meter *meter) {
    return CONTAINER_OF(meter, struct task_meter, meter)->attachment;
}

static void attach(struct attachment *attachment, struct meter *meter) {
    const unsigned mark = sysfs_mark();
    attachment->result = attachment_open(attachment, meter, &attachment->error);
    if (attachment->result == 0)
        attachment->result = task_holes_start(attachment, meter, &attachment->error);
    if (attachment->result == 0)
        attachment->result = command_probes_open(&attachment->probes, meter, &attachment->error);
    const int shortage = sysfs_shortage_since(mark);
    if (shortage < 0)
        attachment->result = error_set(&attachment->error, shortage, SHORTAGE_FORMAT, strerror(-shortage));
    while (attachment->result < 0 && meter->n_scopes > 0)
        meter_drop_scope(meter, meter->n_scopes - 1);
}

static void look(struct meter *meter, UNUSED bool for_update) {
    if (meter->counters.read_ns == 0)
        attach(attachment_of(meter), meter);
    else
        task_holes_book(attachment_of(meter), meter);
    command_probes_book(&attachment_of(meter)->probes, meter);
}

/* The scope without a name holds only a hole. */
static void read_scope(struct counters *counters, struct scope *scope, uint64_t now) {
    if (scope->totals.name)
        thread_read(counters, scope, now);
}

/* The kernel itself follows threads to their children. */
static bool follow(UNUSED struct meter *meter) {
    return false;
}

static void done(struct meter *meter, UNUSED bool forget) {
    attachment_done(attachment_of(meter), meter->counters.kernel, meter->counters.account);
    free(meter->counters.clock);
}

struct meter *task_meter_new(const struct counters *counters, struct attachment *attachment, uint32_t attr_flags,
                             struct thread_clock *clock) {
    static const struct scope_source source = {
        .kind = METER_TASKS, .look = look, .read = read_scope, .follow = follow, .done = done};
    struct task_meter *tasks = xcalloc(1, sizeof(*tasks));
    meter_init(&tasks->meter, &source, counters);
    tasks->meter.counters.attr_flags = attr_flags;
    tasks->meter.counters.clock = clock;
    tasks->attachment = attachment;
    return &tasks->meter;
}
