#include "meter/bpf/bpf_scopes.h"

#include <fcntl.h>

#include "host/bpf_support.h"
#include "host/cgroups/cgroup.h"
#include "host/sysfs.h"
#include "meter/bpf/collector.h"
#include "meter/bpf/glob_automaton.h"
#include "meter/group.h"
#include "meter/sources/cpu_scopes.h"
#include "meter/sources/ended_cgroups.h"
#include "runtime/log.h"
#include "totals/gap.h"
#include "totals/life.h"

/* While cgroups wait for a slot, the hierarchy is searched for them no more often than this. */
#define SCAN_PAUSE_NS NS_PER_S

/* All names that have had several lives share so many, since users can remove and make cgroups without end. */
enum {
    LIVES_OF_REUSED_NAMES = 4096
};

static const struct retention retention = {.kept_ns = 3600 * NS_PER_S, .most_lives = 256};

struct bpf_meter {
    struct cpu_meter on_cpus;
    struct bpf_settings settings;
    struct program program;
    struct program_store store;
    struct collector collector;
    char *hierarchy;
    int error;             /* of the last try to load the program */
    bool has_begun;        /* from now on, a cgroup that a scan finds may have run uncounted */
    uint64_t scanned_ns;   /* or 0 */
    uint64_t collected_ns; /* by an earlier daemon too */
    uint64_t n_refusals;   /* the board's, as of the last collection */
    uint64_t n_unindexed;  /* and as of the start of the last scan */
    enum cause unseen;     /* why that scan may have missed some cgroup, or CAUSE_NONE */
};

static struct bpf_meter *bpf_of(struct meter *meter) {
    return CONTAINER_OF(meter, struct bpf_meter, on_cpus.meter);
}

static void take_program(struct bpf_meter *bpf, uint64_t since_ns) {
    struct meter *meter = &bpf->on_cpus.meter;
    meter->news_fd = fcntl(bpf->program.fds[BPF_FD_BELL], F_DUPFD_CLOEXEC, 0);
    meter->counters.unopened_groups = counter_feed_unopened_groups(meter->feed);
    meter->summary.no_bpf = NULL;
    bpf->collected_ns = since_ns;
    counter_feed_attach(meter->feed, &bpf->program, since_ns);
}

static int load_program(struct bpf_meter *bpf) {
    struct kernel *kernel = bpf->on_cpus.meter.counters.kernel;
    int fds[BPF_FD_END];
    uint32_t n_words;
    AUTO_FREE struct bpf_glob_word *words = glob_automaton_new(bpf->collector.globs, &n_words);
    int r = kernel->load_bpf(kernel, &bpf->settings, fds);
    if (r == 0)
        r = program_init(&bpf->program, &bpf->settings, fds);
    if (r == 0)
        r = program_set_globs(&bpf->program, words);
    if (r < 0)
        program_done(&bpf->program);
    return r;
}

static bool may_pass(int error) {
    return error == -ENOMEM || error == -EMFILE || error == -ENFILE;
}

static void try_to_load(struct bpf_meter *bpf) {
    struct meter *meter = &bpf->on_cpus.meter;
    const struct counters *counters = &meter->counters;
    const char *before = meter->summary.no_bpf;
    if (bpf->program.board || (before && !may_pass(bpf->error)))
        return;
    if ((meter->summary.no_bpf = bpf_obstacle(counters->kernel->root, counters->features->bpf_error)))
        return;

    bpf->error = load_program(bpf);
    if (bpf->error < 0) {
        meter->summary.no_bpf = bpf_obstacle(counters->kernel->root, bpf->error);
        if (!before)
            log_write(LOG_WARNING, counters->set, "cannot load its BPF program: %s", strerror(-bpf->error));
        return;
    }
    if (before)
        meter->summary.epoch = epoch_new();
    if (counters->kept)
        program_store_init(&bpf->store, counters->set, meter->fingerprint, bpf->program.fds);
    take_program(bpf, counters->kernel->now(counters->kernel));
}

static void look(struct meter *meter, bool for_update) {
    if (for_update)
        try_to_load(bpf_of(meter));
    else
        meter->counters.wants_update |= ended_cgroups_are_due(meter, &retention);
    cpu_meter_look(meter, for_update);
}

static void read_scope(struct counters *counters, struct scope *scope, uint64_t now) {
    if (scope->totals.id == ROOT_SCOPE_ID)
        group_read_scope(counters, scope, now);
}

static bool gap_goes_on(const struct buffer *gaps, const char *name) {
    GAP_FOREACH(gap, gaps)
        if (gap->until_ns == GAP_GOES_ON && gap->cause == CAUSE_CGROUP_CLOSED && streq(gap->name, name))
            return true;
    return false;
}

/* ENCLOSING gains its parent if it is counted only there. */
static void admit(struct bpf_meter *bpf, const struct cgroup *cgroup, struct strings *enclosing) {
    const bool by_a_user = cgroup->nested && cgroup_read_folder_uid(bpf->hierarchy, cgroup->name) != 0;
    const uint32_t flags = SLOT_FOUND | (bpf->has_begun ? SLOT_LATE : 0) | (by_a_user ? SLOT_BY_A_USER : 0);
    const enum bpf_admission admission = program_admit(&bpf->program, cgroup->inode, cgroup->name, flags);
    if (admission == BPF_ENCLOSED) {
        const char *slash = strrchr(cgroup->name, '/');
        AUTO_FREE char *parent = slash ? xstrndup(cgroup->name, (size_t)(slash - cgroup->name)) : xstrdup("/");
        if (enclosing->count == 0 || !cgroup_contains(enclosing->items[enclosing->count - 1], cgroup->name))
            strings_add(enclosing, parent);
    } else if (admission != BPF_UNCHANGED && !cgroup_exists(bpf->hierarchy, cgroup->name, cgroup->inode)) {
        program_retire(&bpf->program, cgroup->inode);
    }
}

/* Finds the cgroups that are older than the program, or that it had no room for. A folder that was closed later hides
 * none of the first kind. */
static void scan(struct bpf_meter *bpf) {
    struct meter *meter = &bpf->on_cpus.meter;
    struct buffer *gaps = &meter->scopes[0]->totals.gaps;
    const uint64_t now = meter->counters.read_ns;
    const bool is_first = !bpf->has_begun || bpf->unseen == CAUSE_NO_DESCRIPTION;
    AUTO(cgroups_done) struct cgroups found = {0};
    AUTO(strings_done) struct strings closed = {0};
    AUTO(strings_done) struct strings enclosing = {0};
    bpf->n_unindexed = PEEK(bpf->program.board->n_unindexed);
    bpf->scanned_ns = now;
    const int r = cgroup_scan(bpf->hierarchy, bpf->collector.globs, (struct cgroup_notify){.fd = -1}, &found);
    for (size_t i = 0; i < found.count; i++) {
        const struct cgroup *cgroup = &found.items[i];
        if (cgroup->matches && !collector_counts(&bpf->collector, cgroup->name))
            admit(bpf, cgroup, &enclosing);
        if (cgroup->closed && (is_first || gap_goes_on(gaps, cgroup->name)))
            strings_add(&closed, cgroup->name);
    }

    bpf->unseen = r < 0 ? CAUSE_NO_DESCRIPTION : closed.count > 0 ? CAUSE_CGROUP_CLOSED : CAUSE_NONE;
    if (r < 0)
        strings_add(&closed, "/");
    gaps_end(gaps, now);
    for (size_t i = 0; i < closed.count; i++)
        gaps_add(gaps, closed.items[i], &(struct gap){now, GAP_GOES_ON, (uint8_t)bpf->unseen, .below = true});
    for (size_t i = 0; i < enclosing.count; i++)
        gaps_add(gaps, enclosing.items[i], &(struct gap){now, GAP_GOES_ON, CAUSE_LEFT_OUT, .below = true});
    bpf->has_begun = true;
}

/* Why the last scan may not have left every matching cgroup with a row. */
static enum cause find_unseen(const struct bpf_meter *bpf) {
    return bpf->unseen ?: PEEK(bpf->program.board->n_unindexed) != bpf->n_unindexed ? CAUSE_LEFT_OUT : CAUSE_NONE;
}

static bool is_scan_due(const struct bpf_meter *bpf) {
    const struct bpf_board *board = bpf->program.board;
    const bool could_help = find_unseen(bpf) || (PEEK(board->n_left_out) > 0 && PEEK(board->n_live) < board->most_live);
    return bpf->scanned_ns == 0 ||
           (could_help && bpf->on_cpus.meter.counters.read_ns - bpf->scanned_ns >= SCAN_PAUSE_NS);
}

static void leave(struct meter *meter, struct scope *scope) {
    collector_forget(&bpf_of(meter)->collector, scope);
}

static bool follow(struct meter *meter) {
    struct bpf_meter *bpf = bpf_of(meter);
    if (bpf->program.board) {
        POKE(bpf->program.board->most_live, meter->counters.orders.max_cgroups);
        if (is_scan_due(bpf))
            scan(bpf);
    }
    ended_cgroups_forget(meter, &retention, meter->scopes[SINK_SCOPE], leave);
    return cpu_meter_follow(meter);
}

/* A cgroup without a slot is in the total, through `other`, but in no selection. */
static void book_what_has_no_slot(struct bpf_meter *bpf) {
    struct meter *meter = &bpf->on_cpus.meter;
    const struct bpf_board *board = bpf->program.board;
    const uint64_t now = meter->counters.read_ns, n_refusals = PEEK(board->n_refusals);
    const enum cause unseen = find_unseen(bpf);
    const size_t n_left_out = PEEK(board->n_left_out);
    if (n_left_out > 0 || meter->summary.cgroups_left_out > 0 || n_refusals != bpf->n_refusals ||
        unseen == CAUSE_LEFT_OUT)
        gaps_add(&meter->scopes[0]->totals.gaps, "/",
                 &(struct gap){bpf->collected_ns, now, CAUSE_LEFT_OUT, .below = true});
    if (unseen && !(bpf->settings.flags & BPF_COUNTS_REST))
        CELL_FOREACH(cell, &meter->scopes[SINK_SCOPE]->totals.cells)
            cell_miss(cell, unseen, minus(now, bpf->collected_ns), now);

    meter->summary.cgroups_left_out = n_left_out;
    meter->summary.wants_retry |= n_left_out > 0 || unseen;
    bpf->n_refusals = n_refusals;
    bpf->collected_ns = now;
}

static void forget_earlier_lives(struct meter *meter) {
    size_t n_reused = 0;
    for (size_t i = SINK_SCOPE; i < meter->n_scopes; i++)
        n_reused += meter->scopes[i]->totals.lives.length > sizeof(struct life);
    if (n_reused == 0)
        return;
    const struct retention shared = {retention.kept_ns,
                                     MAX(MIN(retention.most_lives, LIVES_OF_REUSED_NAMES / n_reused), 2)};
    for (size_t i = SINK_SCOPE; i < meter->n_scopes; i++)
        ended_lives_forget(meter, &shared, meter->scopes[i]);
}

static void settle(struct meter *meter) {
    struct bpf_meter *bpf = bpf_of(meter);
    if (bpf->program.board)
        program_silence_bell(&bpf->program);
    collector_collect(&bpf->collector);
    if (bpf->program.board)
        book_what_has_no_slot(bpf);
    else
        meter->summary.wants_retry |= may_pass(bpf->error);

    /* What the root's counters count is in the other scopes. */
    CELL_FOREACH(cell, &meter->scopes[0]->totals.cells)
        for (size_t i = 0; i < cell->n_counts; i++)
            cell->counts[i].tally = (struct tally){0};
    forget_earlier_lives(meter);
}

static void save(struct meter *meter) {
    struct bpf_meter *bpf = bpf_of(meter);
    const struct ledger ledger = {.epoch = meter->summary.epoch,
                                  .next_id = meter->next_id,
                                  .last_folded_id = meter->summary.last_folded_id,
                                  .time_ns = bpf->collected_ns,
                                  .n_refusals = bpf->n_refusals,
                                  .n_columns = bpf->settings.n_columns,
                                  .scopes = (struct scope_totals **)meter->scopes,
                                  .n_scopes = meter->n_scopes,
                                  .rows = bpf->collector.rows,
                                  .n_rows = bpf->collector.n_rows};
    program_store_save(&bpf->store, &ledger);
    collector_release(&bpf->collector);
}

static void done(struct meter *meter, bool forget) {
    struct bpf_meter *bpf = bpf_of(meter);
    counter_feed_attach(meter->feed, NULL, 0);
    collector_done(&bpf->collector);
    program_store_done(&bpf->store, forget);
    program_done(&bpf->program);
    free(bpf->hierarchy);
}

static uint32_t count_possible_cpus(const char *root) {
    struct cpuset possible = {0};
    int last = CPUSET_MAX - 1;
    if (sysfs_read_cpus(root, &possible, CPU_DIRECTORY "/possible") == 0)
        CPUSET_FOREACH(cpu, &possible)
            last = cpu;
    return (uint32_t)last + 1;
}

struct meter *bpf_meter_new(const struct counters *counters, const struct bpf_meter_spec *spec) {
    static const struct scope_source source = {.kind = METER_CPUS,
                                               .has_root = true,
                                               .look = look,
                                               .read = read_scope,
                                               .follow = follow,
                                               .settle = settle,
                                               .save = save,
                                               .done = done};
    struct bpf_meter *bpf = xcalloc(1, sizeof(*bpf));
    struct meter *meter = &bpf->on_cpus.meter;
    meter_init(meter, &source, counters);
    bpf->on_cpus.cpus = *spec->cpus;
    meter->counters.online = &bpf->on_cpus.online;
    meter->counters.unopened_groups = UINT32_MAX;
    meter->feed = counter_feed_new(counters->plan, spec->lent_groups, spec->cpus);

    bpf->hierarchy = cgroup_find_unified(counters->kernel->root);
    bpf->settings = (struct bpf_settings){.n_cpus = count_possible_cpus(counters->kernel->root),
                                          .n_slots = spec->n_slots,
                                          .flags = (spec->counts_rest ? BPF_COUNTS_REST : 0) |
                                                   (spec->owner == OWNER_DIRECTORY ? BPF_OWNER_DIRECTORY : 0) |
                                                   (spec->owner == OWNER_TASKS ? BPF_OWNER_TASKS : 0)};
    counter_feed_describe(meter->feed, &bpf->settings);
    free(glob_automaton_new(spec->globs, &bpf->settings.n_glob_words));
    bpf->collector =
        (struct collector){meter, &bpf->program, spec->globs, bpf->hierarchy, spec->owner, bpf->settings.n_columns};
    return meter;
}

/* Returns why it cannot, or NULL. */
static const char *take_stored(struct bpf_meter *bpf, struct stored_program *stored) {
    AUTO(ledger_done) struct ledger ledger = {0};
    const struct region *region = &stored->store.region;
    const int r = ledger_decode(region->bytes, region->size, region->label.version, &ledger);
    if (r < 0)
        return r == -EPROTO ? "its BPF program is of another version" : "its kept state is damaged";
    if (ledger.epoch != bpf->on_cpus.meter.summary.epoch || !bpf->hierarchy)
        return "a part of its kept state is missing";

    bpf->store = stored->store;
    stored->store = (struct program_store){0};
    if (program_init(&bpf->program, &bpf->settings, stored->fds) < 0 || !collector_resume(&bpf->collector, &ledger)) {
        program_store_done(&bpf->store, true);
        program_done(&bpf->program);
        return "its kept state is damaged";
    }
    bpf->has_begun = true;
    bpf->n_refusals = ledger.n_refusals;
    take_program(bpf, ledger.time_ns);
    return NULL;
}

void bpf_meter_resume(struct meter *meter, struct stored_program *stored) {
    struct bpf_meter *bpf = bpf_of(meter);
    meter->next_id = SINK_SCOPE;
    collector_start(&bpf->collector);
    const char *problem = stored ? take_stored(bpf, stored) : NULL;
    if (problem) {
        log_write(LOG_WARNING, meter->counters.set, "%s, so a new epoch begins", problem);
        stored_program_done(stored);
    }
    if (!bpf->program.board) {
        meter->summary.epoch = epoch_new();
        meter->summary.last_folded_id = 0;
    }
}
