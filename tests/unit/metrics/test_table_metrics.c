/* The metrics of perf's tables beside the built-ins and the files', and the built-ins on other vendors' hardware. */
#include "api/json/list_json.h"
#include "host/hardware/topology.h"
#include "metrics/topdown.h"
#include "metrics_rig.h"
#include "unit.h"

#define EVENT(name, encoding) "{'EventType':'Kernel PMU event','EventName':'" name "','Encoding':'" encoding "'},"
#define METRIC(name, group, expression)                                                                                \
    "{'MetricName':'" name "','MetricGroup':'" group "','MetricExpr':'" expression "'},"
#define EVENTS EVENT("a.b", "cpu/event=0x71/") EVENT("c.d", "cpu/event=0x72/")

static struct rig with_tables(struct machine *machine, const char *json, const char *file) {
    machine_write_json(machine, json, "/tables");
    if (file)
        machine_write_json(machine, file, "/metrics.d/test.json");
    return rig_make(machine);
}

#define RIG(name, made) AUTO(rig_done) struct rig name = (made)

TEST(an_event_is_its_raw_count_in_the_tables_and_in_a_file_that_asks) {
#define READS "'MetricExpr':'imc@cas_count_read@ * 64'"
    RIG(rig, with_tables(machine_new_two_socket(), "[{'MetricName':'theirs'," READS "}]",
                         "[{'MetricName':'unsaid'," READS "},{'MetricName':'said','EventValues':'scaled'," READS "},"
                         "{'MetricName':'raw','EventValues':'Raw'," READS
                         "},{'MetricName':'user','MetricExpr':'theirs / 2'}]"));
    rig_plan(&rig, NULL, "theirs said raw user");
    rig_expect(&rig, "theirs", "imc/cas_count_read/=16384", 1 << 20);
    rig_expect(&rig, "raw", "imc/cas_count_read/=16384", 1 << 20);
    rig_expect(&rig, "user", "imc/cas_count_read/=16384", 1 << 19);
    rig_expect(&rig, "said", "imc/cas_count_read/=16384", 64);
    assert_int_equal(rig.plan->notes.count, 0);

    rig_plan(&rig, NULL, "unsaid");
    rig_expect(&rig, "unsaid", "imc/cas_count_read/=16384", 64);
    assert_contains(rig.plan->notes.items[0], "test.json: metric 'unsaid' takes imc/cas_count_read/ with its scale");
    metrics_check_scales(rig.metrics, &rig.problems);
    assert_int_equal(rig.problems.count, 1);

    RIG(whole, with_tables(machine_new_two_socket(), "[]", "[{'MetricName':'m'," READS "},{'EventValues':'raw'}]"));
    rig_plan(&whole, NULL, "m");
    rig_expect(&whole, "m", "imc/cas_count_read/=2", 128);
    metrics_check_scales(whole.metrics, &whole.problems);
    assert_int_equal(whole.problems.count, 0);

    RIG(vendor, with_tables(machine_new_two_socket(), "[{'EventName':'a.b','EventCode':'1','ScaleUnit':'64Bytes'}]",
                            "[" METRIC("m", "G", "a.b * 64") "]"));
    rig_plan(&vendor, NULL, "m");
    rig_expect(&vendor, "m", "a.b=2", 128);

    RIG(wrong, with_tables(machine_new_two_socket(), "[]", "[{'EventValues':'counts'},{'MetricName':'m'," READS "}]"));
    assert_contains(metrics_file_faults(wrong.metrics)->items[0], "entry 1: EventValues must be");
}

TEST(the_tables_never_change_what_a_name_means) {
    RIG(rig, with_tables(machine_new_two_socket(),
                         "[" EVENTS METRIC("ipc", "Summary", "a.b / c.d") METRIC("twice", "Summary", "2 * ipc")
                             METRIC("mine", "Other", "1") METRIC("tma_x", "TopdownL1", "a.b")
                                 METRIC("tma_y", "TopdownL1", "no.such") "]",
                         "[" METRIC("mine", "Own", "ipc") "]"));
    rig_plan(&rig, NULL, "Summary mine");
    rig_expect_metrics(&rig, "cpus_utilized ghz ipc mine");
    rig_expect(&rig, "mine", "instructions=6 cycles=2", 3);

    rig_plan(&rig, NULL, "tables:Summary");
    rig_expect_metrics(&rig, "ipc twice");
    rig_expect(&rig, "twice", "a.b=6 c.d=4", 3);

    rig_plan(&rig, NULL, "TopdownL1");
    assert_null(strstr(rig.plan->metrics[rig.plan->n_metrics - 1].name, "tma_"));
    rig.options.all_topdown = true;
    rig_plan(&rig, NULL, "TopdownL1");
    assert_string_equal(rig.plan->metrics[4].name, "tma_x");
    assert_null(strstr(rig.plan->metrics[rig.plan->n_metrics - 1].name, "tma_y"));

    AUTO(buffer_done) struct buffer out = {0};
    list_json_write_metrics(&out, rig.metrics, &(struct listing_options){.pattern = "tables:Summary"});
    assert_contains(buffer_text(&out), "{\"name\":\"tables:ipc\",\"groups\":[\"tables:Summary\"]");
    assert_contains(buffer_text(&out), "{\"name\":\"twice\",");
}

TEST(groups_thresholds_and_constraints_apply) {
#define LEAF(group)                                                                                                    \
    "{'MetricName':'leaf','MetricGroup':'" group                                                                       \
    "','MetricExpr':'a.b / cycles','MetricThreshold':'leaf > 0.1 & top > 1','ScaleUnit':'100%'},"
#define CONSTRAINED(name, constraint)                                                                                  \
    "{'MetricName':'" name "','MetricExpr':'a.b / c.d','MetricConstraint':'" constraint "'},"
    RIG(rig, with_tables(machine_new_two_socket(),
                         "[" EVENTS LEAF("One") LEAF("Two") METRIC("top", "top", "c.d")
                             CONSTRAINED("never", "NO_GROUP_EVENTS") CONSTRAINED("nmi", "NO_GROUP_EVENTS_NMI")
                                 CONSTRAINED("smt", "NO_GROUP_EVENTS_SMT") "]",
                         NULL));
    rig_plan(&rig, NULL, "one two");
    rig_expect_metrics(&rig, "leaf");
    rig_expect(&rig, "leaf", "a.b=1 cycles=5 c.d=2", 20);
    assert_true(rig_evaluate(&rig, "leaf", "a.b=1 cycles=5 c.d=2", 1).over_threshold);
    assert_false(rig_evaluate(&rig, "leaf", "a.b=1 cycles=5 c.d=1", 1).over_threshold);

    static const struct {
        const char *name;
        bool watchdog, grouped;
    } rows[] = {{"never", false, false}, {"nmi", false, true}, {"nmi", true, false}, {"smt", false, false}};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        machine_set_watchdog(rig.machine, rows[i].watchdog);
        rig_plan(&rig, NULL, rows[i].name);
        rig_expect_groups(&rig, rows[i].grouped ? "{a.b,c.d}:W" : "{a.b} {c.d}");
    }
}

static const char *refuse_codes(UNUSED const void *userdata, const struct plan *plan) {
    return plan->groups[0].members[0].has_name ? NULL : "no codes";
}

TEST(a_metric_that_cannot_be_had_says_why_and_costs_no_other) {
    RIG(rig, with_tables(machine_new_two_socket(),
                         "[" EVENTS METRIC("fine", "G", "a.b") METRIC("coded", "G", "cpu@a.b\\\\,cmask\\\\=1@")
                             METRIC("broken", "G", "a.b +") METRIC("loop", "G", "loop")
                                 METRIC("probe", "G", "kprobe@config\\\\=1@") "]",
                         NULL));
    rig.options.refuse = refuse_codes;
    rig_plan(&rig, NULL, "G");
    rig_expect_groups(&rig, "{a.b}");
    assert_contains(formula_missing(rig_metric(&rig, "coded")->formula), "needs cpu/a.b,cmask=1/: no codes");
    assert_contains(formula_missing(rig_metric(&rig, "broken")->formula), "MetricExpr, position 6");
    assert_contains(formula_missing(rig_metric(&rig, "loop")->formula), "cycle");
    assert_contains(formula_missing(rig_metric(&rig, "probe")->formula), "refused to all");
    assert_int_equal(rig.problems.count, 0);
}

TEST(the_core_type_that_perf_list_leaves_out_is_found_again) {
    RIG(rig, with_tables(machine_new_hybrid(),
                         "[" EVENT("a.b", "cpu_core/event=0x71/") EVENT("a.b", "cpu_atom/event=0x72/")
                             METRIC("both", "G", "cpu_core@a.b@") METRIC("both", "G", "3 * cpu_atom@a.b@")
                                 METRIC("large", "G", "cpu_core@cycles@") METRIC("derived", "G", "both / large")
                                     METRIC("vague", "G", "both") METRIC("twin", "G", "2 * both")
                                         METRIC("twin", "G", "cpu_atom@a.b@") "]",
                         NULL));
    rig_plan(&rig, NULL, "G");
    rig_expect(&rig, "both:cpu_atom", "cpu_atom/a.b/=2", 6);
    rig_expect(&rig, "derived:cpu_core", "cpu_core/a.b/=2 cpu_core/cycles/=4", 0.5);
    rig_expect(&rig, "twin:cpu_core", "cpu_core/a.b/=2", 4);
    assert_contains(formula_missing(rig_metric(&rig, "vague")->formula), "needs both");
}

static struct machine *machine_new_x86(const char *vendor, int family, int model) {
    struct machine *machine = machine_new_virtual(2);
    AUTO_FREE char *text = xasprintf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nstepping\t: 1",
                                     vendor, family, model);
    machine_write(machine, text, "/proc/cpuinfo");
    machine_add_pmu(machine, "cpu", 4, "format/event=config:0-7,32-35 format/umask=config:8-15");
    return machine;
}

static struct machine *machine_new_neoverse(const char *midr, const char *slots) {
    struct machine *machine = machine_new_virtual(2);
    AUTO_FREE char *files = xasprintf("cpus=0-1 format/event=config:0-15 caps/slots=%s", slots);
    machine_add_pmu(machine, "armv8_pmuv3_0", 8, files);
    machine_write(machine, midr, CPU_DIRECTORY "/cpu0/regs/identification/midr_el1");
    return machine;
}

/* COUNTS are of the plan's events in order. */
static char *name_counts(const struct plan *plan, const unsigned *counts) {
    struct buffer text = {0};
    for (size_t i = 0; i < plan->n_events; i++)
        buffer_printf(&text, "%s=%u ", plan->events[i].name, counts[i]);
    return buffer_take(&text);
}

static void expect_shares(struct machine *machine, enum topdown_use use, const unsigned *counts,
                          const double shares[4]) {
    static const char *const names[] = {"topdown_retiring", "topdown_bad_speculation", "topdown_frontend_bound",
                                        "topdown_backend_bound"};
    RIG(rig, rig_make(machine));
    AUTO_FREE char *events = NULL;
    assert_int_equal(topdown_events(rig.catalog, use, &events, NULL), 0);
    rig_plan(&rig, events, NULL);
    AUTO_FREE char *text = name_counts(rig.plan, counts);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        rig_expect(&rig, names[i], text, shares[i]);
    for (size_t i = 0; i < rig.plan->n_groups; i++) {
        assert_true(rig.plan->groups[i].members[1].has_name);
        assert_true(use != TOPDOWN_OF_SET || rig.plan->groups[i].n_members <= 3);
    }
}

TEST(topdown_has_the_same_names_on_zen_and_neoverse) {
    /* Cycles, empty slots at the front and at the back, operations begun and retired. */
    const double shares[] = {40, 5, 20, 30}, arm_shares[] = {40, 10, 20, 30};
    expect_shares(machine_new_x86("AuthenticAMD", 25, 0x11), TOPDOWN_OF_TASKS, (unsigned[]){100, 120, 180, 270, 240},
                  shares);
    expect_shares(machine_new_x86("AuthenticAMD", 26, 0x02), TOPDOWN_OF_CPUS, (unsigned[]){100, 160, 240, 360, 320},
                  shares);
    /* The set's second group saw twice as many cycles. */
    expect_shares(machine_new_x86("AuthenticAMD", 25, 0xa0), TOPDOWN_OF_SET, (unsigned[]){100, 120, 180, 200, 540, 480},
                  shares);
    expect_shares(machine_new_neoverse("0x00000000410fd4f1", "0x00000008"), TOPDOWN_OF_SET,
                  (unsigned[]){100, 160, 240, 50, 40}, arm_shares);
    expect_shares(machine_new_neoverse("0x00000000410fd493", "0x00000000"), TOPDOWN_OF_TASKS,
                  (unsigned[]){100, 100, 150, 50, 40}, arm_shares);
    expect_shares(machine_new_neoverse("0x00000000410fd490", "0x00000005"), TOPDOWN_OF_TASKS,
                  (unsigned[]){100, 200, 150, 50, 40}, arm_shares);

    RIG(zen3, rig_make(machine_new_x86("AuthenticAMD", 25, 0x01)));
    RIG(n1, rig_make(machine_new_neoverse("0x00000000413fd0c1", "0x00000000")));
    char *events = NULL;
    assert_int_equal(topdown_events(zen3.catalog, TOPDOWN_OF_CPUS, &events, NULL), -ENOENT);
    assert_int_equal(topdown_events(n1.catalog, TOPDOWN_OF_CPUS, &events, NULL), -ENOENT);
}

TEST(memory_has_the_same_names_on_every_controller) {
#define IMC "cpumask=0 format/event=config:0-7 format/umask=config:8-15 "
#define SCHEDULER(name, code)                                                                                          \
    "events/cas_count_" name "=event=" code " events/cas_count_" name ".unit=MiB events/cas_count_" name               \
    ".scale=6.103515625e-5 "
#define FABRIC "cpumask=0 format/event=config:0-7,32-37 format/umask=config:8-15,24-27"
    static const struct {
        const char *vendor;
        int family, model;
        const char *pmu, *files;
        size_t n_events;
        uint64_t last_config;
        bool tells_reads;
    } rows[] = {
        {"GenuineIntel", 6, 0x8f, "uncore_imc_0", IMC, 2, 0xf005, true},
        {"GenuineIntel", 6, 0xad, "uncore_imc_0",
         IMC SCHEDULER("read_sch0", "1") SCHEDULER("read_sch1", "2") SCHEDULER("write_sch0", "3")
             SCHEDULER("write_sch1", "4"),
         4, 4, true},
        {"AuthenticAMD", 26, 0x11, "amd_umc_0", IMC "format/rdwrmask=config:8-9", 2, 0x20a, true},
        {"AuthenticAMD", 25, 0x11, "amd_df", FABRIC, 24, 0x20f00ffdf, true},
        {"AuthenticAMD", 25, 0x01, "amd_df", FABRIC, 8, 0x1000038c7, false},
        {"None", 0, 0, "arm_cmn_0", "cpumask=0 identifier=43602 format/type=config:0-15 format/eventid=config:16-26", 1,
         0xd0005, false},
    };
    unsigned counts[24];
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        counts[i] = 1000000;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        struct machine *machine = machine_new_x86(rows[i].vendor, rows[i].family, rows[i].model);
        machine_add_pmu(machine, rows[i].pmu, 20, rows[i].files);
        RIG(rig, rig_make(machine));
        rig_plan(&rig, NULL, "Memory");
        assert_int_equal(rig.plan->n_events, rows[i].n_events);
        const struct plan_group *last = &rig.plan->groups[rig.plan->n_groups - 1];
        assert_int_equal(last->members[last->n_members - 1].attr.config, rows[i].last_config);

        /* A million lines of 64 bytes in two seconds, for each event. */
        AUTO_FREE char *text = name_counts(rig.plan, counts);
        rig_expect(&rig, "memory_bandwidth", text, 32 * (double)rows[i].n_events);
        if (rows[i].tells_reads)
            rig_expect(&rig, "memory_read_bandwidth", text, 16 * (double)rows[i].n_events);
        else
            assert_contains(formula_missing(rig_metric(&rig, "memory_read_bandwidth")->formula), "reads from writes");

        /* Some channels must not pass for all. */
        AUTO_FREE char *first = xstrdup(rig.plan->events[0].name);
        rig_plan(&rig, first, NULL);
        assert_int_equal(rig.plan->n_metrics, rows[i].n_events <= 2);
    }
}

TEST(perf_7s_default_metrics_have_its_values) {
    static const struct {
        const char *name, *counts;
        double value;
    } rows[] = {
        {"cs_per_second", "context-switches=30 cpu-clock=5e8", 60},
        {"migrations_per_second", "cpu-migrations=3 cpu-clock=5e8", 6},
        {"page_faults_per_second", "page-faults=100 cpu-clock=4e9", 25},
        {"insn_per_cycle", "instructions=6 cycles=4", 1.5},
        {"cycles_frequency", "cycles=3e9 cpu-clock=1e9", 3},
        {"branch_frequency", "branches=7e6 cpu-clock=1e9", 7},
        {"frontend_cycles_idle", "stalled-cycles-frontend=1 cycles=4", 0.25},
        {"backend_cycles_idle", "stalled-cycles-backend=3 cycles=4", 0.75},
        {"stalled_cycles_per_instruction", "stalled-cycles-frontend=1 stalled-cycles-backend=3 instructions=2", 1.5},
        {"l1_prefetch_miss_rate", "L1-dcache-prefetch-misses=1 L1-dcache-prefetches=20", 5},
    };
    RIG(rig, rig_make(machine_new_two_socket()));
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        rig_plan(&rig, NULL, rows[i].name);
        rig_expect(&rig, rows[i].name, rows[i].counts, rows[i].value);
    }
    rig_plan(&rig, "cycles:u,instructions:u", "INSN_PER_CYCLE");
    rig_expect(&rig, "insn_per_cycle", "instructions:u=6 cycles:u=4", 1.5);
}

TEST(perf_7s_names_never_change_what_a_name_or_a_set_means) {
    RIG(rig, with_tables(machine_new_two_socket(),
                         "[" EVENT("branch_frequency", "cpu/event=0x71/") METRIC("cs_per_second", "T", "7") "]",
                         "[" METRIC("insn_per_cycle", "Own", "5") METRIC("member", "cycles_frequency", "1")
                             METRIC("sum", "Own", "insn_per_cycle + cs_per_second + branch_frequency")
                                 METRIC("user", "Own", "2 * page_faults_per_second") "]"));
    rig_plan(&rig, NULL, "insn_per_cycle cs_per_second cycles_frequency sum");
    rig_expect_metrics(&rig, "insn_per_cycle cs_per_second member sum");
    rig_expect(&rig, "sum", "branch_frequency=100", 112);
    rig_plan(&rig, NULL, "user");
    rig_expect(&rig, "user", "page-faults=4 cpu-clock=1e9", 8);
    rig_plan(&rig, "cycles,instructions,cpu-clock,branches,page-faults", NULL);
    rig_expect_metrics(&rig, "cpus_utilized ghz ipc");
    assert_int_equal(metrics_add(rig.metrics, "tables:page_faults_per_second", &rig.options, rig.plan, NULL), -ENOENT);

    AUTO(buffer_done) struct buffer out = {0};
    list_json_write_metrics(&out, rig.metrics, &(struct listing_options){.pattern = "*_per_*"});
    assert_contains(buffer_text(&out), "\"page_faults_per_second\"");
    assert_null(strstr(buffer_text(&out), "cs/sec"));
    assert_null(strstr(buffer_text(&out), "instructions / cycles"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_is_its_raw_count_in_the_tables_and_in_a_file_that_asks),
        cmocka_unit_test(the_tables_never_change_what_a_name_means),
        cmocka_unit_test(groups_thresholds_and_constraints_apply),
        cmocka_unit_test(a_metric_that_cannot_be_had_says_why_and_costs_no_other),
        cmocka_unit_test(the_core_type_that_perf_list_leaves_out_is_found_again),
        cmocka_unit_test(topdown_has_the_same_names_on_zen_and_neoverse),
        cmocka_unit_test(memory_has_the_same_names_on_every_controller),
        cmocka_unit_test(perf_7s_default_metrics_have_its_values),
        cmocka_unit_test(perf_7s_names_never_change_what_a_name_or_a_set_means),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
