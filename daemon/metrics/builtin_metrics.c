#include "metrics/builtin_metrics.h"

#include <assert.h>

#include "plan/formula.h"
#include "plan/modes.h"

#define PERCENT(part, whole) "100 * (" part ") / (" whole ")"
#define MISS_RATE(name, cache, unit, what)                                                                             \
    {name,                                                                                                             \
     "Cache",                                                                                                          \
     cache "-load-misses",                                                                                             \
     PERCENT(cache "-load-misses", cache "-loads"),                                                                    \
     unit,                                                                                                             \
     "The share of loads that missed " what}
#define WATTS(name, domain, what)                                                                                      \
    {name, "Power", "power/energy-" domain "/", "power@energy-" domain "@ / duration_time", "W", "Power drawn by " what}

#define ALL_SLOTS "topdown-retiring + topdown-bad-spec + topdown-fe-bound + topdown-be-bound"
/* Three rows: for cores with PERF_METRICS, for older ones, and for one SMT thread of those. */
#define LEVEL_1(name, line, unit, description, older_line, older_slots, thread_line, thread_slots)                     \
    {name, "Topdown;TopdownL1", line, PERCENT(line, ALL_SLOTS), unit, description, EVENTS_TOPDOWN},                    \
        {name, "Topdown;TopdownL1", older_line, PERCENT(older_slots, "topdown-total-slots"), unit,                     \
         NULL, EVENTS_TOPDOWN},                                                                                        \
    {                                                                                                                  \
        name, "Topdown;TopdownL1", thread_line, PERCENT(thread_slots, THREAD_SLOTS), unit, NULL, EVENTS_TOPDOWN        \
    }
#define LEVEL_2(name, line, slots, unit, description)                                                                  \
    {name, "Topdown;TopdownL2", line, PERCENT(slots, ALL_SLOTS), unit, description, EVENTS_TOPDOWN}
#define OLDER_WASTED "max(topdown-slots-issued - topdown-slots-retired + topdown-recovery-bubbles, 0)"
/* A thread has four slots in each cycle while it is alone on its core, and else two. */
#define THREAD_WIDTH "2 * (1 + crystal-cycles-alone / crystal-cycles)"
#define THREAD_SLOTS "cycles * " THREAD_WIDTH
#define THREAD_WASTED "max(topdown-slots-issued - topdown-slots-retired + recovery-cycles * " THREAD_WIDTH ", 0)"
/* A further row, for Zen or Arm: a share of topdown-total-slots. */
#define ALSO(name, line, unit, slots)                                                                                  \
    {name, "Topdown;TopdownL1", line, PERCENT(slots, "topdown-total-slots"), unit, NULL, EVENTS_TOPDOWN}
/* Arm counts the empty slots, and which part of the operations in the others retire. */
#define N2_BUBBLES "max(topdown-frontend-stalls - topdown-total-slots / 5, 0)"
#define ARM_ROW(name, line, unit, ops, bubbles)                                                                        \
    ALSO(name, line, unit,                                                                                             \
         ops " / topdown-ops-speculated * max(topdown-total-slots - " bubbles " - topdown-backend-stalls, 0)")
#define ARM_ROWS(name, line, unit, ops)                                                                                \
    ARM_ROW(name, line, unit, ops, "topdown-fetch-bubbles"), ARM_ROW(name, line, unit, ops, N2_BUBBLES)

/* Here a dash between two letters or digits is part of a name: builtin_text() escapes it. */
const struct builtin_metric builtin_metrics[] = {
    {"cpus_utilized", "Summary", "cpu-clock", "cpu-clock / 1e9 / duration_time", "CPUs utilized",
     "How many CPUs were busy, on average", .of_busy_time = true},
    {"ghz", "Summary", "cycles", "cycles / cpu-clock", "GHz", "Cycles in each nanosecond of CPU time"},
    {"ipc", "Summary", "instructions", "instructions / cycles", "insn per cycle", "Instructions retired in each cycle"},

    {"branch_miss_rate", "Branches", "branch-misses", PERCENT("branch-misses", "branches"), "% of all branches",
     "The share of branches that were mispredicted"},
    {"cache_miss_rate", "Cache", "cache-misses", PERCENT("cache-misses", "cache-references"), "% of all cache refs",
     "The share of cache references that missed; most CPUs count these at the last level"},
    {"cache_mpki", "Cache", "cache-misses", "1000 * cache-misses / instructions", "misses per 1000 insn",
     "Cache misses for each thousand instructions"},
    MISS_RATE("l1d_miss_rate", "L1-dcache", "% of all L1-dcache loads", "the first-level data cache"),
    MISS_RATE("l1i_miss_rate", "L1-icache", "% of all L1-icache loads", "the first-level instruction cache"),
    MISS_RATE("llc_miss_rate", "LLC", "% of all LLC loads", "the last-level cache"),
    MISS_RATE("dtlb_miss_rate", "dTLB", "% of all dTLB loads", "the data TLB"),
    MISS_RATE("itlb_miss_rate", "iTLB", "% of all iTLB loads", "the instruction TLB"),

    {"frontend_stall_rate", "Stalls", "stalled-cycles-frontend", PERCENT("stalled-cycles-frontend", "cycles"),
     "% frontend cycles idle", "The share of cycles in which the front end delivered nothing"},
    {"backend_stall_rate", "Stalls", "stalled-cycles-backend", PERCENT("stalled-cycles-backend", "cycles"),
     "% backend cycles idle", "The share of cycles in which the back end could take nothing"},

    WATTS("package_watts", "pkg", "the processor packages"),
    WATTS("core_watts", "cores", "the cores"),
    {"core_watts", "Power", "power_core/energy-core/", "power_core@energy-core@ / duration_time", "W"},
    WATTS("dram_watts", "ram", "memory"),
    WATTS("gpu_watts", "gpu", "the integrated graphics"),
    WATTS("platform_watts", "psys", "the whole platform"),

    {"memory_read_bandwidth", "Memory", "memory_read", "memory_read * 1.048576 / duration_time", "MB/s",
     "Data read through the memory controllers", EVENTS_MEMORY},
    {"memory_write_bandwidth", "Memory", "memory_written", "memory_written * 1.048576 / duration_time", "MB/s",
     "Data written through the memory controllers", EVENTS_MEMORY},
    {"memory_bandwidth", "Memory", "memory_written", "(memory_read + memory_written) * 1.048576 / duration_time",
     "MB/s in all", "Data read and written through the memory controllers", EVENTS_MEMORY},
    {"memory_bandwidth", "Memory", "memory_traffic", "memory_traffic * 1.048576 / duration_time", "MB/s in all", NULL,
     EVENTS_MEMORY},

    LEVEL_1("topdown_retiring", "topdown-retiring", "% retiring", "Issue slots that did useful work",
            "topdown-slots-retired", "topdown-slots-retired", "topdown-slots-retired", "topdown-slots-retired"),
    ARM_ROWS("topdown_retiring", "topdown-ops-retired", "% retiring", "topdown-ops-retired"),
    LEVEL_1("topdown_bad_speculation", "topdown-bad-spec", "% bad speculation",
            "Issue slots spent on work that was thrown away", "topdown-slots-issued", OLDER_WASTED,
            "topdown-slots-issued", THREAD_WASTED),
    ALSO("topdown_bad_speculation", "topdown-slots-dispatched", "% bad speculation",
         "max(topdown-slots-dispatched - topdown-slots-retired, 0)"),
    ARM_ROWS("topdown_bad_speculation", "topdown-ops-speculated", "% bad speculation",
             "max(topdown-ops-speculated - topdown-ops-retired, 0)"),
    LEVEL_1("topdown_frontend_bound", "topdown-fe-bound", "% frontend bound",
            "Issue slots left empty for want of decoded instructions", "topdown-fetch-bubbles", "topdown-fetch-bubbles",
            "topdown-fetch-bubbles", "topdown-fetch-bubbles"),
    ALSO("topdown_frontend_bound", "topdown-frontend-stalls", "% frontend bound", N2_BUBBLES),
    LEVEL_1("topdown_backend_bound", "topdown-be-bound", "% backend bound",
            "Issue slots left empty while memory or the execution units were busy", "topdown-total-slots",
            "max(topdown-total-slots - topdown-slots-retired - topdown-fetch-bubbles - " OLDER_WASTED ", 0)",
            "recovery-cycles",
            "max(" THREAD_SLOTS " - topdown-slots-retired - topdown-fetch-bubbles - " THREAD_WASTED ", 0)"),
    ALSO("topdown_backend_bound", "topdown-backend-stalls", "% backend bound", "topdown-backend-stalls"),

    LEVEL_2("topdown_heavy_operations", "topdown-heavy-ops", "topdown-heavy-ops", "% heavy operations",
            "Retiring: instructions of several operations, and microcode"),
    LEVEL_2("topdown_light_operations", "topdown-heavy-ops", "max(topdown-retiring - topdown-heavy-ops, 0)",
            "% light operations", "Retiring: instructions of one operation"),
    LEVEL_2("topdown_branch_mispredicts", "topdown-br-mispredict", "topdown-br-mispredict", "% branch mispredicts",
            "Bad speculation: mispredicted branches"),
    LEVEL_2("topdown_machine_clears", "topdown-br-mispredict", "max(topdown-bad-spec - topdown-br-mispredict, 0)",
            "% machine clears", "Bad speculation: the pipeline was flushed for another reason"),
    LEVEL_2("topdown_fetch_latency", "topdown-fetch-lat", "topdown-fetch-lat", "% fetch latency",
            "Frontend bound: waiting for the instruction cache, its TLB or a branch target"),
    LEVEL_2("topdown_fetch_bandwidth", "topdown-fetch-lat", "max(topdown-fe-bound - topdown-fetch-lat, 0)",
            "% fetch bandwidth", "Frontend bound: instructions came, but too few in a cycle"),
    LEVEL_2("topdown_memory_bound", "topdown-mem-bound", "topdown-mem-bound", "% memory bound",
            "Backend bound: waiting for the caches or memory"),
    LEVEL_2("topdown_core_bound", "topdown-mem-bound", "max(topdown-be-bound - topdown-mem-bound, 0)", "% core bound",
            "Backend bound: waiting for execution units or for earlier results"),
    {0},
};

#define PER_SECOND(name, event, unit, what)                                                                            \
    {name, NULL, event, "1e9 * " event " / cpu-clock", unit, what " in each second of CPU time"}

const struct builtin_metric fallback_metrics[] = {
    PER_SECOND("cs_per_second", "context-switches", "cs/sec", "Context switches"),
    PER_SECOND("migrations_per_second", "cpu-migrations", "migrations/sec", "Moves to another CPU"),
    PER_SECOND("page_faults_per_second", "page-faults", "faults/sec", "Page faults"),
    {"insn_per_cycle", NULL, "instructions", "instructions / cycles", "instructions", "The same as ipc"},
    {"cycles_frequency", NULL, "cycles", "cycles / cpu-clock", "GHz", "The same as ghz"},
    {"branch_frequency", NULL, "branches", "1000 * branches / cpu-clock", "M/sec",
     "Millions of branches in each second of CPU time"},
    {"frontend_cycles_idle", NULL, "stalled-cycles-frontend", "stalled-cycles-frontend / cycles", "of cycles",
     "The same as frontend_stall_rate, as a part of 1"},
    {"backend_cycles_idle", NULL, "stalled-cycles-backend", "stalled-cycles-backend / cycles", "of cycles",
     "The same as backend_stall_rate, as a part of 1"},
    {"stalled_cycles_per_instruction", NULL, "instructions",
     "max(stalled-cycles-frontend, stalled-cycles-backend) / instructions", "stalled cycles per insn",
     "The greater of the front end's and the back end's stalls, for each instruction"},
    {"l1_prefetch_miss_rate", NULL, "L1-dcache-prefetch-misses",
     PERCENT("L1-dcache-prefetch-misses", "L1-dcache-prefetches"), "% of all L1-dcache prefetches",
     "The share of prefetches that missed the first-level data cache"},
    {0},
};

const struct builtin_metric *builtin_find(const struct builtin_metric *rows, const char *name) {
    for (const struct builtin_metric *metric = rows; metric->name; metric++)
        if (strcasecmp(metric->name, name) == 0)
            return metric;
    return NULL;
}

const struct builtin_metric *builtin_next(const struct builtin_metric *metric) {
    do
        metric++;
    while (metric->name && !metric->description);
    return metric;
}

char *builtin_text(const struct builtin_metric *metric) {
    struct buffer text = {0};
    for (const char *c = metric->expression; *c; c++) {
        if (*c == '-' && c[1] != ' ')
            buffer_add_char(&text, '\\');
        buffer_add_char(&text, *c);
    }
    return buffer_take(&text);
}

void builtin_parse(const struct builtin_metric *metric, struct expression *ret) {
    AUTO_FREE char *text = builtin_text(metric);
    UNUSED const int r = expression_parse(text, ret, NULL);
    assert(r == 0);
}

struct instance {
    const struct event_roles *roles;
    const struct event_role *line;
    struct formula *formula;
};

static size_t bind_role(void *userdata, const struct expression_node *node) {
    const struct instance *instance = userdata;
    size_t sum = 0;
    for (size_t part = 0, n_parts = 1; part < n_parts; part++) {
        const struct event_role *found =
            part == 0 && streq(node->name, instance->line->role)
                ? instance->line
                : event_roles_match_nearest(instance->roles, node->name, part, instance->line);
        if (!found)
            return formula_add_missing(instance->formula, "%s is not counted", node->name);
        n_parts = found->n_parts;
        const size_t step = formula_add_event(instance->formula, found->event, found->factor);
        sum = part == 0 ? step : formula_add_operator(instance->formula, OP_ADD, sum, step, 0);
    }
    return sum;
}

static bool bind_instance(const struct builtin_metric *row, struct instance *instance) {
    AUTO(expression_done) struct expression expression = {0};
    builtin_parse(row, &expression);
    instance->formula = formula_new();
    formula_finish(instance->formula, expression_compile(&expression, instance->formula, bind_role, instance), SIZE_MAX,
                   1);
    if (!formula_missing(instance->formula))
        return true;
    formula_free(instance->formula);
    return false;
}

/* "ipc" where that can mean only one thing; else "ipc:u", "ipc:cpu_atom" or "ipc:cpu_atom:u". */
static char *name_instance(const char *name, const struct instance *instances, size_t count, size_t index) {
    const struct event_role *line = instances[index].line;
    bool name_pmu = line->is_one_box || event_role_is_one_core_type(line), name_modes = false;
    for (size_t i = 0; i < count; i++) {
        name_pmu |= line->group->placement == PLACE_PMU_MASK && !streq(instances[i].line->pmu, line->pmu);
        name_modes |= instances[i].line->modes != line->modes;
    }
    name_pmu &= line->n_pmus == 1;
    name_modes &= line->modes != 0;
    return xasprintf("%s%s%s%s%s", name, name_pmu ? ":" : "", name_pmu ? line->pmu : "", name_modes ? ":" : "",
                     name_modes ? attr_modes(line->modes).text : "");
}

static struct plan_metric *find_attached(struct plan *plan, const char *base, const char *name, size_t event) {
    for (size_t i = 0; i < plan->n_metrics; i++) {
        const char *rest = text_after(plan->metrics[i].name, base);
        if (streq(plan->metrics[i].name, name) || (rest && (!*rest || *rest == ':') && plan->metrics[i].event == event))
            return &plan->metrics[i];
    }
    return NULL;
}

bool builtin_attach(const struct builtin_metric *metric, const struct event_roles *roles, bool asked,
                    struct plan *plan) {
    AUTO_FREE struct instance *instances = NULL;
    size_t count = 0;

    for (const struct builtin_metric *row = metric, *end = builtin_next(metric); row < end; row++) {
        for (size_t i = 0; i < roles->count; i++) {
            struct instance instance = {.roles = roles, .line = &roles->items[i]};
            if (streq(instance.line->role, row->line) &&
                event_roles_match(roles, row->line, 0, instance.line) == instance.line && bind_instance(row, &instance))
                *APPEND(instances, count) = instance;
        }
    }

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = name_instance(metric->name, instances, count, i);
        struct plan_metric *attached = find_attached(plan, metric->name, name, instances[i].line->event);
        if (attached) {
            attached->asked |= asked;
            formula_free(instances[i].formula);
            continue;
        }
        *APPEND(plan->metrics, plan->n_metrics) = (struct plan_metric){.name = TAKE(name),
                                                                       .unit = xstrdup(metric->unit),
                                                                       .event = instances[i].line->event,
                                                                       .asked = asked,
                                                                       .of_busy_time = metric->of_busy_time,
                                                                       .formula = instances[i].formula};
    }
    return count > 0;
}
