#include "events/lookup/lookup_miss.h"

#include "events/lookup/generic.h"
#include "events/syntax/terms.h"
#include "events/tables/units.h"
#include "events/vendor/vendor_names.h"

enum {
    LONG_NAME = 12,  /* from this length on, two wrong letters still count as a typo */
    MOST_HINTS = 32, /* each compares thousands of names */
};

/* An event may miss on many PMUs, and only its first miss is reported. */
static bool may_add_hint(struct lookup *lookup) {
    const bool first = !lookup->hinted;
    lookup->hinted = true;
    return first && !lookup->options->without_libpfm && ++lookup->cost->hints <= MOST_HINTS;
}

static void offer_all(struct nearest *nearest, const struct strings *names) {
    for (size_t i = 0; i < names->count; i++)
        nearest_offer(nearest, names->items[i]);
}

static void offer_aliases(struct nearest *nearest, struct pmu *pmu) {
    pmu_list_aliases(pmu);
    for (size_t i = 0; i < pmu->n_aliases; i++)
        nearest_offer(nearest, pmu->aliases[i].name);
}

static void offer_vendor_names(struct nearest *nearest, const struct lookup *lookup, const struct pmu *pmu) {
    const struct table_contents *contents = inventory_tables(lookup->inventory);
    for (size_t i = 0; contents && i < contents->n_events; i++)
        if (!pmu || table_unit_serves(contents->events[i].pmu, NULL, pmu))
            nearest_offer(nearest, contents->events[i].alias.name);

    if (contents || (pmu && pmu->kind != PMU_CORE) || !vendor_name_is_plausible(nearest->word))
        return;
    const struct vendor_codes *codes = inventory_core_codes(lookup->inventory);
    for (size_t i = 0; i < codes->count; i++)
        nearest_offer(nearest, codes->items[i].name);
}

/* " (WHY)" if the tables are missing or incomplete and NAME could be one of theirs, else "". */
static char *remark_on_tables(const struct lookup *lookup, const char *name) {
    struct tables *tables = lookup->inventory->tables->tables;
    AUTO_FREE char *lack = tables && vendor_name_is_plausible(name) ? tables_describe_lack(tables) : NULL;
    return lack ? xasprintf(" (%s)", lack) : xstrdup("");
}

PRINTF_LIKE(4, 5)
static int miss(struct lookup *lookup, size_t at, const struct nearest *nearest, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cause = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_FREE char *hint = nearest->best ? nearest_hint(nearest) : xstrdup("; `perfcount list` shows what there is");
    return fault_set(lookup->fault, -ENOENT, at, "%s%s", cause, hint);
}

int lookup_miss_on_pmu(struct lookup *lookup, struct pmu *pmu, const struct term *term) {
    struct nearest nearest = {.word = term->name};
    AUTO(strings_done) struct strings terms = {0};
    for (size_t i = 0; i < pmu->n_terms; i++)
        strings_add(&terms, pmu->terms[i].name);
    if (may_add_hint(lookup)) {
        offer_aliases(&nearest, pmu);
        offer_all(&nearest, &terms);
        offer_vendor_names(&nearest, lookup, pmu);
    }
    AUTO_FREE char *all = strings_join(&terms, ", "), *remark = remark_on_tables(lookup, term->name);
    return miss(lookup, term->at, &nearest, "%s has no event or term '%s' (its terms: %s)%s", pmu->name, term->name,
                terms.count > 0 ? all : "none", remark);
}

int lookup_hide_tracepoint(struct lookup *lookup) {
    return fault_set(lookup->fault, -EACCES, lookup->event->at,
                     "tracepoints are for trusted callers only; ask to join the daemon's TrustedGroup");
}

static int miss_tracepoint(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    if (lookup->options->hide_tracepoints)
        return lookup_hide_tracepoint(lookup);

    lookup->absence = ABSENT_TRACEPOINT;
    const struct tracepoints *tracepoints = inventory_tracepoints(lookup->inventory);
    if (tracepoints->failure.message)
        return fault_set(lookup->fault, -ENOENT, event->at, "cannot look for the tracepoint '%s': %s", event->word,
                         tracepoints->failure.message);

    struct nearest nearest = {.word = event->word};
    if (may_add_hint(lookup))
        for (size_t i = 0; i < tracepoints->count; i++)
            nearest_offer(&nearest, tracepoints->items[i].name);
    return miss(lookup, event->at, &nearest, "no tracepoint here matches '%s'", event->word);
}

static bool names_an_event(struct lookup *lookup, const char *word) {
    struct attr attr;
    const struct pmu_list *pmus = inventory_pmus(lookup->inventory);
    PMU_FOREACH(pmu, pmus)
        if (pmu->kind == PMU_CORE && pmu_find_alias(pmu, word))
            return true;
    return generic_parse(word, &attr) == 0;
}

/* Other tools write EVENT:u:k. */
static int refuse_split_modifiers(struct lookup *lookup, const char *head, const char *rest) {
    const struct written_event *event = lookup->event;
    AUTO(strings_done) struct strings names = {0};
    generic_list_spellings(&names);
    struct nearest nearest = {.word = head};
    offer_all(&nearest, &names);

    return fault_set(lookup->fault, -EINVAL, event->at + strlen(head),
                     "modifiers go together after one colon, at the end; did you mean '%s:%s%s'?",
                     nearest.best && nearest.distance == 0 ? nearest.best : head, rest, event->letters);
}

static int miss_with_colon(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    const char *rest = strrchr(event->word, ':') + 1;
    AUTO_FREE char *head = xstrndup(event->word, (size_t)(rest - 1 - event->word));
    if (modifiers_are(rest, strlen(rest)))
        return refuse_split_modifiers(lookup, head, rest);

    struct modifiers ignored;
    if (*rest && (names_an_event(lookup, head) || strchr(head, '.')))
        return modifiers_parse(rest, strlen(rest), event->at + strlen(head) + 1, &ignored, lookup->fault);
    return miss_tracepoint(lookup);
}

/* Only generic names are the same everywhere: what is near any other name may be right on another machine. */
static bool is_typo(const struct nearest *generic) {
    return generic->best && generic->distance <= (strlen(generic->best) >= LONG_NAME ? 2 : 1) &&
           !generic_is_sysfs_name(generic->word);
}

/* With a term that only a PMU could have, the word before the slash was meant for a PMU. */
static bool is_meant_as_pmu(const struct written_event *event) {
    for (size_t i = 0; i < event->terms.count; i++)
        if (!terms_know(NULL, event->terms.items[i].name))
            return true;
    return false;
}

/* To perf, cpu/cycles/ is cycles, also on a machine that shows no core PMU. */
static bool is_generic_on_missing_cores(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    struct attr attr = {0};
    return streq(event->word, "cpu") && inventory_pmus(lookup->inventory)->n_cores == 0 &&
           generic_parse(event->terms.items[0].name, &attr) == 0 && generic_is_core(attr.type);
}

static int miss_pmu(struct lookup *lookup) {
    const char *word = lookup->event->word;
    struct nearest nearest = {.word = word};
    const char *related = NULL;
    if (may_add_hint(lookup))
        PMU_FOREACH(pmu, inventory_pmus(lookup->inventory)) {
            nearest_offer(&nearest, pmu->name);
            nearest_offer(&nearest, text_after(pmu->name, "uncore_") ?: pmu->name);
            if (!related &&
                (text_ends_with(pmu->name, word) || text_after(pmu->name, word) || text_after(word, pmu->name)))
                related = pmu->name;
        }
    /* As amd_l3 for l3, and cpu and cpu_core for each other. */
    nearest.best = related ?: nearest.best;
    if (is_generic_on_missing_cores(lookup))
        lookup->absence = ABSENT_GENERIC;
    return miss(lookup, lookup->event->at, &nearest, "this machine has no PMU named '%s'", word);
}

static int miss_name(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    AUTO(strings_done) struct strings names = {0};
    generic_list_spellings(&names);
    struct nearest nearest = {.word = event->word};
    offer_all(&nearest, &names);
    if (is_typo(&nearest)) {
        lookup->absence = ABSENT_MISTYPED;
        return miss(lookup, event->at, &nearest, "unknown event '%s'", event->word);
    }

    if (may_add_hint(lookup)) {
        PMU_FOREACH(pmu, inventory_pmus(lookup->inventory))
            offer_aliases(&nearest, pmu);
        offer_vendor_names(&nearest, lookup, NULL);
    }
    const bool asked_libpfm = vendor_name_is_plausible(event->word) && !lookup->options->without_libpfm;
    const char *absence =
        asked_libpfm && !inventory_tables(lookup->inventory) ? vendor_absence(lookup->inventory->vendor) : NULL;
    AUTO_FREE char *remark = remark_on_tables(lookup, event->word);
    return miss(lookup, event->at, &nearest, "this machine has no event named '%s'%s%s%s", event->word,
                absence ? ", nor any vendor events: " : "", absence ?: "", remark);
}

/* The tables have the name, and this machine lacks its PMU. */
static int miss_unit(struct lookup *lookup, const struct table_event *known) {
    const struct written_event *event = lookup->event;
    if (known->pmu && !text_after(known->pmu, "cpu_"))
        return fault_set(lookup->fault, -ENOENT, event->at,
                         "'%s' is an event of the PMU %s, and this machine shows none%s; its driver may not be loaded",
                         event->word, known->pmu, known->compat ? " of a model that has it" : "");
    lookup->absence = ABSENT_GENERIC;
    return fault_set(lookup->fault, -ENOENT, event->at,
                     "'%s' is an event of the PMU %s, which this machine does not show", event->word,
                     known->pmu ?: "of the cores");
}

int lookup_miss(struct lookup *lookup) {
    const char *word = lookup->event->word;
    if (streq(word, "duration_time") || streq(word, "user_time") || streq(word, "system_time"))
        return fault_set(lookup->fault, -EINVAL, lookup->event->at,
                         "%s is not a counter: only `perfcount stat` reports it", word);
    /* TABLE::NAME is libpfm4's spelling, and no tracepoint's. */
    if (strchr(word, ':') && !strstr(word, "::"))
        return miss_with_colon(lookup);
    if (is_meant_as_pmu(lookup->event))
        return miss_pmu(lookup);
    const struct table_contents *contents = inventory_tables(lookup->inventory);
    size_t count;
    const struct table_event *known = contents ? table_contents_find(contents, word, &count) : NULL;
    return known ? miss_unit(lookup, known) : miss_name(lookup);
}
