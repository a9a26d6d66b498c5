/* perf's event tables, from a pmu-events folder and from the output of perf list. */
#include <dlfcn.h>
#include <sys/stat.h>

#include "api/json/list_json.h"
#include "events/tables/units.h"
#include "events/vendor/vendor_errata.h"
#include "host/hardware/topology.h"
#include "resolving.h"

#define X86 "/tables/arch/x86"
#define ARM "/tables/arch/arm64"
#define LISTED "'EventType':'Kernel PMU event',"

/* A Skylake server with more formats, whose folder has one file. */
static struct bench *with_entries(const char *json) {
    struct machine *machine = machine_new_two_socket();
    machine_add_pmu(machine, "uncore_iio_0", 30,
                    "cpumask=0 format/event=config:0-7,21 format/umask=config:8-15 format/ch_mask=config:36-43 "
                    "format/fc_mask=config:44-46");
    machine_add_pmu(machine, "cpu", 4, "format/frontend=config1:0-23 format/offcore_rsp=config1:0-63");
    machine_write(machine,
                  "Family-model,Version,Filename,EventType\nGenuineIntel-6-55-[5-9],v1,later,core\n"
                  "GenuineIntel-6-5[45],v1,ours,core\nGenuineIntel-6-.*,v1,any,core",
                  X86 "/mapfile.csv");
    machine_write_json(machine, "[{'EventName':'w.rong','EventCode':'1'}]", X86 "/any/a.json");
    machine_write_json(machine, json, X86 "/ours/a.json");
    return bench_new(machine, true);
}

static struct bench *with_list(struct machine *machine, const char *json) {
    machine_write_json(machine, json, "/tables");
    return bench_new(machine, true);
}

#define TABLES(name, made) AUTO(bench_freep) struct bench *(name) = (made)

/* The first test, since the library stays once it is loaded. */
TEST(a_name_of_the_tables_is_a_named_event_without_libpfm) {
    TABLES(bench, with_entries("[{'EventName':'My.Event','EventCode':'0x77','UMask':'0x12'},"
                               "{'EventName':'both.threads','EventCode':'0x78','AnyThread':'1'}]"));
    assert_true(bench_member(bench, "my.event")->has_name);
    assert_string_equal(bench->plan->events[0].source, "tables");
    assert_true(bench_member(bench, "r1277")->has_name);
    assert_null(bench->plan->events[0].source);
    assert_true(bench_member(bench, "both.threads")->both_threads);
    assert_null(dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD));
    assert_false(bench_member(bench, "my.event/cmask=3/")->has_name);
}

TEST(fields_become_terms) {
    static const char *const rows[][2] = {
        {"'EventCode':'0xB7, 0xBB','UMask':'1','MSRIndex':'0x1a6,0x1a7','MSRValue':'0x3F84000001'",
         "{4:1b7:3f84000001}"},
        {"'EventCode':'0xcd','UMask':'0x1','MSRIndex':'0x3F6','MSRValue':'0x80'", "{4:1cd:80}"},
        {"'EventCode':'0xc6','MSRIndex':'0x3F7','MSRValue':'0x11'", "{4:c6:11}"},
        {"'EventCode':'94','CounterMask':'16','Invert':'1','EdgeDetect':'1','PortMask':'0x00'", "{4:1084005e}"},
        {"'EventCode':'0x0e','MSRIndex':'0','MSRValue':'0','SampleAfterValue':'7','PEBS':'1','New':[]", "{4:e}"},
        {"'UMask':'0x3'", "{4:300}"},
        {"'EventCode':'0x83','UMask':'4','PortMask':'0x1','FCMask':'0x7','Unit':'IIO'", "{30:701000000483}"},
        {"'EventCode':'0x2','ExtSel':'1','Unit':'IIO'", "{30:200002}"},
        {"'EventCode':'0x35','Filter':'config1=0x40433','Unit':'CHA'", "{22:35:40433}{23:35:40433}"},
        {"'EventCode':'0x83','PortMask':'0x21','Filter':'ch_mask=0x1f','Unit':'IIO'", "{30:3f000000083}"},
        {"'ConfigCode':'0x123456789','Unit':'iMC'", "{20:123456789}{21:123456789}"},
        {"'EventCode':'0','Unit':'iMC'", "{20:0}{21:0}"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *json = xasprintf("[{'EventName':'A.B',%s}]", rows[i][0]);
        TABLES(bench, with_entries(json));
        assert_string_equal(bench_codes(bench, "a.b"), rows[i][1]);
    }
}

TEST(fixed_counters_scales_and_written_terms) {
    TABLES(bench,
           with_entries(
               "[{'EventName':'INST_RETIRED.ANY','UMask':'1'},{'EventName':'CPU_CLK_UNHALTED.THREAD_ANY','UMask':'2'},"
               "{'EventName':'mem-loads','EventCode':'9'},{'EventName':'l1d.replacement','EventCode':'7','CounterMask':"
               "'1'},"
               "{'EventName':'m.read','EventCode':'4','Unit':'iMC','ScaleUnit':'64Bytes'}]"));
    assert_string_equal(bench_codes(bench, "inst_retired.any,cpu_clk_unhalted.thread_any"), "{4:c0}{4:20003c}");
    /* sysfs comes before the tables, and they before libpfm4. */
    assert_string_equal(bench_codes(bench, "mem-loads,L1D.REPLACEMENT,cpu/l1d.replacement,cmask=2/"),
                        "{4:1cd:3}{4:1000007}{4:2000007}");
    assert_string_equal(bench->plan->events[0].source, "sysfs");
    assert_string_equal(bench_codes(bench, "imc_1/m.read/"), "{21:4}");
    assert_true(bench->plan->events[0].scale == 64);
    assert_string_equal(bench->plan->events[0].unit, "Bytes");
    bench_refuses(bench, "m.reed", -ENOENT, 0, "did you mean 'm.read'?");
    bench_refuses(bench, "w.rong", -ENOENT, 0, "no event named");
}

TEST(a_wrong_entry_costs_only_itself) {
    static const char *const rows[][2] = {
        {"'EventCode':'1','UMask':'0x104'", "0x104 is too large for umask"},
        {"'EventCode':'0x1ffffffffffffffff'", "is not a number of up to 64 bits"},
        {"'EventCode':'many'", "its EventCode, 'many', is not a number"},
        {"'EventCode':'1','RdWrMask':'1'", "no term 'rdwrmask'"},
        {"'EventCode':'1','MSRIndex':'0x3e0','MSRValue':'1'", "the register 0x3e0"},
        {"'EventCode':'1','Filter':'CBoFilter[17:10]'", "the event tables describe cpu/a.b/ wrongly"},
        {"'EventCode':'1','ScaleUnit':'MiB'", "its ScaleUnit"},
        {"'EventCode':'1','UMaskExt':'0xc8'", "it has a UMaskExt"},
        {"'ArchStdEvent':'NONE'", "no ArchStdEvent 'NONE'"},
        {"'EventCode':'1','Unit':'M2HBM'", "of the PMU m2hbm, and this machine shows none"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *json =
            xasprintf("[7,null,{'EventName':'a.b',%s},{'EventName':'c.d','EventCode':'2'}]", rows[i][0]);
        TABLES(bench, with_entries(json));
        bench_refuses(bench, "a.b", -ENOENT, 0, rows[i][1]);
        assert_string_equal(bench_codes(bench, "c.d"), "{4:2}");
    }
}

TEST(names_that_have_lost_their_mask_get_a_note) {
    TABLES(bench, with_entries("[{'EventName':'tor.hit','EventCode':'0x35','Unit':'CHA'},{'EventName':'tor.io','"
                               "EventCode':'0x35','UMask':'4','Unit':'CHA'},"
                               "{'EventName':'tor.miss','EventCode':'0x35','Unit':'CHA'},{'EventName':'clock.all','"
                               "EventCode':'1','Unit':'CHA'}]"));
    assert_int_equal(bench_resolve(bench, "tor.io,clock.all,tor.miss"), 0);
    assert_int_equal(bench->plan->notes.count, 1);
    assert_contains(bench->plan->notes.items[0], "give tor.miss no unit mask");

    TABLES(older,
           with_entries("[{'EventName':'UNC_CHA_LLC_LOOKUP.ANY','EventCode':'0x34','UMask':'0x11','Unit':'CHA'}]"));
    machine_add_pmu(older->machine, "uncore_cha_0", 22, "format/filter_state=config1:17-26");
    machine_add_pmu(older->machine, "uncore_cha_1", 23, "format/filter_state=config1:17-26");
    assert_int_equal(bench_resolve(older, "cha/unc_cha_llc_lookup.any,filter_state=1/,unc_cha_llc_lookup.any"), 0);
    assert_int_equal(older->plan->notes.count, 1);
    assert_contains(older->plan->notes.items[0], "give unc_cha_llc_lookup.any no filter");
}

TEST(units_match_their_boxes) {
    static const struct {
        const char *unit, *pmu;
        bool matches;
    } rows[] = {
        {"iMC", "uncore_imc", true},
        {"iMC", "uncore_imc_12", true},
        {"iMC", "uncore_imc_free_running_0", false},
        {"imc_free_running_1", "uncore_imc_free_running_1", true},
        {"imc_free_running_1", "uncore_imc_free_running_10", false},
        {"CBO", "uncore_cbox_3", true},
        {"UPI LL", "uncore_upi_0", true},
        {"MDF", "uncore_mdf_sbo_0", false},
        {"UMCPMC", "amd_umc_7", true},
        {"M2M", "uncore_m2m_0", true},
        {"CPU-M-CF", "cpum_cf", true},
        {"ali_drw", "ali_drw_21000", true},
        {"ali_drw", "ali_drw_4a0b0", true},
        {"ali_drw", "ali_drw_ab", false},
        {"imx8_ddr", "imx8_ddr0", true},
        {"hisi_sccl,ddrc", "hisi_sccl1_ddrc0", true},
        {"hisi_sccl,ddrc", "hisi_sccl1_l3c0", false},
        {"cpu_atom", "cpu_core", false},
        {"cpu_core", "cpu", true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *name = table_unit_to_pmu(rows[i].unit), *pmu = xstrdup(rows[i].pmu);
        if (table_unit_serves(name, NULL, &(struct pmu){.name = pmu, .kind = PMU_UNCORE}) != rows[i].matches)
            fail_msg("%s on %s", rows[i].unit, rows[i].pmu);
    }
}

TEST(each_arm_core_has_its_folder_and_devices_go_by_their_identifier) {
    struct machine *machine = machine_new_big_little();
    machine_write(machine, "0x00000000410fd034", CPU_DIRECTORY "/cpu0/regs/identification/midr_el1");
    machine_write(machine, "0x00000000411fd080", CPU_DIRECTORY "/cpu5/regs/identification/midr_el1");
    machine_write(machine,
                  "# MIDR,Version,Folder,Type\n0x00000000410fd030,v1,arm/small,core\n"
                  "0x00000000412fd080,v1,arm/newer,core\n0x00000000410fd080,v1,arm/large,core",
                  ARM "/mapfile.csv");
    machine_write_json(machine,
                       "[{'EventName':'BUS_ACCESS','EventCode':'0x19'},{'EventName':'unused_one','EventCode':'2'}]",
                       ARM "/common.json");
    machine_write_json(machine, "[{'ArchStdEvent':'bus_access'},{'EventName':'own_one','EventCode':'0xc0'}]",
                       ARM "/arm/small/a.json");
    machine_write_json(machine,
                       "[{'ArchStdEvent':'BUS_ACCESS','EventCode':'5'},{'EventName':'own_one','EventCode':'0xd0'}]",
                       ARM "/arm/large/a.json");
    machine_write_json(
        machine,
        "[{'EventName':'hn_miss','EventidCode':'1','NodeType':'5','Unit':'arm_cmn','Compat':'(434|436).*'},"
        "{'EventName':'hn_miss','EventidCode':'2','NodeType':'5','Unit':'arm_cmn','Compat':'43c.*'},"
        "{'EventName':'hn_old','EventidCode':'3','Unit':'arm_cmn','Compat':'43'},"
        "{'EventName':'flux_rd','ConfigCode':'1','Unit':'hisi_sccl,ddrc'}]",
        ARM "/arm/mesh/sys/a.json");
    machine_add_pmu(machine, "arm_cmn_0", 20,
                    "cpumask=0 identifier=43c02 format/type=config:0-15 format/eventid=config:16-26");
    machine_add_pmu(machine, "hisi_sccl1_ddrc0", 21, "cpumask=0");
    machine_add_pmu(machine, "hisi_sccl3_ddrc1", 22, "cpumask=4");
    BENCH(bench, machine);
    assert_string_equal(bench_codes(bench, "bus_access,own_one,hn_miss"), "{8:19}{9:19}{8:c0}{9:d0}{20:20005}");
    assert_string_equal(bench_names(bench, "flux_rd"), "flux_rd");
    assert_int_equal(bench->plan->n_groups, 2);
    bench_refuses(bench, "hn_old", -ENOENT, 0, "shows none of a model that has it");
    bench_refuses(bench, "unused_one", -ENOENT, 0, "no event named");
}

TEST(power_and_s390_find_their_folders) {
    struct machine *machine = machine_new_power();
    machine_write(machine, "0x004[bcd][[:xdigit:]]{4},1,eight,core\n0x004e[[:xdigit:]]{4},1,nine,core",
                  "/tables/arch/powerpc/mapfile.csv");
    machine_write_json(machine, "[{'EventName':'PM_RUN','EventCode':'0x600F4'}]", "/tables/arch/powerpc/nine/a.json");
    BENCH(power, machine);
    assert_string_equal(bench_codes(power, "pm_run"), "{4:600f4}");

    machine = machine_new();
    machine_write(machine,
                  "vendor_id       : IBM/S390\nprocessor 0: version = FF,  identification = 1,  machine = 8561",
                  "/proc/cpuinfo");
    machine_write(machine, "CPU-MF: Counter facility: version=3.6 authorization=002f", "/proc/service_levels");
    machine_add_pmu(machine, "cpum_cf", 8, "format/event=config:0-63");
    machine_write(machine,
                  "^IBM.856[12].*3\\.5.[[:xdigit:]]+$,3,older,core\n^IBM.856[12].*3\\.6.[[:xdigit:]]+$,3,ours,core",
                  "/tables/arch/s390/mapfile.csv");
    machine_write_json(machine, "[{'Unit':'CPU-M-CF','EventName':'DFLT_CC','EventCode':'264'}]",
                       "/tables/arch/s390/ours/a.json");
    BENCH(s390, machine);
    assert_string_equal(bench_codes(s390, "DFLT_CC"), "{8:108}");
}

TEST(the_output_of_perf_list_gives_the_same_events) {
    TABLES(bench, with_list(machine_new_two_socket(),
                            "\xef\xbb\xbf[\r\n{'EventName':'cs','EventType':'Software event'},"
                            "{'EventName':'cpu/event=0..255/modifier','EventType':'Raw event "
                            "descriptor','Encoding':'cpu/event=0..255/modifier'},"
                            "{" LISTED
                            "'EventName':'a.b','Unit':'cpu','Encoding':'cpu/event=0x51,period=0xf4243,umask=0x20/'},"
                            "{" LISTED "'EventName':'c.d','Encoding':'default_core/event=7/'},"
                            "{" LISTED "'EventName':'uncore_imc/e.f/','Encoding':'uncore_imc/event=5/'},"
                            "{" LISTED "'EventName':'uncore_imc/e.f/','Encoding':'uncore_imc/event=5/'},"
                            "{" LISTED "'EventName':'g.h','Encoding':'kprobe/config=0/'},"
                            "{" LISTED "'EventName':'i.j','Encoding':'cpu'}]\r\n"));
    assert_string_equal(bench_codes(bench, "a.b,c.d,e.f"), "{4:2051}{4:7}{20:5}{21:5}");
    assert_int_equal(bench->plan->notes.count, 0);
    bench_refuses(bench, "g.h", -EPERM, 0, "refused to all");
    bench_refuses(bench, "i.j", -ENOENT, 0, "is not PMU/TERMS/");
}

TEST(a_hybrid_machine_has_a_code_for_each_core_type) {
    TABLES(bench, with_list(machine_new_hybrid(), "[{" LISTED "'EventName':'a.b','Encoding':'cpu_core/event=0x61/'},"
                                                  "{" LISTED "'EventName':'a.b','Encoding':'cpu_atom/event=0x62/'}]"));
    assert_string_equal(bench_codes(bench, "a.b,cpu_core/a.b/"), "{10:62}{4:61}{4:61}");
    bench->options.without_libpfm = true;
    assert_false(bench_member(bench, "cpu_atom/event=0x61/")->has_name);
}

TEST(a_file_that_is_refused_is_named_and_gives_nothing) {
#define GOOD "{" LISTED "'EventName':'a.b','Encoding':'cpu/event=1/'}"
    static const char *const rows[][2] = {
        {"[" GOOD ",{'Event", "/tables:2:1:"},
        {"[" GOOD, "not valid JSON: unexpected end of data"},
        {"[" GOOD "] [", "more follows the end"},
        {"{'Events':[" GOOD "]}", "not in perf's format"},
        {"[{" LISTED "'EventName':'a.b'}]", "--details"},
        {"[{'Cpuid':'AuthenticAMD-25-11-1'}," GOOD "]", "written for another processor"},
        {"[]", "has nothing for this machine"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        TABLES(bench, with_list(machine_new_two_socket(), rows[i][0]));
        bench_refuses(bench, "a.b", -ENOENT, 0, rows[i][1]);
    }

    TABLES(bench, with_list(machine_new_two_socket(), "[" GOOD "]"));
    AUTO_FREE char *path = xasprintf("%s/tables", bench->machine->root);
    assert_int_equal(chmod(path, 0646), 0);
    bench_refuses(bench, "a.b", -ENOENT, 0, "is not trusted");
    assert_int_equal(chmod(path, 0644) | truncate(path, (32 << 20) + 1), 0);
    bench_refuses(bench, "a.b", -ENOENT, 0, "the limit is 32M");
    /* While there is nothing, a new file is taken at its first use. */
    machine_write_json(bench->machine, "[" GOOD "]", "/tables");
    assert_string_equal(bench_codes(bench, "a.b"), "{4:1}");
}

TEST(a_folder_loses_only_its_broken_file_but_all_to_a_broken_mapfile) {
    TABLES(bench, with_entries("[{'EventName':'a.b','EventCode':'1'}]"));
    machine_write_json(bench->machine, "[{'EventName':'c.d','EventCode':'1'},", X86 "/ours/b.json");
    assert_string_equal(bench_codes(bench, "a.b"), "{4:1}");
    bench_refuses(bench, "c.d", -ENOENT, 0, "ours/b.json:2:1: not valid JSON");

    TABLES(open, with_entries("[{'EventName':'a.b','EventCode':'1'}]"));
    AUTO_FREE char *path = xasprintf("%s/tables/arch", open->machine->root);
    assert_int_equal(chmod(path, 0777), 0);
    bench_refuses(open, "a.b", -ENOENT, 0, "/tables/arch: is not trusted");

    TABLES(other, with_entries("[]"));
    machine_write(other->machine, "GenuineIntel-6-(55,v1,ours,core\nGenuineIntel-6-.*,v1,any,core", X86 "/mapfile.csv");
    bench_refuses(other, "w.rong", -ENOENT, 0, "mapfile.csv:1: the CPU pattern");
}

TEST(a_listing_has_each_event_with_its_own_reason) {
    TABLES(
        bench,
        with_entries(
            "[{'EventName':'z.bad','UMask':'0x100'},{'EventName':'z.good','EventCode':'2','BriefDescription':'Fine'},"
            "{'EventName':'z.box','EventCode':'2','Unit':'iMC'},{'EventName':'z.none','Unit':'UBOX'}]"));
    AUTO(buffer_done) struct buffer out = {0};
    list_json_write_events(&out, bench->catalog, &(struct listing_options){.pattern = "z.*", .all = true});
    const char *text = buffer_text(&out);
    assert_contains(
        text, "\"z.good\",\"kind\":\"vendor\",\"pmu\":\"cpu\",\"topic\":\"a\",\"description\":\"Fine\",\"encoding\":"
              "\"event=0x2\",\"available\":true");
    assert_contains(text, "\"z.box\",\"kind\":\"vendor\",\"pmu\":\"uncore_imc\",\"topic\":\"a\",\"encoding\":\"event="
                          "0x2\",\"available\":true");
    assert_contains(text, "\"available\":false,\"reason\":\"the event tables describe cpu/z.bad/ wrongly");
    assert_contains(text, "\"available\":false,\"reason\":\"this machine shows no PMU ubox");
}

TEST(codes_that_libpfm_is_known_to_get_wrong_are_refused) {
    assert_contains(vendor_errata_refusal(NULL, "topdown.bad_spec_slots", &(struct attr){.config = 0x400}), "slots");
    assert_null(vendor_errata_refusal(NULL, "topdown.bad_spec_slots", &(struct attr){.config = 0x4a4}));
    assert_null(vendor_errata_refusal(NULL, "TOPDOWN:SLOTS", &(struct attr){.config = 0x400}));
    assert_null(vendor_errata_refusal(NULL, "TOPDOWN:RETIRING_SLOTS", &(struct attr){.config = 0x8000}));
    assert_contains(vendor_errata_refusal("uncore_iio", "UNC_IIO_BANDWIDTH_IN.PART0_FREERUN", &(struct attr){0}),
                    "free-running");
    assert_null(vendor_errata_refusal("uncore_cha", "UNC_C_CLOCKTICKS", &(struct attr){0}));
}

TEST(in_a_folder_the_topic_is_the_files_name) {
    TABLES(bench, with_entries("[{'EventName':'z.other','EventCode':'2'}]"));
    machine_write_json(bench->machine, "[{'EventName':'z.old','EventCode':'3','Deprecated':'1'}]",
                       X86 "/ours/virtual-memory.json");
    list_json_write_events(&bench->text, bench->catalog, &(struct listing_options){.pattern = "virtual mem"});
    assert_contains(buffer_text(&bench->text), "\"pmu\":\"cpu\",\"topic\":\"virtual memory\",\"deprecated\":true");
    assert_null(strstr(buffer_text(&bench->text), "z.other"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_of_the_tables_is_a_named_event_without_libpfm),
        cmocka_unit_test(fields_become_terms),
        cmocka_unit_test(fixed_counters_scales_and_written_terms),
        cmocka_unit_test(a_wrong_entry_costs_only_itself),
        cmocka_unit_test(names_that_have_lost_their_mask_get_a_note),
        cmocka_unit_test(units_match_their_boxes),
        cmocka_unit_test(each_arm_core_has_its_folder_and_devices_go_by_their_identifier),
        cmocka_unit_test(power_and_s390_find_their_folders),
        cmocka_unit_test(the_output_of_perf_list_gives_the_same_events),
        cmocka_unit_test(a_hybrid_machine_has_a_code_for_each_core_type),
        cmocka_unit_test(a_file_that_is_refused_is_named_and_gives_nothing),
        cmocka_unit_test(a_folder_loses_only_its_broken_file_but_all_to_a_broken_mapfile),
        cmocka_unit_test(a_listing_has_each_event_with_its_own_reason),
        cmocka_unit_test(codes_that_libpfm_is_known_to_get_wrong_are_refused),
        cmocka_unit_test(in_a_folder_the_topic_is_the_files_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
