#include "events/lookup/dispatch.h"

#include "common/number.h"
#include "events/lookup/generic.h"
#include "events/lookup/lookup_breakpoint.h"
#include "events/lookup/lookup_miss.h"
#include "events/lookup/lookup_pmu.h"
#include "events/lookup/lookup_probe.h"
#include "events/lookup/lookup_tracepoint.h"
#include "events/syntax/terms.h"
#include "events/vendor/vendor_generic.h"

static int lookup_generic(struct lookup *lookup) {
    const struct written_event *event = lookup->event;
    struct attr attr;
    const int r = generic_parse(event->word, &attr);
    if (r == -EOPNOTSUPP)
        return fault_set(lookup->fault, -EINVAL, event->at,
                         "'%s' does not exist: iTLB and branch have only loads, and L1-icache has no stores",
                         event->word);
    return r < 0 ? 0 : lookup_add_attr(lookup, attr, false);
}

static int lookup_raw(struct lookup *lookup) {
    struct attr attr = {.type = PERF_TYPE_RAW};
    const int r = raw_code_parse(lookup->event->word, &attr.config);
    if (r == -ERANGE)
        return fault_set(lookup->fault, -EINVAL, lookup->event->at,
                         "this raw code is too large: the maximum is rffffffffffffffff");
    return r < 0 ? 0 : lookup_add_attr(lookup, attr, true);
}

static int lookup_numeric(struct lookup *lookup) {
    AUTO_FREE char *copy = xstrdup(lookup->event->word);
    char *config_text = copy;
    const char *type_text = strsep(&config_text, ":");
    uint64_t type = 0, config = 0;
    const int type_r = parse_uint(type_text, &type),
              config_r = config_text ? parse_uint(config_text, &config) : -EINVAL;
    if (type_r == -EINVAL || config_r == -EINVAL)
        return 0;
    if (type_r < 0 || type > UINT32_MAX || config_r < 0)
        return fault_set(lookup->fault, -EINVAL, lookup->event->at,
                         "too large: the maximum is 0xffffffff for a type and 0xffffffffffffffff for a config");
    return lookup_add_attr(lookup, (struct attr){.type = (uint32_t)type, .config = config}, true);
}

static int try_each_kind(struct lookup *lookup) {
    /* Cheapest first: vendor names load the tables, and then libpfm4. */
    static int (*const kinds[])(struct lookup *) = {
        lookup_pmu,        lookup_generic, lookup_raw,   lookup_numeric, lookup_breakpoint,
        lookup_tracepoint, lookup_probe,   lookup_alias, lookup_table,   lookup_vendor,
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        const int r = kinds[i](lookup);
        if (r != 0)
            return MIN(r, 0);
    }
    return lookup_miss(lookup);
}

int lookup_dispatch(struct lookup *lookup) {
    const struct written_event *written = lookup->event;
    AUTO_FREE char *generic = vendor_generic_name(written->word);
    struct written_event respelled = *written;
    respelled.word = generic ?: written->word;
    lookup->event = &respelled;
    const int r = try_each_kind(lookup);
    lookup->event = written;
    return r;
}
