#include "policy/config/config_keys.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/number.h"
#include "host/cgroups/cgroup.h"
#include "host/cpuset.h"
#include "policy/config/config_list.h"

#define DAY_NS (86400 * NS_PER_S)

struct assignment {
    struct config *config;
    struct set_config *set;
    const char *key, *value, *origin;
    struct error *error;
};

static int bad_value(const struct assignment *a, const char *wanted) {
    return error_set(a->error, -EINVAL, "%s= takes %s, not '%s'", a->key, wanted, a->value);
}

static int assign_bool(const struct assignment *a, bool *ret) {
    return parse_bool(a->value, ret) < 0 ? bad_value(a, "yes or no") : 0;
}

/* As in systemd, a bare number is seconds. */
static int assign_duration(const struct assignment *a, uint64_t least, uint64_t most, uint64_t *ret) {
    uint64_t ns;
    if (parse_duration(a->value, NS_PER_S, &ns) == 0 && ns >= least && ns <= most) {
        *ret = ns;
        return 0;
    }
    AUTO_FREE char *wanted = xasprintf("a duration from %s to %s, such as 500ms, 10s or 1h",
                                       format_duration(least).text, format_duration(most).text);
    return bad_value(a, wanted);
}

static int assign_limit(const struct assignment *a, const struct limit_info *info, uint64_t *ret) {
    if (*a->value == '\0') {
        *ret = info->standard;
        return 0;
    }
    if (info->unit == UNIT_NS)
        return assign_duration(a, info->least, info->most, ret);

    static const char suffixes[] = "KMG";
    AUTO_FREE char *digits = xstrdup(a->value);
    char *last = digits + strlen(digits) - 1;
    const char *suffix = info->unit == UNIT_BYTES ? strchr(suffixes, toupper((unsigned char)*last)) : NULL;
    const unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    if (suffix)
        *last = '\0';

    uint64_t number;
    if (parse_uint(text_trim(digits), &number) == 0 && number <= info->most >> shift &&
        number << shift >= info->least) {
        *ret = number << shift;
        return 0;
    }
    AUTO_FREE char *wanted = xasprintf("a number from %" PRIu64 " to %" PRIu64 "%s", info->least, info->most,
                                       info->unit == UNIT_BYTES ? ", or a whole number of K, M or G" : "");
    return bad_value(a, wanted);
}

static int assign_trusted_group(const struct assignment *a) {
    if (strpbrk(a->value, " \t,"))
        return bad_value(a, "one group");
    free(a->config->trusted_group_origin);
    a->config->trusted_group_origin = xstrdup(a->origin);
    free(a->config->trusted_group);
    a->config->trusted_group = xstrdup(a->value + (*a->value == '@'));
    return 0;
}

static int assign_public_interval(const struct assignment *a) {
    if (a->set && *a->value == '\0') {
        a->set->public_interval_ns = UNSET;
        return 0;
    }
    return assign_duration(a, 0, DAY_NS, a->set ? &a->set->public_interval_ns : &a->config->public_interval_ns);
}

static int assign_measure(const struct assignment *a) {
    a->config->everyone_measures = strcasecmp(a->value, "everyone") == 0;
    return a->config->everyone_measures || strcasecmp(a->value, "trusted") == 0 ? 0
                                                                                : bad_value(a, "everyone or trusted");
}

static int assign_default_sets(const struct assignment *a) {
    return assign_bool(a, &a->config->default_sets);
}

static int assign_count_guests(const struct assignment *a) {
    bool counts;
    if (*a->value == '\0' || strcasecmp(a->value, "auto") == 0)
        a->config->count_guests = GUESTS_AUTO;
    else if (parse_bool(a->value, &counts) == 0)
        a->config->count_guests = counts ? GUESTS_YES : GUESTS_NO;
    else
        return bad_value(a, "yes, no or auto");
    return 0;
}

static int assign_event_tables(const struct assignment *a) {
    if ((*a->value && *a->value != '/') || strstr(a->value, " #") || strstr(a->value, " ;"))
        return bad_value(a, "the absolute path of a pmu-events folder, or of a file from 'perf list --json --details'");
    free(a->config->event_tables);
    a->config->event_tables = *a->value ? xstrdup(a->value) : NULL;
    return 0;
}

static int split_list(const struct assignment *a, enum list_kind kind, struct config_list *list) {
    const char *fault = config_list_split(list, a->value, kind);
    return fault ? error_set(a->error, -EINVAL, "%s= takes a list, not '%s'; %s", a->key, a->value, fault) : 0;
}

static int assign_events(const struct assignment *a) {
    if (*a->value == '\0') {
        config_lines_done(&a->set->events);
        a->set->from_machine = false;
        return 0;
    }

    AUTO(config_list_done) struct config_list list = {0};
    const int r = split_list(a, LIST_OF_EVENTS, &list);
    if (r == 0 && list.items.count == 0)
        return bad_value(a, "a list of events");
    /* What stands before a mistake is kept, so that neither the set nor its Filter= is blamed as well. */
    AUTO_FREE char *text = strings_join(&list.items, ",");
    if (*text)
        config_lines_add(&a->set->events, text, a->origin);
    return r;
}

static int assign_filter(const struct assignment *a) {
    const struct config_lines *events = &a->set->events;
    struct config_line *line = events->count > 0 ? &events->items[events->count - 1] : NULL;
    if (!line || !line->origin)
        return error_set(a->error, -EINVAL, "Filter= must follow the Events= line whose tracepoints it filters");
    if (line->filter && *a->value)
        return error_set(a->error, -EINVAL, "the Events= line at %s has a filter already; join the two with &&",
                         line->origin);
    free(line->filter);
    line->filter = *a->value ? xstrdup(a->value) : NULL;
    return 0;
}

static int assign_metrics(const struct assignment *a) {
    AUTO(config_list_done) struct config_list names = {0};
    const int r = split_list(a, LIST_OF_WORDS, &names);
    if (r < 0)
        return r;
    if (strpbrk(a->value, "#;"))
        return bad_value(a, "names of metrics and metric groups");
    if (*a->value == '\0')
        config_lines_done(&a->set->metrics);
    for (size_t i = 0; i < names.items.count; i++)
        config_lines_add(&a->set->metrics, names.items.items[i], a->origin);
    return 0;
}

/* Appends each word that CHECK accepts; an empty value clears the list. */
static int assign_words(const struct assignment *a, struct strings *list,
                        int (*check)(const struct assignment *, char *word)) {
    AUTO(config_list_done) struct config_list words = {0};
    int r = split_list(a, LIST_OF_WORDS, &words);
    if (*a->value == '\0')
        strings_done(list);
    for (size_t i = 0; r == 0 && i < words.items.count; i++) {
        char *word = words.items.items[i];
        r = check(a, word);
        if (r == 0 && !strings_contain(list, word))
            strings_add(list, word);
    }
    for (size_t i = 0; r == 0 && i < words.doubtful.count; i++)
        strings_addf(&a->config->warnings,
                     "%s: %s= takes '%s' as one item, with no comment or quote in it; if that is meant, put it in "
                     "quotes with a comma after them",
                     a->origin, a->key, words.doubtful.items[i]);
    return r;
}

static bool take_keyword(char *word, const char *keyword) {
    if (strcasecmp(word, keyword) != 0)
        return false;
    memcpy(word, keyword, strlen(keyword) + 1);
    return true;
}

static int check_access(const struct assignment *a, char *word) {
    if (take_keyword(word, "everyone") || take_keyword(word, "trusted"))
        return 0;
    return streq(word, "@") || strpbrk(word, "#;:\"'") ? bad_value(a, "everyone, trusted, users and @groups") : 0;
}

static int assign_access(const struct assignment *a) {
    /* Appending to a built-in's "everyone" would leave open a set that the line was written to close. */
    if (a->set->builtin && !a->set->access_given)
        strings_done(&a->set->access);
    a->set->access_given = true;
    const int r = assign_words(a, &a->set->access, check_access);
    if (a->set->access.count == 0)
        strings_done(&a->set->access_origins);
    while (a->set->access_origins.count < a->set->access.count)
        strings_add(&a->set->access_origins, a->origin);
    return r;
}

static int check_cpus(const struct assignment *a, char *word) {
    struct cpuset cpus;
    return take_keyword(word, "all") || cpuset_parse(word, &cpus) == 0
               ? 0
               : bad_value(a, "all, or CPU numbers below 8192 such as 0-3,8");
}

static int assign_cpus(const struct assignment *a) {
    return assign_words(a, &a->set->cpus, check_cpus);
}

static int check_cgroup(const struct assignment *a, char *word) {
    AUTO(cgroup_globs_done) struct cgroup_globs globs = {0};
    if (text_after(word, "/sys/fs/cgroup") || cgroup_globs_add(&globs, word) < 0)
        return bad_value(a, "globs of paths below the cgroup root, such as system.slice/*.service");
    return 0;
}

static int assign_cgroups(const struct assignment *a) {
    a->set->cgroups_cleared |= *a->value == '\0';
    return assign_words(a, &a->set->cgroups, check_cgroup);
}

static int assign_interval(const struct assignment *a) {
    a->set->interval_ns = UNSET;
    return *a->value ? assign_duration(a, 10 * NS_PER_MS, DAY_NS, &a->set->interval_ns) : 0;
}

static int assign_history(const struct assignment *a) {
    a->set->history_ns = UNSET;
    return *a->value ? assign_duration(a, 0, 366 * DAY_NS, &a->set->history_ns) : 0;
}

static int assign_archive(const struct assignment *a) {
    a->set->archive_ns = UNSET;
    /* A wrong guess would delete the archive. */
    if (duration_is_ambiguous(a->value))
        return error_set(a->error, -EINVAL, "in %s=%s, " AMBIGUOUS_UNIT, a->key, a->value);
    return *a->value ? assign_duration(a, 0, 3660 * DAY_NS, &a->set->archive_ns) : 0;
}

static int assign_archive_interval(const struct assignment *a) {
    a->set->archive_interval_ns = UNSET;
    return *a->value ? assign_duration(a, 10 * NS_PER_MS, DAY_NS, &a->set->archive_interval_ns) : 0;
}

static int assign_share(const struct assignment *a) {
    char *end;
    const double percent = strtod(a->value, &end);
    const bool is_percentage =
        end == a->value + strspn(a->value, "0123456789.") && streq(end + strspn(end, " \t"), "%");
    if (*a->value && !(is_percentage && percent >= 1 && percent <= 100))
        return bad_value(a, "a percentage from 1% to 100%");
    free(a->set->share_origin);
    a->set->share_origin = *a->value ? xstrdup(a->origin) : NULL;
    a->set->share_percent = percent;
    return 0;
}

static int assign_enabled(const struct assignment *a) {
    a->set->enabled_given = true;
    return assign_bool(a, &a->set->enabled);
}

static int assign_max_cgroups(const struct assignment *a) {
    a->set->max_cgroups = UNSET;
    free(a->set->max_cgroups_origin);
    a->set->max_cgroups_origin = xstrdup(a->origin);
    struct limit_info info = limit_table[LIMIT_CGROUPS];
    info.most = MOST_BPF_CGROUPS;
    return *a->value ? assign_limit(a, &info, &a->set->max_cgroups) : 0;
}

/* Returns which of NAMES the value is. An empty one is the default. ORIGIN may be NULL. */
static int assign_choice(const struct assignment *a, const char *const *names, int count, const char *wanted,
                         char **origin) {
    int choice = 0;
    while (*a->value && choice < count && strcasecmp(a->value, names[choice]) != 0)
        choice++;
    if (choice == count)
        return bad_value(a, wanted);
    if (origin) {
        free(*origin);
        *origin = *a->value ? xstrdup(a->origin) : NULL;
    }
    return choice;
}

static int assign_method(const struct assignment *a) {
    const int r = assign_choice(a, method_names, METHOD_END, "kernel or bpf", &a->set->method_origin);
    a->set->method = r < 0 ? a->set->method : (enum method)r;
    return MIN(r, 0);
}

static int assign_owner(const struct assignment *a) {
    const int r = assign_choice(a, owner_rule_names, OWNER_RULE_END, "directory, tasks or none", &a->set->owner_origin);
    a->set->owner = r < 0 ? a->set->owner : (enum owner_rule)r;
    return MIN(r, 0);
}

static int assign_grant(const struct assignment *a, enum grant grant) {
    const int r = assign_choice(a, admission_names, ADMISSION_END, "nobody, trusted or everyone", NULL);
    a->config->grants.admits[grant] = r < 0 ? ADMIT_NOBODY : (uint32_t)r;
    return MIN(r, 0);
}

static int assign_sample(const struct assignment *a) {
    return assign_grant(a, GRANT_SAMPLE);
}

static int assign_probe(const struct assignment *a) {
    return assign_grant(a, GRANT_PROBE);
}

enum {
    IN_DAEMON = 1,
    IN_SET = 2
};

static const struct {
    const char *name;
    unsigned sections;
    int (*assign)(const struct assignment *a);
} keys[] = {
    {"TrustedGroup", IN_DAEMON, assign_trusted_group},
    {"PublicInterval", IN_DAEMON | IN_SET, assign_public_interval},
    {"Measure", IN_DAEMON, assign_measure},
    {"Sample", IN_DAEMON, assign_sample},
    {"Probe", IN_DAEMON, assign_probe},
    {"DefaultSets", IN_DAEMON, assign_default_sets},
    {"CountGuests", IN_DAEMON, assign_count_guests},
    {"EventTables", IN_DAEMON, assign_event_tables},
    {"Events", IN_SET, assign_events},
    {"Filter", IN_SET, assign_filter},
    {"Metrics", IN_SET, assign_metrics},
    {"Access", IN_SET, assign_access},
    {"CPUs", IN_SET, assign_cpus},
    {"CGroups", IN_SET, assign_cgroups},
    {"MaxCGroups", IN_SET, assign_max_cgroups},
    {"Method", IN_SET, assign_method},
    {"Owner", IN_SET, assign_owner},
    {"Interval", IN_SET, assign_interval},
    {"History", IN_SET, assign_history},
    {"Archive", IN_SET, assign_archive},
    {"ArchiveInterval", IN_SET, assign_archive_interval},
    {"Share", IN_SET, assign_share},
    {"Enabled", IN_SET, assign_enabled},
};

int config_assign(struct config *config, struct set_config *set, const char *key, const char *value, const char *origin,
                  struct error *error) {
    struct assignment a = {config, set, key, value, origin, error};
    struct nearest nearest = {.word = key};
    bool misplaced = false;

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        const bool here = keys[i].sections & (set ? IN_SET : IN_DAEMON), same = strcasecmp(key, keys[i].name) == 0;
        a.key = keys[i].name;
        if (same && here)
            return keys[i].assign(&a);
        if (here)
            nearest_offer(&nearest, a.key);
        misplaced |= same;
    }
    for (enum limit limit = 0; limit < LIMIT_END; limit++) {
        a.key = limit_table[limit].key;
        const bool same = strcasecmp(key, a.key) == 0;
        if (same && !set)
            return assign_limit(&a, &limit_table[limit], &config->limits[limit]);
        if (!set)
            nearest_offer(&nearest, a.key);
        misplaced |= same;
    }

    if (misplaced)
        return error_set(error, -EINVAL, "%s= belongs in %s", key, set ? "[Daemon]" : "a [Set NAME] section");
    AUTO_FREE char *hint = nearest_hint(&nearest);
    return error_set(error, -EINVAL, "unknown key '%s'%s", key, hint);
}
