#include "meter/bpf/collector.h"

#include <search.h>

#include "host/cgroups/cgroup.h"
#include "meter/bpf/shares.h"
#include "totals/gap.h"
#include "totals/life.h"

/* The first of the collector's rows. */
enum {
    REST_ROW,
    IDLE_ROW,
    OVERFLOW_ROW,
    N_FIXED_ROWS
};

/* The program looks at a folder's owner only when a task enters or execs. Each reading looks at this many more. */
enum {
    FOLDERS_A_READING = 32
};

/* Scopes by name */

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct scope *)a)->totals.name, ((const struct scope *)b)->totals.name);
}

static struct scope *find_scope(const struct collector *collector, const char *name) {
    void *found = tfind(&(struct scope){.totals.name = (char *)name}, &collector->scopes_by_name, compare_names);
    return found ? *(struct scope **)found : NULL;
}

static void index_scope(struct collector *collector, struct scope *scope) {
    if (scope->totals.name && !tsearch(scope, &collector->scopes_by_name, compare_names))
        abort();
}

static struct scope *add_scope(struct collector *collector, const char *name) {
    struct scope *scope = meter_add_scope(collector->meter, name);
    shares_add_cells(&scope->totals.cells, collector->columns, collector->n_columns);
    index_scope(collector, scope);
    return scope;
}

/* A real cgroup named `other` must not share the scope of that name. */
static const char *scope_name(const char *cgroup) {
    return streq(cgroup, OTHER_SCOPE) ? "/" OTHER_SCOPE : cgroup;
}

bool collector_counts(const struct collector *collector, const char *name) {
    const struct scope *scope = find_scope(collector, scope_name(name));
    return scope && !scope->totals.ended_ns;
}

void collector_forget(struct collector *collector, const struct scope *scope) {
    tdelete(scope, &collector->scopes_by_name, compare_names);
}

/* Finds the nearest cgroup above it that had a slot at AT_NS. */
static void find_outer(const struct collector *collector, struct scope *scope, uint64_t at_ns) {
    AUTO_FREE char *path = xstrdup(scope->totals.name);
    scope->outer_id = 0;
    for (bool is_top = !scope->totals.nested; !is_top && !scope->outer_id;) {
        char *slash = strrchr(path, '/');
        is_top = !slash || slash == path;
        if (!is_top)
            *slash = '\0';
        const struct scope *outer = find_scope(collector, is_top ? "/" : scope_name(path));
        if (outer && (!outer->totals.ended_ns || outer->totals.ended_ns >= at_ns))
            scope->outer_id = outer->totals.id;
    }
}

static void find_all_outers(const struct collector *collector) {
    for (size_t i = 0; i < collector->meter->n_scopes; i++) {
        struct scope *scope = collector->meter->scopes[i];
        if (scope->totals.nested && !scope->totals.ended_ns)
            find_outer(collector, scope, UINT64_MAX);
    }
}

static struct scope *outer_of(const struct collector *collector, const struct scope *scope) {
    return scope->outer_id ? meter_find_scope(collector->meter, scope->outer_id, NULL) : NULL;
}

/* Booking */

static void book_as_other(struct collector *collector, const struct row_totals *gain, bool is_idle) {
    struct scope *other = find_scope(collector, OTHER_SCOPE) ?: add_scope(collector, OTHER_SCOPE);
    shares_book(&other->totals.cells, collector->columns, gain, is_idle, &collector->meter->counters);
}

static void book_fixed_rows(struct collector *collector) {
    const struct bpf_settings *settings = &collector->program->settings;
    struct row_totals totals[N_FIXED_ROWS] = {0};
    for (uint32_t cpu = 0; (settings->flags & BPF_COUNTS_REST) && cpu < settings->n_cpus; cpu++) {
        row_totals_add(&totals[REST_ROW], collector->program, BPF_ROW_REST(cpu));
        row_totals_add(&totals[IDLE_ROW], collector->program, BPF_ROW_IDLE(cpu));
    }
    row_totals_add(&totals[OVERFLOW_ROW], collector->program, BPF_ROW_OVERFLOW(settings));
    for (size_t i = 0; i < N_FIXED_ROWS; i++) {
        row_totals_take_gain(&totals[i], collector->rows[i], collector->n_columns);
        if (totals[i].present_ns > 0 || (i == REST_ROW && (settings->flags & BPF_COUNTS_REST)))
            book_as_other(collector, &totals[i], i == IDLE_ROW);
    }
}

static void book_slot(struct collector *collector, struct booked_row *booked) {
    struct bpf_slot *slot = &collector->program->slots[booked->row];
    const uint64_t missed_ns = PEEK(slot->missed_ns) ? __atomic_exchange_n(&slot->missed_ns, 0, __ATOMIC_ACQ_REL) : 0;
    if (PEEK(slot->present_ns) == booked->present_ns && missed_ns == 0)
        return;
    struct row_totals gain = {0};
    row_totals_add(&gain, collector->program, booked->row);
    row_totals_take_gain(&gain, booked, collector->n_columns);

    /* A task is noted before its time is added. */
    const uid_t task_uid = collector->owner == OWNER_TASKS ? PEEK(slot->uid) : 0;
    bool in_total = false;
    for (struct scope *scope = meter_find_scope(collector->meter, booked->scope_id, NULL); scope;
         scope = outer_of(collector, scope)) {
        struct life *life = lives_last(&scope->totals.lives);
        if (life)
            life_set_owner(life, cgroup_owner_with_task(life->uid, task_uid), &collector->meter->scopes[0]->totals);
        shares_book(&scope->totals.cells, collector->columns, &gain, false, &collector->meter->counters);
        CELL_FOREACH(cell, &scope->totals.cells)
            cell_miss(cell, CAUSE_UNSEEN_SWITCH, missed_ns, collector->meter->counters.read_ns);
        in_total = !scope->totals.nested;
    }
    if (!in_total)
        book_as_other(collector, &gain, false);
}

/* Owners */

static bool knows_folder(const struct bpf_slot *slot) {
    return PEEK(slot->owners) != 0;
}

static uid_t find_owner(const struct collector *collector, const struct bpf_slot *slot, const char *name) {
    if (collector->owner != OWNER_DIRECTORY)
        return collector->owner == OWNER_TASKS ? 0 : NO_OWNER;
    return cgroup_owner_by_folder(name, knows_folder(slot) ? PEEK(slot->uid)
                                                           : cgroup_read_folder_uid(collector->hierarchy, name));
}

/* Until the program has told it, a life's owner is what a look at the folder showed. */
static void take_known_owner(const struct collector *collector, const struct booked_row *booked) {
    const struct bpf_slot *slot = &collector->program->slots[booked->row];
    if (collector->owner != OWNER_DIRECTORY || booked->state != ROW_LIVE || !knows_folder(slot))
        return;
    struct scope *scope = meter_find_scope(collector->meter, booked->scope_id, NULL);
    if (!scope || (scope->knows_owner && PEEK(slot->uid) != SEVERAL_UIDS))
        return;
    life_set_owner(lives_last(&scope->totals.lives), find_owner(collector, slot, scope->totals.name),
                   &collector->meter->scopes[0]->totals);
    scope->knows_owner = true;
}

struct handover {
    const struct booked_row *booked;
    uid_t uid;
};

/* Before the flush, after which a row whose folder has changed hands gains nothing more. Returns how many those are. */
static size_t look_at_folders(struct collector *collector, struct handover ret[static FOLDERS_A_READING]) {
    const size_t n_slots = collector->owner == OWNER_DIRECTORY ? collector->n_rows - N_FIXED_ROWS : 0;
    size_t count = 0;
    for (size_t step = 0; step < MIN(n_slots, FOLDERS_A_READING); step++) {
        const struct booked_row *booked = collector->rows[N_FIXED_ROWS + collector->next_folder++ % n_slots];
        struct bpf_slot *slot = &collector->program->slots[booked->row];
        take_known_owner(collector, booked);
        struct scope *scope =
            booked->state == ROW_LIVE ? meter_find_scope(collector->meter, booked->scope_id, NULL) : NULL;
        if (!scope)
            continue;
        const char *name = scope->totals.name;
        struct life *life = lives_last(&scope->totals.lives);
        const uid_t uid = cgroup_owner_by_folder(name, cgroup_read_folder_uid(collector->hierarchy, name));
        if (uid == life->uid || !cgroup_exists(collector->hierarchy, name, booked->cgroup_id))
            continue;
        if (scope->knows_owner) {
            POKE(slot->owners, OWNERS_OUTDATED);
            ret[count++] = (struct handover){booked, uid};
        } else {
            life_set_owner(life, uid, &collector->meter->scopes[0]->totals);
        }
    }
    return count;
}

/* After all booking, since the program learns the owner before it adds any time, in that row or one inside it. */
static void settle_owners(const struct collector *collector, const struct handover *handovers, size_t count) {
    const uint64_t now = collector->meter->counters.read_ns;
    for (size_t i = N_FIXED_ROWS; i < collector->n_rows; i++)
        take_known_owner(collector, collector->rows[i]);
    for (size_t i = 0; i < count; i++) {
        const struct booked_row *booked = handovers[i].booked;
        if (booked->state != ROW_LIVE || PEEK(collector->program->slots[booked->row].end_ns))
            continue;
        POKE(collector->program->slots[booked->row].uid, handovers[i].uid);
        life_begin(&meter_find_scope(collector->meter, booked->scope_id, NULL)->totals, handovers[i].uid, now,
                   kernel_wall_ns(collector->meter->counters.kernel, now));
    }
}

/* Slots that come and go */

static struct booked_row *add_row(struct collector *collector) {
    return *APPEND(collector->rows, collector->n_rows) = xcalloc(1, booked_row_size(collector->n_columns));
}

static struct booked_row *find_earlier_row(const struct collector *collector, uint64_t cgroup_id) {
    for (size_t i = N_FIXED_ROWS; i < collector->n_rows; i++)
        if (collector->rows[i]->cgroup_id == cgroup_id && collector->rows[i]->state == ROW_LIVE)
            return collector->rows[i];
    return NULL;
}

static void begin_life(struct collector *collector, struct scope *scope, const struct bpf_slot *slot) {
    const struct counters *counters = &collector->meter->counters;
    const bool knows = knows_folder(slot);
    const uid_t uid = find_owner(collector, slot, scope->totals.name);
    life_begin(&scope->totals, uid, slot->start_ns, kernel_wall_ns(counters->kernel, slot->start_ns))->found_running =
        slot->flags & SLOT_FOUND;
    scope->knows_owner = knows;
    scope->totals.ended_ns = 0;
    find_outer(collector, scope, slot->start_ns);

    uint64_t used_ns = NS_PER_MS;
    if (!(slot->flags & SLOT_LATE))
        return;
    scope->totals.admitted_ns = slot->start_ns;
    cgroup_read_usage(collector->hierarchy, scope->totals.name, &used_ns);
    CELL_FOREACH(cell, &scope->totals.cells)
        cell_miss(cell, CAUSE_FOUND_LATE, used_ns, counters->read_ns);
    find_all_outers(collector);
}

/* The scope of a new slot. Without one, its counts go to `other`. */
static struct scope *place_slot(struct collector *collector, const struct bpf_slot *slot) {
    struct booked_row *earlier = slot->flags & SLOT_TAKEN_OVER ? find_earlier_row(collector, slot->cgroup_id) : NULL;
    struct scope *scope = earlier ? meter_find_scope(collector->meter, earlier->scope_id, NULL) : NULL;
    if (scope) {
        take_known_owner(collector, earlier);
        earlier->state = ROW_SUPERSEDED;
        if (scope->knows_owner &&
            find_owner(collector, slot, scope->totals.name) != lives_last(&scope->totals.lives)->uid)
            begin_life(collector, scope, slot);
        return scope;
    }

    AUTO_FREE char *name = slot->flags & SLOT_VOID ? NULL : program_find_name(collector->program, slot->cgroup_id);
    if (!name)
        return NULL;
    if (!(scope = find_scope(collector, scope_name(name)))) {
        scope = add_scope(collector, scope_name(name));
        scope->totals.nested = cgroup_globs_match_ancestor(collector->globs, name);
        scope->found_ns = slot->start_ns;
    }
    begin_life(collector, scope, slot);
    return scope;
}

/* END_NS is as it was before the flush, which leaves no CPU in a row that had ended. */
static void settle_row(struct collector *collector, struct booked_row *booked, uint64_t end_ns) {
    const struct counters *counters = &collector->meter->counters;
    const struct bpf_slot *slot = &collector->program->slots[booked->row];
    book_slot(collector, booked);
    const struct scope *enclosing =
        PEEK(slot->flags) & SLOT_ENCLOSES ? meter_find_scope(collector->meter, booked->scope_id, NULL) : NULL;
    if (enclosing)
        gaps_add(&collector->meter->scopes[0]->totals.gaps, enclosing->totals.name,
                 &(struct gap){slot->start_ns, counters->read_ns, CAUSE_LEFT_OUT, .below = true});
    if (!end_ns || (booked->state == ROW_LIVE && (PEEK(slot->flags) & SLOT_HANDED_OVER)))
        return;

    struct scope *scope = booked->state == ROW_LIVE ? meter_find_scope(collector->meter, booked->scope_id, NULL) : NULL;
    if (scope) {
        take_known_owner(collector, booked);
        life_end(&scope->totals, end_ns, kernel_wall_ns(counters->kernel, end_ns));
        scope->totals.ended_ns = end_ns;
    }
    booked->state = ROW_ENDED;
}

struct sighted {
    uint32_t row;
    uint64_t serial, end_ns;
};

static int compare_serials(const void *a, const void *b) {
    const uint64_t first = ((const struct sighted *)a)->serial, second = ((const struct sighted *)b)->serial;
    return (first > second) - (first < second);
}

/* Adds the slots that are new. Each comes after those of its parent, and of any earlier cgroup of its name. */
static void find_new_slots(struct collector *collector, uint64_t newest, struct sighted **list, size_t *count) {
    const struct program *program = collector->program;
    const uint32_t n_rows = BPF_ROWS(&program->settings);
    const size_t n_known = *count;
    AUTO_FREE bool *known = xcalloc(n_rows, sizeof(*known));
    for (size_t i = 0; i < n_known; i++)
        known[(*list)[i].row] = true;

    /* A slot that is being filled in has its serial number in a moment, which may be below the newest. */
    bool is_whole = true;
    for (uint32_t row = BPF_FIRST_SLOT(&program->settings); row < n_rows; row++) {
        const struct bpf_slot *slot = &program->slots[row];
        if (known[row] || !PEEK(slot->cgroup_id))
            continue;
        const uint64_t serial = PEEK(slot->serial);
        is_whole = is_whole && serial > 0;
        if (serial > 0 && serial <= newest)
            *APPEND(*list, *count) = (struct sighted){row, serial, PEEK(slot->end_ns)};
    }
    if (*count > n_known)
        qsort(*list + n_known, *count - n_known, sizeof(**list), compare_serials);
    collector->serial = is_whole ? newest : collector->serial;
}

static void take_columns(struct collector *collector) {
    struct meter *meter = collector->meter;
    struct column before[BPF_MOST_COLUMNS];
    memcpy(before, collector->columns, sizeof(before));
    counter_feed_flush(meter->feed, collector->columns);

    bool changed = false;
    struct column *column = collector->columns;
    CELL_FOREACH(cell, &meter->scopes[SINK_SCOPE]->totals.cells) {
        const struct column *old = &before[column - collector->columns];
        if (meter->summary.no_bpf)
            *column = (struct column){column->group, column->member, .cause = CAUSE_NO_BPF, .trouble = CAUSE_NO_BPF};
        changed |= column->ever_open != old->ever_open || column->cause != old->cause;
        cell->state = CELL_CLOSED;
        cell->trouble = column++->trouble;
    }
    for (size_t i = SINK_SCOPE; changed && i < meter->n_scopes; i++)
        shares_describe(&meter->scopes[i]->totals.cells, collector->columns);
}

void collector_collect(struct collector *collector) {
    const struct program *program = collector->program;
    if (!program->board) {
        take_columns(collector);
        return;
    }

    struct handover handovers[FOLDERS_A_READING];
    const size_t n_handovers = look_at_folders(collector, handovers);
    const uint64_t newest = PEEK(program->board->serial);
    AUTO_FREE struct sighted *list = NULL;
    size_t count = 0;
    for (size_t i = N_FIXED_ROWS; i < collector->n_rows; i++) {
        const uint32_t row = collector->rows[i]->row;
        *APPEND(list, count) = (struct sighted){row, .end_ns = PEEK(program->slots[row].end_ns)};
    }
    if (newest != collector->serial)
        find_new_slots(collector, newest, &list, &count);
    take_columns(collector);

    book_fixed_rows(collector);
    for (size_t i = 0; i < count; i++) {
        if (N_FIXED_ROWS + i == collector->n_rows) {
            const struct bpf_slot *slot = &program->slots[list[i].row];
            const struct scope *scope = place_slot(collector, slot);
            *add_row(collector) = (struct booked_row){list[i].row, ROW_LIVE, list[i].serial, slot->cgroup_id,
                                                      scope ? scope->totals.id : UINT64_MAX};
        }
        settle_row(collector, collector->rows[N_FIXED_ROWS + i], list[i].end_ns);
    }
    settle_owners(collector, handovers, n_handovers);
}

void collector_release(struct collector *collector) {
    const struct program *program = collector->program;
    size_t kept = N_FIXED_ROWS;
    for (size_t i = N_FIXED_ROWS; i < collector->n_rows; i++) {
        struct booked_row *booked = collector->rows[i];
        if (i >= collector->n_saved_rows)
            program_drop_name(program, booked->cgroup_id);
        if (booked->state != ROW_ENDED) {
            collector->rows[kept++] = booked;
            continue;
        }
        /* An earlier daemon may have freed it already. */
        const struct bpf_slot *slot = &program->slots[booked->row];
        if (PEEK(slot->cgroup_id) == booked->cgroup_id && (PEEK(slot->serial) ?: booked->serial) == booked->serial)
            program_free_slot(program, booked->row);
        free(booked);
    }
    collector->n_saved_rows = collector->n_rows = kept;
}

/* Starting and ending */

void collector_start(struct collector *collector) {
    counter_feed_flush(collector->meter->feed, collector->columns);
    /* Not even a clock counts before the program is loaded. */
    for (uint32_t c = 0; c < collector->n_columns; c++)
        collector->columns[c].ever_open = false;
    add_scope(collector, NULL);
    while (collector->n_rows < N_FIXED_ROWS)
        add_row(collector);
}

static bool is_sound_scope(const struct collector *collector, const struct ledger *ledger, size_t index) {
    const struct scope_totals *scope = ledger->scopes[index];
    const struct buffer *model = &collector->meter->scopes[SINK_SCOPE]->totals.cells;
    if (index <= SINK_SCOPE ? scope->id != index || scope->name
                            : scope->id <= ledger->scopes[index - 1]->id || !scope->name)
        return false;
    if (scope->cells.length != (index > 0 ? model->length : 0) || scope->id >= ledger->next_id ||
        !lives_are_sound(&scope->lives, &scope->cells))
        return false;
    CELL_FOREACH(cell, &scope->cells)
        if (!cell_has_shape(cell, cell_at(model, cell_offset(&scope->cells, cell))) || cell_leader(cell) >= 0)
            return false;
    return index <= SINK_SCOPE || scope->lives.length > 0 || streq(scope->name, OTHER_SCOPE);
}

static bool is_sound(const struct collector *collector, const struct ledger *ledger) {
    const struct bpf_settings *settings = &collector->program->settings;
    bool sound =
        ledger->n_columns == collector->n_columns && ledger->n_scopes > SINK_SCOPE && ledger->n_rows >= N_FIXED_ROWS;
    for (size_t i = 0; sound && i < ledger->n_scopes; i++)
        sound = is_sound_scope(collector, ledger, i);
    for (size_t i = N_FIXED_ROWS; sound && i < ledger->n_rows; i++) {
        const struct booked_row *booked = ledger->rows[i];
        sound = booked->row >= BPF_FIRST_SLOT(settings) && booked->row < BPF_ROWS(settings) &&
                booked->state < ROW_STATE_END;
    }
    return sound;
}

static void drop_rows(struct collector *collector) {
    while (collector->n_rows > 0)
        free(collector->rows[--collector->n_rows]);
    free(TAKE(collector->rows));
}

bool collector_resume(struct collector *collector, struct ledger *ledger) {
    struct meter *meter = collector->meter;
    if (!is_sound(collector, ledger))
        return false;

    meter_drop_scope(meter, SINK_SCOPE);
    ledger->scopes[0]->cells = meter->scopes[0]->totals.cells;
    meter->scopes[0]->totals.cells = (struct buffer){0};
    for (size_t i = 0; i < ledger->n_scopes; i++) {
        struct scope *scope = i == 0 ? meter->scopes[0] : meter_add_scope(meter, NULL);
        scope_totals_done(&scope->totals);
        scope->totals = *ledger->scopes[i];
        free(TAKE(ledger->scopes[i]));
        index_scope(collector, scope);
    }
    meter->next_id = ledger->next_id;
    meter->summary.last_folded_id = ledger->last_folded_id;
    find_all_outers(collector);

    drop_rows(collector);
    for (size_t i = 0; i < ledger->n_rows; i++)
        *APPEND(collector->rows, collector->n_rows) = TAKE(ledger->rows[i]);
    collector_release(collector);
    return true;
}

static void keep(UNUSED void *scope) {
}

void collector_done(struct collector *collector) {
    tdestroy(TAKE(collector->scopes_by_name), keep);
    drop_rows(collector);
}
