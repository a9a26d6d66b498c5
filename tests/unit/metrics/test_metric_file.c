#include "events/tables/mapfile.h"
#include "metrics_rig.h"
#include "unit.h"

#define METRIC(name, expression) "{\"MetricName\": \"" name "\", \"MetricExpr\": \"" expression "\"}"
#define METRIC_WITH(name, expression, more)                                                                            \
    "{\"MetricName\": \"" name "\", \"MetricExpr\": \"" expression "\", " more "}"

static void expect_problem(const struct rig *rig, const char *part) {
    AUTO_FREE char *all = strings_join(&rig->problems, "\n");
    assert_contains(all, part);
}

static void expect_constant(struct rig *rig, const char *name, double value) {
    rig_plan(rig, NULL, name);
    rig_expect(rig, name, "", value);
}

TEST(a_metric_has_a_scale_a_threshold_and_groups) {
    AUTO(rig_done)
    struct rig rig = rig_with_file(
        machine_new_two_socket(),
        "[{\"EventName\": \"x\", \"EventCode\": \"0x1\"}, 7, null," METRIC(
            "Misses", "cache\\\\-misses") "," METRIC_WITH("share", "misses / cycles",
                                                          "\"ScaleUnit\": \"100% of cycles\", \"MetricGroup\": "
                                                          "\"A;Mine\", \"MetricThreshold\": \"share > 0.2\"") "]");
    assert_int_equal(rig.problems.count, 0);

    rig_plan(&rig, NULL, "mine");
    rig_expect_groups(&rig, "{cache-misses,cycles}:W");
    assert_string_equal(rig_metric(&rig, "share")->unit, "% of cycles");
    assert_int_equal(rig_metric(&rig, "share")->event, 0);
    rig_expect(&rig, "share", "cache-misses=1 cycles=10", 10);
    assert_false(rig_evaluate(&rig, "share", "cache-misses=1 cycles=10", 1).over_threshold);
    assert_true(rig_evaluate(&rig, "share", "cache-misses=3 cycles=10", 1).over_threshold);
}

/* With the expression as the file's one metric, "m". */
static struct rig rig_with_expression(struct machine *machine, const char *expression) {
    AUTO_FREE char *json = xasprintf("[" METRIC("m", "%s") "]", expression);
    struct rig rig = rig_with_file(machine, json);
    rig_plan(&rig, NULL, "m");
    return rig;
}

TEST(expressions_can_ask_about_the_machine) {
    static const struct {
        const char *expression;
        double value;
    } cases[] = {
        {"#num_cpus * 1000 + #num_cores * 100 + #num_dies * 10 + #NUM_PACKAGES", 8422},
        {"#num_cpus_online + #smt_on / 2 + #core_wide + #has_pmem", 8.5},
        {"#system_tsc_freq", 2.5e9},
        {"source_count(uncore_imc@cas_count_read@) * 10 + source_count(cycles)", 21},
        {"has_event(msr@tsc@) * 10 + has_event(no_such.event)", 10},
        {"strcmp_cpuid_str(GenuineIntel\\\\-6\\\\-55) * 10 + strcmp_cpuid_str(GenuineIntel\\\\-6\\\\-5)", 10},
        {"5 if #smt_on else cycles + no_such.event", 5},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct machine *machine = machine_new_two_socket();
        machine_write(machine,
                      "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 85\nmodel name : X @ 2.50GHz\nstepping : 4",
                      "/proc/cpuinfo");
        AUTO(rig_done) struct rig rig = rig_with_expression(machine, cases[i].expression);
        rig_expect(&rig, "m", "", cases[i].value);
        assert_int_equal(rig.plan->n_events, 0);
    }

    struct machine *arm = machine_new_big_little();
    machine_write(arm, "0x00000008", "/sys/bus/event_source/devices/armv8_cortex_a72/caps/slots");
    AUTO(rig_done) struct rig rig = rig_with_expression(arm, "#slots");
    rig_expect(&rig, "m", "", 8);
}

TEST(a_metric_that_cannot_have_a_value_opens_nothing) {
    static const char *const cases[][2] = {
        {"cycles / no_such.event", "needs no_such.event"},
        {"cycles / #slots", "does not tell #slots"},
        {"cycles\\\\,instructions", "not one event"},
        {"topdown_retiring", "depends on the hardware"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(rig_done) struct rig rig = rig_with_expression(machine_new_two_socket(), cases[i][0]);
        assert_contains(rig_evaluate(&rig, "m", "", 1).reason, cases[i][1]);
        assert_int_equal(rig.plan->n_events, 0);
    }
}

TEST(events_are_grouped_where_they_fit) {
    static const char *const cases[][2] = {
        {"cs + r1 + power@energy\\\\-pkg@ + r2", "{r1,r2}:W {cs} {power/energy-pkg/}"},
        {"r1 + r2 + r3 + r4 + r5", "{r1} {r2} {r3} {r4} {r5}"},
        {"cycles + cpu\\\\-cycles", "{cycles}"},
        {"1 / ipc", "{instructions,cycles}:W"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(rig_done) struct rig rig = rig_with_expression(machine_new_two_socket(), cases[i][0]);
        rig_expect_groups(&rig, cases[i][1]);
    }

    AUTO(rig_done) struct rig shares = rig_with_expression(machine_new_with_slots(1), "r8000 + r1 + r8100 + r2");
    rig_expect_groups(&shares, "{r1,r2}:W {slots,r8000,r8100}");

    AUTO(rig_done)
    struct rig single = rig_with_file(machine_new_two_socket(),
                                      METRIC_WITH("m", "r1 / r2", "\"MetricConstraint\": \"NO_GROUP_EVENTS\""));
    rig_plan(&single, NULL, "m");
    rig_expect_groups(&single, "{r1} {r2}");
}

TEST(a_metric_does_not_show_hidden_tracepoints) {
    AUTO(rig_done) struct rig rig = rig_with_file(machine_new_virtual(1), METRIC("m", "has_event(sched:sched_switch)"));
    rig.options.hide_tracepoints = true;
    assert_int_equal(metrics_add(rig.metrics, "m", &rig.options, rig.plan, NULL), -EACCES);
}

TEST(each_core_type_has_its_own_metric) {
    AUTO(rig_done)
    struct rig rig = rig_with_file(
        machine_new_hybrid(),
        "[" METRIC_WITH("w", "6", "\"Unit\": \"cpu_core\"") "," METRIC_WITH(
            "w", "5",
            "\"Unit\": \"cpu_atom\"") "," METRIC_WITH("m", "w * cycles",
                                                      "\"Unit\": \"cpu_core\"") "," METRIC_WITH("m", "w * cycles + cs",
                                                                                                "\"Unit\": "
                                                                                                "\"cpu_atom\"") "]");
    rig_plan(&rig, NULL, "m");
    rig_expect(&rig, "m:cpu_core", "cpu_core/cycles/=10", 60);
    rig_expect(&rig, "m:cpu_atom", "cpu_atom/cycles/=10 cs=1", 51);
    rig_plan(&rig, NULL, "m:cpu_core");
    rig_expect_metrics(&rig, "m:cpu_core");
}

TEST(a_later_file_overrides_an_earlier_one_and_the_built_ins) {
    struct machine *machine = machine_new_two_socket();
    machine_write(machine, "[" METRIC("a", "1") "," METRIC("b", "a + 10") "]", "/metrics.d/10-vendor.json");
    machine_write(machine, "[" METRIC("A", "2") "," METRIC("ipc", "7 * instructions") "]", "/metrics.d/20-site.json");
    machine_write(machine, METRIC("a", "3"), "/metrics.d/30-old.json.bak");
    AUTO(rig_done) struct rig rig = rig_make(machine);

    expect_constant(&rig, "b", 12);
    rig_plan(&rig, "cycles,instructions", NULL);
    rig_expect(&rig, "ipc", "cycles=1 instructions=2", 14);
    rig_plan(&rig, "instructions:u", NULL);
    rig_expect(&rig, "ipc", "instructions:u=3", 21);
    rig_plan(&rig, "cycles", NULL);
    rig_expect_metrics(&rig, "");
}

TEST(the_map_picks_a_folder_however_it_was_saved) {
    static const char *const maps[] = {
        "Family-model,Version,Filename,EventType\n# note\nGenuineIntel-6-55-[5-9],v1,clx,core\n"
        "GenuineIntel-6-(4E|55),v1,x86/skx,core\nGenuineIntel-6-55,v1,clx,core",
        "\xef\xbb\xbf"
        "Family-model,Version,Filename\r\n\r\n,,\r\nGenuineIntel-6-55-[0-4] , v1 , x86/skx\r",
        "\"GenuineIntel-6-5{1,2}\";\"v1\";\"x86/skx\"",
    };
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
        struct machine *machine = machine_new_two_socket();
        machine_write(machine, maps[i], "/metrics.d/mapfile.csv");
        machine_write(machine, METRIC("m", "1"), "/metrics.d/z.json");
        machine_write(machine, METRIC("m", "2"), "/metrics.d/clx/a.json");
        machine_write(machine, METRIC("m", "3"), "/metrics.d/x86/skx/a.json");
        AUTO(rig_done) struct rig rig = rig_make(machine);
        assert_int_equal(rig.problems.count, 0);
        expect_constant(&rig, "m", 3);
    }
}

TEST(bad_rows_of_the_map_are_named) {
    struct machine *machine = machine_new_two_socket();
    machine_write(machine, "(,v1,a\nGenuineIntel-6-55\n.*,v1,../up\n.*,v1,gone\nFilename,Version,Family-model\n,v1,a",
                  "/metrics.d/mapfile.csv");
    AUTO(rig_done) struct rig rig = rig_make(machine);
    expect_problem(&rig, "mapfile.csv:1: the CPU pattern");
    expect_problem(&rig, "mapfile.csv:2: a row needs");
    expect_problem(&rig, "mapfile.csv:3: the folder must lie below");
    expect_problem(&rig, "mapfile.csv:5: the columns must be");
    expect_problem(&rig, "mapfile.csv:6: a row needs");
    expect_problem(&rig, "(GenuineIntel-6-55-4)");
}

TEST(an_arm_row_covers_later_revisions) {
    assert_int_equal(cpuid_matches("0x00000000413fd0c1", "0x00000000410fd0c0"), 1);
    assert_int_equal(cpuid_matches("0x00000000410fd492", "0x410fd493"), 0);
    assert_int_equal(cpuid_matches("0x00000000410fd4f0", "0x410fd0c0"), 0);
    assert_int_equal(cpuid_matches("0x004e1202", "0x004e[[:xdigit:]]{4}"), 1);
    assert_int_equal(cpuid_matches("", ".*"), 0);
    assert_int_equal(cpuid_matches("F0", "F0++++++++++++++++++++++++++++++++++++++++"), -E2BIG);
    assert_int_equal(cpuid_matches("F0", "((F0{1,99}){,99}){99}"), -E2BIG);
    assert_int_equal(cpuid_matches("0x489-0x8000000000000107-0x1f", "0x[[:xdigit:]]+-0x80{12}[1-6]07-0x[[:xdigit:]]+"),
                     1);
}

TEST(a_wrong_metric_costs_only_itself) {
    static const char *const cases[][2] = {
        {METRIC("bad", "1 + * 2"), "test.json: metric 'bad': MetricExpr, position 5, at '* 2'"},
        {METRIC("bad", "2 * #num_core"), "position 5, at '#num_core': no such constant; did you mean 'num_cores'"},
        {METRIC_WITH("bad", "1", "\"MetricThreshold\": \"bad >\""), "MetricThreshold, position 6"},
        {METRIC_WITH("bad", "1", "\"ScaleUnit\": \"GHz\""), "ScaleUnit 'GHz' must be a factor"},
        {METRIC_WITH("bad", "1", "\"ScaleUnit\": \"1,5MB\""), "ScaleUnit '1,5MB'"},
        {METRIC_WITH("bad", "1", "\"MetricGroup\": [\"a\"]"), "MetricGroup must be text"},
        {METRIC("bad", "1\\u0000 + 1"), "MetricExpr must be text"},
        {"{\"MetricName\": \"bad\"}", "no MetricExpr"},
        {METRIC("bad", "1 + bad"), "cycle: bad -> bad"},
        {METRIC("bad", "c") "," METRIC("c", "d") "," METRIC("d", "c"), "cycle: bad -> c -> d -> c"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *json = xasprintf("[%s," METRIC("good", "4") "," METRIC("user", "bad + 1") "]", cases[i][0]);
        AUTO(rig_done) struct rig rig = rig_with_file(machine_new_virtual(1), json);
        expect_problem(&rig, cases[i][1]);
        rig_plan(&rig, NULL, "bad good user");
        rig_expect(&rig, "good", "", 4);
        assert_contains(rig_evaluate(&rig, "bad", "", 1).reason, "metric 'bad' is wrong");
        assert_false(rig_evaluate(&rig, "user", "", 1).present);
    }
}

TEST(a_wrong_file_costs_only_itself) {
    static const char *const cases[][2] = {
        {"[\n  {\"MetricName\" \"a\"}]", "bad.json:2:17: not valid JSON"},
        {"[", "not valid JSON"},
        {"", "not valid JSON"},
        {"[] []", "put all the entries in one [list]"},
        {"{\"Metrics\": []}", "not in perf's format"},
        {"12", "not in perf's format"},
        {"[{}, {\"MetricExpr\": \"1\"}]", "entry 2 has a MetricExpr but no MetricName"},
        {METRIC("\\u001b[2J", "("), "metric '\\x1b[2J'"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct machine *machine = machine_new_virtual(1);
        machine_write(machine, cases[i][0], "/metrics.d/bad.json");
        AUTO(rig_done) struct rig rig = rig_with_file(machine, METRIC("good", "4"));
        expect_problem(&rig, cases[i][1]);
        expect_constant(&rig, "good", 4);
    }
}

TEST(a_file_means_the_same_as_people_save_it) {
    AUTO(rig_done)
    struct rig rig =
        rig_with_file(machine_new_virtual(1),
                      "\xef\xbb\xbf[\r\n  // ours\r\n  {\"metricname\": \" m \", \"METRICEXPR\": \"4\",\r\n"
                      "   \"ScaleUnit\": \"2 MB\", \"MetricThreshold\": \"\", \"MetricGroup\": null},\r\n]\r");
    assert_int_equal(rig.problems.count, 0);
    expect_constant(&rig, "m", 8);
    assert_string_equal(rig_metric(&rig, "m")->unit, "MB");
}

/* Written out, the last good one would have 2^31 terms. */
TEST(nesting_is_bounded_and_never_exponential) {
    AUTO(buffer_done) struct buffer json = {0};
    buffer_add_text(&json, "[" METRIC("m1", "cs"));
    for (int i = 2; i <= 40; i++)
        buffer_printf(&json, "," METRIC("m%d", "m%d + m%d"), i, i - 1, i - 1);
    buffer_add_char(&json, ']');
    AUTO(rig_done) struct rig rig = rig_with_file(machine_new_virtual(1), buffer_text(&json));

    assert_int_equal(rig.problems.count, 8);
    expect_problem(&rig, "metric 'm33': metrics use one another more than 32 deep");
    rig_plan(&rig, NULL, "m32");
    rig_expect(&rig, "m32", "cs=3", 3 * 0x1p31);
    assert_int_equal(formula_size(rig_metric(&rig, "m32")->formula), 32);
}

TEST(a_metric_that_gathers_too_much_is_null) {
    AUTO(buffer_done) struct buffer json = {0};
    AUTO(buffer_done) struct buffer terms = {0};
    AUTO(buffer_done) struct buffer parts = {0};
    for (int i = 0; i < 2000; i++)
        buffer_add_text(&terms, "cs+");
    for (int i = 0; i < 10; i++) {
        buffer_printf(&json, METRIC("part%d", "%s1") ",", i, buffer_text(&terms));
        buffer_printf(&parts, "part%d+", i);
    }
    AUTO_FREE char *text = xasprintf("[%s" METRIC("m", "%s1") "]", buffer_text(&json), buffer_text(&parts));
    AUTO(rig_done) struct rig rig = rig_with_file(machine_new_virtual(1), text);
    rig_plan(&rig, NULL, "m");
    assert_contains(rig_evaluate(&rig, "m", "cs=1", 1).reason, "too large");
}

TEST(cores_that_share_an_id_are_counted_apart) {
    struct machine *machine = machine_new_virtual(4);
    for (int cpu = 0; cpu < 4; cpu++)
        machine_write(machine, cpu % 2 ? "1" : "0", "/sys/devices/system/cpu/cpu%d/topology/core_id", cpu);
    AUTO(rig_done) struct rig rig = rig_with_expression(machine, "#num_cores * 10 + #smt_on");
    rig_expect(&rig, "m", "", 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_metric_has_a_scale_a_threshold_and_groups),
        cmocka_unit_test(expressions_can_ask_about_the_machine),
        cmocka_unit_test(a_metric_that_cannot_have_a_value_opens_nothing),
        cmocka_unit_test(events_are_grouped_where_they_fit),
        cmocka_unit_test(a_metric_does_not_show_hidden_tracepoints),
        cmocka_unit_test(each_core_type_has_its_own_metric),
        cmocka_unit_test(a_later_file_overrides_an_earlier_one_and_the_built_ins),
        cmocka_unit_test(the_map_picks_a_folder_however_it_was_saved),
        cmocka_unit_test(bad_rows_of_the_map_are_named),
        cmocka_unit_test(an_arm_row_covers_later_revisions),
        cmocka_unit_test(a_wrong_metric_costs_only_itself),
        cmocka_unit_test(a_wrong_file_costs_only_itself),
        cmocka_unit_test(a_file_means_the_same_as_people_save_it),
        cmocka_unit_test(nesting_is_bounded_and_never_exponential),
        cmocka_unit_test(a_metric_that_gathers_too_much_is_null),
        cmocka_unit_test(cores_that_share_an_id_are_counted_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
