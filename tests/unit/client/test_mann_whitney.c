/* The expected values are from the published table of U's critical values, and from SciPy 1.10. */
#include <math.h>

#include "client/cli/compare/mann_whitney.h"
#include "tests/unit/support/unit.h"

#define SAMPLE(...) (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double)

enum {
    LARGEST = 1000
};

static void assert_p(const double *a, size_t n_a, const double *b, size_t n_b, double expected) {
    const double p = mann_whitney_p(a, n_a, b, n_b), swapped = mann_whitney_p(b, n_b, a, n_a);
    if (!(fabs(p - expected) <= expected * 1e-9 && fabs(swapped - expected) <= expected * 1e-9))
        fail_msg("for %zu and %zu values, p is %.17g and %.17g, not %.17g", n_a, n_b, p, swapped, expected);
}

/* Of samples without ties, in which U pairs have the first's value above the second's. */
static double p_of_u(size_t n_a, size_t n_b, size_t u) {
    double a[LARGEST], b[LARGEST];
    for (size_t i = 0; i < n_b; i++)
        b[i] = (double)i + 1;
    for (size_t i = 0; i < n_a; i++) {
        const size_t above = MIN(u, n_b);
        a[i] = (double)above + ((double)i + 1) / LARGEST;
        u -= above;
    }
    return mann_whitney_p(a, n_a, b, n_b);
}

TEST(the_critical_values_at_five_percent_are_those_of_the_table) {
    static const struct {
        size_t n_a, n_b, u;
    } table[] = {{2, 8, 0},  {3, 5, 0},   {4, 4, 0},    {5, 5, 2},    {6, 6, 5},
                 {8, 8, 13}, {5, 20, 20}, {10, 10, 23}, {15, 15, 64}, {20, 20, 127}};
    for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
        assert_true(p_of_u(table[i].n_a, table[i].n_b, table[i].u) <= 0.05);
        assert_true(p_of_u(table[i].n_a, table[i].n_b, table[i].u + 1) > 0.05);
    }
}

/* mannwhitneyu(a, b, method="exact") */
TEST(small_samples_get_the_exact_value) {
    assert_p(SAMPLE(19, 22, 16, 29, 24), SAMPLE(20, 11, 17, 12), 0.1111111111111111);

    double a[20], b[20];
    for (size_t i = 0; i < ARRAY_SIZE(a); i++) {
        a[i] = 2 * (double)i;
        b[i] = a[i] + 9;
    }
    assert_p(a, ARRAY_SIZE(a), b, ARRAY_SIZE(b), 0.030411256038764864);
}

/* permutation_test() of U, over every permutation */
TEST(ties_are_exact_too) {
    assert_p(SAMPLE(1, 1, 2, 2, 3), SAMPLE(2, 3, 3, 4, 4, 4), 0.04329004329004329);
    assert_p(SAMPLE(5, 5, 5, 5, 5, 6), SAMPLE(5, 6, 6, 6, 7), 0.10822510822510822);
    assert_p(SAMPLE(7, 7, 7, 8), SAMPLE(7, 8, 8, 8, 8, 8, 9, 9, 9, 12), 0.04995004995004995);
    assert_p(SAMPLE(10, 10, 10, 10, 10, 10, 10, 10), SAMPLE(10, 10, 10, 10, 11, 11, 11, 11), 0.07692307692307693);
}

/* mannwhitneyu(a, b, method="asymptotic") */
TEST(large_samples_get_the_corrected_normal_value) {
    static const struct {
        size_t n_a, n_b, shift;
        double p;
    } cases[] = {
        {21, 20, 2, 0.92684063266481},        {30, 30, 1, 0.37600175729937824},
        {40, 50, 3, 0.036487735856544794},    {40, 50, 4, 0.00042425445261287485},
        {100, 100, 4, 9.227749671044175e-06}, {200, 300, 21, 1.6622697439475808e-80},
    };
    double a[LARGEST], b[LARGEST];
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t j = 0; j < LARGEST; j++) {
            a[j] = (double)(j % 11);
            b[j] = (double)(j % 7 + cases[i].shift);
        }
        assert_p(a, cases[i].n_a, b, cases[i].n_b, cases[i].p);
    }
}

TEST(constant_samples_are_alike_or_as_far_apart_as_can_be) {
    static const double zeros[LARGEST];
    double ones[LARGEST];
    for (size_t i = 0; i < LARGEST; i++)
        ones[i] = 1;
    assert_p(zeros, 10, zeros, 10, 1);
    assert_p(zeros, LARGEST, zeros, LARGEST, 1);
    assert_p(zeros, 1, ones, 1, 1);
    assert_p(zeros, 10, ones, 10, 2.0 / 184756);
    assert_p(zeros, LARGEST, ones, LARGEST, 0);
}

TEST(the_lowest_value_is_that_of_samples_that_do_not_overlap) {
    for (size_t n_a = 1; n_a <= 10; n_a++)
        for (size_t n_b = 1; n_b <= 10; n_b++)
            assert_true(fabs(mann_whitney_lowest_p(n_a, n_b) / p_of_u(n_a, n_b, 0) - 1) < 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_critical_values_at_five_percent_are_those_of_the_table),
        cmocka_unit_test(small_samples_get_the_exact_value),
        cmocka_unit_test(ties_are_exact_too),
        cmocka_unit_test(large_samples_get_the_corrected_normal_value),
        cmocka_unit_test(constant_samples_are_alike_or_as_far_apart_as_can_be),
        cmocka_unit_test(the_lowest_value_is_that_of_samples_that_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
