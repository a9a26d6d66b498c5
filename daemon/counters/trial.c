#include "counters/trial.h"

#include "counters/group.h"
#include "host/pmu_traits.h"
#include "host/task.h"

static int choose_cpu(const char *root, const struct plan_group *group) {
    struct cpuset cpus = {0};
    if (group->placement == PLACE_EVERY_CPU || pmu_read_cpus(root, group->pmu, &cpus) < 0) {
        struct cpu_lists lists;
        topology_read_lists(root, &lists);
        cpus = lists.online;
        cpuset_subtract(&cpus, &lists.isolated);
    }
    return MAX(cpuset_next(&cpus, 0), 0);
}

static bool has_tracepoint(const struct plan_group *group) {
    for (size_t i = 0; i < group->n_members; i++)
        if (group->members[i].class == EVENT_TRACEPOINT)
            return true;
    return false;
}

void trial_open(const struct trial *trial, const struct plan *plan, size_t group, enum cause *causes) {
    const struct plan_group *tried = &plan->groups[group];
    if (has_tracepoint(tried)) {
        for (size_t i = 0; i < tried->n_members; i++)
            causes[i] = trial->features->kernel_mode ? CAUSE_NONE : CAUSE_PARANOID;
        return;
    }

    const bool on_cpu = trial->features->cpu_wide || tried->placement == PLACE_PMU_MASK;
    AUTO_CLOSE int pidfd = on_cpu ? -1 : pidfd_new(trial->opener_pid);
    const struct target target = {.cpu = on_cpu ? choose_cpu(trial->kernel->root, tried) : -1,
                                  .cgroup_fd = -1,
                                  .pidfd = MAX(pidfd, -1),
                                  .tid = trial->opener_pid};
    struct meter *meter = meter_new(&(struct meter){.kernel = trial->kernel,
                                                    .features = trial->features,
                                                    .account = trial->account,
                                                    .plan = plan,
                                                    .orders.paused = true});
    struct scope *scope = meter->scopes[0];
    struct buffer *cells = &scope->totals.cells;
    cells_append(cells,
                 &(struct cell){.group = (uint32_t)group, .n_counts = (uint32_t)tried->n_members, .cpu = target.cpu});

    for (size_t offset = 0; offset < cells->length; offset += cell_size(cell_at(cells, offset))) {
        group_open(meter, scope, offset, &target);
        const struct cell *cell = cell_at(cells, offset);
        for (size_t i = 0; i < cell->n_counts; i++)
            causes[cell->first + i] = cell->counts[i].cause;
    }
    meter_free(meter, true);
}
