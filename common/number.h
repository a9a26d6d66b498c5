/* Numbers and durations as people write them. The whole text must be the number: else -EINVAL, or -ERANGE. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Decimal, or hexadecimal after 0x. A leading zero does not mean octal. */
int parse_uint(const char *text, uint64_t *ret);
/* yes, true, on, 1 and their opposites, in any case. */
int parse_bool(const char *text, bool *ret);
/* "100ms", "1.5s", "1h 30min". A bare number counts in BARE_UNIT_NS; with 0 there, only "0" may be bare. */
int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ret_ns);
/* Whether it has the unit M, which parse_duration() takes for minutes, and systemd for months. */
bool duration_is_ambiguous(const char *text);
#define AMBIGUOUS_UNIT "M may mean minutes or months; write min or month"

struct duration_text {
    char text[32];
};

/* Exact, in the largest unit that divides it, so that parse_duration() reads it back. */
struct duration_text format_duration(uint64_t ns);

uint64_t clock_ns(clockid_t clock);

/* For qsort() and its kin, on numbers or on structs that start with one. */
static inline int compare_uint64(const void *a, const void *b) {
    const uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* A - B, or 0 if that would be negative. */
static inline uint64_t minus(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}
