#include "policy/config/config.h"

#include "common/number.h"

/* There is one counter for top-down, and while the set holds it, no task can have it. */
#define TOPDOWN_SHARE_PERCENT 10

static const struct builtin {
    const char *name;
    const char *events; /* NULL if they depend on the machine */
    const char *access;
    bool enabled;
    const char *cgroups;
} builtins[] = {
    {"system", "{cpu-clock,context-switches,cpu-migrations,page-faults,major-faults}", "everyone", true},
    {"cpu", "{cycles,instructions}", "everyone", true},
    {"topdown", NULL, "everyone", true},
    {"energy", NULL, "trusted", true},
    {"memory", NULL, "trusted", true},
    {"branches", "{branches,branch-misses}", "trusted", false},
    {"cache", "{cache-references,cache-misses}", "trusted", false},
    {"services", "{cpu-clock,page-faults},{cycles,instructions,cache-misses}", "trusted", false,
     "system.slice/**/*.service system.slice/*.scope machine.slice/* docker/* lxc.payload.* "
     "kubepods.slice/**/*.scope kubepods/**/pod*/*"},
};

#define JOBS_CGROUPS                                                                                                   \
    "**/*.service **/*.scope user.slice/user-*.slice machine.slice/* docker/* lxc.payload.* kubepods/**/pod*/* "       \
    "system.slice/*slurmstepd.scope/job_*"

const char *const method_names[METHOD_END] = {"kernel", "bpf"};
const char *const admission_names[ADMISSION_END] = {"nobody", "trusted", "everyone"};

struct config *config_new(void) {
    struct config *config = xcalloc(1, sizeof(*config));
    config->trusted_group = xstrdup(STANDARD_TRUSTED_GROUP);
    config->public_interval_ns = 100 * NS_PER_MS;
    config->everyone_measures = true;
    config->default_sets = true;
    limits_init(config->limits);

    for (const struct builtin *builtin = builtins; builtin < builtins + ARRAY_SIZE(builtins); builtin++) {
        struct set_config *set = config_set(config, builtin->name);
        set->builtin = true;
        set->enabled = builtin->enabled;
        set->from_machine = !builtin->events;
        strings_add(&set->access, builtin->access);
        if (builtin->events)
            config_lines_add(&set->events, builtin->events, NULL);
        if (builtin->cgroups)
            strings_add_words(&set->cgroups, builtin->cgroups, " ");
    }
    return config;
}

void config_finish(struct config *config) {
    struct set_config *set = config_set(config, "jobs");
    if (set->events.count + set->metrics.count > 0)
        return;

    set->builtin = true;
    config_lines_add(&set->events, "{cpu-clock,page-faults},context-switches", NULL);
    config_lines_add(&set->events, JOBS_CORE_EVENTS, NULL);
    if (!set->access_given)
        strings_add(&set->access, "trusted");
    if (!set->cgroups_cleared) {
        AUTO(strings_done) struct strings added = set->cgroups;
        set->cgroups = (struct strings){0};
        strings_add_words(&set->cgroups, JOBS_CGROUPS, " ");
        strings_add_all(&set->cgroups, &added);
    }
    set->method = set->method_origin ? set->method : METHOD_BPF;
    set->owner = set->owner_origin ? set->owner : OWNER_DIRECTORY;
    set->public_interval_ns =
        set->public_interval_ns == UNSET ? MAX(NS_PER_S, config->public_interval_ns) : set->public_interval_ns;
}

void config_free(struct config *config) {
    if (!config)
        return;
    for (size_t i = 0; i < config->n_sets; i++) {
        struct set_config *set = &config->sets[i];
        free(set->name);
        free(set->origin);
        free(set->share_origin);
        free(set->method_origin);
        free(set->owner_origin);
        free(set->max_cgroups_origin);
        config_lines_done(&set->events);
        config_lines_done(&set->metrics);
        strings_done(&set->access);
        strings_done(&set->access_origins);
        strings_done(&set->cgroups);
        strings_done(&set->cpus);
    }
    free(config->sets);
    strings_done(&config->warnings);
    free(config->trusted_group);
    free(config->event_tables);
    free(config->trusted_group_origin);
    free(config);
}

struct set_config *config_set(struct config *config, const char *name) {
    for (size_t i = 0; i < config->n_sets; i++)
        if (streq(config->sets[i].name, name))
            return &config->sets[i];

    struct set_config *set = APPEND(config->sets, config->n_sets);
    *set = (struct set_config){.name = xstrdup(name),
                               .enabled = true,
                               .interval_ns = UNSET,
                               .history_ns = UNSET,
                               .public_interval_ns = UNSET,
                               .archive_ns = UNSET,
                               .archive_interval_ns = UNSET,
                               .max_cgroups = UNSET};
    return set;
}

bool config_set_is_enabled(const struct config *config, const struct set_config *set) {
    /* DefaultSets=no keeps the built-ins that have a section in the configuration. */
    const bool wanted = !set->builtin || config->default_sets || set->origin;
    return set->enabled && wanted;
}

bool config_set_is_plain(const struct set_config *set, const char *name) {
    return streq(set->name, name) && set->from_machine && set->events.count + set->metrics.count == 0;
}

bool config_set_may_wait(const struct config *config, const struct set_config *set) {
    return (config_set_is_plain(set, "memory") || config_set_is_plain(set, "topdown")) && config->default_sets &&
           !set->enabled_given;
}

double config_set_share_percent(const struct set_config *set) {
    return set->share_origin ? set->share_percent : config_set_is_plain(set, "topdown") ? TOPDOWN_SHARE_PERCENT : 100;
}

void config_lines_add(struct config_lines *lines, const char *text, const char *origin) {
    *APPEND(lines->items, lines->count) =
        (struct config_line){.text = xstrdup(text), .origin = xstrdup_or_null(origin)};
}

void config_lines_done(struct config_lines *lines) {
    for (size_t i = 0; i < lines->count; i++) {
        free(lines->items[i].text);
        free(lines->items[i].filter);
        free(lines->items[i].origin);
    }
    free(lines->items);
    *lines = (struct config_lines){0};
}
