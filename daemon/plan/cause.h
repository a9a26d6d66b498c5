/* Why a counter is closed or has a hole. Each also has a number for the kept state, in store/encoding.c. */
#pragma once

#include "host/kernel.h"
#include "host/kernel_features.h"
#include "plan/plan.h"

enum cause {
    CAUSE_NONE,
    CAUSE_NO_PMU,
    CAUSE_NO_PMU_IN_GUEST,
    CAUSE_NO_SUCH_EVENT,
    CAUSE_NOT_ACCEPTED,
    CAUSE_NO_PERF,
    CAUSE_KERNEL_TOO_OLD,
    CAUSE_NO_CGROUP_EVENTS,
    CAUSE_PARANOID,
    CAUSE_NEEDS_SYS_ADMIN,
    CAUSE_NEEDS_CAPABILITY,
    CAUSE_SELINUX,
    CAUSE_SECCOMP,
    CAUSE_DENIED,
    CAUSE_FORBIDDEN,
    CAUSE_NOT_OWNER,
    CAUSE_TASK_GONE,
    CAUSE_CPU_OFFLINE,
    CAUSE_GROUP_TOO_LARGE,
    CAUSE_PMU_BUSY,
    CAUSE_NO_BREAKPOINTS,
    CAUSE_DESCRIPTORS,
    CAUSE_SYSTEM_FILES,
    CAUSE_MEMORY,
    CAUSE_BAD_FILTER,
    CAUSE_NOT_PER_TASK,
    CAUSE_OPENER,
    CAUSE_UNEXPECTED,
    CAUSE_STARVED,
    CAUSE_STARVED_BY_WATCHDOG,
    CAUSE_PIN_LOST,
    CAUSE_CPU_DIED,
    CAUSE_LENT,
    CAUSE_PRIVILEGED_EXEC,
    CAUSE_OTHER_CORES,
    CAUSE_UNREADABLE,
    CAUSE_NOWHERE,
    CAUSE_NOT_STARTED,
    CAUSE_LEFT_OUT,
    CAUSE_FOUND_LATE,
    CAUSE_NO_DESCRIPTION,
    CAUSE_STARVED_BY_SIZE,
    CAUSE_STARVED_BY_SET,
    CAUSE_STARVED_BY_MEASUREMENT,
    CAUSE_STARVED_BY_PROGRAM,
    CAUSE_STARVED_BY_ITS_OWN,
    CAUSE_BETWEEN_TURNS,
    CAUSE_GAVE_WAY,
    CAUSE_SOME_CORES,
    CAUSE_SPLIT_OFF,
    CAUSE_STANDS_STILL,
    CAUSE_REOPENED,
    CAUSE_ENDED_UNCOUNTED,
    CAUSE_CGROUP_CLOSED,
    CAUSE_UNWATCHED,
    CAUSE_FORGOTTEN,
    CAUSE_MISSED_THREADS,
    CAUSE_DRIVER_REFUSED,
    CAUSE_DRIVER_FAILED,
    CAUSE_NO_BPF,
    CAUSE_UNSEEN_SWITCH,
    CAUSE_STOPPED,
    CAUSE_NOT_IN_SET,
    CAUSE_NOT_ARCHIVED,
    /* Only measurements have those from here on, and so they are never kept. */
    CAUSE_KEPT_END,
    CAUSE_CHILDREN_UNPROBED = CAUSE_KEPT_END,
    CAUSE_MAIN_THREAD_GONE,
    CAUSE_END,
};

/* What ERROR, a negative errno from opening MEMBER on TARGET, means on this machine. */
enum cause cause_of_open(int error, const struct features *features, const struct plan_member *member,
                         const struct target *target);

/* A sentence with the cure. */
const char *cause_text(enum cause cause);
/* The `cause` of replies; NULL for CAUSE_NONE. */
const char *cause_name(enum cause cause);
/* The machine lacks the event, as against a failure to open it. */
bool cause_is_lack(enum cause cause);
/* Trying again later may work. */
bool cause_may_pass(enum cause cause);
/* The group is enabled, and the kernel has no counters for it. */
bool cause_is_starvation(enum cause cause);
/* The daemon has stopped the group for a while, to share the PMU. */
bool cause_is_rest(enum cause cause);
