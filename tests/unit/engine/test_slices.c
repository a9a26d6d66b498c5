/* Measurements in parts: single events paused, one PMU of several, and readings by cgroup, PMU, cluster and cache. */
#include "metrics_rig.h"
#include "sim.h"
#include "unit.h"

#define S NS_PER_S

static struct json_object *read_first(struct sim *sim, uid_t uid, const char *more) {
    return sim_call(sim, uid, "ReadMeasurement", "'id':1%s", more);
}

/* Returns whether all are then paused, as JSON. Each event counts one a nanosecond. */
static const char *switch_then_wait(struct sim *sim, uid_t uid, const char *method, const char *events, uint64_t ns) {
    struct json_object *reply = sim_call(sim, uid, method, "'id':1,'events':[%s]", events);
    if (!reply) {
        sim_advance(sim, S, 1);
        reply = sim_receive(sim->clients[0]);
    }
    sim_advance(sim, ns, 1);
    return text_at(reply, "paused");
}

TEST(each_event_counts_just_while_it_is_on) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine_new_virtual(2), "");
    sim_call(sim, SIM_ROOT, "Measure", "'events':['{cs,faults},migrations,minor-faults'],'cpus':'1','paused':true");
    assert_string_equal(switch_then_wait(sim, SIM_ROOT, "ResumeMeasurement", "'cs'", S), "false");
    struct json_object *events = at(read_first(sim, SIM_ROOT, ",'window':true"), "reading|events");
    assert_int_equal(number_at(events, "faults|value"), S);
    assert_string_equal(text_at(events, "migrations|state"), "not_counted");

    assert_string_equal(switch_then_wait(sim, SIM_ROOT, "PauseMeasurement", "'faults'", 2 * S), "false");
    assert_string_equal(switch_then_wait(sim, SIM_ROOT, "PauseMeasurement", "'cs'", 100 * S), "true");
    assert_string_equal(switch_then_wait(sim, SIM_ROOT, "ResumeMeasurement", "'migrations'", 4 * S), "false");
    switch_then_wait(sim, SIM_ROOT, "ResumeMeasurement", "", 8 * S);

    events = at(read_first(sim, SIM_ROOT, ""), "reading|events");
    assert_int_equal(number_at(events, "cs|value"), 11 * S);
    assert_int_equal(number_at(events, "faults|value"), 9 * S);
    assert_int_equal(number_at(events, "faults|enabled_ns"), 9 * S);
    assert_int_equal(number_at(events, "migrations|value"), 12 * S);
    assert_int_equal(number_at(events, "minor-faults|value"), 8 * S);
    assert_string_equal(text_at(events, "minor-faults|state"), "counted");
    assert_int_equal(number_at(read_first(sim, SIM_ROOT, ",'window':true"), "reading|events|faults|value"), 8 * S);
    assert_string_equal(text_at(sim_call(sim, SIM_ROOT, "PauseMeasurement", "'id':1,'events':['x']"), "error"),
                        "NoSuchEvent");
}

TEST(a_hole_while_an_event_is_off_is_not_that_events) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine_new_virtual(2), "");
    sim_call(sim, SIM_ROOT, "Measure", "'events':['cs,faults'],'cpus':'1'");
    switch_then_wait(sim, SIM_ROOT, "PauseMeasurement", "'faults'", 0);
    fake_kill_counters(sim->fake, 1);
    sim_advance(sim, 11 * S, 1);
    switch_then_wait(sim, SIM_ROOT, "ResumeMeasurement", "'faults'", S);
    struct json_object *events = at(read_first(sim, SIM_ROOT, ""), "reading|events");
    assert_string_equal(text_at(events, "cs|state"), "partial");
    assert_string_equal(text_at(events, "faults|state"), "counted");
    assert_int_equal(number_at(events, "faults|value"), S);
}

TEST(events_from_the_sets_can_be_paused_too_and_task_clock_is_one_of_them) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine_new_virtual(1), "[Set system]");
    sim_advance(sim, S, 1);
    sim_call(sim, SIM_USER, "Measure", "'events':['task-clock,cs'],'cpus':'all'");
    sim_advance(sim, S, 1);
    switch_then_wait(sim, SIM_USER, "PauseMeasurement", "'cs'", 2 * S);
    struct json_object *events = at(read_first(sim, SIM_USER, ""), "reading|events");
    assert_int_equal(number_at(events, "task-clock|value"), 3 * S);
    assert_int_equal(number_at(events, "cs|value"), S);
}

TEST(an_event_of_several_pmus_has_a_slice_for_each) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine_new_hybrid(), "");
    sim_call(sim, SIM_ROOT, "Measure", "'events':['branches,cs,cpu_core/instructions/'],'cpus':'2-4'");
    sim_advance(sim, S, 1);
    struct json_object *reply = read_first(sim, SIM_ROOT, ",'by':'cpu','each_pmu':true");
    assert_int_equal(json_object_array_length(at(reply, "slices")), 2);
    for (size_t i = 0; i < 2; i++) {
        struct json_object *slice = json_object_array_get_idx(at(reply, "slices"), i);
        const bool large = streq(text_at(slice, "pmu"), "cpu_core");
        assert_string_equal(text_at(slice, "events"), "[\"branches\"]");
        assert_string_equal(text_at(slice, "reading|parts"), large ? "[\"2\",\"3\"]" : "[\"4\"]");
        assert_int_equal(number_at(slice, "reading|events|branches|value"), large ? 2 * S : S);
    }
}

TEST(only_the_chosen_kind_of_core_or_box_counts) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine_new_hybrid(), "");
    struct json_object *opened = sim_call(
        sim, SIM_ROOT, "Measure", "'events':['branches,cs,cpu_core/instructions/'],'cpus':'all','only_pmu':'atom'");
    assert_string_equal(text_at(opened, "notes"), "[]");
    sim_advance(sim, S, 1);
    struct json_object *events = at(read_first(sim, SIM_ROOT, ""), "reading|events");
    assert_int_equal(number_at(events, "branches|value"), 4 * S);
    assert_int_equal(number_at(events, "cs|value"), 8 * S);
    assert_contains(text_at(events, "cpu_core/instructions/|reason"), "not an event of cpu_atom");
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "Measure", "'only_pmu':'../software'"), "message"),
                    "no PMU called");

    AUTO(rig_done) struct rig rig = rig_make(machine_new_two_socket());
    rig.options.only_pmu = "uncore_imc_1";
    rig_plan(&rig, "imc/cas_count_read/,cycles", NULL);
    assert_int_equal(rig.plan->n_groups, 2);
    assert_string_equal(rig.plan->groups[0].pmu, "uncore_imc_1");
}

TEST(each_cgroup_is_split_by_cpu_on_its_own) {
    struct machine *machine = machine_new_virtual(2);
    machine_write(machine, "", "/sys/fs/cgroup/cgroup.procs");
    machine_write(machine, "", "/sys/fs/cgroup/a/cgroup.procs");
    machine_write(machine, "", "/sys/fs/cgroup/a/[b]/cgroup.procs");
    AUTO(sim_freep) struct sim *sim = sim_started(machine, "");
    sim_call(sim, SIM_ROOT, "Measure", "'events':['cs'],'cgroups':['a/[b]','a']");
    for (int window = 0; window < 2; window++) {
        sim_advance(sim, S, 1);
        struct json_object *slices =
            at(read_first(sim, SIM_ROOT, ",'by':'cpu','each_cgroup':true,'window':true"), "slices");
        assert_string_equal(text_at(slices, "0|cgroup"), "a/[b]");
        assert_string_equal(text_at(slices, "0|reading|events|cs|parts|value"), "[1000000000,1000000000]");
        assert_string_equal(text_at(slices, "1|reading|events|cs|parts|value"), "[1000000000,1000000000]");
    }
}

TEST(slices_past_the_limit_are_refused_and_cost_no_counts) {
    struct machine *machine = machine_new_virtual(8);
    AUTO(buffer_done) struct buffer names = {0};
    machine_write(machine, "", "/sys/fs/cgroup/cgroup.procs");
    for (int i = 0; i < 50; i++) {
        machine_write(machine, "", "/sys/fs/cgroup/%d/cgroup.procs", i);
        buffer_printf(&names, "%s'%d'", i > 0 ? "," : "", i);
    }
    AUTO(sim_freep) struct sim *sim = sim_started(machine, "MaxQueuedBytes=64K");
    sim_call(sim, SIM_ROOT, "Measure", "'events':['{cs,faults,migrations}'],'cgroups':[%s]", buffer_text(&names));
    sim_advance(sim, S, 1);
    struct json_object *refusal = read_first(sim, SIM_ROOT, ",'by':'cpu','raw':true,'each_cgroup':true,'window':true");
    assert_string_equal(text_at(refusal, "limit"), "MaxQueuedBytes");
    assert_int_equal(number_at(read_first(sim, SIM_ROOT, ",'window':true"), "reading|window_ns"), S);
}

/* Eight cores: the even and the odd ones share an L3, neighbours an L2, and each half is a cluster. */
static struct machine *machine_with_caches(void) {
    struct machine *machine = machine_new_virtual(8);
    for (int cpu = 0; cpu < 8; cpu++) {
        AUTO_FREE char *alone = xasprintf("%d", cpu);
        AUTO_FREE char *pair = xasprintf("%d-%d", cpu & ~1, cpu | 1);
        const char *const caches[][2] = {
            {"1", alone}, {"1", alone}, {"2", pair}, {"3", cpu % 2 ? "1,3,5,7" : "0,2,4,6"}};
        for (size_t i = 0; i < ARRAY_SIZE(caches); i++) {
            machine_write(machine, caches[i][0], CPU_DIRECTORY "/cpu%d/cache/index%zu/level", cpu, i);
            machine_write(machine, caches[i][1], CPU_DIRECTORY "/cpu%d/cache/index%zu/shared_cpu_list", cpu, i);
        }
        machine_write(machine, cpu < 4 ? "0" : "8", CPU_DIRECTORY "/cpu%d/topology/cluster_id", cpu);
    }
    machine_add_pmu(machine, "amd_l3", 30, "cpumask=0-1 format/event=config:0-7");
    return machine;
}

TEST(caches_and_clusters_are_named_as_perf_names_them) {
    static const struct {
        const char *by, *parts, *cpus;
        int level;
        bool wider;
    } cases[] = {
        {"cache", "[\"S0-D0-L3-ID0\",\"S0-D0-L3-ID1\"]", "[4,4]", 0, false},
        {"cache", "[\"S0-D0-L2-ID0\",\"S0-D0-L2-ID2\",\"S0-D0-L2-ID4\",\"S0-D0-L2-ID6\"]", "[2,2,2,2]", 2, true},
        {"cache", "[\"S0-D0-L4-ID-1\"]", "[8]", 4, false},
        {"cluster", "[\"S0-D0-CLS0\",\"S0-D0-CLS8\"]", "[4,4]", 0, true},
    };
    AUTO(sim_freep) struct sim *sim = sim_started(machine_with_caches(), "[Set system]");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        sim_call(sim, SIM_ROOT, "Measure", "'events':['cs,amd_l3/event=4/'],'cpus':'all','cache_level':%d",
                 cases[i].level);
        sim_advance(sim, S, 1);
        struct json_object *reading =
            at(sim_call(sim, SIM_ROOT, "ReadMeasurement", "'id':%zu,'by':'%s'", i + 1, cases[i].by), "reading");
        assert_string_equal(text_at(reading, "parts"), cases[i].parts);
        assert_string_equal(text_at(reading, "part_cpus"), cases[i].cpus);
        assert_int_equal(number_at(reading, "events|cs|parts|value|0"), number_at(reading, "part_cpus|0") * (int64_t)S);
        assert_int_equal(at(reading, "events|amd_l3/event=4/|wider_than_parts") != NULL, cases[i].wider);
    }

    const int64_t id = number_at(sim_call(sim, SIM_ROOT, "Measure", "'cpus':'all'"), "id");
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "ReadMeasurement", "'id':%d,'by':'cache'", (int)id), "message"),
                    "cache_level");
    assert_string_equal(text_at(sim_call(sim, SIM_ROOT, "Read", "'by':'cache'"), "error"), "BadValue");
}

TEST(metrics_are_counted_as_their_options_say) {
    static const struct {
        struct resolve_options options;
        const char *groups;
    } cases[] = {
        {{0}, "{cycles} {instructions,branches}:W"},
        {{.metric_no_group = true}, "{cycles} {instructions} {branches}"},
        {{.metric_no_threshold = true}, "{cycles} {instructions}"},
        {{.metric_no_merge = true}, "{cycles} {instructions,cycles#2,branches}:W {instructions#2,cycles#3}:W"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(rig_done)
        struct rig rig =
            rig_with_file(machine_new_two_socket(), "[{\"MetricName\":\"m\",\"MetricThreshold\":\"branches "
                                                    "> 1\",\"MetricExpr\":\"instructions / cycles\"}]");
        rig.options = cases[i].options;
        rig_plan(&rig, "cycles", "m ipc");
        rig_expect_groups(&rig, cases[i].groups);
        const bool own = cases[i].options.metric_no_merge;
        rig_expect(&rig, "m", own ? "cycles=2 cycles#2=4 instructions=8" : "cycles=2 instructions=8", own ? 2 : 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_event_counts_just_while_it_is_on),
        cmocka_unit_test(a_hole_while_an_event_is_off_is_not_that_events),
        cmocka_unit_test(events_from_the_sets_can_be_paused_too_and_task_clock_is_one_of_them),
        cmocka_unit_test(an_event_of_several_pmus_has_a_slice_for_each),
        cmocka_unit_test(only_the_chosen_kind_of_core_or_box_counts),
        cmocka_unit_test(each_cgroup_is_split_by_cpu_on_its_own),
        cmocka_unit_test(slices_past_the_limit_are_refused_and_cost_no_counts),
        cmocka_unit_test(caches_and_clusters_are_named_as_perf_names_them),
        cmocka_unit_test(metrics_are_counted_as_their_options_say),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
