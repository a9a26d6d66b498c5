#include "events/lookup/lookup_probe.h"

#include "events/probes/probe_list.h"

static const struct pmu *find_pmu(struct inventory *inventory) {
    PMU_FOREACH(pmu, inventory_pmus(inventory))
        if (streq(pmu->name, "uprobe"))
            return pmu;
    return NULL;
}

int lookup_probe(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    const struct probe_list *list = lookup->options->probes;
    const size_t index = list ? probe_list_find(list, event->word) : SIZE_MAX;
    /* sdt_ may also be a tracepoint that `perf probe` has yet to make. */
    if (index == SIZE_MAX && (probe_word_length(event->word) == 0 || text_after(event->word, "sdt_")))
        return 0;
    if (index == SIZE_MAX)
        return fault_set(lookup->fault, -EINVAL, event->at, PROBES_NEED_A_COMMAND);

    const struct probe *probe = &list->items[index];
    if (probe->result < 0) {
        /* A name that the file lacks is a mistake, not an event that this machine lacks. */
        const int r = fault_set(lookup->fault, probe->result == -ENOENT ? -EINVAL : probe->result, event->at, "%s",
                                probe->error.message);
        lookup->fault->cause.limit = probe->error.limit;
        return r;
    }
    const struct pmu *pmu = find_pmu(lookup->inventory);
    if (!pmu)
        return fault_set(lookup->fault, -ENOENT, event->at,
                         "this kernel has no uprobe PMU; use one built with CONFIG_UPROBE_EVENTS");

    const struct uprobe_place first = probe->places.count > 0 ? probe->places.items[0] : (struct uprobe_place){0};
    struct match *match = lookup_add_match(lookup);
    match->name = xstrdup(event->word);
    match->source = text_after(event->word, "uprobe:") ? "ELF symbols" : "SDT notes";
    *APPEND(match->counters, match->n_counters) = (struct pmu_counter){pmu,
                                                                       {.type = pmu->type,
                                                                        .flags = ATTR_PROBE,
                                                                        .config = first.semaphore << 32,
                                                                        .config1 = index,
                                                                        .config2 = first.offset}};
    return 1;
}
