/* A scenario is a cmocka test that runs on a rig, once for each profile that has what it needs. */
#pragma once

#include "common/number.h"
#include "common/text.h"
#include "rig.h"
#include "unit.h"

#define MS NS_PER_MS

enum need {
    ON_ALL,
    WITH_FIXED_COUNTERS,
    WITH_SLOTS,
    ON_ZEN,
    WITH_EIGHT_COUNTERS,
    ON_HYBRID,
    WITH_TWO_SOCKETS,
};

struct scenario {
    const char *name;
    void (*run)(struct rig *rig);
    enum need need;
};

#define SCENARIO(name) static void name(struct rig *rig)
#define ROW(name, need) {#name, name, need}

/* Each ends with a zeroed row. */
extern const struct scenario kernel_counters_scenarios[], kernel_order_scenarios[], kernel_places_scenarios[],
    sharing_scenarios[], hybrid_tasks_scenarios[];

/* Runs those whose names, such as "spr kernel: NAME" or "adl daemon: NAME", match the glob PATTERN, on COUNT profiles
 * from FIRST. MORE has the rig's own, or is NULL. Writes TAP, and returns an exit status. */
int scenarios_run(const struct profile *first, size_t count, const struct scenario *more, const char *pattern);

/* A CPU of each kind of core. */
enum {
    LARGE_CPU = 1,
    OTHER_LARGE_CPU = 2,
    SMALL_CPU = 5
};

bool is_hybrid(const struct rig *rig);
const struct core_kind *kind_of(const struct rig *rig, int cpu);
/* The general counters that the NMI watchdog leaves: it has a fixed one where there is one. */
unsigned free_counters(const struct rig *rig, int cpu);
/* Branches a nanosecond in user mode, which is what an ordinary user counts. */
double user_branch_rate(const struct rig *rig, int cpu);

/* A uid without privileges, which this process can start tasks for. */
uid_t ordinary_user(void);
/* A process of that user's that is busy on CPU, or ASLEEP. */
pid_t start_task(struct rig *rig, int cpu);

#define assert_between(value, low, high)                                                                               \
    do {                                                                                                               \
        const double value_ = (value), low_ = (low), high_ = (high);                                                   \
        if (!(value_ >= low_ && value_ <= high_))                                                                      \
            scenario_fail(__FILE__, __LINE__, "%s is %g, not from %g to %g", #value, value_, low_, high_);             \
    } while (0)

/* Within a fraction of what is expected. */
#define assert_near(value, expected, fraction)                                                                         \
    assert_between(value, (expected) * (1 - (fraction)), (expected) * (1 + (fraction)))

/* Unlike fail_msg(), this puts its message into the TAP. */
PRINTF_LIKE(3, 4) void scenario_fail(const char *file, int line, const char *format, ...);
#define FAIL(...) scenario_fail(__FILE__, __LINE__, __VA_ARGS__)
