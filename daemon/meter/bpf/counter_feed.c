#include "meter/bpf/counter_feed.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>

#define BIT(column) (1U << (column))

struct side {
    uint32_t columns; /* that it has cells for */
    uint64_t noted_ns;
    bool has_installed;
};

struct counter_feed {
    atomic_size_t refs;
    atomic_bool awaits_lender;
    struct cpuset cpus;
    uint32_t n_columns, unopened_groups;
    uint32_t computed, switches; /* columns that need no counter, and those of them that are no clocks */
    struct attr attrs[BPF_MOST_COLUMNS];

    pthread_mutex_t lock;
    const struct program *program;
    struct side own, lender;
    struct column columns[BPF_MOST_COLUMNS];
};

static bool is_software(const struct attr *attr, uint64_t config) {
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

/* The kernel counts a switch after the tracepoint at which the program changes rows, so for the wrong task. */
static void add_column(struct counter_feed *feed, uint32_t group, uint32_t member, const struct attr *attr) {
    const uint32_t column = feed->n_columns++;
    const bool is_clock = is_software(attr, PERF_COUNT_SW_CPU_CLOCK) || is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
    if (is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES) && !(attr->flags & ATTR_EXCLUDE_KERNEL))
        feed->switches |= BIT(column);
    feed->computed |= (is_clock ? BIT(column) : 0) | feed->switches;
    feed->attrs[column] = *attr;
    feed->columns[column] = (struct column){group, member, is_clock, .ever_open = feed->computed & BIT(column)};
}

struct counter_feed *counter_feed_new(const struct plan *plan, uint32_t lent_groups, const struct cpuset *cpus) {
    struct counter_feed *feed = xcalloc(1, sizeof(*feed));
    *feed = (struct counter_feed){
        .refs = 1, .cpus = *cpus, .unopened_groups = lent_groups, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (uint32_t g = 0; g < plan->n_groups; g++) {
        uint32_t columns = 0;
        for (uint32_t m = 0; m < plan->groups[g].n_members; m++) {
            columns |= BIT(feed->n_columns);
            add_column(feed, g, m, &plan->groups[g].members[m].attr);
        }
        /* The first is opened in any case, and shows which CPUs there are. */
        if (g > 0 && (columns & ~feed->computed) == 0 && plan->groups[g].placement == PLACE_EVERY_CPU)
            feed->unopened_groups |= BIT(g);
        feed->lender.columns |= lent_groups & BIT(g) ? columns : 0;
        feed->own.columns |= feed->unopened_groups & BIT(g) ? 0 : columns;
    }
    return feed;
}

struct counter_feed *counter_feed_ref(struct counter_feed *feed) {
    if (feed)
        feed->refs++;
    return feed;
}

void counter_feed_unref(struct counter_feed *feed) {
    if (feed && --feed->refs == 0)
        free(feed);
}

uint32_t counter_feed_unopened_groups(const struct counter_feed *feed) {
    return feed->unopened_groups;
}

void counter_feed_describe(const struct counter_feed *feed, struct bpf_settings *settings) {
    settings->n_columns = feed->n_columns;
    settings->switches = feed->switches;
}

void counter_feed_attach(struct counter_feed *feed, const struct program *program, uint64_t since_ns) {
    pthread_mutex_lock(&feed->lock);
    feed->program = program;
    feed->own.noted_ns = feed->lender.noted_ns = since_ns;
    feed->own.has_installed = feed->lender.has_installed = false;
    feed->awaits_lender = program && feed->lender.columns;
    pthread_mutex_unlock(&feed->lock);
}

bool counter_feed_awaits_lender(struct counter_feed *feed) {
    return atomic_exchange(&feed->awaits_lender, false);
}

/* The column of a count, or -1. */
static int find_column(const struct counter_feed *feed, bool as_lender, const struct plan *plan,
                       const struct cell *cell, size_t index) {
    if (cell->state == CELL_OFF || cell->state == CELL_SPLIT || cell->counts[index].cause == CAUSE_SPLIT_OFF)
        return -1;
    for (uint32_t c = 0; c < feed->n_columns; c++)
        if (as_lender ? (feed->lender.columns & BIT(c)) &&
                            memcmp(&feed->attrs[c], &cell_member(cell, plan, index)->attr, sizeof(struct attr)) == 0
                      : feed->columns[c].group == cell->group && feed->columns[c].member == cell->first + index)
            return (int)c;
    return -1;
}

/* A cause that leaves a hole is worse than a rest, whose counts are estimated. */
static uint8_t worse(uint8_t cause, enum cause other) {
    return !cause || (other && cause_is_rest(cause)) ? (uint8_t)other : cause;
}

static enum cause ordered_stop(const struct meter_orders *orders) {
    return orders->lent ? CAUSE_LENT : orders->resting ?: cpuset_count(&orders->yielded_cpus) > 0 ? CAUSE_GAVE_WAY : CAUSE_NONE;
}

static void note_count(struct column *column, const struct side *side, const struct cell *cell,
                       const struct count *count) {
    column->ever_open |= count->ever_open;
    column->cause = column->cause ?: count->cause;
    column->trouble = worse(column->trouble, count->cause ?: cell->trouble);
    column->loss = worse(column->loss, cell->state == CELL_DEAD ? CAUSE_CPU_DIED : column->trouble);
    if (cell->hole_ns > side->noted_ns)
        column->loss = worse(column->loss, count->hole);
}

void counter_feed_note(struct counter_feed *feed, bool as_lender, const struct counters *counters,
                       const struct buffer *cells) {
    pthread_mutex_lock(&feed->lock);
    struct side *side = as_lender ? &feed->lender : &feed->own;
    for (uint32_t c = 0; c < feed->n_columns; c++)
        if (side->columns & BIT(c))
            feed->columns[c].cause = feed->columns[c].trouble = CAUSE_NONE;

    const enum cause stop = plan_needs(counters->plan) ? ordered_stop(&counters->orders) : CAUSE_NONE;
    uint64_t noted_ns = side->noted_ns;
    bool has_deaths = false;
    CELL_FOREACH(cell, cells) {
        for (size_t i = 0; i < cell->n_counts; i++) {
            const int c = find_column(feed, as_lender, counters->plan, cell, i);
            if (c < 0 || (feed->computed & BIT(c)))
                continue;
            note_count(&feed->columns[c], side, cell, &cell->counts[i]);
            if (cell_holds_core(cell, counters->plan))
                feed->columns[c].trouble = worse(feed->columns[c].trouble, stop);
        }
        has_deaths |=
            cell->state == CELL_DEAD || (cell->hole_ns > side->noted_ns && cell->counts[0].hole == CAUSE_CPU_DIED);
        noted_ns = MAX(noted_ns, cell->hole_ns);
    }
    side->noted_ns = noted_ns;

    /* The lent counters have died too, and the other set may not have looked yet. */
    for (uint32_t c = 0; has_deaths && !as_lender && c < feed->n_columns; c++)
        if (feed->lender.columns & BIT(c)) {
            feed->columns[c].trouble = worse(feed->columns[c].trouble, CAUSE_CPU_DIED);
            feed->awaits_lender = true;
        }
    pthread_mutex_unlock(&feed->lock);
}

/* The flush in the middle fails to read the counter, and so makes the program take a new baseline. */
static void replace_counter(const struct counter_feed *feed, const struct counters *counters, int cpu, uint32_t column,
                            int fd) {
    const struct program *program = feed->program;
    uint64_t *installed = &program->cpus[cpu].last[column].counter_id, id = 0;
    if (fd >= 0)
        counters->kernel->identify(counters->kernel, fd, &id);
    if (id == *installed)
        return;
    program_flush(program, cpu);
    *installed = 0;
    program_set_counter(program, cpu, column, -1);
    program_flush(program, cpu);
    if (id != 0 && program_set_counter(program, cpu, column, fd) == 0)
        *installed = id;
    program_flush(program, cpu);
}

struct placed {
    uint32_t columns, lacking;
};

/* An offline CPU is to count everything when it comes, so that what it misses until it has counters shows. */
static void set_masks(const struct counter_feed *feed, const struct side *side, int cpu, struct placed placed,
                      bool is_online) {
    struct bpf_cpu *state = &feed->program->cpus[cpu];
    const uint32_t here = is_online ? placed.columns : side->columns & ~state->elsewhere;
    POKE(state->wanted, (state->wanted & ~side->columns) | (here & ~placed.lacking & ~feed->computed));
    POKE(state->elsewhere, (state->elsewhere & ~side->columns) | (side->columns & ~here));
}

static void start(const struct counter_feed *feed) {
    for (int cpu = 0; cpu < (int)feed->program->settings.n_cpus; cpu++)
        if (cpuset_has(&feed->cpus, cpu) && !feed->program->cpus[cpu].counts) {
            POKE(feed->program->cpus[cpu].counts, 1);
            program_flush(feed->program, cpu);
        }
}

static void install(struct counter_feed *feed, bool as_lender, const struct counters *counters,
                    const struct buffer *cells, const struct cpuset *online) {
    struct side *side = as_lender ? &feed->lender : &feed->own;
    const int n_cpus = (int)feed->program->settings.n_cpus;
    AUTO_FREE struct placed *placed = xcalloc((size_t)n_cpus, sizeof(*placed));
    CELL_FOREACH(cell, cells)
        for (size_t i = 0; cell->cpu < n_cpus && i < cell->n_counts; i++) {
            const int c = find_column(feed, as_lender, counters->plan, cell, i);
            if (c < 0 || (placed[cell->cpu].columns & BIT(c)))
                continue;
            placed[cell->cpu].columns |= BIT(c);
            placed[cell->cpu].lacking |= cause_is_lack(cell->counts[i].cause) ? BIT(c) : 0;
            if (!(feed->computed & BIT(c)))
                replace_counter(feed, counters, cell->cpu, (uint32_t)c, cell->counts[i].fd);
        }

    for (int cpu = 0; cpu < n_cpus; cpu++) {
        for (uint32_t c = 0; c < feed->n_columns; c++)
            if (side->columns & ~placed[cpu].columns & BIT(c))
                replace_counter(feed, counters, cpu, c, -1);
        set_masks(feed, side, cpu, placed[cpu], cpuset_has(online, cpu));
    }
    side->has_installed = true;
    if (feed->own.has_installed && (feed->lender.has_installed || !feed->lender.columns))
        start(feed);
}

void counter_feed_install(struct counter_feed *feed, bool as_lender, const struct counters *counters,
                          const struct buffer *cells) {
    pthread_mutex_lock(&feed->lock);
    if (feed->program)
        install(feed, as_lender, counters, cells, counters->online);
    pthread_mutex_unlock(&feed->lock);
}

void counter_feed_flush(struct counter_feed *feed, struct column ret[static BPF_MOST_COLUMNS]) {
    pthread_mutex_lock(&feed->lock);
    for (int cpu = 0; feed->program && cpu < (int)feed->program->settings.n_cpus; cpu++)
        program_flush(feed->program, cpu);
    for (uint32_t c = 0; c < feed->n_columns; c++) {
        struct column *column = &feed->columns[c];
        column->loss = worse(column->loss, column->trouble);
        ret[c] = *column;
        column->loss = column->trouble;
    }
    pthread_mutex_unlock(&feed->lock);
}
