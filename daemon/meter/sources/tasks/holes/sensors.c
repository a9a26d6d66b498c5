#include "meter/sources/tasks/holes/sensors.h"

#include <linux/perf_event.h>

int sensors_add_attr(struct sensors *sensors, const struct counters *counters, const struct target *thread,
                     const struct attr *attr) {
    const int r = account_charge(counters->account, RESOURCE_DESCRIPTORS, 1, NULL);
    if (r < 0)
        return r;
    const int fd = kernel_open_one(counters->kernel, attr, thread, -1);
    if (fd < 0) {
        account_refund(counters->account, RESOURCE_DESCRIPTORS, 1);
        return fd;
    }
    *APPEND(sensors->items, sensors->count) = (struct sensor){thread->tid, fd};
    return 0;
}

int sensors_add(struct sensors *sensors, const struct counters *counters, const struct target *thread, uint64_t event,
                uint32_t attr_flags) {
    const struct attr attr = {.type = PERF_TYPE_SOFTWARE, .config = event, .flags = attr_flags | ATTR_INHERIT};
    return sensors_add_attr(sensors, counters, thread, &attr);
}

void sensors_close(struct sensors *sensors, struct kernel *kernel, struct account *account) {
    for (size_t i = 0; i < sensors->count; i++)
        kernel->close(kernel, sensors->items[i].fd);
    account_refund(account, RESOURCE_DESCRIPTORS, sensors->count);
    free(sensors->items);
    *sensors = (struct sensors){0};
}

bool sensors_are_on(const struct sensors *sensors, pid_t tid) {
    for (size_t i = 0; i < sensors->count; i++)
        if (sensors->items[i].tid == tid)
            return true;
    return false;
}

int sensors_read(const struct sensors *sensors, struct kernel *kernel, pid_t tid, struct sensed *ret) {
    struct sensed sum = {0};
    for (size_t i = 0; i < sensors->count; i++) {
        if (tid != 0 && sensors->items[i].tid != tid)
            continue;
        uint64_t space[sizeof(struct group_values) / sizeof(uint64_t) + 1];
        struct group_values *values = (struct group_values *)space;
        if (kernel->read(kernel, sensors->items[i].fd, values, sizeof(space)) != sizeof(space))
            return -EIO;
        sum.value += values->values[0];
        sum.running_ns += values->running_ns;
    }
    *ret = sum;
    return 0;
}
