/* What a listing is to show. An event or a metric is wanted if any of the patterns wants it, and all are without one.
 */
#pragma once

#include "host/hardware/pmu.h"
#include "plan/plan.h"

/* Each pattern is matched against thousands of names under the catalog's lock, at a cost that grows with its length. */
enum {
    LISTING_MOST_PATTERNS = 64,
    LISTING_MOST_PATTERN_BYTES = 2048
};

struct listing_options {
    const char *pattern;          /* a glob, a part of a name or of a topic, or a kind; or NULL */
    struct strings more_patterns; /* borrowed */
    const char *pmu;              /* unless NULL, only what counts on the PMUs that this names, as in an event */
    bool all;                     /* also what does not open, with the reason */
    bool tracepoints;
    bool long_descriptions;
    /* Why the first event of PLAN does not count here, for the caller to free, or NULL if it does. Called without the
     * catalog's lock, never for a tracepoint, and once for a whole PMU's vendor events. */
    char *(*try_open)(void *userdata, const struct plan *plan);
    void *userdata;
};

/* Whether some event of KIND may be wanted, and whether this one is. TOPIC may be NULL. */
bool listing_wants_kind(const struct listing_options *options, const char *kind);
bool listing_wants_event(const struct listing_options *options, const char *kind, const char *name, const char *topic);
/* Whether a pattern asks for libpfm4's names, which the tables otherwise hide. */
bool listing_wants_libpfm(const struct listing_options *options);
bool listing_wants_pmu(const struct listing_options *options, const char *name);

/* The patterns one by one, and then NULL. */
const char *listing_pattern(const struct listing_options *options, size_t index);
/* Whether PATTERN, a glob or a part of a name, matches NAME in any letter case. */
bool listing_matches(const char *pattern, const char *name);
/* The kind of event that PATTERN names, or NULL if it is about names. */
const char *listing_kind_of(const char *pattern);
/* Whether PATTERN asks for the metrics and nothing else. */
bool listing_wants_metrics(const char *pattern);
