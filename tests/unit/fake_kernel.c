#include "fake_kernel.h"

#include <linux/perf_event.h>

#include "common/number.h"
#include "host/pmu_traits.h"
#include "host/sysfs.h"
#include "host/task.h"

enum {
    FIRST_FD = 1 << 24,
    SLOTS = 0x400,
    FIRST_SHARE = 0x8000,
    LAST_SHARE = 0x8700,
    NONE = -1
};

struct fake_pmu {
    char *name;
    uint32_t type;
    bool core, uncore, has_slots, everywhere;
    struct cpuset cpus;
};

struct fake_counter {
    bool open, enabled, dead, pin_lost;
    struct attr attr;
    const struct fake_pmu *pmu; /* NULL unless it takes hardware */
    int cpu;
    long leader, next; /* the group, as a chain of slots */
    long double value;
    bool sibling;   /* opened into a group, whatever became of that */
    uint64_t whole; /* the value as it is read */
    uint64_t enabled_ns, running_ns, last_turn_ns;
};

static struct fake *fake_of(struct kernel *kernel) {
    return CONTAINER_OF(kernel, struct fake, kernel);
}

static void unlock(struct fake **fake) {
    pthread_mutex_unlock(&(*fake)->lock);
}

static struct fake *lock(struct fake *fake) {
    pthread_mutex_lock(&fake->lock);
    return fake;
}

#define HOLD_LOCK(fake) AUTO(unlock) UNUSED struct fake *held = lock(fake)

static int count_call(struct fake *fake, enum fake_call call) {
    fake->n_calls[call]++;
    return fake->fail_countdown >= 0 && fake->fail_countdown-- == 0 ? -fake->fail_errno : 0;
}

static struct fake_counter *counter_of(const struct fake *fake, int fd) {
    if (fd < FIRST_FD || (size_t)(fd - FIRST_FD) >= fake->n_slots || !fake->counters[fd - FIRST_FD].open)
        abort();
    return &fake->counters[fd - FIRST_FD];
}

static bool serves(const struct fake_pmu *pmu, int cpu) {
    return pmu->everywhere || cpuset_has(&pmu->cpus, cpu);
}

static int find_pmu(const struct fake *fake, const struct attr *attr, int cpu, const struct fake_pmu **ret) {
    const bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    const uint32_t type = generic ? (uint32_t)(attr->config >> 32) : attr->type;
    for (size_t i = 0; i < fake->n_pmus; i++) {
        const struct fake_pmu *pmu = &fake->pmus[i];
        if (pmu->type != type && !(generic && type == 0 && pmu->core))
            continue;
        if (pmu->core && cpu >= 0 && !serves(pmu, cpu))
            return -ENOENT;
        *ret = pmu->core || pmu->uncore ? pmu : NULL;
        return pmu->uncore && cpu < 0 ? -EINVAL : 0;
    }
    return -ENOENT;
}

static bool is_raw(const struct fake_counter *counter, uint64_t low, uint64_t high) {
    const uint64_t config = counter->attr.config;
    return counter->pmu && counter->pmu->has_slots && counter->attr.type == counter->pmu->type && config >= low &&
           config <= high && (config & 0xff) == 0;
}

static bool takes_counter(const struct fake_counter *counter) {
    return counter->pmu && counter->pmu->core && !is_raw(counter, SLOTS, SLOTS) &&
           !is_raw(counter, FIRST_SHARE, LAST_SHARE);
}

static const struct fake_counter *next_of(const struct fake *fake, const struct fake_counter *counter) {
    return counter->next == NONE ? NULL : &fake->counters[counter->next];
}

static unsigned group_need(const struct fake *fake, const struct fake_counter *leader,
                           const struct fake_pmu **ret_pmu) {
    unsigned need = 0;
    *ret_pmu = NULL;
    for (const struct fake_counter *member = leader; member; member = next_of(fake, member)) {
        need += takes_counter(member);
        *ret_pmu = member->pmu ? member->pmu : *ret_pmu;
    }
    return need;
}

static int check_joining(const struct fake *fake, const struct fake_counter *leader, const struct fake_counter *new) {
    if (is_raw(new, FIRST_SHARE, LAST_SHARE) && !(leader && is_raw(leader, SLOTS, SLOTS)))
        return -EINVAL;
    if (!leader)
        return 0;

    const struct fake_pmu *pmu;
    const unsigned need = group_need(fake, leader, &pmu) + takes_counter(new);
    const bool leader_only = new->attr.flags &(ATTR_PINNED | ATTR_EXCLUSIVE);
    const bool inherits_alike = !((new->attr.flags ^ leader->attr.flags) & ATTR_INHERIT);
    return leader->cpu != new->cpu || leader_only || !inherits_alike || need > fake->n_counters ||
                   (pmu && new->pmu &&pmu != new->pmu)
               ? -EINVAL
               : 0;
}

static int open_counter(struct kernel *kernel, const struct attr *attr, const struct target *target, int group_fd) {
    struct fake *fake = fake_of(kernel);
    HOLD_LOCK(fake);
    struct fake_counter new = {
        .open = true, .enabled = !(attr->flags & ATTR_DISABLED), .attr = *attr, .cpu = target->cpu, .next = NONE};
    int r = count_call(fake, FAKE_OPEN);
    if (r == 0 && fake->veto)
        r = fake->veto(attr);
    if (r == 0 && target->cpu >= 0 && !cpuset_has(&fake->online, target->cpu))
        r = -ENODEV;
    if (r == 0)
        r = find_pmu(fake, attr, target->cpu, &new.pmu);
    if (r == 0)
        r = check_joining(fake, group_fd < 0 ? NULL : counter_of(fake, group_fd), &new);
    if (r < 0)
        return r;

    const long slot = (long)fake->n_slots;
    new.sibling = group_fd >= 0;
    new.leader = group_fd < 0 ? slot : group_fd - FIRST_FD;
    /* A cgroup's times do not start from zero. */
    new.enabled_ns = new.running_ns = target->cgroup_fd >= 0 ? fake->now_ns : 0;
    *APPEND(fake->counters, fake->n_slots) = new;
    for (long last = new.leader; last != slot; last = fake->counters[last].next)
        if (fake->counters[last].next == NONE)
            fake->counters[last].next = slot;
    fake->n_open++;
    return FIRST_FD + (int)slot;
}

static void open_counters(struct kernel *kernel, const struct attr *attrs, size_t count, const struct target *target,
                          int group_fd, int *fds) {
    for (size_t i = 0; i < count; i++)
        fds[i] = open_counter(kernel, &attrs[i], target, group_fd);
}

static void dissolve(struct fake *fake, long leader) {
    for (long slot = leader, next; slot != NONE; slot = next) {
        next = fake->counters[slot].next;
        fake->counters[slot].leader = slot;
        fake->counters[slot].next = NONE;
    }
}

static void close_counter(struct kernel *kernel, int fd) {
    struct fake *fake = fake_of(kernel);
    HOLD_LOCK(fake);
    struct fake_counter *counter = counter_of(fake, fd);
    const long slot = fd - FIRST_FD;
    if (counter->leader == slot)
        dissolve(fake, slot);
    for (long other = counter->leader; other != NONE; other = fake->counters[other].next)
        if (fake->counters[other].next == slot)
            fake->counters[other].next = counter->next;
    counter->open = false;
    fake->n_open--;
    while (fake->n_slots > 0 && !fake->counters[fake->n_slots - 1].open)
        fake->n_slots--;
}

static ssize_t read_counter(struct kernel *kernel, int fd, struct group_values *values, size_t size) {
    const uint64_t delay_ns = fake_of(kernel)->read_delay_ns;
    for (const uint64_t end = delay_ns ? clock_ns(CLOCK_MONOTONIC) + delay_ns : 0;
         end && clock_ns(CLOCK_MONOTONIC) < end;)
        continue;

    struct fake *fake = fake_of(kernel);
    HOLD_LOCK(fake);
    const struct fake_counter *leader = &fake->counters[counter_of(fake, fd)->leader];
    const int r = count_call(fake, FAKE_READ);
    if (r < 0 || leader->pin_lost)
        return r;

    *values = (struct group_values){.enabled_ns = leader->enabled_ns, .running_ns = leader->running_ns};
    if (fake->lagging_reads > 0) {
        fake->lagging_reads--;
        values->enabled_ns -= fake->clock_lag_ns;
        values->running_ns -= fake->clock_lag_ns;
    }
    if (counter_of(fake, fd)->sibling) {
        values->sibling_value = counter_of(fake, fd)->whole;
        return sizeof(*values);
    }
    for (const struct fake_counter *member = leader; member; member = next_of(fake, member)) {
        if (sizeof(*values) + (values->count + 1) * sizeof(uint64_t) > size)
            return -ENOSPC;
        values->values[values->count++] = member->whole;
    }
    return (ssize_t)(sizeof(*values) + values->count * sizeof(uint64_t));
}

static int enable_counter(struct kernel *kernel, int fd, bool on) {
    struct fake *fake = fake_of(kernel);
    HOLD_LOCK(fake);
    const int r = count_call(fake, FAKE_ENABLE);
    /* Enabling a dead counter sets its clock going, and for a cgroup's it has crashed Linux 6.1. */
    if (on && counter_of(fake, fd)->dead)
        abort();
    if (r == 0) {
        counter_of(fake, fd)->enabled = on;
        counter_of(fake, fd)->pin_lost &= !on;
    }
    return r;
}

static int set_filter(UNUSED struct kernel *kernel, UNUSED int fd, const char *filter) {
    return strpbrk(filter, "=<>") ? 0 : -EINVAL;
}

static int identify_counter(UNUSED struct kernel *kernel, int fd, uint64_t *ret_id) {
    *ret_id = (uint64_t)fd;
    return 0;
}

static int pid_of(UNUSED struct kernel *kernel, int pidfd) {
    return pidfd_read_pid(pidfd);
}

static uint64_t now(struct kernel *kernel) {
    struct fake *fake = fake_of(kernel);
    HOLD_LOCK(fake);
    return fake->now_ns;
}

/* Pinned groups first, then whoever has waited longest. */
static int compare_turns(const void *a, const void *b) {
    const struct fake_counter *first = *(struct fake_counter *const *)a, *second = *(struct fake_counter *const *)b;
    if ((first->attr.flags ^ second->attr.flags) & ATTR_PINNED)
        return first->attr.flags & ATTR_PINNED ? -1 : 1;
    if (first->last_turn_ns != second->last_turn_ns)
        return first->last_turn_ns < second->last_turn_ns ? -1 : 1;
    return first < second ? -1 : 1;
}

static void run_group(struct fake *fake, struct fake_counter *leader, int cpu, uint64_t ns) {
    leader->running_ns += ns;
    leader->last_turn_ns = fake->now_ns;
    for (long slot = leader->leader; slot != NONE; slot = fake->counters[slot].next) {
        struct fake_counter *member = &fake->counters[slot];
        member->value += (long double)ns * (fake->rate ? fake->rate(&member->attr, cpu) : 1);
        member->whole = (uint64_t)member->value;
    }
}

void fake_advance(struct fake *fake, uint64_t ns) {
    HOLD_LOCK(fake);
    AUTO_FREE struct fake_counter **leaders = xcalloc(fake->n_slots, sizeof(*leaders));
    AUTO_FREE unsigned *used = xcalloc(CPUSET_MAX, sizeof(*used));
    size_t count = 0;
    for (size_t i = 0; i < fake->n_slots; i++) {
        struct fake_counter *counter = &fake->counters[i];
        if (counter->open && counter->leader == (long)i && counter->enabled && !counter->dead && !counter->pin_lost)
            leaders[count++] = counter;
    }
    qsort(leaders, count, sizeof(*leaders), compare_turns);

    fake->now_ns += ns;
    for (size_t i = 0; i < count; i++) {
        struct fake_counter *leader = leaders[i];
        const int cpu = leader->cpu >= 0 ? leader->cpu : fake->task_cpu;
        const struct fake_pmu *pmu;
        const unsigned need = group_need(fake, leader, &pmu);
        if (cpu < 0)
            continue;

        const bool fits = need == 0 || used[cpu] + need + fake->n_taken <= fake->n_counters;
        leader->pin_lost = !fits && (leader->attr.flags & ATTR_PINNED);
        leader->enabled_ns += leader->pin_lost ? 0 : ns;
        if (fits && (!pmu || !pmu->core || serves(pmu, cpu))) {
            used[cpu] += need;
            run_group(fake, leader, cpu, ns);
        }
    }
}

static void kill_counters(struct fake *fake, int cpu, int heir) {
    for (size_t i = 0; i < fake->n_slots; i++) {
        struct fake_counter *counter = &fake->counters[i];
        if (!counter->open || counter->cpu != cpu)
            continue;
        if (counter->pmu && counter->pmu->uncore && heir >= 0) {
            counter->cpu = heir;
            continue;
        }
        counter->dead = true;
        dissolve(fake, counter->leader);
    }
}

void fake_kill_counters(struct fake *fake, int cpu) {
    HOLD_LOCK(fake);
    kill_counters(fake, cpu, NONE);
}

static void write_cpus(const struct fake *fake, const struct cpuset *cpus, const char *path) {
    AUTO_FREE char *text = cpuset_format(cpus);
    machine_write(fake->machine, text, "%s", path);
}

void fake_take_offline(struct fake *fake, int cpu, int heir) {
    HOLD_LOCK(fake);
    kill_counters(fake, cpu, heir);
    cpuset_remove(&fake->online, cpu);
    write_cpus(fake, &fake->online, "/sys/devices/system/cpu/online");
    for (size_t i = 0; i < fake->n_pmus; i++) {
        struct fake_pmu *pmu = &fake->pmus[i];
        if (!pmu->uncore || !cpuset_has(&pmu->cpus, cpu))
            continue;
        cpuset_remove(&pmu->cpus, cpu);
        if (heir >= 0)
            cpuset_add(&pmu->cpus, heir);
        AUTO_FREE char *path = xasprintf(PMU_DIRECTORY "/%s/cpumask", pmu->name);
        write_cpus(fake, &pmu->cpus, path);
    }
}

void fake_bring_online(struct fake *fake, int cpu) {
    HOLD_LOCK(fake);
    cpuset_add(&fake->online, cpu);
    write_cpus(fake, &fake->online, "/sys/devices/system/cpu/online");
}

size_t fake_core_counters_in_use(struct fake *fake) {
    HOLD_LOCK(fake);
    size_t count = 0;
    for (size_t i = 0; i < fake->n_slots; i++) {
        const struct fake_counter *counter = &fake->counters[i];
        count += counter->open && counter->pmu && counter->pmu->core && fake->counters[counter->leader].enabled;
    }
    return count;
}

static void read_pmus(struct fake *fake, const char *root) {
    AUTO(strings_done) struct strings names = {0};
    sysfs_list(root, &names, PMU_DIRECTORY);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        struct fake_pmu *pmu = APPEND(fake->pmus, fake->n_pmus);
        *pmu = (struct fake_pmu){.name = xstrdup(name),
                                 .type = (uint32_t)sysfs_read_int(root, 0, PMU_DIRECTORY "/%s/type", name),
                                 .core = streq(name, "cpu") || sysfs_exists(root, PMU_DIRECTORY "/%s/cpus", name),
                                 .uncore = sysfs_exists(root, PMU_DIRECTORY "/%s/cpumask", name),
                                 .has_slots = sysfs_exists(root, PMU_DIRECTORY "/%s/events/slots", name)};
        pmu->everywhere = pmu_read_cpus(root, name, &pmu->cpus) < 0;
        fake->features.hardware_pmu |= pmu->core;
    }
}

struct fake *fake_new(const struct machine *machine) {
    struct fake *fake = xcalloc(1, sizeof(*fake));
    *fake = (struct fake){
        .kernel = {machine->root, open_counters, read_counter, enable_counter, set_filter, identify_counter,
                   close_counter, pid_of, now},
        .features = {.cpu_wide = true,
                     .kernel_mode = true,
                     .group_read_inherit = true,
                     .cgroup_events = true,
                     .exclude_guest = true,
                     .generic_names_pmu = true,
                     .needed = CAPABILITY_PERFMON,
                     .held = CAPABILITY_PERFMON,
                     .paranoid = 2},
        .machine = machine,
        .n_counters = 4,
        .fail_countdown = -1,
        .now_ns = 1000 * NS_PER_S,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    sysfs_read_cpus(machine->root, &fake->online, "/sys/devices/system/cpu/online");
    read_pmus(fake, machine->root);
    return fake;
}

void fake_free(struct fake *fake) {
    for (size_t i = 0; i < fake->n_pmus; i++)
        free(fake->pmus[i].name);
    free(fake->pmus);
    free(fake->counters);
    free(fake);
}
