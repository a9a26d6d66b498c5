#include <dlfcn.h>

#include "api/json/list_json.h"
#include "events/vendor/vendor_names.h"
#include "resolving.h"

/* The first test, since the library stays once it is loaded. */
TEST(other_names_do_not_load_the_library) {
    BENCH(bench, machine_new_two_socket());
    bench->options.lenient = true;
    assert_string_equal(bench_codes(bench, "cycles,cs,r3c,mem-loads,slots,cpu/slots/,topdown-retiring,cpu_core/cycles/,"
                                           "amd_l3/event=4/,sched:sched_switch"),
                        "{0:0}{1:3}{4:3c}{4:1cd:3}{2:a}");
    assert_null(dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD));
}

TEST(intel_names_encode_in_every_spelling) {
    static const char *const rows[][2] = {
        {"l1d.replacement,L1D:REPLACEMENT,skx::L1D:REPLACEMENT:u", "{4:151}{4:151}{4:151}"},
        {"cpu/L1D.REPLACEMENT,cmask=2/,l1d.replacement/cmask=2/,L1D:REPLACEMENT:c=2",
         "{4:2000151}{4:2000151}{4:2000151}"},
        {"INST_RETIRED.ANY,cpu_clk_unhalted.thread,CPU_CLK_UNHALTED.REF_TSC", "{4:c0}{4:3c}{4:300}"},
        {"UNC_M_CAS_COUNT.RD,uncore_imc_1/unc_m_cas_count.wr/", "{20:304}{21:304}{21:c04}"},
        {"cha/UNC_CHA_TOR_INSERTS.IA_MISS,config1=0x40433/", "{22:2135:40433}{23:2135:40433}"},
        {"UNC_IIO_DATA_REQ_OF_CPU.MEM_READ.PART0", "{30:701000000483}"},
    };
    BENCH(bench, machine_new_two_socket());
    machine_add_pmu(bench->machine, "uncore_iio_0", 30, "cpumask=0,4");
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_string_equal(bench_codes(bench, rows[i][0]), rows[i][1]);

    assert_int_equal(bench_member(bench, "L1D:REPLACEMENT:u=1")->attr.flags, ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV);
    bench_refuses(bench, "l1d.replacment", -ENOENT, 0, "did you mean 'l1d.replacement'?");
    bench_refuses(bench, "cpu/l1d.replacment/", -ENOENT, 4, "did you mean 'l1d.replacement'?");
    bench_refuses(bench, "l1d.replacement:x", -EINVAL, 16, "unknown modifier");
    bench_refuses(bench, "imc/l1d.replacement/", -ENOENT, 4, "no event or term");
    assert_int_equal(bench_resolve(bench, "bdw::L1D:REPLACEMENT"), -ENOENT);
}

TEST(a_vendor_event_is_named_only_as_it_stands) {
    BENCH(bench, machine_new_two_socket());
    bench->options.hide_tracepoints = true;
    assert_true(bench_member(bench, "L1D:REPLACEMENT")->has_name);
    assert_true(bench_member(bench, "r151")->has_name);
    assert_false(bench_member(bench, "L1D:REPLACEMENT:c=9")->has_name);
    assert_true(bench_member(bench, "L1D:REPLACEMENT:t=1")->both_threads);
    assert_true(bench_member(bench, "int_misc.recovery_cycles_any")->both_threads);
}

TEST(without_a_pmu_names_keep_their_meaning) {
    BENCH(bench, machine_new_two_socket());
    machine_remove(bench->machine, "/sys/bus/event_source/devices/cpu");
    assert_string_equal(bench_codes(bench, "l1d.replacement"), "{4:151}");
    assert_true(bench_member(bench, "int_misc.recovery_cycles_any")->both_threads);
}

TEST(amd_mnemonics_encode) {
    BENCH(bench, machine_new_virtual(1));
    machine_write(bench->machine, "processor : 0\nvendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\nstepping : 1",
                  "/proc/cpuinfo");
    machine_add_pmu(bench->machine, "cpu", 4, "format/cmask=config:24-31");
    assert_string_equal(bench_codes(bench, "ex_ret_ops,RETIRED_OPS,l2_cache_req_stat.ic_fill_miss,"
                                           "cpu/de_no_dispatch_per_slot.no_ops_from_frontend,cmask=6/"),
                        "{4:c1}{4:c1}{4:164}{4:1060001a0}");
    assert_true(bench_member(bench, "de_src_op_disp.all")->has_name);
    assert_int_equal(bench_member(bench, "de_src_op_disp.all")->attr.config, 0x7aa);
}

TEST(an_unknown_processor_says_so) {
    BENCH(bench, machine_new_power());
    bench_refuses(bench, "l1d.replacement", -ENOENT, 0, "libpfm4 does not know this processor");
}

static char *count_trial(void *userdata, UNUSED const struct plan *plan) {
    (*(int *)userdata)++;
    return NULL;
}

TEST(one_trial_lists_all_of_a_pmu) {
    BENCH(bench, machine_new_two_socket());
    int trials = 0;
    const struct listing_options options = {.pattern = "vendor", .try_open = count_trial, .userdata = &trials};
    list_json_write_events(&bench->text, bench->catalog, &options);

    const char *json = buffer_text(&bench->text);
    assert_contains(json, "{\"name\":\"l1d.replacement\",\"kind\":\"vendor\",\"pmu\":\"cpu\",\"description\":");
    assert_contains(json, "\"encoding\":\"config=0x151\",\"available\":true}");
    assert_contains(json, "unc_m_cas_count.rd");
    assert_null(strstr(json, "unc_upi_"));
    assert_int_equal(trials, 3);
}

TEST(tables_map_to_the_kernels_boxes) {
    AUTO_FREE char *cbox = vendor_uncore_family("bdx_unc_cbo0"), *pcie = vendor_uncore_family("bdx_unc_r2pcie");
    assert_string_equal(cbox, "uncore_cbox");
    assert_string_equal(pcie, "uncore_r2pcie");
    assert_null(vendor_uncore_family("bdx_unc_cbo10"));
    assert_null(vendor_uncore_family("rapl"));
    assert_true(vendor_table_fits("clx", "GenuineIntel-6-55-7"));
    assert_false(vendor_table_fits("clx", "GenuineIntel-6-55-4"));
    assert_true(vendor_table_fits("amd64_fam19h_zen3", "AuthenticAMD-25-1-1"));
}

TEST(no_name_overruns_the_library) {
    static const char *const rows[][2] = {
        {"UNC_C_TOR_INSERTS", ".IA"},
        {"L2_LINES_IN", ".ALL"},
        {"OFFCORE_RESPONSE_0", ":ANY_REQUEST"},
        {"OFFCORE_RESPONSE_0", ":L3_HITMESF"},
    };
    BENCH(bench, machine_new_two_socket());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO(buffer_done) struct buffer name = {0};
        buffer_printf(&name, "%s%s", rows[i][0], rows[i][1]);
        assert_int_equal(bench_resolve(bench, buffer_text(&name)), 0);

        int r = 0;
        while (name.length + strlen(rows[i][1]) <= 255) {
            buffer_add_text(&name, rows[i][1]);
            r = bench_resolve(bench, buffer_text(&name));
        }
        assert_int_equal(r, -ENOENT);
    }
}

TEST(a_modifier_of_the_library_is_heeded_or_refused) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(bench_codes(bench, "L1D:REPLACEMENT:c=2:i=1,L1D:0x1"), "{4:2800151}{4:151}");
    assert_int_equal(bench_resolve(bench, "L1D:REPLACEMENT:mg=1"), -ENOENT);
    assert_int_equal(bench_resolve(bench, "L1D:REPLACEMENT:u=0"), -ENOENT);
}

TEST(codes_are_intels_where_the_library_differs) {
    static const struct {
        int model;
        const char *text, *codes;
    } rows[] = {
        {0x3e, "move_elimination.int_eliminated,move_elimination.int_not_eliminated", "{4:158}{4:458}"},
        {0x4f, "l2_rqsts.rfo_hit,L2_RQSTS:RFO_HIT:c=2,l2_rqsts.rfo_miss", "{4:c224}{4:200c224}{4:2224}"},
        {0x3f, "imc_0/unc_m_cas_count.rd_rmm/,imc_0/unc_m_rd_cas_rank0.bankg1/", "{20:2004}{20:12b0}"},
        {0x55, "uops_retired.stall_cycles,cha_0/unc_cha_llc_lookup.data_read/", "{4:18002c2}{22:334:1fe0000}"},
        {0x6a, "mem_load_misc_retired.uc,topdown.backend_bound_slots", "{4:4d4}{4:2a4}"},
        {0x8f, "topdown.bad_spec_slots,TOPDOWN:MEMORY_BOUND_SLOTS,topdown.slots", "{4:4a4}{4:10a4}{4:400}"},
        {0x8f, "uops_retired.ms,int_misc.unknown_branch_cycles,arith.idiv_active", "{4:4c2:8}{4:40ad:7}{4:10008b0}"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        BENCH(bench, machine_new_two_socket());
        AUTO_FREE char *cpuinfo =
            xasprintf("vendor_id : GenuineIntel\ncpu family : 6\nmodel : %d\nstepping : 1", rows[i].model);
        machine_write(bench->machine, cpuinfo, "/proc/cpuinfo");
        assert_string_equal(bench_codes(bench, rows[i].text), rows[i].codes);
        assert_true(bench->plan->groups[0].members[0].has_name ||
                    bench->plan->groups[0].members[0].class == EVENT_UNCORE);
    }
}

TEST(a_filter_term_replaces_the_librarys_open_filter) {
    BENCH(bench, machine_new_two_socket());
    machine_add_pmu(bench->machine, "uncore_cha_0", 22, "format/filter_loc=config1:33 format/thresh=config:24-31");
    assert_string_equal(bench_codes(bench, "cha_0/unc_cha_tor_inserts.ia_miss,thresh=1/"), "{22:1002135:3b00000000}");
    assert_string_equal(bench_codes(bench, "cha_0/unc_cha_tor_inserts.ia_miss,filter_loc=1/"), "{22:2135:200000000}");
}

TEST(beside_tables_its_names_are_listed_only_for_pfm) {
    struct machine *machine = machine_new_two_socket();
    machine_write_json(machine, "[{'EventName':'l1d.replacement','Encoding':'cpu/event=0x51,umask=1/'}]", "/tables");
    BENCH(bench, machine);
    list_json_write_events(&bench->text, bench->catalog, &(struct listing_options){.pattern = "vendor"});
    assert_null(strstr(buffer_text(&bench->text), "unc_m_cas_count.rd"));

    bench->text.length = 0;
    list_json_write_events(&bench->text, bench->catalog, &(struct listing_options){.pattern = "pfm"});
    assert_contains(buffer_text(&bench->text), "unc_m_cas_count.rd");
    assert_contains(buffer_text(&bench->text), "\"event=0x51,umask=1\"");
    assert_null(
        strstr(buffer_text(&bench->text), "\"l1d.replacement\",\"kind\":\"vendor\",\"pmu\":\"cpu\",\"description"));
}

int main(void) {
    unsetenv("LIBPFM_FORCE_PMU");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_names_do_not_load_the_library),
        cmocka_unit_test(intel_names_encode_in_every_spelling),
        cmocka_unit_test(a_vendor_event_is_named_only_as_it_stands),
        cmocka_unit_test(without_a_pmu_names_keep_their_meaning),
        cmocka_unit_test(amd_mnemonics_encode),
        cmocka_unit_test(an_unknown_processor_says_so),
        cmocka_unit_test(one_trial_lists_all_of_a_pmu),
        cmocka_unit_test(tables_map_to_the_kernels_boxes),
        cmocka_unit_test(no_name_overruns_the_library),
        cmocka_unit_test(a_modifier_of_the_library_is_heeded_or_refused),
        cmocka_unit_test(codes_are_intels_where_the_library_differs),
        cmocka_unit_test(a_filter_term_replaces_the_librarys_open_filter),
        cmocka_unit_test(beside_tables_its_names_are_listed_only_for_pfm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
