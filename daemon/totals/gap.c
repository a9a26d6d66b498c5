#include "totals/gap.h"

#include "common/number.h"
#include "common/text.h"

/* Every reading copies them. This is room for about a thousand names. */
enum {
    MOST_BYTES = 48 << 10
};

void gaps_append(struct buffer *gaps, const char *name, const struct gap *pattern) {
    const size_t room = sizeof(*pattern) + strlen(name) + 8;
    struct gap *gap = memset(buffer_reserve(gaps, room), 0, room);
    *gap = *pattern;
    memcpy(gap->name, name, strlen(name) + 1);
    gaps->length += gap_size(gap);
}

/* The older half becomes one gap for each cause. */
static void merge_oldest(struct buffer *gaps) {
    struct buffer merged = {0};
    size_t taken = 0;
    for (const struct gap *old; taken < MOST_BYTES / 2 && (old = gap_at(gaps, taken)); taken += gap_size(old)) {
        struct gap *same = NULL;
        GAP_FOREACH(gap, &merged)
            same = gap->cause == old->cause ? gap : same;
        if (same) {
            same->from_ns = MIN(same->from_ns, old->from_ns);
            same->until_ns = MAX(same->until_ns, old->until_ns);
        } else {
            gaps_append(&merged, "/", &(struct gap){old->from_ns, old->until_ns, old->cause, .below = true});
        }
    }
    const struct gap *newer = gap_at(gaps, taken);
    if (newer)
        buffer_add(&merged, newer, gaps->length - taken);
    buffer_done(gaps);
    *gaps = merged;
}

static bool lengthen(struct buffer *gaps, const char *name, const struct gap *pattern) {
    GAP_FOREACH(gap, gaps)
        if (gap->until_ns >= pattern->from_ns && gap->cause == pattern->cause && gap->below == pattern->below &&
            streq(gap->name, name)) {
            gap->from_ns = MIN(gap->from_ns, pattern->from_ns);
            gap->until_ns = MAX(gap->until_ns, pattern->until_ns);
            return true;
        }
    return false;
}

void gaps_add(struct buffer *gaps, const char *name, const struct gap *pattern) {
    /* Each forgotten cgroup keeps a gap of its own: the archive tells by its end whether it has that cgroup's counts.
     */
    const bool may_join = pattern->cause != CAUSE_FORGOTTEN || pattern->below;
    if (may_join && lengthen(gaps, name, pattern))
        return;
    if (gaps->length >= MOST_BYTES)
        merge_oldest(gaps);
    gaps_append(gaps, name, pattern);
}

void gaps_end(struct buffer *gaps, uint64_t now) {
    GAP_FOREACH(gap, gaps)
        gap->until_ns = MIN(gap->until_ns, now);
}

uint64_t gap_overlap(const struct gap *gap, uint64_t from_ns, uint64_t until_ns) {
    if (gap->until_ns <= from_ns || gap->from_ns > until_ns || (gap->from_ns == until_ns && gap->until_ns > until_ns))
        return 0;
    return MAX(minus(MIN(gap->until_ns, until_ns), MAX(gap->from_ns, from_ns)), 1);
}
