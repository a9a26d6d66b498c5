/* The Mann-Whitney U test: whether one sample tends to lie above or below another. It assumes no distribution. */
#pragma once

#include <stddef.h>

/* The test is exact while the smaller sample's size times the size of both is no more than this. */
enum {
    MANN_WHITNEY_EXACT_LIMIT = 800
};

/* The two-sided p-value: twice the smaller tail, and at most 1. Neither sample is empty, or holds a NAN. */
double mann_whitney_p(const double *a, size_t n_a, const double *b, size_t n_b);

/* The lowest exact p-value that samples of these sizes can have. */
double mann_whitney_lowest_p(size_t n_a, size_t n_b);
