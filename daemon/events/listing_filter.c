#include "events/listing_filter.h"

#include <fnmatch.h>

/* A longer pattern matches nothing, which bounds the cost of a glob. */
enum {
    LONGEST_PATTERN = 255
};

#define LIBPFM_WORD "pfm"

/* Each kind, and what perf list calls it too. */
static const struct {
    char kind[12], other_word[8];
} kinds[] = {
    {"hardware", "hw"},
    {"software", "sw"},
    {"cache", "hwcache"},
    {"pmu"},
    {"vendor", LIBPFM_WORD},
    {"tracepoint"},
    {"raw"},
    {"breakpoint"},
};

const char *listing_pattern(const struct listing_options *options, size_t index) {
    if (options->pattern && index-- == 0)
        return options->pattern;
    return index < options->more_patterns.count ? options->more_patterns.items[index] : NULL;
}

static bool is_too_long(const char *pattern) {
    return strnlen(pattern, LONGEST_PATTERN + 1) > LONGEST_PATTERN;
}

bool listing_matches(const char *pattern, const char *name) {
    if (is_too_long(pattern))
        return false;
    return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0 : strcasestr(name, pattern) != NULL;
}

const char *listing_kind_of(const char *pattern) {
    for (size_t i = 0; *pattern && i < ARRAY_SIZE(kinds); i++)
        if (strcasecmp(pattern, kinds[i].kind) == 0 || strcasecmp(pattern, kinds[i].other_word) == 0)
            return kinds[i].kind;
    return NULL;
}

bool listing_wants_metrics(const char *pattern) {
    return strcasecmp(pattern, "metric") == 0 || strcasecmp(pattern, "metrics") == 0 ||
           strcasecmp(pattern, "metricgroup") == 0 || strcasecmp(pattern, "metricgroups") == 0;
}

/* NAME is NULL for any name. */
static bool pattern_wants(const char *pattern, const char *kind, const char *name, const char *topic) {
    const char *wanted = listing_kind_of(pattern);
    if (wanted)
        return streq(wanted, kind);
    return !listing_wants_metrics(pattern) &&
           (!name || listing_matches(pattern, name) || (topic && listing_matches(pattern, topic)));
}

bool listing_wants_event(const struct listing_options *options, const char *kind, const char *name, const char *topic) {
    size_t i = 0;
    for (const char *pattern; (pattern = listing_pattern(options, i)); i++)
        if (pattern_wants(pattern, kind, name, topic))
            return true;
    return i == 0;
}

bool listing_wants_kind(const struct listing_options *options, const char *kind) {
    return listing_wants_event(options, kind, NULL, NULL);
}

bool listing_wants_libpfm(const struct listing_options *options) {
    for (size_t i = 0; listing_pattern(options, i); i++)
        if (strcasecmp(listing_pattern(options, i), LIBPFM_WORD) == 0)
            return true;
    return false;
}

bool listing_wants_pmu(const struct listing_options *options, const char *name) {
    return !options->pmu ||
           (!is_too_long(options->pmu) && pmu_matches(&(struct pmu){.name = (char *)name}, options->pmu));
}
