#include "policy/setup_print.h"

#include <inttypes.h>

#include "common/number.h"
#include "policy/config/config_list.h"
#include "policy/set_resolve.h"

static const char *yes_no(bool value) {
    return value ? "yes" : "no";
}

static void print_daemon(const struct config *config, struct buffer *out) {
    buffer_printf(out, "[Daemon]\nTrustedGroup=%s\nPublicInterval=%s\nMeasure=%s\nDefaultSets=%s\n",
                  config->trusted_group, format_duration(config->public_interval_ns).text,
                  config->everyone_measures ? "everyone" : "trusted", yes_no(config->default_sets));
    buffer_printf(out, "Sample=%s\nProbe=%s\n", admission_names[config->grants.admits[GRANT_SAMPLE]],
                  admission_names[config->grants.admits[GRANT_PROBE]]);
    buffer_printf(out, "CountGuests=%s\n",
                  config->count_guests == GUESTS_AUTO ? "auto" : yes_no(config->count_guests == GUESTS_YES));
    buffer_printf(out, "EventTables=%s\n", config->event_tables ?: "");
    for (size_t i = 0; i < LIMIT_END; i++) {
        if (limit_table[i].unit == UNIT_NS)
            buffer_printf(out, "%s=%s\n", limit_table[i].key, format_duration(config->limits[i]).text);
        else
            buffer_printf(out, "%s=%" PRIu64 "\n", limit_table[i].key, config->limits[i]);
    }
}

static void print_words(struct buffer *out, const char *key, const struct strings *words) {
    if (words->count == 0)
        return;
    buffer_printf(out, "%s=", key);
    config_list_print(out, words);
    buffer_add_char(out, '\n');
}

static void print_duration(struct buffer *out, const char *key, uint64_t ns) {
    if (ns != UNSET)
        buffer_printf(out, "%s=%s\n", key, format_duration(ns).text);
}

static void print_set(const struct config *config, const struct set_config *set, struct buffer *out) {
    buffer_printf(out, "\n[Set %s]\n", set->name);
    /* Enabled=yes would say more than its default does. */
    if (!config_set_may_wait(config, set))
        buffer_printf(out, "Enabled=%s\n", yes_no(config_set_is_enabled(config, set)));
    const bool is_jobs = config_set_is_jobs(set);
    if (set->builtin && !set->from_machine && !is_jobs)
        buffer_add_text(out, "Events=\n");
    for (size_t i = 0; i < set->events.count; i++) {
        buffer_printf(out, "%s%s\n", is_jobs ? "# Counts: " : "Events=", set->events.items[i].text);
        if (set->events.items[i].filter)
            buffer_printf(out, "Filter=%s\n", set->events.items[i].filter);
    }
    for (size_t i = 0; i < set->metrics.count; i++)
        print_words(out, "Metrics", &(struct strings){&set->metrics.items[i].text, 1});

    print_words(out, "Access", &set->access);
    if (set->access.count == 0)
        buffer_add_text(out, "Access=trusted\n");
    print_words(out, "CPUs", &set->cpus);
    if (is_jobs || (set->builtin && streq(set->name, "services")))
        buffer_add_text(out, "CGroups=\n");
    print_words(out, "CGroups", &set->cgroups);
    if (set->cgroups.count > 0 && set->max_cgroups != UNSET)
        buffer_printf(out, "MaxCGroups=%" PRIu64 "\n", set->max_cgroups);
    if (is_jobs || set->method != METHOD_KERNEL)
        buffer_printf(out, "Method=%s\n", method_names[set->method]);
    if (is_jobs || set->owner != OWNER_NONE)
        buffer_printf(out, "Owner=%s\n", owner_rule_names[set->owner]);
    if (set->share_origin || config_set_share_percent(set) < 100)
        buffer_printf(out, "Share=%.10g%%\n", config_set_share_percent(set));
    print_duration(out, "Interval", set->interval_ns);
    print_duration(out, "History", set->history_ns);
    print_duration(out, "Archive", set->archive_ns);
    print_duration(out, "ArchiveInterval", set->archive_interval_ns);
    print_duration(out, "PublicInterval", set->public_interval_ns);
}

void setup_print(const struct setup *setup, struct buffer *out) {
    print_daemon(setup->config, out);
    for (size_t i = 0; i < setup->n_sets; i++) {
        const struct set_spec *spec = &setup->sets[i];
        const struct set_config set = set_spec_effective_config(spec);
        print_set(setup->config, &set, out);

        for (size_t e = 0; set.from_machine && spec->plan && e < spec->plan->n_events; e++)
            buffer_printf(out, "# Counted here: %s\n", spec->plan->events[e].name);
        if ((spec->inactive || spec->dormant) && spec->plan)
            buffer_printf(out, "# Not opened here: %s\n", spec->inactive ?: spec->dormant);
    }
}
