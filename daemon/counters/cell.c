#include "counters/cell.h"

#include <linux/perf_event.h>

#include "common/number.h"
#include "host/cpuset.h"

/* Multiplexing turns every few milliseconds. A group that has waited this long is not taking turns. */
#define STARVED_NS NS_PER_S

_Static_assert(sizeof(struct count) == 80 && sizeof(struct cell) == 80, "a new layout needs a new format version");

struct cell *cells_append(struct buffer *cells, const struct cell *shape) {
    const struct cell head = {.group = shape->group,
                              .first = shape->first,
                              .n_counts = shape->n_counts,
                              .cpu = shape->cpu,
                              .place = shape->place};
    const size_t offset = cells->length;
    buffer_reserve(cells, cell_size(&head));
    cells->length += cell_size(&head);

    struct cell *cell = (struct cell *)(void *)(cells->data + offset);
    *cell = head;
    for (size_t i = 0; i < head.n_counts; i++)
        cell->counts[i] = (struct count){.fd = -1};
    return cell;
}

static bool same_shape(const struct cell *a, const struct cell *b) {
    return a->group == b->group && a->cpu == b->cpu && a->first == b->first && a->n_counts == b->n_counts;
}

/* Twins nearly always stand in the same order, so the search starts after the last one found. */
static struct cell *find_twin(struct buffer *cells, const struct cell *cell, size_t hint) {
    struct cell *guess = cell_at(cells, hint);
    if (guess && same_shape(guess, cell))
        return guess;
    CELL_FOREACH(other, cells)
        if (same_shape(other, cell))
            return other;
    return cells_append(cells, cell);
}

void cells_fold(struct buffer *into, const struct buffer *from) {
    size_t hint = 0;
    CELL_FOREACH(cell, from) {
        if (cell->state == CELL_SPLIT)
            continue;
        struct cell *twin = find_twin(into, cell, hint);
        hint = cell_offset(into, twin) + cell_size(twin);
        twin->hole_ns = MAX(twin->hole_ns, cell->hole_ns);
        for (size_t i = 0; i < cell->n_counts; i++) {
            struct count *sum = &twin->counts[i];
            tally_add(&sum->tally, &cell->counts[i].tally);
            sum->ever_open |= cell->counts[i].ever_open;
            sum->cause = cell->counts[i].cause;
            sum->hole = cell->counts[i].hole ? cell->counts[i].hole : sum->hole;
        }
    }
}

void cells_zero(struct buffer *cells) {
    CELL_FOREACH(cell, cells) {
        cell->waited_ns = 0;
        for (size_t i = 0; i < cell->n_counts; i++)
            cell->counts[i].tally = (struct tally){0};
    }
}

static bool cell_is_sound(const struct cell *cell, const struct plan *plan) {
    if (cell->group != WITNESS && cell->group >= plan->n_groups)
        return false;
    const size_t n_members = cell->group == WITNESS ? 1 : plan->groups[cell->group].n_members;
    if (cell->n_counts == 0 || cell->first >= n_members || cell->n_counts > n_members - cell->first)
        return false;
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].cause >= CAUSE_END || cell->counts[i].hole >= CAUSE_END)
            return false;
    const bool has_counters = cell->state == CELL_OPEN || cell->state == CELL_DEAD;
    return cell->cpu >= 0 && cell->cpu < CPUSET_MAX && cell->state <= CELL_SPLIT && cell->trouble < CAUSE_END &&
           has_counters == (cell_leader(cell) >= 0);
}

bool cells_are_sound(const struct buffer *cells, const struct plan *plan) {
    CELL_FOREACH(cell, cells) {
        const size_t left = cells->length - cell_offset(cells, cell);
        if (left < sizeof(*cell) || cell->n_counts > left / sizeof(struct count) || left < cell_size(cell) ||
            !cell_is_sound(cell, plan))
            return false;
    }
    return true;
}

const struct plan_member *cell_member(const struct cell *cell, const struct plan *plan, size_t index) {
    static const struct plan_member witness = {.event = SIZE_MAX,
                                               .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
    return cell->group == WITNESS ? &witness : &plan->groups[cell->group].members[cell->first + index];
}

int cell_leader(const struct cell *cell) {
    for (size_t i = 0; i < cell->n_counts; i++)
        if (cell->counts[i].fd >= 0)
            return cell->counts[i].fd;
    return -1;
}

size_t cell_count_open(const struct cell *cell) {
    size_t n = 0;
    for (size_t i = 0; i < cell->n_counts; i++)
        n += cell->counts[i].fd >= 0;
    return n;
}

static void count_miss(struct count *count, enum cause cause, uint64_t length) {
    count->tally.missing_ns += length;
    count->hole = (uint8_t)(count->cause ? count->cause : cause);
}

void cell_miss(struct cell *cell, enum cause cause, uint64_t length, uint64_t now) {
    if (length == 0)
        return;
    for (size_t i = 0; i < cell->n_counts; i++)
        count_miss(&cell->counts[i], cause, length);
    cell->hole_ns = now;
}

void cell_miss_until(struct cell *cell, enum cause cause, uint64_t now) {
    if (now > cell->seen_ns)
        cell_miss(cell, cause, now - cell->seen_ns, now);
    cell->seen_ns = MAX(now, cell->seen_ns);
}

/* Stops at 2^63, which ends the epoch, so that nothing wraps before that is seen. */
static uint64_t add_bounded(uint64_t total, unsigned __int128 more) {
    return total + more > INT64_MAX ? (uint64_t)INT64_MAX + 1 : (uint64_t)(total + more);
}

/* How one interval is booked. */
struct booking {
    uint64_t running_ns, covered_ns;
    double per_ns; /* 1 over the running time */
};

static void count_advance(struct count *count, uint64_t value, const struct booking *booking) {
    /* The kernel's value can step back: top-down's are rounded shares. The baseline then waits for it. */
    const uint64_t raw = minus(value, count->last);
    count->last += raw;

    unsigned __int128 scaled = raw;
    if (booking->running_ns > 0)
        count->rate = (double)raw * booking->per_ns;
    if (booking->covered_ns > booking->running_ns && booking->running_ns > 0)
        scaled = scaled * booking->covered_ns / booking->running_ns;
    else if (booking->running_ns == 0 && count->rate > 0)
        scaled += (uint64_t)MIN(count->rate * (double)booking->covered_ns + 0.5, 0x1p63);
    count->tally.value = add_bounded(count->tally.value, scaled);
    count->tally.raw = add_bounded(count->tally.raw, raw);
}

void cell_advance(struct cell *cell, const struct plan *plan, const struct interval *interval, enum cause starved,
                  uint64_t now) {
    /* Reads can be closer together than the PMU's turns, and the total must not depend on how often clients ask. So an
     * interval without a turn is estimated at the latest rate, or, before the first turn, is carried until then. */
    const bool ran = interval->running_ns > 0;
    cell->waited_ns += interval->enabled_ns;
    const bool starves = !ran && cell->waited_ns >= STARVED_NS;
    const uint64_t unbooked = cell->carries ? cell->waited_ns : interval->enabled_ns;
    cell->carries = cell->carries && !ran && !starves;
    const uint64_t covered = cell->carries || starves ? 0 : MAX(unbooked, interval->running_ns);
    if (starves && unbooked > 0) {
        cell->trouble = (uint8_t)starved;
        cell_miss(cell, starved, unbooked, now);
    } else if (ran) {
        cell->trouble = cell->trouble == starved ? CAUSE_NONE : cell->trouble;
        cell->waited_ns = 0;
    }

    const struct booking booking = {interval->running_ns, covered, ran ? 1 / (double)interval->running_ns : 0};
    const struct plan_member *members = cell->group == WITNESS ? NULL : cell_member(cell, plan, 0);
    const uint64_t enabled = interval->enabled_ns, *value = interval->values;
    for (size_t i = 0; i < cell->n_counts; i++) {
        struct count *count = &cell->counts[i];
        if (count->fd < 0) {
            count_miss(count, count->cause, covered);
            continue;
        }

        struct tally *tally = &count->tally;
        if (members && plan->events[members[i].event].gauge)
            tally->value = tally->raw = *value;
        else
            count_advance(count, *value, &booking);
        tally->enabled_ns += enabled;
        tally->running_ns += booking.running_ns;
        tally->covered_ns += covered;
        value++;
    }
}
