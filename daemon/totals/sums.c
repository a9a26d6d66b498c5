#include "totals/sums.h"

#include <stdio.h>

#include "host/hardware/domain.h"

const char *const by_names[BY_END] = {NULL,     "cpu",  "core", "cluster", "cache", "die",
                                      "socket", "node", "pmu",  "cgroup",  "thread"};
const char *const state_names[] = {"counted", "scaled", "partial", "not_counted", "unsupported", "failed"};

/* The slowest energy counters are updated about once a second. */
#define STANDSTILL_NS (2 * NS_PER_S)

/* A key packs up to four ids, each one higher than the kernel's so that -1 fits. */
enum {
    ID_BITS = 32
};

static part_key pack(part_key high, int32_t id) {
    return high << ID_BITS | ((uint32_t)id + 1);
}

static int unpack(part_key key, unsigned position) {
    return (int)((uint32_t)(key >> (position * ID_BITS)) - 1);
}

static part_key key_of(const struct sums *sums, const struct scope_totals *scope, const struct cell *cell) {
    switch (sums->by) {
    case BY_CPU:
        return pack(0, cell->cpu);
    case BY_CORE:
        return pack(pack(pack(0, cell->place.socket), cell->place.die), cell->place.core) << ID_BITS |
               (uint32_t)(uint16_t)cell->place.cluster << 16 | (uint16_t)cell->place.node;
    case BY_CLUSTER:
        return pack(pack(pack(0, cell->place.socket), cell->place.die), cell->place.cluster);
    case BY_CACHE: {
        const struct cpu_cache cache = cpu_caches_find(sums->slice.caches, cell->cpu);
        return pack(pack(pack(pack(0, cell->place.socket), cell->place.die), cache.level), cache.id);
    }
    case BY_DIE:
        return pack(pack(0, cell->place.socket), cell->place.die);
    case BY_SOCKET:
        return pack(0, cell->place.socket);
    case BY_NODE:
        return pack(0, cell->place.node);
    default:
        return scope->id;
    }
}

static void name_core(const struct sums *sums, size_t part, char space[static PART_NAME_BYTES]) {
    const part_key key = sums->parts[part].key;
    size_t namesakes = 0;
    while (namesakes < part && sums->parts[part - namesakes - 1].key >> ID_BITS == key >> ID_BITS)
        namesakes++;
    const int length =
        snprintf(space, PART_NAME_BYTES, "S%d-D%d-C%d", unpack(key, 3), MAX(unpack(key, 2), 0), unpack(key, 1));
    if (namesakes > 0)
        snprintf(space + length, PART_NAME_BYTES - (size_t)length, "#%zu", namesakes + 1);
}

const char *sums_part_name(const struct sums *sums, size_t part, char space[static PART_NAME_BYTES]) {
    const part_key key = sums->parts[part].key;
    if (sums->parts[part].name)
        return sums->parts[part].name;

    /* There may be thousands of these, and snprintf takes as long as all else that a CPU needs. */
    if (sums->by == BY_CPU) {
        char *digit = space + PART_NAME_BYTES - 1;
        *digit = '\0';
        for (int cpu = unpack(key, 0); *digit == '\0' || cpu > 0; cpu /= 10)
            *--digit = (char)('0' + cpu % 10);
        return digit;
    }

    /* A machine that names no dies or nodes has one. */
    if (sums->by == BY_CORE)
        name_core(sums, part, space);
    else if (sums->by == BY_CLUSTER)
        snprintf(space, PART_NAME_BYTES, "S%d-D%d-CLS%d", unpack(key, 2), MAX(unpack(key, 1), 0), unpack(key, 0));
    else if (sums->by == BY_CACHE)
        snprintf(space, PART_NAME_BYTES, "S%d-D%d-L%d-ID%d", unpack(key, 3), MAX(unpack(key, 2), 0), unpack(key, 1),
                 unpack(key, 0));
    else if (sums->by == BY_DIE)
        snprintf(space, PART_NAME_BYTES, "S%d-D%d", unpack(key, 1), MAX(unpack(key, 0), 0));
    else
        snprintf(space, PART_NAME_BYTES, "%d", sums->by == BY_NODE ? MAX(unpack(key, 0), 0) : unpack(key, 0));
    return space;
}

static bool by_scope(enum by by) {
    return by == BY_CGROUP || by == BY_THREAD;
}

static bool is_shown(const struct cell *cell) {
    return cell->group != WITNESS && cell->state != CELL_SPLIT;
}

/* The index of the part with KEY, or of where it would go. */
static size_t place_of_key(const struct sums *sums, part_key key) {
    size_t low = 0, high = sums->n_parts;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (sums->parts[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t find_part(const struct sums *sums, part_key key) {
    const size_t index = place_of_key(sums, key);
    return index < sums->n_parts && sums->parts[index].key == key ? index : SIZE_MAX;
}

static size_t find_named_part(const struct sums *sums, const char *name) {
    for (size_t i = 0; i < sums->n_parts; i++)
        if (streq(sums->parts[i].name, name))
            return i;
    return SIZE_MAX;
}

static struct part *add_part(struct sums *sums, part_key key) {
    const bool is_last = sums->n_parts == 0 || sums->parts[sums->n_parts - 1].key < key;
    const size_t index = is_last ? sums->n_parts : place_of_key(sums, key);
    if (is_last || sums->parts[index].key != key) {
        struct part *end = APPEND(sums->parts, sums->n_parts);
        memmove(&sums->parts[index + 1], &sums->parts[index], (size_t)(end - &sums->parts[index]) * sizeof(*end));
        sums->parts[index] = (struct part){.key = key};
    }
    return &sums->parts[index];
}

static const char *pmu_of(const struct plan_member *member) {
    return member->pmu ? member->pmu : "unknown";
}

static bool is_in_slice(const struct sums *sums, const struct plan_member *member) {
    return !sums->slice.pmu || streq(pmu_of(member), sums->slice.pmu);
}

static bool has_some_in_slice(const struct sums *sums, const struct cell *cell) {
    bool found = !sums->slice.pmu;
    for (size_t i = 0; !found && i < cell->n_counts; i++)
        found = is_in_slice(sums, cell_member(cell, sums->plan, i));
    return found;
}

static void list_pmus(struct sums *sums) {
    for (size_t g = 0; g < sums->plan->n_groups; g++)
        for (size_t m = 0; m < sums->plan->groups[g].n_members; m++) {
            const char *pmu = pmu_of(&sums->plan->groups[g].members[m]);
            if (find_named_part(sums, pmu) == SIZE_MAX)
                add_part(sums, sums->n_parts)->name = pmu;
        }
}

static void list_places(struct sums *sums) {
    struct cpuset counted = {0};
    for (size_t i = 0; i < sums->selection.n_picks; i++)
        CELL_FOREACH(cell, &sums->selection.picks[i].scope->cells) {
            if (!is_shown(cell) || cell->cpu < 0 || !sums->selection.picks[i].in_total ||
                !has_some_in_slice(sums, cell))
                continue;
            struct part *part = add_part(sums, key_of(sums, sums->selection.picks[i].scope, cell));
            if (cell->state != CELL_OFF && !cpuset_has(&counted, cell->cpu)) {
                cpuset_add(&counted, cell->cpu);
                part->n_cpus++;
            }
        }
}

static size_t count_entries(const struct sums *sums) {
    return sums->plan->n_events * (1 + sums->n_parts);
}

static void allocate_entries(struct sums *sums) {
    const size_t n_types = sums->plan->n_metrics > 0 ? sums->plan->n_core_types : 0;
    sums->entries = xcalloc(count_entries(sums), sizeof(*sums->entries));
    sums->loads = xcalloc(1 + sums->n_parts, sizeof(*sums->loads));
    sums->typed = n_types > 0 ? xcalloc(count_entries(sums) * n_types, sizeof(*sums->typed)) : NULL;
}

void sums_init(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
               const struct cgroup_globs *cgroups) {
    sums_init_slice(ret, plan, reading, by, &(struct slice){.cgroups = cgroups});
}

void sums_init_slice(struct sums *ret, const struct plan *plan, const struct reading *reading, enum by by,
                     const struct slice *slice) {
    *ret = (struct sums){.plan = plan, .by = by, .slice = *slice, .summary = &reading->summary};
    selection_init(&ret->selection, reading, slice->cgroups);
    if (by == BY_PMU)
        list_pmus(ret);
    else if (by != BY_NOTHING && !by_scope(by))
        list_places(ret);
    for (size_t i = 0; by_scope(by) && i < ret->selection.n_picks; i++)
        if (ret->selection.picks[i].scope->name)
            add_part(ret, ret->selection.picks[i].scope->id)->name = ret->selection.picks[i].scope->name;

    allocate_entries(ret);
    sums_add_reading(ret, reading);
    /* Outside their gaps, cgroups that have no scope are known not to have run. */
    for (size_t event = 0; ret->selection.n_gaps > 0 && event < plan->n_events; event++)
        sums_total(ret, event)->present |= !plan->events[event].unsupported;
}

void sums_init_like(struct sums *ret, const struct sums *model) {
    *ret = *model;
    ret->borrowed = true;
    allocate_entries(ret);
}

void sums_copy_states(struct sums *sums, const struct sums *model) {
    for (size_t event = 0; event < model->plan->n_events; event++) {
        *sums_total(sums, event) = *sums_total(model, event);
        sums_total(sums, event)->tally = (struct tally){0};
    }
    if (model->typed)
        memcpy(sums->typed, model->typed, model->plan->n_events * model->plan->n_core_types * sizeof(*model->typed));
}

void sums_done(struct sums *sums) {
    if (!sums->borrowed) {
        selection_done(&sums->selection);
        free(sums->parts);
    }
    free(sums->entries);
    free(sums->loads);
    free(sums->typed);
    *sums = (struct sums){0};
}

static inline void entry_add(struct entry *entry, const struct cell *cell, const struct count *count, bool never_idle) {
    entry->never_idle = never_idle;
    tally_add(&entry->tally, &count->tally);
    entry->present = true;
    entry->spans |= cell->spans;
    entry->ever_open |= count->ever_open;
    if (!(count->cause | count->hole | cell->trouble))
        return;

    if (count->cause && !cause_is_lack(entry->cause))
        entry->cause = count->cause;
    const enum cause trouble = cell->state == CELL_OFF ? CAUSE_NONE : count->cause ?: cell->trouble;
    if (trouble && !(entry->trouble && cause_is_rest(trouble)))
        entry->trouble = (uint8_t)trouble;
    if (count->hole && cell->hole_ns >= entry->hole_ns) {
        entry->hole = count->hole;
        entry->hole_ns = cell->hole_ns;
    }
}

static inline void add_count(struct sums *sums, struct entry *entry, const struct cell *cell, size_t index) {
    entry_add(entry, cell, &cell->counts[index], sums->summary->whole_cpus);
    if (sums->typed && sums->plan->groups[cell->group].placement == PLACE_PMU_CPUS)
        entry_add(sums_typed(sums, entry, sums->plan->groups[cell->group].core_type), cell, &cell->counts[index],
                  sums->summary->whole_cpus);
}

/* Only the machine's own cells have one. */
static void add_load(struct sums *sums, const struct cell *cell, size_t part) {
    load_add(&sums->loads[0], cell->load);
    if (part != SIZE_MAX)
        load_add(&sums->loads[1 + part], cell->load);
}

static void add_scope(struct sums *sums, const struct scope_totals *scope, bool in_total) {
    const bool in_parts = sums->by != BY_NOTHING && (in_total || by_scope(sums->by));
    CELL_FOREACH(cell, &scope->cells) {
        if (!is_shown(cell))
            continue;
        const struct plan_member *members = cell_member(cell, sums->plan, 0);
        size_t part = in_parts && sums->by != BY_PMU ? find_part(sums, key_of(sums, scope, cell)) : SIZE_MAX;
        for (size_t i = 0; i < cell->n_counts; i++) {
            if (cell->counts[i].cause == CAUSE_SPLIT_OFF || !is_in_slice(sums, &members[i]))
                continue;
            if (in_parts && sums->by == BY_PMU)
                part = find_named_part(sums, pmu_of(&members[i]));
            if (in_total)
                add_count(sums, sums_total(sums, members[i].event), cell, i);
            if (part != SIZE_MAX)
                add_count(sums, sums_entry(sums, members[i].event, part), cell, i);
        }
        if (cell->load.timed_ns > 0)
            add_load(sums, cell, in_parts && sums->by == BY_PMU ? find_named_part(sums, "software") : part);
    }
}

void sums_add_reading(struct sums *sums, const struct reading *reading) {
    /* A whole total takes in scopes that have been forgotten since, as the later one has them in its root. */
    for (size_t i = 0; sums->selection.whole && i < reading->n_scopes; i++)
        add_scope(sums, &reading->scopes[i], !reading->scopes[i].nested);
    for (size_t i = 0; !sums->selection.whole && i < sums->selection.n_picks; i++) {
        const struct scope_totals *scope = reading_find_scope(reading, sums->selection.picks[i].scope->id);
        if (scope)
            add_scope(sums, scope, sums->selection.picks[i].in_total);
    }
}

void sums_add_row(struct sums *sums, uint64_t scope_id, const struct tally *tallies, struct load load) {
    const struct pick *pick = selection_find(&sums->selection, scope_id);
    const bool in_total = sums->selection.whole ? scope_id == ROOT_SCOPE_ID : pick && pick->in_total;
    const size_t part = by_scope(sums->by) ? find_part(sums, scope_id) : SIZE_MAX;
    sums->typed_as_totals = true;
    if (in_total)
        load_add(&sums->loads[0], load);
    for (size_t event = 0; event < sums->plan->n_events; event++) {
        if (in_total)
            tally_add(&sums_total(sums, event)->tally, &tallies[event]);
        if (part != SIZE_MAX)
            tally_add(&sums_entry(sums, event, part)->tally, &tallies[event]);
    }
}

static void make_window(struct entry *earlier, const struct entry *later, bool gauge) {
    struct entry window = *later;
    tally_subtract(&window.tally, &earlier->tally);
    if (gauge) {
        window.tally.value = later->tally.value;
        window.tally.raw = later->tally.raw;
    }
    *earlier = window;
}

void sums_make_window(struct sums *earlier, const struct sums *later) {
    for (size_t event = 0; event < later->plan->n_events; event++) {
        const bool gauge = later->plan->events[event].gauge;
        make_window(sums_total(earlier, event), sums_total(later, event), gauge);
        for (size_t part = 0; part < later->n_parts; part++)
            make_window(sums_entry(earlier, event, part), sums_entry(later, event, part), gauge);
    }
    for (size_t i = 0; i <= later->n_parts; i++) {
        struct load window = later->loads[i];
        load_subtract(&window, earlier->loads[i]);
        earlier->loads[i] = window;
    }
    for (size_t i = 0; later->typed && i < count_entries(later) * later->plan->n_core_types; i++) {
        if (earlier->typed_as_totals)
            earlier->typed[i] = later->typed[i];
        else
            make_window(&earlier->typed[i], &later->typed[i], false);
    }
}

static void entry_add_gap(struct entry *entry, uint64_t length_ns, const struct gap *latest) {
    if (entry->tally.missing_ns == 0 || latest->until_ns >= entry->hole_ns)
        entry->hole = latest->cause;
    entry->tally.missing_ns += length_ns;
}

/* For a cgroup that is named, and has a scope. Its total is that scope's: it begins anew if the cgroup comes back after
 * it was forgotten. A gap without names is not about a cgroup while that is being counted. */
static bool is_exempt(const struct gap *gap, const struct scope_totals *scope, uint64_t from_ns, uint64_t until_ns) {
    if (from_ns == 0)
        return gap->below || gap->cause == CAUSE_FORGOTTEN;
    return gap->below && scope->admitted_ns <= MAX(from_ns, gap->from_ns) &&
           (!scope->ended_ns || scope->ended_ns >= MIN(until_ns, gap->until_ns));
}

static bool are_all_exempt(const struct gap *gap, const struct selection *selection, uint64_t from_ns,
                           uint64_t until_ns) {
    for (size_t i = 0; selection->is_named && i < selection->n_picks; i++)
        if (!is_exempt(gap, selection->picks[i].scope, from_ns, until_ns))
            return false;
    return selection->is_named;
}

static void add_gap_to_cgroups(struct sums *sums, const struct gap *gap, uint64_t from_ns, uint64_t until_ns) {
    const uint64_t overlap = from_ns == 0 && gap->cause == CAUSE_FORGOTTEN ? 0 : gap_overlap(gap, from_ns, until_ns);
    for (size_t part = 0; overlap > 0 && part < sums->n_parts; part++) {
        const char *name = sums->parts[part].name;
        if (!(gap->below ? cgroup_contains(gap->name, name) : streq(gap->name, name)) ||
            is_exempt(gap, selection_find(&sums->selection, (uint64_t)sums->parts[part].key)->scope, from_ns, until_ns))
            continue;
        for (size_t event = 0; event < sums->plan->n_events; event++)
            if (sums_entry(sums, event, part)->present)
                entry_add_gap(sums_entry(sums, event, part), overlap, gap);
    }
}

void sums_add_gaps(struct sums *sums, uint64_t from_ns, uint64_t until_ns) {
    if (sums->by == BY_CGROUP && sums->selection.all_gaps)
        GAP_FOREACH(gap, sums->selection.all_gaps)
            add_gap_to_cgroups(sums, gap, from_ns, until_ns);

    const struct gap *latest = NULL;
    uint64_t length_ns = 0;
    for (size_t i = 0; i < sums->selection.n_gaps; i++) {
        const struct gap *gap = sums->selection.gaps[i];
        const uint64_t overlap = gap_overlap(gap, from_ns, until_ns);
        const bool is_past = from_ns == 0 && gap->cause == CAUSE_FORGOTTEN && sums->summary->is_an_owners;
        if (overlap == 0 || is_past || are_all_exempt(gap, &sums->selection, from_ns, until_ns))
            continue;
        length_ns += overlap;
        latest = !latest || gap->until_ns >= latest->until_ns ? gap : latest;
    }
    /* Which CPUs it ran on is not known. */
    for (size_t event = 0; latest && event < sums->plan->n_events; event++) {
        if (sums_total(sums, event)->present)
            entry_add_gap(sums_total(sums, event), length_ns, latest);
        for (size_t part = 0; !by_scope(sums->by) && part < sums->n_parts; part++)
            if (sums_entry(sums, event, part)->present)
                entry_add_gap(sums_entry(sums, event, part), MAX(length_ns / sums->n_parts, 1), latest);
    }
}

void sums_deny_idleness(struct sums *sums, size_t event) {
    sums_total(sums, event)->never_idle = true;
    for (size_t part = 0; part < sums->n_parts; part++)
        sums_entry(sums, event, part)->never_idle = true;
}

bool sums_entry_is_wider(const struct sums *sums, const struct entry *entry) {
    static const uint8_t spans[BY_END] = {
        [BY_CPU] = SPANS_CPUS, [BY_CORE] = SPANS_CORES, [BY_DIE] = SPANS_DIES, [BY_NODE] = SPANS_NODES};
    if ((sums->by != BY_CLUSTER && sums->by != BY_CACHE) || !(entry->spans & SPANS_CORES))
        return entry->spans & spans[sums->by];

    /* A cell does not say whether it spans those. It does if some part has no counter of its own. */
    const size_t event = (size_t)(entry - sums->entries) % sums->plan->n_events;
    for (size_t part = 0; part < sums->n_parts; part++)
        if (!sums_entry(sums, event, part)->present)
            return true;
    return false;
}

/* As against counters that were never tried, since their cgroup was gone. */
static bool has_failed(const struct entry *entry) {
    return !entry->ever_open && entry->cause && entry->cause != CAUSE_ENDED_UNCOUNTED;
}

enum state entry_state(const struct entry *entry, const struct plan_event *event) {
    const struct tally *tally = &entry->tally;
    if (!entry->present)
        return event->refused ? STATE_FAILED : event->unsupported ? STATE_UNSUPPORTED : STATE_NOT_COUNTED;
    if (has_failed(entry))
        return cause_is_lack(entry->cause) ? STATE_UNSUPPORTED : STATE_FAILED;
    if (tally->running_ns == 0 && (tally->enabled_ns > 0 || tally->missing_ns > 0 || entry->never_idle))
        return STATE_NOT_COUNTED;
    if (event->never_zero && tally->raw == 0)
        return tally->running_ns >= STANDSTILL_NS ? STATE_UNSUPPORTED : STATE_NOT_COUNTED;
    if (tally_missing_ns(tally) > 0)
        return STATE_PARTIAL;
    return tally->running_ns < MAX(tally->enabled_ns, tally->covered_ns) ? STATE_SCALED : STATE_COUNTED;
}

enum cause entry_cause(const struct entry *entry, const struct plan_event *event) {
    if (entry_state(entry, event) < STATE_PARTIAL)
        return CAUSE_NONE;
    if (!entry->present)
        return event->unsupported ? CAUSE_NONE : CAUSE_NOWHERE;
    if (has_failed(entry))
        return entry->cause;
    if (entry->tally.enabled_ns + entry->tally.missing_ns == 0)
        return CAUSE_NOT_STARTED;
    if (event->never_zero && entry->tally.raw == 0 && entry->tally.running_ns > 0)
        return CAUSE_STANDS_STILL;

    /* Without a hole, it is waiting for a turn. */
    const bool waits = cause_is_starvation(entry->trouble) || cause_is_rest(entry->trouble);
    const enum cause cause = entry->tally.missing_ns > 0 && entry->hole ? entry->hole
                             : waits                                    ? entry->trouble
                                                                        : CAUSE_STARVED;
    return event->core_types && cause == CAUSE_NO_SUCH_EVENT ? CAUSE_SOME_CORES : cause;
}

const char *entry_reason(const struct entry *entry, const struct plan_event *event) {
    return !entry->present && event->unsupported ? event->unsupported : cause_text(entry_cause(entry, event));
}

double entry_coverage(const struct entry *entry) {
    const uint64_t covered = entry->tally.covered_ns, missing = tally_missing_ns(&entry->tally);
    return missing == 0 ? 1 : (double)covered / (double)(covered + missing);
}
