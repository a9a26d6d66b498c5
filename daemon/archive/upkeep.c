#include "archive/upkeep.h"

/* Makes one period of LEVEL from those a level finer whose middles lie in this range. */
static void add_up(struct sql *sql, const struct run *run, enum level level, uint64_t from_at, uint64_t until_at) {
    AUTO(plan_freep) struct plan *plan = run_load_events(sql, run->id);
    AUTO(period_done) struct period sum;
    period_init(&sum, plan->n_events);
    AUTO_ROWS *rows = SQL_SELECT(
        sql, "SELECT id FROM periods WHERE run = ? AND level = ? AND first_at >= ? AND first_at < ? ORDER BY first_at",
        INT(run->id), INT(level - 1), INT(from_at), INT(until_at));
    while (sql_next(rows)) {
        AUTO(period_done) struct period period;
        run_load_period(sql, sql_int(rows, 0), plan->n_events, true, &period);
        period_add(&sum, &period, plan);
    }
    if (sum.length_ns > 0)
        run_insert_period(sql, run, plan, level, &sum);
}

static uint64_t round_down(uint64_t at, enum level level) {
    return at - at % level_ms[level];
}

/* Adds up what has no period of LEVEL yet, up to UNTIL_AT. */
static void add_up_to(struct sql *sql, const struct run *run, enum level level, uint64_t until_at) {
    const int64_t from_at =
        SQL_RUN(sql, "SELECT last_at + 1 FROM periods WHERE run = ? AND level = ? ORDER BY first_at DESC LIMIT 1",
                INT(run->id), INT(level));
    add_up(sql, run, level, (uint64_t)from_at, until_at);
}

void upkeep_add_up(struct sql *sql, const struct run *run, uint64_t next_at) {
    for (enum level level = run->level + 1; level <= LEVEL_DAY; level++)
        if (round_down(next_at, level) > run->last_at)
            add_up_to(sql, run, level, round_down(next_at, level));
}

/* Deletes the periods that ended by CUTOFF_MS, and the run with its last one. */
static void cut_run(struct sql *sql, const struct run *run, int64_t cutoff_ms) {
    /* A period that has finer ones always has them all, so it goes with the first of them. */
    for (enum level level = LEVEL_DAY; level > run->level; level--)
        SQL_RUN(sql,
                "DELETE FROM periods AS p WHERE run = ?1 AND level = ?2 AND first_at <= ?3 AND EXISTS (SELECT * FROM "
                "periods WHERE run = ?1 AND level = ?2 - 1 AND first_at = p.first_at)",
                INT(run->id), INT(level), INT(cutoff_ms));
    SQL_RUN(sql, "DELETE FROM periods WHERE run = ?1 AND level IN (0, 1, 2, 3) AND first_at <= ?2 AND end_ms <= ?2",
            INT(run->id), INT(cutoff_ms));

    const int64_t first_ms = SQL_RUN(sql,
                                     "SELECT min((SELECT start_ms + 1 FROM periods WHERE run = ? AND level = column1 "
                                     "ORDER BY first_at LIMIT 1)) FROM (VALUES (0), (1), (2), (3))",
                                     INT(run->id)) -
                             1;
    if (first_ms > (int64_t)run->first_ms)
        SQL_RUN(sql, "UPDATE runs SET first_ms = ?2, lost_ms = 0, lost_cause = 0, step_ms = 0 WHERE id = ?1",
                INT(run->id), INT(first_ms));
    if (first_ms >= 0) {
        SQL_RUN(sql, "DELETE FROM jobs WHERE run = ? AND end_ms < ?", INT(run->id), INT(MIN(first_ms, cutoff_ms)));
        return;
    }
    SQL_RUN(sql, "DELETE FROM jobs WHERE run = ?", INT(run->id));
    SQL_RUN(sql, "DELETE FROM events WHERE run = ?", INT(run->id));
    SQL_RUN(sql, "DELETE FROM runs WHERE id = ?", INT(run->id));
}

/* A run, and what its own clock would show now. */
struct aged_run {
    struct run run;
    int64_t now_ms;
};

/* A clock that jumps ahead must not empty the archive. So a set ages by its own records, and by the clock only once
 * that has run steadily for a while. A hole longer than all that is kept makes nothing older. */
static void add_set(struct sql *sql, const char *set, struct present now, struct aged_run **list, size_t *count) {
    AUTO(runs_done) struct runs runs;
    runs_load(&runs, sql, set);
    if (runs.count == 0)
        return;
    const struct run *last = &runs.items[runs.count - 1];
    int64_t own_now_ms =
        (int64_t)(now.steady_ms > MIN(last->keep_ms, level_ms[LEVEL_DAY]) ? MAX(now.ms, last->last_ms) : last->last_ms);
    for (size_t i = runs.count; i-- > 0;) {
        struct run *run = &runs.items[i];
        run->keep_ms = last->keep_ms;
        *APPEND(*list, *count) = (struct aged_run){*run, own_now_ms};
        own_now_ms -=
            run->step_ms + (int64_t)(run->lost_ms > MAX(run->keep_ms, level_ms[LEVEL_DAY]) ? run->lost_ms : 0);
    }
}

static size_t list_runs(struct sql *sql, struct present now, struct aged_run **ret) {
    size_t count = 0;
    AUTO_ROWS *sets = SQL_SELECT(sql, "SELECT DISTINCT set_name FROM runs");
    while (sql_next(sets))
        add_set(sql, sql_text(sets, 0), now, ret, &count);
    return count;
}

uint64_t upkeep_expire(struct sql *sql, struct present now) {
    AUTO_FREE struct aged_run *list = NULL;
    const size_t count = list_runs(sql, now, &list);
    uint64_t shortest_ms = LATEST_MS;
    for (size_t i = 0; i < count; i++) {
        const struct run *run = &list[i].run;
        const int64_t cutoff_ms = list[i].now_ms - (int64_t)run->keep_ms;
        if (cutoff_ms > (int64_t)run->first_ms)
            cut_run(sql, run, cutoff_ms);
        shortest_ms = MIN(shortest_ms, run->keep_ms);
    }
    return shortest_ms;
}

/* The oldest period of some level in some run. */
struct victim {
    const struct run *run;
    enum level level;
    uint64_t first_at, end_ms;
    double worth;
};

/* The oldest period, with each age measured in units of the next coarser level. So about as many hours keep their
 * minutes as days keep their hours. */
static struct victim choose_victim(struct sql *sql, const struct aged_run *list, size_t count) {
    struct victim best = {0};
    for (size_t i = 0; i < count; i++)
        for (enum level level = list[i].run.level; level <= LEVEL_DAY; level++) {
            AUTO_ROWS *rows = SQL_SELECT(
                sql, "SELECT first_at, end_ms FROM periods WHERE run = ? AND level = ? ORDER BY first_at LIMIT 1",
                INT(list[i].run.id), INT(level));
            if (!sql_next(rows))
                continue;
            const uint64_t first_at = (uint64_t)sql_int(rows, 0) & LATEST_MS;
            const uint64_t unit_ms = level < LEVEL_DAY ? level_ms[level + 1] : 2 * level_ms[LEVEL_DAY];
            const double worth = (double)unit_ms / (double)MAX(list[i].now_ms - (int64_t)first_at, 1);
            if (!best.run || worth < best.worth)
                best = (struct victim){&list[i].run, level, first_at, (uint64_t)sql_int(rows, 1), worth};
        }
    return best;
}

/* Deletes the finer periods of the one that holds VICTIM, which is made if there is none. */
static void coarsen(struct sql *sql, const struct victim *victim) {
    const struct run *run = victim->run;
    const enum level level = victim->level + 1;
    const uint64_t next_at = (uint64_t)SQL_RUN(
        sql, "SELECT first_at FROM periods WHERE run = ? AND level = ? AND first_at > ? ORDER BY first_at LIMIT 1",
        INT(run->id), INT(level), INT(victim->first_at));
    const uint64_t end_at = MIN(round_down(victim->first_at, level) + level_ms[level], next_at ?: LATEST_MS);
    int64_t until_at = 0;
    for (int tries = 0; until_at == 0 && tries < 2; tries++) {
        if (tries > 0)
            add_up(sql, run, level, victim->first_at, end_at);
        until_at = SQL_RUN(sql,
                           "SELECT last_at + 1 FROM periods WHERE run = ?1 AND level = ?2 AND first_at <= ?3 AND "
                           "last_at >= ?3 ORDER BY first_at DESC LIMIT 1",
                           INT(run->id), INT(level), INT(victim->first_at));
    }
    if (until_at == 0)
        sql_fail(sql, -EBADMSG, "a period cannot be added up");
    for (enum level finer = LEVEL_FINEST; finer < level; finer++)
        SQL_RUN(sql, "DELETE FROM periods WHERE run = ? AND level = ? AND first_at >= ? AND first_at < ?", INT(run->id),
                INT(finer), INT(victim->first_at), INT(until_at));
}

void upkeep_make_room(struct sql *sql, uint64_t most_bytes, struct present now) {
    const int64_t most_pages = (int64_t)most_bytes / MAX(SQL_RUN(sql, "PRAGMA page_size"), 1);
    while (SQL_RUN(sql, "PRAGMA page_count") - SQL_RUN(sql, "PRAGMA freelist_count") > most_pages) {
        AUTO_FREE struct aged_run *list = NULL;
        const size_t count = list_runs(sql, now, &list);
        const struct victim victim = choose_victim(sql, list, count);
        if (!victim.run)
            sql_fail(sql, -EIO, "MaxArchiveBytes= is too small for even one interval; raise it");
        else if (victim.level < LEVEL_DAY)
            coarsen(sql, &victim);
        else
            cut_run(sql, victim.run, (int64_t)victim.end_ms);
    }
    /* Free pages within the bound stay, as the next minutes will want them. */
    while (SQL_RUN(sql, "PRAGMA page_count") > most_pages)
        SQL_RUN(sql, "PRAGMA incremental_vacuum(4)");
}
