/*
 * The statistic is the smaller sample's sum of ranks, which differs from U by a constant. Equal values share the mean
 * of their ranks, and ranks are doubled here so that those means are whole. Counts tie often, so the exact distribution
 * is worked out for the ranks as they are, and the normal one has its variance corrected.
 *
 * Nothing here may call libm: see client/meson.build.
 */
#include "client/cli/compare/mann_whitney.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

#include "common/memory.h"

/* In standard deviations: where the series gives way to the continued fraction, and where the tail underflows. */
#define FAR 3.0
#define VANISHING 37.0

enum {
    FRACTION_DEPTH = 100
};

struct observation {
    double value;
    bool of_smaller;
    size_t rank;
};

struct ranking {
    struct observation *items;
    size_t count, n_smaller;
    size_t rank_sum;
    /* The sum of t^3 - t over the groups of t equal values. */
    double ties;
};

static int compare_observations(const void *a, const void *b) {
    const struct observation *first = a, *second = b;
    return (first->value > second->value) - (first->value < second->value);
}

static void assign_ranks(struct ranking *ranking) {
    struct observation *items = ranking->items;
    qsort(items, ranking->count, sizeof(*items), compare_observations);
    for (size_t start = 0, end = 0; start < ranking->count; start = end) {
        while (++end < ranking->count && items[end].value == items[start].value)
            continue;
        for (size_t i = start; i < end; i++) {
            items[i].rank = start + 1 + end;
            ranking->rank_sum += items[i].of_smaller ? items[i].rank : 0;
        }
        const double tied = (double)(end - start);
        ranking->ties += tied * tied * tied - tied;
    }
}

/* Row K of the table has, for each sum, the number of ways to reach it with K of the ranks seen so far. */
static double exact_p(const struct ranking *ranking) {
    const size_t n = ranking->n_smaller, width = 2 * n * ranking->count + 1;
    AUTO_FREE double *ways = xcalloc((n + 1) * width, sizeof(*ways));
    ways[0] = 1;
    for (size_t i = 0; i < ranking->count; i++) {
        const size_t rank = ranking->items[i].rank;
        for (size_t k = MIN(n, i + 1); k > 0; k--)
            for (size_t sum = rank; sum <= k * rank; sum++)
                ways[k * width + sum] += ways[(k - 1) * width + sum - rank];
    }

    const double *row = ways + n * width;
    double below = 0, above = 0;
    for (size_t sum = 0; sum < width; sum++) {
        below += sum <= ranking->rank_sum ? row[sum] : 0;
        above += sum >= ranking->rank_sum ? row[sum] : 0;
    }
    return 2 * MIN(below, above) / (below + above - row[ranking->rank_sum]);
}

/* The sum of FIRST, and of each term times FACTOR over DIVISOR, DIVISOR + STEP and so on. None of them is negative. */
static double sum_series(double first, double factor, unsigned divisor, unsigned step) {
    double sum = 0, term = first;
    for (; term > sum * DBL_EPSILON; divisor += step) {
        sum += term;
        term *= factor / divisor;
    }
    return sum;
}

/* The chance that a standard normal variable is above Z, which is not negative. */
static double normal_tail(double z) {
    if (z > VANISHING)
        return 0;
    const double density = M_2_SQRTPI * M_SQRT1_2 / 2 / sum_series(1, z * z / 2, 1, 1);
    if (z < FAR)
        return 0.5 - density * sum_series(z, z * z, 3, 2);

    /* That difference would lose all its digits out here. This is Laplace's fraction for Mills' ratio. */
    double fraction = z;
    for (unsigned k = FRACTION_DEPTH; k > 0; k--)
        fraction = z + k / fraction;
    return density / fraction;
}

static double approximate_p(const struct ranking *ranking) {
    const double total = (double)ranking->count, n = (double)ranking->n_smaller;
    const double variance = n * (total - n) / 12 * (total + 1 - ranking->ties / (total * (total - 1)));
    /* The half is the correction for continuity. */
    const double distance = fabs((double)ranking->rank_sum - n * (total + 1)) / 2 - 0.5;
    return distance > 0 && variance > 0 ? 2 * normal_tail(distance / __builtin_sqrt(variance)) : 1;
}

double mann_whitney_p(const double *a, size_t n_a, const double *b, size_t n_b) {
    AUTO_FREE struct observation *items = xcalloc(n_a + n_b, sizeof(*items));
    for (size_t i = 0; i < n_a; i++)
        items[i] = (struct observation){a[i], n_a <= n_b};
    for (size_t i = 0; i < n_b; i++)
        items[n_a + i] = (struct observation){b[i], n_a > n_b};

    struct ranking ranking = {items, n_a + n_b, MIN(n_a, n_b)};
    assign_ranks(&ranking);
    const bool exact = ranking.n_smaller * ranking.count <= MANN_WHITNEY_EXACT_LIMIT;
    const double p = exact ? exact_p(&ranking) : approximate_p(&ranking);
    return MIN(p, 1);
}

double mann_whitney_lowest_p(size_t n_a, size_t n_b) {
    double splits = 1;
    for (size_t k = 1; k <= MIN(n_a, n_b); k++)
        splits = splits * (double)(MAX(n_a, n_b) + k) / (double)k;
    return 2 / splits;
}
