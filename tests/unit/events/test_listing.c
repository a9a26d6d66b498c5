#include "api/json/explain_json.h"
#include "api/json/list_json.h"
#include "common/json_writer.h"
#include "resolving.h"

/* With ' for ", which keeps the expected text readable. */
static const char *readable(struct buffer *json) {
    for (size_t i = 0; i < json->length; i++)
        if (json->data[i] == '"')
            json->data[i] = '\'';
    return buffer_text(json);
}

static const char *explain(struct bench *bench, const char *text, explain_extra *extra) {
    assert_int_equal(bench_resolve(bench, text), 0);
    explain_json_write(&bench->text, bench->catalog, bench->plan, extra, NULL);
    return readable(&bench->text);
}

static char *open_all_but_core_events(UNUSED void *userdata, const struct plan *plan) {
    const enum event_class class = plan->groups[0].members[0].class;
    assert_int_not_equal(class, EVENT_TRACEPOINT);
    return class == EVENT_CORE ? xstrdup("the PMU is busy") : NULL;
}

static const char *list(struct bench *bench, struct listing_options options) {
    options.try_open = open_all_but_core_events;
    bench->text.length = 0;
    list_json_write_events(&bench->text, bench->catalog, &options);
    return readable(&bench->text);
}

TEST(an_explanation_has_an_entry_for_each_pmu) {
    BENCH(bench, machine_new_hybrid());
    assert_string_equal(
        explain(bench, "{cycles:u,cs:u}", NULL),
        "'events':[{'name':'cycles:u','group':0,'pmu':'cpu_atom','cpus':'4-7','attr':{'type':0,"
        "'config':'0xa00000000','config1':'0x0','config2':'0x0','flags':['exclude_kernel','exclude_hv']},'source':'"
        "kernel'},"
        "{'name':'cycles:u','group':0,'pmu':'cpu_core','cpus':'0-3','attr':{'type':0,"
        "'config':'0x400000000','config1':'0x0','config2':'0x0','flags':['exclude_kernel','exclude_hv']},'source':'"
        "kernel'},"
        "{'name':'cs:u','counts':false,'reason':'it happens only in kernel mode, so with that left out it "
        "could only read 0; count it in all modes'}],'notes':[]");
}

TEST(an_explanation_has_cpus_units_and_names) {
    static const char *const rows[][2] = {
        {"cs", "'pmu':'software','cpus':'0-7'"},
        {"cstate_core/c6-residency/", "'cpus':'0,2,4,6'"},
        {"cqm/used/", "'cpus':'0,4'"},
        {"imc/cas_count_read/", "'scale':6.103515625e-05,'unit':'MiB'"},
        {"msr/cpu_thermal_margin/", "'unit':'C','gauge':true"},
        {"mem:0x10/8:w", "'bp_type':2,'bp_addr':'0x10','bp_len':8"},
        {"cpu/config3=5/pp", "'config3':'0x5','precise_ip':2"},
        {"cs/freq=1/", "'notes':['the term freq has no effect in perfcount']"},
        {"rc0", "'known_as':'cpu/instructions/'"},
        {"11:2", "'known_as':'power/energy-pkg/'"},
        {"1:3", "'known_as':'context-switches'"},
        {"3:0x10102", "'known_as':'LLC-store-misses'"},
        {"2:10", "'known_as':'sched:sched_switch'"},
    };
    BENCH(bench, machine_new_two_socket());
    machine_add_pmu(bench->machine, "cqm", 30, "events/used=config=1 events/used.per-pkg=1");
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_contains(explain(bench, rows[i][0], NULL), rows[i][1]);
    assert_null(strstr(explain(bench, "cs,mem-loads,rfffe,2:999,99:0", NULL), "known_as"));
}

static void say_whether_grouped(UNUSED void *userdata, UNUSED const struct plan_event *event,
                                const struct plan_group *group, const struct plan_member *member, struct buffer *out) {
    json_put_bool(out, "counts", group && member);
}

TEST(the_caller_adds_to_each_explanation) {
    BENCH(bench, machine_new_virtual(1));
    assert_contains(explain(bench, "cs,cs:u", say_whether_grouped), "'counts':true},{'name':'cs:u','counts':false}]");
}

TEST(a_listing_shows_what_opens) {
    BENCH(bench, machine_new_big_little());
    const char *json = list(bench, (struct listing_options){0});
    assert_contains(json, "{'name':'context-switches','kind':'software','aliases':['cs'],'description':");
    assert_contains(json, "'kind':'breakpoint'");
    assert_null(strstr(json, "'available':false"));
    assert_null(strstr(json, "cycles"));
    assert_null(strstr(json, "sched:"));
    assert_int_equal(bench->tracepoint_loads, 0);

    json = list(bench, (struct listing_options){.all = true});
    assert_contains(json, "{'name':'LLC-load-misses','kind':'cache','encoding':'3:0x10002','available':false,"
                          "'reason':'the PMU is busy'}");
    assert_contains(json, "'name':'armv8_cortex_a72/inst_spec/'");
    assert_contains(json, "'name':'rNNN'");
}

TEST(boxes_are_listed_once) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(list(bench, (struct listing_options){.pattern = "CAS_COUNT_R"}),
                        "'events':[{'name':'uncore_imc/cas_count_read/','kind':'pmu','pmu':'uncore_imc',"
                        "'encoding':'event=0x04,umask=0x03','scale':6.103515625e-05,'unit':'MiB','available':true}]");
}

TEST(a_pattern_is_a_kind_a_glob_or_a_part) {
    static const char *const rows[][3] = {
        {"software", "'cpu-clock'", "'hardware'"},
        {"hw", "'cycles'", "'software'"},
        {"tracepoint", "'9p:9p_client_req'", "'software'"},
        {"sched:*up", "'sched:sched_wakeup'", "sched_switch"},
        {"M??OR-*", "'major-faults'", "page-faults"},
        {"cs", "'context-switches'", "cpu-clock"},
        {"inst_*", "'armv8_cortex_a53/inst_retired/'", "'instructions'"},
        {"metric", "'events':[]", "name"},
    };
    BENCH(bench, machine_new_big_little());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const char *json =
            list(bench, (struct listing_options){.pattern = rows[i][0], .all = true, .tracepoints = true});
        assert_contains(json, rows[i][1]);
        assert_null(strstr(json, rows[i][2]));
    }
}

TEST(what_cannot_be_used_is_listed_with_the_reason) {
    BENCH(bench, machine_new_power());
    machine_add_pmu(bench->machine, "box", 30, "events/bad=fail");
    const char *json = list(bench, (struct listing_options){.all = true, .tracepoints = true});
    assert_contains(json, "'encoding':'fail','available':false,'reason':'sysfs describes box/bad/ wrongly");
    assert_contains(json, "'encoding':'2:1','available':false");
    assert_contains(json, "chip=?,lpar=0x0','available':true");

    BENCH(unmounted, machine_new_virtual(1));
    unmounted->tracepoints = NULL;
    assert_contains(
        list(unmounted, (struct listing_options){.pattern = "tracepoint", .all = true, .tracepoints = true}),
        "'available':false,'reason':'tracefs is not mounted'");
}

TEST(a_pmu_keeps_its_own_events_and_for_a_core_the_generic_ones) {
    BENCH(hybrid, machine_new_hybrid());
    const char *json = list(hybrid, (struct listing_options){.pmu = "cpu_atom", .all = true, .tracepoints = true});
    assert_contains(json, "'name':'cycles'");
    assert_contains(json, "'name':'cpu_atom/");
    assert_true(!strstr(json, "'name':'cpu_core/") && !strstr(json, "'software'") && !strstr(json, "sched:"));

    BENCH(bench, machine_new_two_socket());
    static const char *const spellings[] = {"imc", "uncore_imc", "uncore_imc_1", "im?"};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        json = list(bench, (struct listing_options){.pattern = "pmu", .pmu = spellings[i], .all = true});
        assert_contains(json, "'name':'uncore_imc/cas_count_read/'");
        assert_null(strstr(json, "'name':'cpu/"));
    }
    assert_string_equal(list(bench, (struct listing_options){.pattern = "hw", .pmu = "imc", .all = true}),
                        "'events':[]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_explanation_has_an_entry_for_each_pmu),
        cmocka_unit_test(an_explanation_has_cpus_units_and_names),
        cmocka_unit_test(the_caller_adds_to_each_explanation),
        cmocka_unit_test(a_listing_shows_what_opens),
        cmocka_unit_test(boxes_are_listed_once),
        cmocka_unit_test(a_pattern_is_a_kind_a_glob_or_a_part),
        cmocka_unit_test(what_cannot_be_used_is_listed_with_the_reason),
        cmocka_unit_test(a_pmu_keeps_its_own_events_and_for_a_core_the_generic_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
