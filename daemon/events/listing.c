/*
 * Every name is tried as a user would write it, so that what is listed is what resolves and opens. The names are
 * gathered under the catalog's lock, and tried one by one without it.
 */
#include "events/listing.h"

#include <inttypes.h>

#include "events/inventory.h"
#include "events/lookup/generic.h"
#include "events/syntax/terms.h"
#include "events/tables/units.h"

struct pending {
    struct listed_event event;
    char *test_text;   /* the text to test it with, or NULL if it is available without a test */
    bool same_as_last; /* it takes the result of the last test */
    char *defect;      /* why it needs no test to fail, or NULL */
};

struct listing {
    struct catalog *catalog;
    const struct listing_options *options;
    bool wants_cores;
    const struct table_contents *listed_tables; /* whose names libpfm4's do not repeat, or NULL */
    struct pending *pending;
    size_t count;
    listed_event_visitor *visit;
    void *userdata;
};

static void listed_event_done(struct listed_event *event) {
    free(event->name);
    free(event->pmu);
    free(event->topic);
    free(event->description);
    free(event->long_description);
    free(event->encoding);
    free(event->unit);
}

/* NAME is NULL for what every core PMU counts. */
static bool wants_pmu(const struct listing *listing, const char *name) {
    return name ? listing_wants_pmu(listing->options, name) : listing->wants_cores;
}

static bool wants_kind(const struct listing *listing, const char *kind) {
    return listing_wants_kind(listing->options, kind);
}

static bool wants_event(const struct listing *listing, const char *kind, const char *name) {
    return listing_wants_event(listing->options, kind, name, NULL);
}

static struct listed_event *add_event(struct listing *listing, const char *kind, const char *name,
                                      const char *test_text) {
    struct pending *pending = APPEND(listing->pending, listing->count);
    pending->event = (struct listed_event){.kind = kind, .name = xstrdup(name), .scale = 1};
    pending->test_text = xstrdup_or_null(test_text);
    return &pending->event;
}

static char *format_encoding(const struct attr *attr) {
    struct buffer text = {0};
    buffer_printf(&text, "config=0x%" PRIx64, attr->config);
    if (attr->config1)
        buffer_printf(&text, ",config1=0x%" PRIx64, attr->config1);
    if (attr->config2)
        buffer_printf(&text, ",config2=0x%" PRIx64, attr->config2);
    return buffer_take(&text);
}

static void gather_generic(struct listing *listing, const char *kind, uint32_t type) {
    AUTO(strings_done) struct strings names = {0};
    if (wants_kind(listing, kind) && wants_pmu(listing, generic_is_core(type) ? NULL : "software"))
        generic_list(type, &names);

    for (size_t i = 0; i < names.count; i++) {
        struct attr attr = {0};
        generic_parse(names.items[i], &attr);
        const struct generic_event *event = generic_find(type, attr.config);
        const char *alias = event ? event->names[1] : NULL;
        if (!wants_event(listing, kind, names.items[i]) && !(alias && wants_event(listing, kind, alias)))
            continue;

        struct listed_event *listed = add_event(listing, kind, names.items[i], names.items[i]);
        listed->aliases = alias ? event->names + 1 : NULL;
        listed->description = event ? xstrdup(event->description) : NULL;
        listed->encoding = xasprintf("%" PRIu32 ":0x%" PRIx64, type, attr.config);
    }
}

static bool has_alias(struct pmu *pmu, const char *name) {
    pmu_list_aliases(pmu);
    for (size_t i = 0; i < pmu->n_aliases; i++)
        if (streq(pmu->aliases[i].name, name))
            return true;
    return false;
}

/* The boxes of one kind sort side by side, and are listed once, under the name that sums them. */
static void gather_aliases(struct listing *listing, struct pmu *pmu, struct pmu *before) {
    AUTO_FREE char *family =
        xstrndup(pmu->name, pmu->kind == PMU_UNCORE ? pmu_family_length(pmu->name) : strlen(pmu->name));
    const bool repeats = before && pmu_matches(before, family) && wants_pmu(listing, before->name);

    pmu_list_aliases(pmu);
    for (size_t i = 0; i < pmu->n_aliases; i++) {
        struct pmu_alias *alias = &pmu->aliases[i];
        AUTO_FREE char *name = xasprintf("%s/%s/", family, alias->name);
        if ((!wants_event(listing, "pmu", name) && !wants_event(listing, "pmu", alias->name)) ||
            (repeats && has_alias(before, alias->name)))
            continue;

        pmu_load_alias(pmu, alias);
        AUTO_FREE char *on_this_box = xasprintf("%s/%s/", pmu->name, alias->name);
        const bool has_parameters = !alias->defect && strchr(alias->terms, '?');
        struct listed_event *listed = add_event(listing, "pmu", name, has_parameters ? NULL : on_this_box);
        listed->pmu = xstrdup(family);
        listed->description = has_parameters ? xstrdup("Give a value to each term that is '?'") : NULL;
        listed->encoding = xstrdup_or_null(alias->terms);
        listed->unit = xstrdup_or_null(alias->unit);
        listed->scale = alias->defect ? 1 : alias->scale;
    }
}

static void gather_vendor_event(void *userdata, const struct vendor_event *event) {
    struct listing *listing = userdata;
    size_t n_in_tables = 0;
    if (listing->listed_tables)
        table_contents_find(listing->listed_tables, event->name, &n_in_tables);
    if (n_in_tables > 0 || !wants_event(listing, "vendor", event->name) || !wants_pmu(listing, event->family))
        return;

    const char *pmu = event->family ? event->family : "cpu";
    const struct listed_event *last = listing->count > 0 ? &listing->pending[listing->count - 1].event : NULL;
    const bool same_pmu = last && streq(last->kind, "vendor") && streq(last->pmu, pmu);

    struct listed_event *listed = add_event(listing, "vendor", event->name, same_pmu ? NULL : event->name);
    listing->pending[listing->count - 1].same_as_last = same_pmu;
    listed->pmu = xstrdup(pmu);
    listed->description = xstrdup_or_null(event->description);
    listed->encoding = format_encoding(&event->attr);
}

/* The first wanted PMU that counts EVENT, or NULL. */
static struct pmu *find_pmu_of(const struct listing *listing, const struct pmu_list *pmus,
                               const struct table_event *event) {
    PMU_FOREACH(pmu, pmus)
        if (table_unit_serves(event->pmu, event->compat, pmu) && wants_pmu(listing, pmu->name))
            return pmu;
    return NULL;
}

/* *TESTED says whether an earlier event of this PMU has a test. */
static void gather_table_event(struct listing *listing, const struct table_event *event, struct pmu *pmu,
                               bool *tested) {
    AUTO_FREE char *on_this_pmu = xasprintf("%s/%s/", pmu ? pmu->name : "", event->alias.name);
    struct listed_event *listed = add_event(listing, "vendor", event->alias.name, pmu ? on_this_pmu : NULL);
    listed->pmu = !pmu
                      ? xstrdup(event->pmu ?: "cpu")
                      : xstrndup(pmu->name, pmu->kind == PMU_UNCORE ? pmu_family_length(pmu->name) : strlen(pmu->name));
    listed->topic = xstrdup_or_null(event->topic);
    listed->description = xstrdup_or_null(event->description);
    listed->long_description = listing->options->long_descriptions ? xstrdup_or_null(event->long_description) : NULL;
    listed->deprecated = event->deprecated;
    listed->encoding = xstrdup(event->alias.terms);
    listed->unit = xstrdup_or_null(event->alias.unit);
    listed->scale = event->defect ? 1 : event->alias.scale;

    struct pending *pending = &listing->pending[listing->count - 1];
    AUTO(fault_done) struct fault fault = {0};
    struct attr attr;
    if (!pmu)
        pending->defect = xasprintf("this machine shows no PMU %s that has it", listed->pmu);
    else if (terms_encode_alias(pmu, &event->alias, &(struct terms){0}, 0, &attr, &fault) < 0)
        pending->defect = fault_cause(&fault);
    pending->same_as_last = *tested;
    *tested |= !pending->defect;
}

/* PMU by PMU, and last those that have none here. */
static void gather_tables(struct listing *listing, const struct table_contents *contents, const struct pmu_list *pmus) {
    AUTO_FREE struct pmu **owners = xcalloc(contents->n_events + 1, sizeof(*owners));
    for (size_t i = 0; i < contents->n_events; i++)
        owners[i] = find_pmu_of(listing, pmus, &contents->events[i]);

    for (size_t p = 0; p <= pmus->count; p++) {
        struct pmu *pmu = p < pmus->count ? &pmus->items[p] : NULL;
        bool tested = false;
        for (size_t i = 0; i < contents->n_events; i++) {
            const struct table_event *event = &contents->events[i];
            if (owners[i] == pmu && listing_wants_event(listing->options, "vendor", event->alias.name, event->topic) &&
                (pmu ? !pmu_find_alias(pmu, event->alias.name) : wants_pmu(listing, event->pmu ?: "cpu")))
                gather_table_event(listing, event, pmu, &tested);
        }
    }
}

static void gather_vendor(struct listing *listing, struct inventory *inventory, const struct pmu_list *pmus) {
    const struct table_contents *contents = inventory_tables(inventory);
    if (contents)
        gather_tables(listing, contents, pmus);
    listing->listed_tables = contents;
    if (!contents || listing_wants_libpfm(listing->options))
        vendor_visit(inventory->vendor, false, gather_vendor_event, listing);
    listing->listed_tables = NULL;
}

static void gather(struct listing *listing) {
    struct inventory *inventory = catalog_lock(listing->catalog);
    inventory_refresh_pmus(inventory);
    const struct pmu_list *pmus = inventory_pmus(inventory);
    listing->wants_cores = pmus->n_cores == 0 && wants_pmu(listing, "cpu");
    PMU_FOREACH(pmu, pmus)
        listing->wants_cores |= pmu->kind == PMU_CORE && wants_pmu(listing, pmu->name);

    gather_generic(listing, "hardware", PERF_TYPE_HARDWARE);
    gather_generic(listing, "software", PERF_TYPE_SOFTWARE);
    gather_generic(listing, "cache", PERF_TYPE_HW_CACHE);
    if (wants_kind(listing, "pmu"))
        PMU_FOREACH(pmu, pmus)
            if (wants_pmu(listing, pmu->name))
                gather_aliases(listing, pmu, pmu > pmus->items ? pmu - 1 : NULL);
    /* Without a core PMU no vendor event counts, so none need be loaded. */
    if (wants_kind(listing, "vendor") && (pmus->n_cores > 0 || listing->options->all))
        gather_vendor(listing, inventory, pmus);
    catalog_unlock(listing->catalog);
}

static void report(const struct listing *listing, const struct listed_event *event, const char *reason) {
    if (!reason || listing->options->all)
        listing->visit(listing->userdata, event, reason);
}

static char *try_text(const struct listing *listing, const char *text) {
    AUTO(plan_freep) struct plan *plan = plan_new();
    AUTO(error_done) struct error error = {0};
    if (catalog_resolve(listing->catalog, text, &(struct resolve_options){.hide_tracepoints = true}, plan, &error) < 0)
        return xstrndup(error.message, strcspn(error.message, "\n"));
    if (plan->events[0].unsupported)
        return xstrdup(plan->events[0].unsupported);
    return listing->options->try_open ? listing->options->try_open(listing->options->userdata, plan) : NULL;
}

static void report_pending(struct listing *listing) {
    AUTO_FREE char *reason = NULL;
    for (size_t i = 0; i < listing->count; i++) {
        struct pending *pending = &listing->pending[i];
        if (!pending->same_as_last && !pending->defect) {
            free(reason);
            reason = pending->test_text ? try_text(listing, pending->test_text) : NULL;
        }
        report(listing, &pending->event, pending->defect ?: reason);
        free(pending->defect);
        listed_event_done(&pending->event);
        free(pending->test_text);
    }
    free(TAKE(listing->pending));
    listing->count = 0;
}

/* Never opened: closing one takes the kernel tens of milliseconds. */
static void report_tracepoints(const struct listing *listing) {
    const struct tracepoints *tracepoints = inventory_refresh_tracepoints(catalog_lock(listing->catalog));
    for (size_t i = 0; i < tracepoints->count; i++) {
        const struct tracepoint *tracepoint = &tracepoints->items[i];
        if (!wants_event(listing, "tracepoint", tracepoint->name))
            continue;
        AUTO(listed_event_done)
        struct listed_event listed = {.kind = "tracepoint", .name = xstrdup(tracepoint->name), .scale = 1};
        listed.encoding = xasprintf("%d:%" PRIu64, PERF_TYPE_TRACEPOINT, tracepoint->id);
        report(listing, &listed, tracepoint_is_refused(tracepoint) ? "it is refused to all" : NULL);
    }

    AUTO(listed_event_done)
    struct listed_event form = {.kind = "tracepoint", .name = xstrdup("SYSTEM:NAME"), .scale = 1};
    if (tracepoints->failure.message && wants_event(listing, "tracepoint", form.name))
        report(listing, &form, tracepoints->failure.message);
    catalog_unlock(listing->catalog);
}

static void gather_forms(struct listing *listing) {
    static const struct {
        const char *kind, *name, *test_text, *description;
    } forms[] = {
        {"raw", "rNNN", "cycles", "A code of the core PMU, in hexadecimal"},
        {"raw", "PMU/TERM=VALUE,.../", NULL, "An event by the terms of a PMU's format"},
        {"raw", "TYPE:CONFIG", NULL, "An event by the numbers of its perf_event_attr"},
        {"breakpoint", "mem:ADDRESS[/LENGTH][:rwx]", "mem:0x1000/8:w:u", "Accesses to an address in user space"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        if (wants_event(listing, forms[i].kind, forms[i].name) && wants_pmu(listing, forms[i].kind))
            add_event(listing, forms[i].kind, forms[i].name, forms[i].test_text)->description =
                xstrdup(forms[i].description);
}

void listing_visit(struct catalog *catalog, const struct listing_options *options, listed_event_visitor *visit,
                   void *userdata) {
    struct listing listing = {.catalog = catalog, .options = options, .visit = visit, .userdata = userdata};
    gather(&listing);
    report_pending(&listing);
    if (options->tracepoints && wants_kind(&listing, "tracepoint") && wants_pmu(&listing, "tracepoint"))
        report_tracepoints(&listing);
    gather_forms(&listing);
    report_pending(&listing);
}
