#include "events/classify.h"

#include "events/lookup/generic.h"
#include "events/one_thread.h"
#include "events/syntax/terms.h"
#include "host/address_space.h"

enum {
    ENCODING_MASK = 0xffff,
    SLOTS_ENCODING = 0x0400,
    FIRST_SHARE_ENCODING = 0x8000,
    SHARE_INDEX_BITS = 0x0700,
};

static char *name_generic(struct inventory *inventory, const struct attr *attr) {
    const bool names_pmu = generic_is_core(attr->type) && attr->config >> 32 != 0;
    if (!attr_same_configs(attr, &(struct attr){.config = attr->config}) ||
        (names_pmu && !inventory_owner(inventory, attr)))
        return NULL;
    return generic_name(attr->type, names_pmu ? attr->config & UINT32_MAX : attr->config);
}

static const struct pmu_alias *find_alias(struct pmu *pmu, const struct attr *attr) {
    AUTO(fault_done) struct fault ignored = {0};
    pmu_list_aliases(pmu);
    for (size_t i = 0; i < pmu->n_aliases; i++) {
        struct attr encoded;
        pmu_load_alias(pmu, &pmu->aliases[i]);
        if (terms_encode_alias(pmu, &pmu->aliases[i], &(struct terms){0}, 0, &encoded, &ignored) == 0 &&
            attr_same_configs(&encoded, attr))
            return &pmu->aliases[i];
    }
    return NULL;
}

static const struct vendor_code *find_code(struct inventory *inventory, const struct vendor_codes *codes,
                                           const struct attr *attr) {
    const bool hybrid = inventory_pmus(inventory)->n_cores > 1;
    for (size_t i = 0; i < codes->count; i++) {
        const struct vendor_code *code = &codes->items[i];
        if (attr_same_configs(attr, &(struct attr){.config = code->config, .config1 = code->config1}) &&
            (!hybrid || code->type == attr->type))
            return code;
    }
    return NULL;
}

static const struct vendor_code *find_vendor_code(struct inventory *inventory, const struct attr *attr,
                                                  bool without_libpfm) {
    const struct vendor_code *code = find_code(inventory, inventory_table_codes(inventory), attr);
    return code || without_libpfm ? code : find_code(inventory, inventory_core_codes(inventory), attr);
}

static bool is_core_code(const struct pmu *owner, const struct attr *attr) {
    return attr->type == PERF_TYPE_RAW || (owner && owner->kind == PMU_CORE);
}

char *classify_name(struct inventory *inventory, const struct attr *attr) {
    if (attr->type == PERF_TYPE_SOFTWARE || generic_is_core(attr->type))
        return name_generic(inventory, attr);
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        const struct tracepoint *tracepoint = tracepoints_find_id(inventory_tracepoints(inventory), attr->config);
        return tracepoint ? xstrdup(tracepoint->name) : NULL;
    }

    struct pmu *owner = inventory_owner(inventory, attr);
    const struct pmu_alias *alias = owner ? find_alias(owner, attr) : NULL;
    if (alias)
        return xasprintf("%s/%s/", owner->name, alias->name);
    const struct vendor_code *code = is_core_code(owner, attr) ? find_vendor_code(inventory, attr, false) : NULL;
    return code ? xstrdup(code->name) : NULL;
}

/* Intel's `any` bit adds what the SMT sibling does. */
static bool has_any_bit(struct pmu *pmu, struct attr attr) {
    const struct pmu_term *any = pmu_find_term(pmu, "any");
    return any && (*pmu_field_word(any->field, &attr) & any->field.mask);
}

static bool is_one_thread_event(struct pmu *pmu, const struct attr *attr) {
    for (size_t i = 0; i < ARRAY_SIZE(one_thread_events); i++)
        if (attr_same_configs(attr, &(struct attr){.config = one_thread_events[i].config})) {
            const struct pmu_alias *slots = pmu_find_alias(pmu, BOTH_THREADS_ALIAS);
            return slots && terms_count_both_threads(slots->terms);
        }
    return false;
}

static enum topdown_part find_topdown_part(struct pmu *pmu, const struct attr *attr) {
    const uint64_t code = attr->config & ENCODING_MASK;
    const enum topdown_part part = code == SLOTS_ENCODING                                         ? TOPDOWN_SLOTS
                                   : (code & ~(uint64_t)SHARE_INDEX_BITS) == FIRST_SHARE_ENCODING ? TOPDOWN_SHARE
                                                                                                  : TOPDOWN_NONE;
    /* The same numbers are ordinary events on a PMU without `slots`. */
    return part != TOPDOWN_NONE && pmu_find_alias(pmu, "slots") ? part : TOPDOWN_NONE;
}

/* PMU is NULL where sysfs shows no core PMU. Vendor names are asked for last, since that loads them. */
static struct event_traits classify_core_code(struct inventory *inventory, struct pmu *pmu, const struct attr *attr,
                                              bool without_libpfm) {
    struct event_traits result = {.class = EVENT_CORE};
    if (pmu) {
        result.topdown = find_topdown_part(pmu, attr);
        result.both_threads = has_any_bit(pmu, *attr);
        result.has_name = find_alias(pmu, attr) || is_one_thread_event(pmu, attr);
    }
    const struct vendor_code *code = result.has_name ? NULL : find_vendor_code(inventory, attr, without_libpfm);
    if (code) {
        result.has_name = true;
        result.both_threads |= code->both_threads;
    }
    return result;
}

struct event_traits classify(struct inventory *inventory, const struct attr *attr, bool without_libpfm) {
    if (attr->flags & ATTR_PROBE)
        return (struct event_traits){.class = EVENT_PROBE};
    switch (attr->type) {
    case PERF_TYPE_SOFTWARE:
        return (struct event_traits){.class = EVENT_SOFTWARE};
    case PERF_TYPE_TRACEPOINT:
        return (struct event_traits){.class = EVENT_TRACEPOINT};
    case PERF_TYPE_BREAKPOINT:
        return (struct event_traits){.class = EVENT_BREAKPOINT};
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE: {
        AUTO_FREE char *name = name_generic(inventory, attr);
        return (struct event_traits){.class = EVENT_CORE, .has_name = name != NULL};
    }
    default: {
        struct pmu *owner = inventory_owner(inventory, attr);
        if (is_core_code(owner, attr))
            return classify_core_code(inventory, owner, attr, without_libpfm);
        return (struct event_traits){.class = owner && owner->kind == PMU_UNCORE ? EVENT_UNCORE : EVENT_OTHER};
    }
    }
}

char *classify_refusal(struct inventory *inventory, const struct attr *attr) {
    if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == FUNCTION_TRACER_ID)
        return xstrdup("ftrace:function is refused to all: it would slow down every function in the kernel");
    if (attr->type == PERF_TYPE_BREAKPOINT && !range_is_in_user_space(attr->config1, attr->config2))
        return xstrdup("breakpoints on kernel addresses are refused to all");
    if (attr->type < PERF_TYPE_MAX || (attr->flags & ATTR_PROBE))
        return NULL;

    struct pmu *owner = inventory_owner(inventory, attr);
    if (!owner)
        return NULL;
    pmu_load_terms(owner);
    return owner->refusal ? xasprintf("%s is refused to all: %s", owner->name, owner->refusal) : NULL;
}

static bool happens_in_kernel_only(struct inventory *inventory, const struct attr *attr) {
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
               attr->config == SOFTWARE_CGROUP_SWITCHES;
    if (attr->type != PERF_TYPE_TRACEPOINT)
        return false;
    const struct tracepoint *tracepoint = tracepoints_find_id(inventory_tracepoints(inventory), attr->config);
    return tracepoint && !tracepoint_fires_in_user_mode(tracepoint);
}

const char *classify_always_zero(struct inventory *inventory, const struct attr *attr) {
    if ((attr->flags & ATTR_PROBE) && (attr->flags & ATTR_EXCLUDE_USER))
        return "a probe is hit only in user mode, so with that left out it could only read 0; count it in all modes";
    if (!(attr->flags & ATTR_EXCLUDE_KERNEL))
        return NULL;
    if (happens_in_kernel_only(inventory, attr))
        return "it happens only in kernel mode, so with that left out it could only read 0; count it in all modes";

    /* The clocks run whatever the mode. */
    const bool occurs = attr->type == PERF_TYPE_SOFTWARE && attr->config > PERF_COUNT_SW_TASK_CLOCK;
    if (occurs && (attr->flags & ATTR_EXCLUDE_USER))
        return "it happens only in user or kernel mode, so with both left out it could only read 0; add u or k";
    return NULL;
}

/* Linux lists energy-psys wherever its register can be read, though most boards never feed it. An idle GPU may use
 * none. */
bool classify_never_zero(struct inventory *inventory, const struct attr *attr) {
    struct pmu *owner = attr->type >= PERF_TYPE_MAX ? inventory_owner(inventory, attr) : NULL;
    const struct pmu_alias *alias = owner && streq(owner->name, "power") ? find_alias(owner, attr) : NULL;
    return alias && !streq(alias->name, "energy-gpu");
}
