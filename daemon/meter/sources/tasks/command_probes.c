#include "meter/sources/tasks/command_probes.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    DESCRIPTORS_A_PLACE = 3,
    BYTES_A_PLACE = 16 << 10, /* nearly all in the kernel */
    ENOTSUPP = 524            /* the kernel's own, which it lets out for an instruction that it cannot step over */
};

void command_probes_init(struct command_probes *ret, const struct probe_list *list) {
    *ret = (struct command_probes){0};
    for (size_t n = 0; n < list->count; n++) {
        const struct probe *probe = &list->items[n];
        struct command_probe *copy = APPEND(ret->items, ret->count);
        copy->word = xstrdup(probe->word);
        copy->file_fd = probe->places.count > 0 ? fcntl(probe->file_fd, F_DUPFD_CLOEXEC, 0) : -1;
        for (size_t i = 0; i < probe->places.count; i++)
            *APPEND(copy->places.items, copy->places.count) = probe->places.items[i];
    }
}

static const struct {
    enum resource resource;
    uint64_t amount;
} costs_of_a_place[] = {
    {RESOURCE_PROBES, 1}, {RESOURCE_DESCRIPTORS, DESCRIPTORS_A_PLACE}, {RESOURCE_HELD_BYTES, BYTES_A_PLACE}};

static void refund(struct account *account, size_t n_places, size_t n_costs) {
    for (size_t i = 0; i < n_costs; i++)
        account_refund(account, costs_of_a_place[i].resource, n_places * costs_of_a_place[i].amount);
}

static int charge(struct command_probes *probes, struct account *account, struct error *error) {
    size_t n_places = 0;
    for (size_t i = 0; i < probes->count; i++)
        n_places += probes->items[i].places.count;
    for (size_t i = 0; i < ARRAY_SIZE(costs_of_a_place); i++) {
        const int r =
            account_charge(account, costs_of_a_place[i].resource, n_places * costs_of_a_place[i].amount, error);
        if (r < 0) {
            refund(account, n_places, i);
            return r;
        }
    }
    probes->n_charged = n_places;
    return 0;
}

static int explain_failure(int failure, const char *word, struct error *error) {
    static const struct {
        int failure, code;
        const char *text;
    } failures[] = {
        {ENOPROBER, EIO,
         "probes take CAP_SYS_ADMIN, which perfcountd lacks; start it as root, or put that in both "
         "AmbientCapabilities= and CapabilityBoundingSet= of its unit"},
        {ENOTHELD, EACCES,
         "the process must have one thread, have executed nothing since its fork, have no_new_privs, and call itself "
         "'" PROBE_CONSENT "'; see perfcount-probes(7)"},
        {ENOTOWNER, EACCES, "the process is not yours to measure"},
        {EFORBIDDEN, EACCES, "its file is not one that the process may probe; copy it to a local file system"},
        {ENOTSUPP, EINVAL, "the kernel cannot probe the instruction there; count a function that calls this one"},
        {ENOEXEC, EINVAL, "the kernel cannot decode the instruction there; count a function that calls this one"},
        {EINVAL, EINVAL,
         "the kernel refuses that place: its instruction cannot be probed, or it has a probe with another semaphore "
         "already; count it alone, or count a function that calls this one"},
        {EIO, EINVAL, "the kernel cannot probe files of that file system; copy it to another"},
        {ENOSYS, EIO, "this kernel has no BPF for probes, which counts their threads; add --no-inherit"},
        {ENOOPENER, EIO, "the process that places probes did not answer; try again, or restart the service"},
        {EPERM, EIO, "the kernel refused it; check for lockdown, a security module, or a user namespace"},
        {EACCES, EIO, "the kernel refused it; check for lockdown, a security module, or a user namespace"},
        {ESRCH, ESRCH, "the command has exited"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(failures); i++)
        if (failures[i].failure == -failure)
            return error_set(error, -failures[i].code, "cannot place %s: %s", word, failures[i].text);
    return error_set(error, -EIO, "cannot place %s: %s", word, strerror(-failure));
}

static int place(struct command_probe *probe, const struct counters *counters, const struct target *command) {
    AUTO_CLOSE int file_fd = take_fd(&probe->file_fd);
    for (size_t i = 0; i < probe->places.count; i++) {
        struct uprobe_counter counter;
        const int r = file_fd < 0
                          ? -EMFILE
                          : counters->kernel->open_uprobe(counters->kernel, command, file_fd, probe->places.items[i],
                                                          counters->attr_flags & ATTR_INHERIT, &counter);
        if (r < 0)
            return r;
        *APPEND(probe->counters, probe->n_counters) = counter;
    }
    return 0;
}

int command_probes_open(struct command_probes *probes, struct meter *meter, struct error *error) {
    if (probes->count == 0)
        return 0;
    const struct target *command = &meter->scopes[0]->target;
    int r = charge(probes, meter->counters.account, error);
    if (r == 0)
        r = probe_reach_open(&probes->reach, &meter->counters, command, error);
    for (size_t i = 0; r == 0 && i < probes->count; i++) {
        r = place(&probes->items[i], &meter->counters, command);
        if (r < 0)
            r = explain_failure(r, probes->items[i].word, error);
    }
    return r;
}

static void read_hits(struct command_probe *probe, struct kernel *kernel) {
    uint64_t sum = 0;
    probe->unreadable = false;
    for (size_t i = 0; i < probe->n_counters; i++) {
        uint64_t hits = 0;
        probe->unreadable |= kernel->read_uprobe(kernel, probe->counters[i], &hits) < 0;
        sum += hits;
    }
    probe->new_hits = probe->unreadable ? 0 : sum - probe->hits;
    probe->hits += probe->new_hits;
}

static void book_cell(struct cell *cell, const struct command_probe *probe, struct reached reached, uint64_t now) {
    /* A thread can hit a probe and fall asleep between the reads of the two. */
    const uint64_t length = MAX(reached.probed_ns, probe->new_hits > 0);
    tally_add(&cell->counts[0].tally, &(struct tally){probe->new_hits, probe->new_hits, length, length, length, 0});
    cell_miss(cell, CAUSE_CHILDREN_UNPROBED, reached.children_ns, now);
    cell_miss(cell, CAUSE_MAIN_THREAD_GONE, reached.orphaned_ns, now);
    if (probe->unreadable || reached.unreadable)
        cell_miss(cell, CAUSE_UNREADABLE, MAX(length, 1), now);
}

void command_probes_book(struct command_probes *probes, struct meter *meter) {
    struct kernel *kernel = meter->counters.kernel;
    if (probes->count == 0 || meter->n_scopes == 0)
        return;
    for (size_t i = 0; i < probes->count; i++)
        read_hits(&probes->items[i], kernel);
    const struct reached reached = probe_reach_take(&probes->reach, kernel);

    CELL_FOREACH(cell, &meter->scopes[0]->totals.cells) {
        const struct plan_member *member = cell_member(cell, meter->counters.plan, 0);
        if (member->class == EVENT_PROBE && !meter->counters.orders.paused)
            book_cell(cell, &probes->items[member->attr.config1], reached, kernel->now(kernel));
    }
}

void command_probes_done(struct command_probes *probes, struct kernel *kernel, struct account *account) {
    for (size_t n = 0; n < probes->count; n++) {
        struct command_probe *probe = &probes->items[n];
        for (size_t i = 0; i < probe->n_counters; i++) {
            kernel->close(kernel, probe->counters[i].fd);
            kernel->close(kernel, probe->counters[i].leader_fd);
            closep(&probe->counters[i].map_fd);
        }
        closep(&probe->file_fd);
        places_done(&probe->places);
        free(probe->counters);
        free(probe->word);
    }
    if (probes->count > 0) {
        probe_reach_done(&probes->reach, kernel, account);
        refund(account, probes->n_charged, ARRAY_SIZE(costs_of_a_place));
    }
    free(probes->items);
    *probes = (struct command_probes){0};
}
