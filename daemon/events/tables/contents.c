#include "events/tables/contents.h"

#include <fnmatch.h>

#include "common/memory.h"
#include "events/tables/units.h"

enum {
    MOST_GROUPS_OF_A_METRIC = 64
};

static void event_done(struct table_event *event) {
    pmu_alias_done(&event->alias);
    free(event->pmu);
    free(event->compat);
    free(event->topic);
    free(event->description);
    free(event->long_description);
    free(event->defect);
}

void written_metric_done(struct written_metric *metric) {
    for (size_t i = 0; i < N_METRIC_FIELDS; i++)
        free(TAKE(metric->fields[i]));
}

void table_contents_revert(struct table_contents *contents, const struct table_contents *earlier) {
    while (contents->n_events > earlier->n_events)
        event_done(&contents->events[--contents->n_events]);
    while (contents->n_metrics > earlier->n_metrics)
        written_metric_done(&contents->metrics[--contents->n_metrics]);
    while (contents->n_groups > earlier->n_groups) {
        free(contents->groups[--contents->n_groups].name);
        free(contents->groups[contents->n_groups].description);
    }
}

void table_contents_done(struct table_contents *contents) {
    table_contents_revert(contents, &(struct table_contents){0});
    free(TAKE(contents->events));
    free(TAKE(contents->metrics));
    free(TAKE(contents->groups));
}

static int compare_texts(const char *a, const char *b) {
    return strcmp(a ?: "", b ?: "");
}

static int compare_identities(const struct table_event *a, const struct table_event *b) {
    return strcasecmp(a->alias.name, b->alias.name) ?: compare_texts(a->pmu, b->pmu) ?: compare_texts(a->compat, b->compat);
}

static int compare_events(const void *a_pointer, const void *b_pointer) {
    const struct table_event *a = a_pointer, *b = b_pointer;
    return compare_identities(a, b) ?: (a->order > b->order) - (a->order < b->order);
}

static bool lacks_mask(const struct table_event *event) {
    return event->pmu && !text_after(event->pmu, "cpu") && strchr(event->alias.name, '.') && event->alias.terms &&
           text_after(event->alias.terms, "event=") && !strchr(event->alias.terms, ',');
}

/* Where Intel's unit mask is 0, the tables lose its extension. Names such as EVENT.HIT and EVENT.MISS then have one
 * code. */
static void mark_lost_masks(struct table_contents *contents) {
    struct table_event *last = NULL;
    for (size_t i = 0; i < contents->n_events; i++) {
        struct table_event *event = &contents->events[i];
        if (!lacks_mask(event))
            continue;
        if (last && streq(last->pmu, event->pmu) && streq(last->alias.terms, event->alias.terms) &&
            strncasecmp(last->alias.name, event->alias.name, strcspn(event->alias.name, ".") + 1) == 0)
            last->may_lack_mask = event->may_lack_mask = true;
        last = event;
    }
}

static void finish_events(struct table_contents *contents) {
    if (contents->n_events == 0)
        return;
    qsort(contents->events, contents->n_events, sizeof(*contents->events), compare_events);
    size_t kept = 1;
    for (size_t i = 1; i < contents->n_events; i++) {
        if (compare_identities(&contents->events[kept - 1], &contents->events[i]) == 0)
            event_done(&contents->events[i]);
        else
            contents->events[kept++] = contents->events[i];
    }
    contents->n_events = kept;
    mark_lost_masks(contents);
}

static int compare_metrics(const void *a_pointer, const void *b_pointer) {
    char *const *a = ((const struct written_metric *)a_pointer)->fields;
    char *const *b = ((const struct written_metric *)b_pointer)->fields;
    return strcasecmp(a[METRIC_NAME], b[METRIC_NAME])
               ?: compare_texts(a[METRIC_CORE_PMU], b[METRIC_CORE_PMU])
                      ?: compare_texts(a[METRIC_EXPRESSION], b[METRIC_EXPRESSION]);
}

static void join_groups(struct written_metric *metric, const struct written_metric *repeat) {
    AUTO(strings_done) struct strings groups = {0};
    const char *more = repeat->fields[METRIC_GROUPS];
    strings_add_words(&groups, metric->fields[METRIC_GROUPS] ?: "", ";");
    if (!more || strings_contain(&groups, more) || !compare_texts(metric->fields[METRIC_GROUPS], more) ||
        groups.count >= MOST_GROUPS_OF_A_METRIC)
        return;
    strings_add(&groups, more);
    strings_sort(&groups);
    free(metric->fields[METRIC_GROUPS]);
    metric->fields[METRIC_GROUPS] = strings_join(&groups, ";");
}

/* perf lists a metric once for each of its groups. */
static void finish_metrics(struct table_contents *contents) {
    if (contents->n_metrics == 0)
        return;
    qsort(contents->metrics, contents->n_metrics, sizeof(*contents->metrics), compare_metrics);
    size_t kept = 1;
    for (size_t i = 1; i < contents->n_metrics; i++) {
        if (compare_metrics(&contents->metrics[kept - 1], &contents->metrics[i]) == 0) {
            join_groups(&contents->metrics[kept - 1], &contents->metrics[i]);
            written_metric_done(&contents->metrics[i]);
        } else {
            contents->metrics[kept++] = contents->metrics[i];
        }
    }
    contents->n_metrics = kept;
}

void table_contents_finish(struct table_contents *contents) {
    finish_events(contents);
    finish_metrics(contents);
}

static bool name_is_like(const struct table_event *event, const char *glob) {
    return fnmatch(glob, event->alias.name, FNM_EXTMATCH) == 0;
}

const char *table_event_caveat(const struct table_event *event, struct pmu *pmu) {
    const char *terms = event->alias.terms;
    if (event->may_lack_mask)
        return "no unit mask, and so the same code as other names";
    const bool needs_filter = (name_is_like(event, "unc_*_llc_lookup.*") && pmu_find_term(pmu, "filter_state")) ||
                              (name_is_like(event, "unc_*_tor_*") && pmu_find_term(pmu, "filter_opc0"));
    if (needs_filter && !strstr(terms, "filter_") && !strstr(terms, "config1"))
        return "no filter, without which it counts nothing";
    if (name_is_like(event, "unc_q_?xl_flits_g[12].*") && strcspn(terms, ",") <= strlen("event=0xff"))
        return "no extra select bit, and so the code of another group of flits";
    return NULL;
}

const struct table_event *table_contents_find(const struct table_contents *contents, const char *name,
                                              size_t *ret_count) {
    size_t low = 0;
    for (size_t high = contents->n_events; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcasecmp(contents->events[middle].alias.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *ret_count = 0;
    while (low + *ret_count < contents->n_events &&
           strcasecmp(contents->events[low + *ret_count].alias.name, name) == 0)
        ++*ret_count;
    return *ret_count > 0 ? &contents->events[low] : NULL;
}

const struct table_event *table_contents_find_on(const struct table_contents *contents, const char *name,
                                                 const struct pmu *pmu) {
    size_t count;
    const struct table_event *events = table_contents_find(contents, name, &count);
    for (size_t i = 0; i < count; i++)
        if (table_unit_serves(events[i].pmu, events[i].compat, pmu))
            return &events[i];
    return NULL;
}
