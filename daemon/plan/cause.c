#include "plan/cause.h"

#include <linux/perf_event.h>

enum nature {
    LASTS,
    LACK,
    PASSES,
    STARVATION, /* these two pass as well */
    REST
};

static const struct {
    enum nature nature;
    const char *text;
} causes[CAUSE_END] = {
    [CAUSE_NO_PMU] = {LACK, "this machine has no hardware PMU that the kernel drives; software events still count"},
    [CAUSE_NO_PMU_IN_GUEST] = {LACK, "this virtual machine has no hardware PMU; expose one in the hypervisor, or use "
                                     "software events"},
    [CAUSE_NO_SUCH_EVENT] = {LACK, "this CPU or kernel has no such event; 'perfcount list' shows those that it has"},
    [CAUSE_NOT_ACCEPTED] = {LACK, "the PMU does not accept this event with these terms and modifiers; try it without "
                                  "them, and see 'perfcount explain'"},
    [CAUSE_NO_PERF] = {LACK, "this kernel has no performance events; use one built with CONFIG_PERF_EVENTS"},
    [CAUSE_KERNEL_TOO_OLD] = {LACK, "the event uses config3, which this kernel lacks; it takes Linux 6.3 or later"},
    [CAUSE_NO_CGROUP_EVENTS] = {LACK, "this system cannot count by cgroup; it takes CONFIG_CGROUP_PERF and a hierarchy "
                                      "with the perf_event controller under /sys/fs/cgroup"},
    [CAUSE_PARANOID] = {LASTS, "kernel.perf_event_paranoid forbids it to a process without CAP_PERFMON; start "
                               "perfcountd as root or through its systemd unit"},
    [CAUSE_NEEDS_SYS_ADMIN] = {LASTS, "with kernel.perf_event_paranoid above 2 this kernel wants CAP_SYS_ADMIN, which "
                                      "perfcountd lacks; start it as root or through its systemd unit"},
    [CAUSE_NEEDS_CAPABILITY] = {LASTS, "it takes CAP_PERFMON, which perfcountd lacks; start it as root or through its "
                                       "systemd unit"},
    [CAUSE_SELINUX] = {LASTS, "SELinux refused it; allow the perf_event class to perfcountd's domain (see "
                              "'ausearch -m avc')"},
    [CAUSE_SECCOMP] = {LASTS, "a seccomp filter blocks perf_event_open; allow that call in the container's profile or "
                              "the unit's SystemCallFilter="},
    [CAUSE_DENIED] = {LASTS, "the kernel refused it although perfcountd holds the capability; run it outside any user "
                             "namespace, and check for lockdown or a security module"},
    [CAUSE_FORBIDDEN] = {LASTS,
                         "probes, trace PMUs, ftrace:function and breakpoints on kernel addresses are refused to "
                         "everyone; use perf as root"},
    [CAUSE_NOT_OWNER] = {LASTS, "the task is another user's, setuid, not dumpable, in another user namespace or holds "
                                "a capability that you lack; only root may measure it"},
    [CAUSE_TASK_GONE] = {LASTS, "the task has exited; name one that is running"},
    [CAUSE_CPU_OFFLINE] = {PASSES, "the CPU is offline; it is counted again once it is back"},
    [CAUSE_GROUP_TOO_LARGE] = {LASTS, "it opens alone but not in its group, which is too large for the PMU or mixes "
                                      "two; split the group, or make it weak with {...}:W"},
    [CAUSE_PMU_BUSY] = {PASSES, "another program holds the PMU exclusively; stop that profiler or tracer"},
    [CAUSE_NO_BREAKPOINTS] = {PASSES, "the CPU has no free breakpoint register; watch fewer addresses"},
    [CAUSE_DESCRIPTORS] = {PASSES, "perfcountd has no file descriptors to spare; raise LimitNOFILE= in its unit (or "
                                   "ulimit -Hn), or count fewer events"},
    [CAUSE_SYSTEM_FILES] = {PASSES, "the system has run out of open files; raise fs.file-max"},
    [CAUSE_MEMORY] = {PASSES, "the kernel has no memory for the counter; free some, or raise MemoryMax= in the unit"},
    [CAUSE_BAD_FILTER] = {LASTS, "the kernel rejected the filter; the tracepoint's format file in tracefs lists the "
                                 "fields that it may test"},
    [CAUSE_NOT_PER_TASK] = {LASTS, "this event counts a whole socket or device, not a task or cgroup; count it on "
                                   "CPUs (stat -a)"},
    [CAUSE_OPENER] = {PASSES, "perfcountd's opener process did not answer; restart the service"},
    [CAUSE_UNEXPECTED] = {PASSES, "perf_event_open failed with an error that it does not document; see dmesg"},
    [CAUSE_STARVED] = {STARVATION, "it had no turn on the PMU in this time; ask for a longer window"},
    [CAUSE_STARVED_BY_WATCHDOG] = {STARVATION, "the group needs every counter of the PMU, and the NMI watchdog held "
                                               "one; split the group, or set kernel.nmi_watchdog=0"},
    [CAUSE_STARVED_BY_SIZE] = {STARVATION, "the group is too large: it opens, but needs more counters than the PMU "
                                           "has; split the group"},
    [CAUSE_STARVED_BY_SET] = {STARVATION, "one of perfcountd's own sets held the counters; disable that set, or drop "
                                          "its :D"},
    [CAUSE_STARVED_BY_MEASUREMENT] = {STARVATION, "another client's measurement held the counters; wait for it to end, "
                                                  "or measure inside 'perfcount lease'"},
    [CAUSE_STARVED_BY_PROGRAM] = {STARVATION, "another program held the counters, such as perf, a profiler or a "
                                              "monitoring agent; stop it, or count in smaller groups"},
    [CAUSE_STARVED_BY_ITS_OWN] = {STARVATION, "the events take turns on too few counters, and its turn had not come; "
                                              "count for longer, or count fewer events"},
    [CAUSE_BETWEEN_TURNS] = {REST, "the set counts in turns, and had none in this time; ask for a longer window, watch "
                                   "the set, or raise its Share="},
    [CAUSE_GAVE_WAY] = {REST, "it gave its counters up to another user of perfcountd; counting goes on when that "
                              "measurement ends"},
    [CAUSE_PIN_LOST] = {PASSES, "the pinned group lost its counters to another pinned user of the PMU; stop that user, "
                                "or drop :D"},
    [CAUSE_CPU_DIED] = {PASSES, "a CPU went offline or the machine slept, and the CPU was not counted until its "
                                "counters were opened again; later windows are whole"},
    [CAUSE_LENT] = {PASSES, "the hardware counters were lent out with 'perfcount lease'; counting goes on when the "
                            "lease ends"},
    [CAUSE_PRIVILEGED_EXEC] = {LASTS, "the kernel stopped counting when a setuid, setcap or unreadable program was "
                                      "executed; measure its cgroup instead"},
    [CAUSE_OTHER_CORES] = {LASTS, "it was not counting for a part of the time, on a kind of core that is not known, so "
                                  "it is not scaled; stop other users of the PMU, or count fewer events"},
    [CAUSE_SOME_CORES] = {LASTS, "not every kind of core has this event; name it with the PMU of one that does, as in "
                                 "cpu_core/EVENT/ ('perfcount explain' shows which)"},
    [CAUSE_REOPENED] = {PASSES, "its counters were opened again, as guests are now counted or left out; later windows "
                                "are whole"},
    [CAUSE_SPLIT_OFF] = {LASTS, "it was taken out of its weak group; it is counted by itself"},
    [CAUSE_STANDS_STILL] = {LACK, "it stood at 0, which a working energy counter does not; the kernel lists it, but "
                                  "this machine may not measure it"},
    [CAUSE_UNREADABLE] = {PASSES, "the counter could not be read; what it counted meanwhile shows in a later reading"},
    [CAUSE_NOWHERE] =
        {PASSES,
         "no online CPU or existing cgroup matches; check the cgroups asked for, and the set's CPUs= and CGroups="},
    [CAUSE_NOT_STARTED] = {PASSES, "it was not running: the CPU was offline, the measurement paused, or the command "
                                   "never executed; read again once it runs"},
    [CAUSE_LEFT_OUT] = {PASSES, "some cgroups that match were not counted; raise MaxCGroups=, or narrow CGroups="},
    [CAUSE_FOUND_LATE] = {PASSES, "a cgroup may have run before it was counted, while MaxCGroups= kept it out or "
                                  "perfcountd could not watch for it; later windows are whole"},
    [CAUSE_NO_DESCRIPTION] =
        {PASSES, "the machine's description could not be read, for lack of descriptors or memory; it is tried again"},
    [CAUSE_ENDED_UNCOUNTED] = {PASSES, "a cgroup ended before it was counted; a job is counted whole if it enters its "
                                       "cgroup some 100 ms after that is made"},
    [CAUSE_CGROUP_CLOSED] =
        {PASSES,
         "perfcountd cannot read a cgroup's folder; let its user read and search the folder, as mode 0755 does"},
    [CAUSE_UNWATCHED] = {PASSES, "perfcountd cannot watch for new cgroups, so short jobs may be missed; raise "
                                 "fs.inotify.max_user_watches, max_user_instances or max_queued_events"},
    [CAUSE_FORGOTTEN] = {LASTS, "ended cgroups that match have been forgotten, and are only in the total of the whole "
                                "set; ask for a later window, or raise MaxEndedCGroups="},
    [CAUSE_MISSED_THREADS] = {LASTS, "the process kept starting threads during the attach, and some may have been "
                                     "missed; measure it from its start, or measure its cgroup"},
    [CAUSE_DRIVER_REFUSED] = {LASTS, "the PMU's driver refused it although perfcountd holds the capability; the "
                                     "firmware or hypervisor may have to allow it"},
    [CAUSE_DRIVER_FAILED] = {PASSES, "the PMU's driver failed with an I/O error; see dmesg"},
    [CAUSE_NO_BPF] = {LASTS, "the BPF program cannot be loaded; a set with Method=kernel needs none"},
    [CAUSE_UNSEEN_SWITCH] =
        {PASSES,
         "the kernel did not show BPF a switch to one of its tasks; a set with Method=kernel does not depend on that"},
    [CAUSE_STOPPED] = {PASSES,
                       "perfcountd or the machine was down for some of this time; 'perfcount history' shows when"},
    [CAUSE_NOT_IN_SET] = {PASSES, "for some of this time the set was closed, was not archived, or did not have this "
                                  "event or cgroup; 'perfcount history' shows when"},
    [CAUSE_NOT_ARCHIVED] =
        {PASSES,
         "some of this time could not be written to the archive, or read back; see 'perfcount status' and the journal"},
    [CAUSE_CHILDREN_UNPROBED] = {LASTS, "probes do not count in child processes, and some ran; run the program itself "
                                        "as the command, or have its wrapper exec it"},
    [CAUSE_MAIN_THREAD_GONE] = {LASTS, "the kernel drops probes with the main thread, which ended before the others; "
                                       "have it wait for them"},
};

/* Clients match on these, so a name never changes. perfcount-protocol(7) lists them. */
static const char *const names[CAUSE_END] = {
    [CAUSE_NO_PMU] = "no_pmu",
    [CAUSE_NO_PMU_IN_GUEST] = "no_pmu_in_guest",
    [CAUSE_NO_SUCH_EVENT] = "no_such_event",
    [CAUSE_NOT_ACCEPTED] = "not_accepted",
    [CAUSE_NO_PERF] = "no_perf",
    [CAUSE_KERNEL_TOO_OLD] = "kernel_too_old",
    [CAUSE_NO_CGROUP_EVENTS] = "no_cgroup_events",
    [CAUSE_PARANOID] = "paranoid",
    [CAUSE_NEEDS_SYS_ADMIN] = "needs_sys_admin",
    [CAUSE_NEEDS_CAPABILITY] = "needs_capability",
    [CAUSE_SELINUX] = "selinux",
    [CAUSE_SECCOMP] = "seccomp",
    [CAUSE_DENIED] = "denied",
    [CAUSE_FORBIDDEN] = "forbidden",
    [CAUSE_NOT_OWNER] = "not_owner",
    [CAUSE_TASK_GONE] = "task_gone",
    [CAUSE_CPU_OFFLINE] = "cpu_offline",
    [CAUSE_GROUP_TOO_LARGE] = "group_too_large",
    [CAUSE_PMU_BUSY] = "pmu_busy",
    [CAUSE_NO_BREAKPOINTS] = "no_breakpoints",
    [CAUSE_DESCRIPTORS] = "no_descriptors",
    [CAUSE_SYSTEM_FILES] = "no_system_files",
    [CAUSE_MEMORY] = "no_memory",
    [CAUSE_BAD_FILTER] = "bad_filter",
    [CAUSE_NOT_PER_TASK] = "not_per_task",
    [CAUSE_OPENER] = "opener_failed",
    [CAUSE_UNEXPECTED] = "unexpected",
    [CAUSE_STARVED] = "starved",
    [CAUSE_STARVED_BY_WATCHDOG] = "starved_by_watchdog",
    [CAUSE_STARVED_BY_SIZE] = "starved_by_size",
    [CAUSE_STARVED_BY_SET] = "starved_by_set",
    [CAUSE_STARVED_BY_MEASUREMENT] = "starved_by_measurement",
    [CAUSE_STARVED_BY_PROGRAM] = "starved_by_program",
    [CAUSE_STARVED_BY_ITS_OWN] = "starved_by_own_events",
    [CAUSE_BETWEEN_TURNS] = "between_turns",
    [CAUSE_GAVE_WAY] = "gave_way",
    [CAUSE_PIN_LOST] = "pin_lost",
    [CAUSE_CPU_DIED] = "cpu_was_offline",
    [CAUSE_LENT] = "leased",
    [CAUSE_PRIVILEGED_EXEC] = "privileged_exec",
    [CAUSE_OTHER_CORES] = "other_cores",
    [CAUSE_SOME_CORES] = "some_cores",
    [CAUSE_REOPENED] = "reopened",
    [CAUSE_SPLIT_OFF] = "split_off",
    [CAUSE_STANDS_STILL] = "stuck_at_zero",
    [CAUSE_UNREADABLE] = "unreadable",
    [CAUSE_NOWHERE] = "nothing_matches",
    [CAUSE_NOT_STARTED] = "not_started",
    [CAUSE_LEFT_OUT] = "cgroups_left_out",
    [CAUSE_FOUND_LATE] = "cgroup_found_late",
    [CAUSE_NO_DESCRIPTION] = "no_description",
    [CAUSE_ENDED_UNCOUNTED] = "cgroup_ended_uncounted",
    [CAUSE_CGROUP_CLOSED] = "cgroup_unreadable",
    [CAUSE_UNWATCHED] = "cgroups_unwatched",
    [CAUSE_FORGOTTEN] = "cgroup_forgotten",
    [CAUSE_MISSED_THREADS] = "threads_missed",
    [CAUSE_DRIVER_REFUSED] = "driver_refused",
    [CAUSE_DRIVER_FAILED] = "driver_failed",
    [CAUSE_NO_BPF] = "no_bpf",
    [CAUSE_UNSEEN_SWITCH] = "switch_unseen",
    [CAUSE_STOPPED] = "daemon_stopped",
    [CAUSE_NOT_IN_SET] = "not_in_set",
    [CAUSE_NOT_ARCHIVED] = "not_archived",
    [CAUSE_CHILDREN_UNPROBED] = "children_unprobed",
    [CAUSE_MAIN_THREAD_GONE] = "main_thread_gone",
};

/* The kernel's own checks, and a security module's, are the same for a PMU's events as for the software ones that
 * opened at the start. What is left is the driver. */
static bool driver_refused(int error, const struct features *features, const struct plan_member *member) {
    const bool has_driver =
        member->class == EVENT_UNCORE || member->class == EVENT_OTHER || (member_is_core(member) && error == -EACCES);
    return has_driver && features->held != CAPABILITY_NONE && features->cpu_wide;
}

static enum cause cause_of_refusal(int error, const struct features *features, const struct plan_member *member,
                                   const struct target *target) {
    if (driver_refused(error, features, member))
        return CAUSE_DRIVER_REFUSED;
    if (features->paranoid > 2 && features->held != CAPABILITY_SYS_ADMIN && !features->cpu_wide)
        return CAUSE_NEEDS_SYS_ADMIN;
    if (features->held != CAPABILITY_NONE)
        return features->selinux_enforcing ? CAUSE_SELINUX : CAUSE_DENIED;

    const bool closed_cpu = target->pidfd < 0 && features->paranoid > 0;
    const bool closed_mode = !(member->attr.flags & ATTR_EXCLUDE_KERNEL) && features->paranoid > 1;
    return closed_cpu || closed_mode ? CAUSE_PARANOID : CAUSE_NEEDS_CAPABILITY;
}

/* x86 refuses with EINVAL the cache events that make no sense on a CPU, such as Intel's iTLB-loads. */
static bool is_plain_cache_event(const struct attr *attr) {
    return attr->type == PERF_TYPE_HW_CACHE && attr_same_configs(attr, &(struct attr){.config = attr->config}) &&
           attr->precise_ip == 0;
}

static enum cause cause_of_lack(int error, const struct features *features, const struct plan_member *member,
                                const struct target *target) {
    if (target->cgroup_fd >= 0 && !features->cgroup_events)
        return CAUSE_NO_CGROUP_EVENTS;
    if (member_is_core(member) && !features->hardware_pmu)
        return features->virtualized > 0 ? CAUSE_NO_PMU_IN_GUEST : CAUSE_NO_PMU;
    const bool unknown = error == -ENOENT || error == -ENODEV || error == -ENXIO ||
                         (error == -EINVAL && is_plain_cache_event(&member->attr));
    return unknown ? CAUSE_NO_SUCH_EVENT : CAUSE_NOT_ACCEPTED;
}

enum cause cause_of_open(int error, const struct features *features, const struct plan_member *member,
                         const struct target *target) {
    if (features->filtered && error != -EFORBIDDEN && error != -ENOTOWNER && error != -ENOOPENER)
        return CAUSE_SECCOMP;

    switch (-error) {
    case EACCES:
    case EPERM:
        return cause_of_refusal(error, features, member, target);
    case ENODEV:
        return target->cpu >= 0 && (features->hardware_pmu || !member_is_core(member))
                   ? CAUSE_CPU_OFFLINE
                   : cause_of_lack(error, features, member, target);
    case ENOENT:
    case ENXIO:
    case EINVAL:
    case EOPNOTSUPP:
    case EOVERFLOW:
    case EBADF:
        return cause_of_lack(error, features, member, target);
    case E2BIG:
        return member->attr.config3 ? CAUSE_KERNEL_TOO_OLD : CAUSE_GROUP_TOO_LARGE;
    case ENOSYS:
        return CAUSE_NO_PERF;
    case EBUSY:
    case EAGAIN:
    case EINTR:
        return CAUSE_PMU_BUSY;
    case ENOSPC:
        return member->class == EVENT_BREAKPOINT ? CAUSE_NO_BREAKPOINTS : CAUSE_PMU_BUSY;
    case EMFILE:
        return CAUSE_DESCRIPTORS;
    case ENFILE:
        return CAUSE_SYSTEM_FILES;
    case ENOMEM:
        return CAUSE_MEMORY;
    case ESRCH:
        return CAUSE_TASK_GONE;
    case EFORBIDDEN:
        return CAUSE_FORBIDDEN;
    case ENOTOWNER:
        return CAUSE_NOT_OWNER;
    case ENOOPENER:
        return CAUSE_OPENER;
    case EIO:
        return CAUSE_DRIVER_FAILED;
    default:
        return CAUSE_UNEXPECTED;
    }
}

const char *cause_text(enum cause cause) {
    return causes[cause].text;
}

const char *cause_name(enum cause cause) {
    return names[cause];
}

bool cause_is_lack(enum cause cause) {
    return causes[cause].nature == LACK;
}

bool cause_may_pass(enum cause cause) {
    return causes[cause].nature >= PASSES;
}

bool cause_is_starvation(enum cause cause) {
    return causes[cause].nature == STARVATION;
}

bool cause_is_rest(enum cause cause) {
    return causes[cause].nature == REST;
}
