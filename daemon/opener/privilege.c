#include "opener/privilege.h"

#include <unistd.h>

#include "host/capabilities.h"
#include "opener/probe.h"

static const uint64_t bit_of[] = {[CAPABILITY_NONE] = 0,
                                  [CAPABILITY_PERFMON] = CAPABILITY_BIT(CAP_PERFMON),
                                  [CAPABILITY_SYS_ADMIN] = CAPABILITY_BIT(CAP_SYS_ADMIN)};

static enum capability find_needed(uint64_t permitted) {
    for (enum capability tried = CAPABILITY_NONE; tried < CAPABILITY_NOT_ENOUGH; tried++)
        if (capabilities_set((struct capabilities){.permitted = permitted, .effective = bit_of[tried]}) == 0 &&
            probe_cpu_wide())
            return tried;
    return CAPABILITY_NOT_ENOUGH;
}

int privilege_keep_needed(struct features *features) {
    const uint64_t permitted = capabilities_permitted();
    capabilities_empty_bounding_set();
    features->needed = find_needed(permitted);

    /* Even where CPUs are open to all, other users' tasks take a capability. */
    if (features->needed != CAPABILITY_SYS_ADMIN && (permitted & bit_of[CAPABILITY_PERFMON]))
        features->held = CAPABILITY_PERFMON;
    else
        features->held = permitted & bit_of[CAPABILITY_SYS_ADMIN] ? CAPABILITY_SYS_ADMIN : CAPABILITY_NONE;

    const uint64_t for_tracefs = geteuid() == 0 ? 0 : permitted & CAPABILITY_BIT(CAP_DAC_READ_SEARCH);
    const uint64_t for_bpf = features->held == CAPABILITY_PERFMON ? permitted & CAPABILITY_BIT(CAP_BPF) : 0;
    const uint64_t kept = bit_of[features->held] | for_tracefs | for_bpf;
    const uint64_t spare = permitted & ~kept & bit_of[CAPABILITY_SYS_ADMIN];
    features->spare_sys_admin = spare != 0;
    const int r = capabilities_keep_only(kept | spare);
    return r < 0 ? r : capabilities_set((struct capabilities){.permitted = kept | spare, .effective = kept});
}

int privilege_settle(const struct features *features) {
    if (!features->spare_sys_admin)
        return 0;
    const uint64_t dropped = features_have_sys_admin(features) ? 0 : bit_of[CAPABILITY_SYS_ADMIN];
    const uint64_t kept = capabilities_permitted() & ~dropped;
    return capabilities_set((struct capabilities){.permitted = kept, .effective = kept});
}
