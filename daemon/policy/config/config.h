/* The configuration as written: perfcountd.conf(5). What its events mean on this machine is setup.h's business. */
#pragma once

#include "common/error.h"
#include "common/limit.h"
#include "common/memory.h"
#include "common/text.h"
#include "host/cgroups/cgroup_owner.h"
#include "host/grants.h"

#define UNSET UINT64_MAX
#define JOBS_CORE_EVENTS "{cycles,instructions}"
#define STANDARD_TRUSTED_GROUP "perfcount"

/* One line of Events= or Metrics=. */
struct config_line {
    char *text;
    char *filter;
    char *origin; /* "file:line", or NULL for a built-in's */
};

struct config_lines {
    struct config_line *items;
    size_t count;
};

enum {
    STANDARD_BPF_CGROUPS = 4096,
    MOST_BPF_CGROUPS = 65536
};

enum method {
    METHOD_KERNEL,
    METHOD_BPF,
    METHOD_END
};

extern const char *const method_names[METHOD_END];

struct set_config {
    char *name;
    char *origin; /* where its section first stands, or NULL for a built-in that nobody amended */
    bool builtin;
    bool from_machine; /* a built-in whose events depend on the machine, and have not been cleared */
    bool enabled;
    bool enabled_given, access_given, cgroups_cleared;
    struct config_lines events, metrics;
    struct strings access, cgroups;
    struct strings access_origins;                        /* of each word, once Access= is given */
    struct strings cpus;                                  /* lists, or "all"; empty for all but the isolated */
    uint64_t interval_ns, history_ns, public_interval_ns; /* UNSET: as the events and the daemon have it */
    uint64_t archive_ns, archive_interval_ns;             /* likewise */
    uint64_t max_cgroups;
    double share_percent;
    char *share_origin; /* NULL unless Share= is given */
    enum method method;
    enum owner_rule owner;
    char *method_origin, *owner_origin, *max_cgroups_origin; /* likewise */
};

enum guests {
    GUESTS_AUTO,
    GUESTS_NO,
    GUESTS_YES
};

extern const char *const admission_names[ADMISSION_END];

struct config {
    char *trusted_group;
    char *trusted_group_origin; /* NULL unless TrustedGroup= is given */
    uint64_t public_interval_ns;
    bool everyone_measures;
    struct grants grants;
    bool default_sets;
    enum guests count_guests;
    char *event_tables; /* NULL for the cache */
    uint64_t limits[LIMIT_END];
    struct set_config *sets;
    size_t n_sets;
    struct strings warnings; /* of lines that may not mean what they say */
};

/* The defaults, with the built-in sets. */
struct config *config_new(void);
/* Adds the built-in set `jobs`, once all files have been read. A set of that name with events of its own stays as it
 * is. */
void config_finish(struct config *config);
void config_free(struct config *config);
DEFINE_FREEP(struct config, config_free)

/* The set of this name, made if there is none. The pointer holds until the next is made. */
struct set_config *config_set(struct config *config, const char *name);
bool config_set_is_enabled(const struct config *config, const struct set_config *set);
/* Whether it is the built-in set NAME with the events that it comes with, and no others. */
bool config_set_is_plain(const struct set_config *set, const char *name);
/* Whether it is the built-in set `memory` or `topdown`, and is on only because it is by default. */
bool config_set_may_wait(const struct config *config, const struct set_config *set);
static inline bool config_set_is_jobs(const struct set_config *set) {
    return set->builtin && streq(set->name, "jobs");
}

/* Share=, or its default. */
double config_set_share_percent(const struct set_config *set);

void config_lines_add(struct config_lines *lines, const char *text, const char *origin);
void config_lines_done(struct config_lines *lines);
