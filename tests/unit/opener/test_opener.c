/* What the opener refuses by itself, the rule for tasks, and the reasons given for the kernel's refusals. */
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "host/hardware/pmu_traits.h"
#include "host/sysfs.h"
#include "host/tasks/task.h"
#include "opener/message.h"
#include "opener/opener.h"
#include "plan/cause.h"
#include "policy/access.h"
#include "unit.h"

#include "machine.h"

static int answer(const struct opener_request *request, int fd) {
    AUTO(machine_freep) struct machine *tracefs = machine_new();
    machine_write(tracefs, "1", "/events/ftrace/function/id");
    AUTO(opener_done) struct opener opener = {.tracefs_fd = open(tracefs->root, O_PATH | O_CLOEXEC)};
    struct opener_request one = *request;
    one.n_attrs = MAX(one.n_attrs, 1);
    struct opener_result result;
    opener_handle(&opener, &one, sizeof(one), &(struct wire_fds){{fd}, fd >= 0}, &result);
    assert_int_equal(result.fds.count, 0);
    return result.reply.value != 0 ? result.reply.value : result.reply.errors[0];
}

TEST(the_opener_refuses_what_is_refused_to_all) {
    const struct attr forbidden[] = {
        {.type = PERF_TYPE_TRACEPOINT, .config = 1},
        {.type = PERF_TYPE_TRACEPOINT, .config = UINT64_C(1) << 32 | 1},
        {.type = PERF_TYPE_BREAKPOINT,
         .bp_type = HW_BREAKPOINT_W,
         .config1 = UINT64_C(0xffffffff81000000),
         .config2 = 4},
        {.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W, .config1 = UINT64_C(1) << 56, .config2 = 4},
        {.type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_W, .config1 = 4096, .config2 = UINT64_MAX},
    };
    for (size_t i = 0; i < ARRAY_SIZE(forbidden); i++)
        assert_int_equal(answer(&(struct opener_request){.attrs[0] = forbidden[i]}, -1), -EFORBIDDEN);
    assert_int_equal(answer(&(struct opener_request){.attrs[0].type = 987654}, -1), -ENOENT);

    const int64_t uprobe = sysfs_read_int("", -1, PMU_DIRECTORY "/uprobe/type");
    if (uprobe >= 0) {
        assert_int_equal(answer(&(struct opener_request){.attrs[0].type = (uint32_t)uprobe}, -1), -EFORBIDDEN);
        assert_int_equal(answer(&(struct opener_request){.attrs[0].config = (uint64_t)uprobe << 32}, -1), -EFORBIDDEN);
    }
}

TEST(the_opener_checks_tasks_by_itself) {
    AUTO_CLOSE int pidfd = pidfd_new(getpid());
    AUTO_CLOSE int stranger = open("/dev/null", O_RDONLY | O_CLOEXEC);
    struct opener_request request = {
        .with = WITH_PIDFD, .attrs[0].type = PERF_TYPE_SOFTWARE, .tid = getpid(), .rights.uid = getuid() + 1};
    assert_int_equal(answer(&request, pidfd), -ENOTOWNER);
    assert_int_equal(answer(&request, stranger), -EBADF);

    request.rights.uid = 0;
    request.tid = getppid();
    assert_int_equal(answer(&request, pidfd), -ESRCH);
    request.tid = 0;
    assert_int_equal(answer(&request, pidfd), -EINVAL);
    assert_int_equal(answer(&(struct opener_request){.attrs[0].type = PERF_TYPE_SOFTWARE, .cpu = -1}, -1), -EINVAL);
    assert_int_equal(answer(&(struct opener_request){OPENER_PID_OF, WITH_PIDFD}, pidfd), getpid());
}

static int ask(struct opener *opener, const struct opener_request *request, int fd) {
    struct opener_result result;
    opener_handle(opener, request, sizeof(*request), &(struct wire_fds){{fd}, fd >= 0}, &result);
    wire_fds_done(&result.fds);
    return result.reply.value;
}

TEST(the_opener_samples_only_what_it_was_granted_once) {
    AUTO_CLOSE int pidfd = pidfd_new(getpid());
    const struct opener_request grant = {.command = OPENER_GRANT, .grants.admits[GRANT_SAMPLE] = ADMIT_EVERYONE};
    const struct opener_request good = {.command = OPENER_SAMPLE,
                                        .with = WITH_PIDFD,
                                        .tid = getpid(),
                                        .sampling = {.event.type = PERF_TYPE_SOFTWARE, .format.frequency = 99}};

    AUTO(opener_done) struct opener closed = {.tracefs_fd = -1};
    assert_int_equal(ask(&closed, &good, pidfd), -EFORBIDDEN);
    assert_int_equal(ask(&closed, &(struct opener_request){.command = OPENER_GRANT}, -1), 0);
    assert_int_equal(ask(&closed, &grant, -1), -EFORBIDDEN);
    assert_int_equal(ask(&closed, &good, pidfd), -EFORBIDDEN);

    AUTO(opener_done) struct opener opener = {.tracefs_fd = -1};
    assert_int_equal(ask(&opener, &grant, -1), 0);
    assert_int_equal(ask(&opener, &good, pidfd), 0);
    const struct {
        struct sampling sampling;
        int error;
    } refused[] = {
        {{{PERF_TYPE_TRACEPOINT}, {99}}, -EFORBIDDEN},
        {{{PERF_TYPE_BREAKPOINT}, {99}}, -EFORBIDDEN},
        {{{PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT}, {99}}, -EFORBIDDEN},
        {{{PERF_TYPE_SOFTWARE}, {0}}, -EINVAL},
        {{{PERF_TYPE_SOFTWARE}, {MOST_SAMPLE_HZ + 1}}, -EINVAL},
        {{{PERF_TYPE_SOFTWARE}, {99, CALL_GRAPH_END}}, -EINVAL},
        {{{PERF_TYPE_SOFTWARE}, {99, CALL_GRAPH_DWARF, MOST_STACK_BYTES + 8}}, -EINVAL},
        {{{PERF_TYPE_SOFTWARE}, {99}, .n_cpus = SAMPLE_CPUS_AT_ONCE + 1}, -EINVAL},
    };
    struct opener_request request = good;
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
        request.sampling = refused[i].sampling;
        assert_int_equal(ask(&opener, &request, pidfd), refused[i].error);
    }

    request = good;
    request.rights.uid = getuid() + 1;
    assert_int_equal(ask(&opener, &request, pidfd), -ENOTOWNER);
    request.with = 0;
    assert_int_equal(ask(&opener, &request, -1), -EBADMSG);
}

TEST(no_flag_makes_a_sampling_event_see_the_kernel) {
    struct perf_event_attr attr;
    sampling_attr_init(&attr, &(struct sampling){{.flags = UINT32_MAX}, {99, CALL_GRAPH_FP}});
    assert_false(attr.exclude_user || attr.pinned || attr.exclusive);
    sampling_attr_init(&attr, &(struct sampling){{.flags = 0}, {99, CALL_GRAPH_FP}});
    assert_true(attr.exclude_kernel && attr.exclude_hv && attr.exclude_callchain_kernel && attr.freq);
}

TEST(a_filter_goes_only_to_a_counter) {
    AUTO_CLOSE int stranger = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const struct opener_request request = {.command = OPENER_SET_FILTER, .with = WITH_GROUP | WITH_FILTER};
    struct opener_result result;
    opener_handle(&(struct opener){.tracefs_fd = -1}, &request, sizeof(request),
                  &(struct wire_fds){{stranger, stranger}, 2}, &result);
    assert_int_equal(result.reply.value, -EBADF);
}

TEST(each_class_of_event_is_open_to_whom_the_rules_say) {
    for (enum event_class class = EVENT_SOFTWARE; class <= EVENT_OTHER; class ++) {
        const struct plan_member member = {
            .class = class, .has_name = true, .attr.flags = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV};
        const struct plan_event event = {0};
        assert_int_equal(access_refusal(STANDING_ORDINARY, false, &event, &member) == NULL,
                         class == EVENT_SOFTWARE || class == EVENT_CORE);
        assert_null(access_refusal(STANDING_TRUSTED, false, &event, &member));
    }
}

TEST(an_ordinary_caller_has_only_named_core_events_of_one_thread) {
    static const struct {
        bool has_name, both_threads;
        const char *refusal;
    } rows[] = {{false, false, "raw codes"}, {true, true, "other thread"}, {false, true, "other thread"}};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const struct plan_member member = {.class = EVENT_CORE,
                                           .has_name = rows[i].has_name,
                                           .both_threads = rows[i].both_threads,
                                           .attr.flags = ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV};
        assert_contains(access_refusal(STANDING_ORDINARY, false, &(struct plan_event){0}, &member), rows[i].refusal);
        assert_null(access_refusal(STANDING_TRUSTED, false, &(struct plan_event){0}, &member));
    }
}

TEST(an_audience_is_named_by_users_and_groups_and_unknown_peers_are_nobody) {
    AUTO(audience_done) struct audience by_user = {0};
    AUTO(audience_done) struct audience by_group = {0};
    assert_int_equal(audience_add(&by_user, "root"), 0);
    assert_int_equal(audience_add(&by_group, "@root"), 0);
    assert_true(audience_admits(&by_user, &(struct caller){.uid = 0, .gid = 5}));
    assert_false(audience_admits(&by_user, &(struct caller){.uid = 5, .gid = 0}));
    assert_true(audience_admits(&by_group, &(struct caller){.uid = 5, .gid = 0}));
    assert_false(audience_admits(&by_group, &(struct caller){.uid = 0, .gid = 5}));

    struct caller caller;
    assert_int_equal(caller_init(&caller, -1), -EBADF);
}

TEST(a_malformed_message_is_refused) {
    struct opener_result result;
    opener_handle(&(struct opener){.tracefs_fd = -1}, "x", 1, &(struct wire_fds){.count = 0}, &result);
    assert_int_equal(result.reply.value, -EBADMSG);
    assert_int_equal(answer(&(struct opener_request){.n_attrs = OPEN_AT_ONCE + 1}, -1), -EBADMSG);
    assert_int_equal(answer(&(struct opener_request){.command = 99}, -1), -EBADMSG);
    assert_int_equal(answer(&(struct opener_request){.with = WITH_GROUP}, -1), -EBADMSG);
    assert_int_equal(answer(&(struct opener_request){.with = 16}, 0), -EBADMSG);
    assert_int_equal(answer(&(struct opener_request){.command = OPENER_PID_OF}, -1), -EBADMSG);
}

static bool is_open(const char *uids, const char *gids, const char *capabilities, uid_t owner) {
    AUTO_FREE char *text = xasprintf("Name:\tUid: 5 5 5\nState:\tS\nTgid:\t9\nUid:\t%s\nGid:\t%s\nNSpid:\t9\t1\n"
                                     "VmSize:\t1 kB\nCapPrm:\t%s\n",
                                     uids, gids, capabilities);
    struct task_status status;
    assert_int_equal(task_parse_status(text, owner, &status), 0);
    assert_int_equal(status.numbers[status.n_levels - 1], 1);
    assert_null(task_rights_refusal(&(struct task_rights){0}, &status, 0));
    return !task_rights_refusal(&(struct task_rights){5, 6}, &status, 0);
}

TEST(a_task_is_open_only_to_its_plain_owner) {
    assert_true(is_open("5 5 5 5", "6 6 6 6", "0000000000000000", 5));
    assert_false(is_open("7 5 5 5", "6 6 6 6", "0", 5));
    assert_false(is_open("5 0 5 5", "6 6 6 6", "0", 0));
    assert_false(is_open("5 5 0 5", "6 6 6 6", "0", 5));
    assert_false(is_open("5 5 5 5", "6 6 42 6", "0", 5));
    assert_false(is_open("5 5 5 5", "6 6 6 6", "0000000000002000", 5));
    assert_false(is_open("5 5 5 5", "6 6 6 6", "0", 0));

    struct task_status status;
    assert_int_equal(task_parse_status("Name:\tx\nState:\tS\nTgid:\t9\nUid:\t5 5 5\nGid:\t6 6 6\n", 5, &status),
                     -EBADMSG);
    assert_int_equal(
        task_parse_status("Name:\tx\nState:\tS\nTgid:\t9\nUid:\t5 ? 5\nGid:\t6 6 6\nCapPrm:\t0\n", 5, &status),
        -EBADMSG);
    assert_int_equal(pidfd_read_pid(1 << 30), -EBADF);
}

TEST(each_refusal_of_the_kernel_is_told_apart) {
    const struct features root = {.cpu_wide = true, .hardware_pmu = true, .held = CAPABILITY_PERFMON, .paranoid = 2};
    const struct plan_member cycles = {.class = EVENT_CORE}, breakpoint = {.class = EVENT_BREAKPOINT};
    const struct plan_member user_mode = {.attr.flags = ATTR_EXCLUDE_KERNEL}, recent = {.attr.config3 = 1};
    const struct plan_member uncore = {.class = EVENT_UNCORE};
    const struct target cpu = TARGET_CPU(0), task = {-1, -1, 3}, cgroup = {0, 3, -1};
    const struct {
        int error;
        struct features features;
        const struct plan_member *member;
        const struct target *target;
        const char *told;
    } cases[] = {
        {EACCES, {.paranoid = 2}, &cycles, &cpu, "perf_event_paranoid forbids"},
        {EACCES, {.paranoid = 3, .held = CAPABILITY_PERFMON}, &cycles, &cpu, "CAP_SYS_ADMIN"},
        {EACCES, {.paranoid = 2}, &user_mode, &task, "takes CAP_PERFMON"},
        {EACCES, {.held = CAPABILITY_PERFMON, .selinux_enforcing = true}, &cycles, &cpu, "SELinux"},
        {EPERM, root, &cycles, &cpu, "user namespace"},
        {EPERM, {.filtered = true}, &cycles, &cpu, "seccomp"},
        {ENOSYS, {.filtered = true}, &cycles, &cpu, "seccomp"},
        {ENOSYS, root, &cycles, &cpu, "CONFIG_PERF_EVENTS"},
        {ENOENT, {.virtualized = 1}, &cycles, &cpu, "hypervisor"},
        {ENODEV, {0}, &cycles, &cpu, "no hardware PMU"},
        {ENOENT, root, &cycles, &cpu, "no such event"},
        {ENOENT, root, &cycles, &cgroup, "by cgroup"},
        {EINVAL, root, &cycles, &cpu, "does not accept"},
        {ENODEV, root, &cycles, &cpu, "offline"},
        {E2BIG, root, &cycles, &cpu, "too large"},
        {E2BIG, root, &recent, &cpu, "config3"},
        {EBUSY, root, &cycles, &cpu, "exclusively"},
        {ENOSPC, root, &breakpoint, &cpu, "breakpoint register"},
        {EMFILE, root, &cycles, &cpu, "LimitNOFILE"},
        {ENFILE, root, &cycles, &cpu, "fs.file-max"},
        {ENOMEM, root, &cycles, &cpu, "memory"},
        {ESRCH, root, &cycles, &task, "exited"},
        {EFORBIDDEN, root, &cycles, &cpu, "refused to everyone"},
        {ENOTOWNER, root, &cycles, &task, "only root"},
        {ENOOPENER, root, &cycles, &cpu, "opener"},
        {EIO, root, &uncore, &cpu, "driver failed"},
        {EACCES, root, &uncore, &cpu, "driver refused"},
        {EPERM, root, &uncore, &cpu, "driver refused"},
        {EACCES, root, &cycles, &task, "driver refused"},
        {EACCES, {.held = CAPABILITY_PERFMON}, &uncore, &cpu, "user namespace"},
        {EXDEV, root, &cycles, &cpu, "dmesg"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_contains(
            cause_text(cause_of_open(-cases[i].error, &cases[i].features, cases[i].member, cases[i].target)),
            cases[i].told);
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_END; cause++) {
        assert_contains(cause_text(cause), "; ");
        assert_non_null(cause_name(cause));
        for (enum cause earlier = CAUSE_NONE + 1; earlier < cause; earlier++)
            assert_string_not_equal(cause_name(cause), cause_name(earlier));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_opener_refuses_what_is_refused_to_all),
        cmocka_unit_test(the_opener_checks_tasks_by_itself),
        cmocka_unit_test(the_opener_samples_only_what_it_was_granted_once),
        cmocka_unit_test(no_flag_makes_a_sampling_event_see_the_kernel),
        cmocka_unit_test(a_filter_goes_only_to_a_counter),
        cmocka_unit_test(each_class_of_event_is_open_to_whom_the_rules_say),
        cmocka_unit_test(an_ordinary_caller_has_only_named_core_events_of_one_thread),
        cmocka_unit_test(an_audience_is_named_by_users_and_groups_and_unknown_peers_are_nobody),
        cmocka_unit_test(a_malformed_message_is_refused),
        cmocka_unit_test(a_task_is_open_only_to_its_plain_owner),
        cmocka_unit_test(each_refusal_of_the_kernel_is_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
