#include "common/names/event_text.h"
#include "resolving.h"

#define USER_ONLY (ATTR_EXCLUDE_KERNEL | ATTR_EXCLUDE_HV)
#define KERNEL_ONLY (ATTR_EXCLUDE_USER | ATTR_EXCLUDE_HV)

TEST(a_list_splits_where_the_parser_ends_an_item) {
    static const struct {
        const char *item, *names;
    } rows[] = {
        {" cs:k ", "cs:k faults"},
        {"name{cs,migrations}:k", "cs migrations faults"},
        {"software/config=0,name=\"a/b\"/", "a/b faults"},
        {"software/config=0,name = '\"/,}'/", "\"/,} faults"},
        {"{cs/name='}'/,migrations}", "} migrations faults"},
        {"cs/name=it's/", "it's faults"},
        {"cs/name=a='b/", "a='b faults"},
        {"{mem:0x1000/8:w,cs}", "mem:0x1000/8:w cs faults"},
        {"mem:0x1000/name=a,inherit/", "a faults"},
        {"mem:0x1000/8/name=a,inherit/", "a faults"},
    };
    BENCH(bench, machine_new_two_socket());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *text = xasprintf("%s,faults", rows[i].item);
        assert_int_equal(event_text_item_length(text), strlen(rows[i].item));
        assert_string_equal(bench_names(bench, text), rows[i].names);
    }

    static const char *const unclosed[] = {"",         "{cs,faults", "cpu/event=1,cs",
                                           "cs/name=", "cs/name='",  "cs/name='a/,cs"};
    for (size_t i = 0; i < ARRAY_SIZE(unclosed); i++) {
        assert_int_equal(event_text_item_length(unclosed[i]), strlen(unclosed[i]));
        assert_int_equal(bench_resolve(bench, unclosed[i]), -EINVAL);
    }
}

TEST(every_form_encodes) {
    static const char *const rows[][2] = {
        {"cycles", "{0:0}"},
        {"CPU-Cycles", "{0:0}"},
        {"idle-cycles-backend,ref-cycles", "{0:8}{0:9}"},
        {"cs,faults,migrations,cgroup-switches", "{1:3}{1:2}{1:4}{1:b}"},
        {"branch-misses,branch-load-misses", "{0:5}{3:10005}"},
        {"L1-dcache-loads,l1d,l1-d-read-refs", "{3:0}{3:0}{3:0}"},
        {"L2-miss-write,LLC-store-misses", "{3:10102}{3:10102}"},
        {"Data-TLB-speculative-read-miss,node-prefetches", "{3:10203}{3:206}"},
        {"r003c,r0x1A,r20000038f", "{4:3c}{4:1a}{4:20000038f}"},
        {"1:1,0x14:0x304", "{1:1}{20:304}"},
        {"cycles//,cycles/config2/", "{0:0}{0:0:0:1}"},
        {"software/r1a/,software/cpu-clock/,software/config=010/", "{1:1a}{1:0}{1:a}"},
        {"9p:9p_client_req", "{2:1e}"},
        {"sched:*", "{2:a}{2:b}"},
        {"{s*:*_rea?}", "{2:14 2:15}"},
        {"sched:sched_[s]witch/name=x/k", "{2:a}"},
        {"mem:0x1000,mem:4096/8:w:u,mem:0x1000/2/name=x/", "{5:0:1000:4}{5:0:1000:8}{5:0:1000:2}"},
        {" mine{ cycles , cs }:uk ,\n faults ", "{0:0 1:3}{1:2}"},
        {"cpu/ event = 0x3c , inv /", "{4:80003c}"},
    };
    BENCH(bench, machine_new_two_socket());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        assert_string_equal(bench_codes(bench, rows[i][0]), rows[i][1]);
}

TEST(modifiers_and_terms_set_their_flags) {
    static const struct {
        const char *text;
        uint32_t flags, precise, bp_type;
    } rows[] = {
        {"cycles", 0},
        {"cycles:u", USER_ONLY},
        {"cycles:k", KERNEL_ONLY},
        {"cycles:h", ATTR_EXCLUDE_USER | ATTR_EXCLUDE_KERNEL},
        {"cycles:uk", ATTR_EXCLUDE_HV},
        {"cycles:G", ATTR_EXCLUDE_HOST},
        {"cycles:H", ATTR_EXCLUDE_GUEST},
        {"cycles:GH", 0},
        {"cycles:IDeP", ATTR_EXCLUDE_IDLE | ATTR_PINNED | ATTR_EXCLUSIVE | ATTR_PRECISE_MAX},
        {"cycles:pup", USER_ONLY, 2},
        {"{cycles:kpp}:upp", ATTR_EXCLUDE_HV, 3},
        {"cpu/event=1/u", USER_ONLY},
        {"cpu/event=1/:u", USER_ONLY},
        {"cycles/inherit/", ATTR_INHERIT},
        {"cycles/no-inherit/", ATTR_NO_INHERIT},
        {"cycles/inherit=0/", ATTR_NO_INHERIT},
        {"mem:8", 0, 0, 3},
        {"mem:8:r", 0, 0, 1},
        {"mem:8:x", 0, 0, 4},
        {"mem:8:u", USER_ONLY, 0, 3},
        {"mem:8/1:w:k", KERNEL_ONLY, 0, 2},
    };
    BENCH(bench, machine_new_two_socket());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const struct attr *attr = &bench_member(bench, rows[i].text)->attr;
        assert_int_equal(attr->flags, rows[i].flags);
        assert_int_equal(attr->precise_ip, rows[i].precise);
        assert_int_equal(attr->bp_type, rows[i].bp_type);
    }
    assert_int_equal(bench_member(bench, "cpu/config3=7/")->attr.config3, 7);
}

TEST(only_a_leader_is_pinned) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(bench_codes(bench, "{cycles,instructions}:DW,cs"), "{0:0 0:1}{1:3}");
    const struct plan_group *groups = bench->plan->groups;
    assert_int_equal(groups[0].members[0].attr.flags, ATTR_PINNED);
    assert_int_equal(groups[0].members[1].attr.flags, 0);
    assert_int_equal(groups[1].members[0].attr.flags, 0);
    assert_true(groups[0].weak);
    assert_false(groups[1].weak);
}

TEST(a_mistake_gets_its_cause_and_a_caret) {
    static const struct {
        const char *text;
        int code;
        size_t column;
        const char *cause;
    } rows[] = {
        {"", -EINVAL, 0, "expected an event"},
        {"cs,", -EINVAL, 3, "expected an event"},
        {"cs,,cs", -EINVAL, 3, "expected an event"},
        {"cs faults", -EINVAL, 3, "expected ','"},
        {"{}", -EINVAL, 1, "expected an event"},
        {"{cs,faults", -EINVAL, 10, "'}'"},
        {"{cs,{faults}}", -EINVAL, 4, "another group"},
        {"{cs,faults:D}", -EINVAL, 11, "whole group"},
        {"cs:", -EINVAL, 3, "expected modifiers"},
        {"cs:ux", -EINVAL, 4, "unknown modifier 'x'"},
        {"mem-loads:z", -EINVAL, 10, "unknown modifier 'z'"},
        {"{cs}:S", -EINVAL, 5, "'S' reads values into samples"},
        {"cs:b", -EINVAL, 3, "'b' counts through BPF"},
        {"cs:R", -EINVAL, 3, "'R' samples"},
        {"cycles:pppp", -EINVAL, 10, "at most 3"},
        {"cs:uuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuu", -EINVAL, 3, "at most 32"},
        {"CACHE_MISSES:u:k", -EINVAL, 12, "did you mean 'cache-misses:uk'?"},
        {"cs,cycels:u", -ENOENT, 3, "did you mean 'cycles'?"},
        {"LLC-load-mises", -ENOENT, 0, "did you mean 'LLC-load-misses'?"},
        {"LLC-loads-loads", -ENOENT, 0, "no event named"},
        {"mem-laods", -ENOENT, 0, "did you mean 'mem-loads'?"},
        {"iTLB-stores", -EINVAL, 0, "does not exist"},
        {"L1-icache-store-misses", -EINVAL, 0, "does not exist"},
        {"duration_time", -EINVAL, 0, "perfcount stat"},
        {"r10000000000000000", -EINVAL, 0, "maximum"},
        {"0x100000000:1", -EINVAL, 0, "maximum"},
        {"cpu/event=0x100/", -EINVAL, 10, "the maximum is 255"},
        {"cpu/config=0x10000000000000000/", -EINVAL, 11, "the maximum is 18446744073709551615"},
        {"cpu/event=abc/", -EINVAL, 10, "not a number"},
        {"cpu/event=-1/", -EINVAL, 10, "not a number"},
        {"cpu/event=/", -EINVAL, 10, "expected a value"},
        {"cpu/=1/", -EINVAL, 4, "name of a term"},
        {"cpu/event=1", -EINVAL, 11, "closes the terms"},
        {"cpu/event=1,event=2/", -EINVAL, 12, "twice"},
        {"cpu/umsk=1/", -ENOENT, 4, "(it has any, cmask, edge, event, inv, ldlat, offcore_rsp, umask, name,"},
        {"cpu/umsk=1/", -ENOENT, 4, "did you mean 'umask'?"},
        {"cpu/mem-load/", -ENOENT, 4, "did you mean 'mem-loads'?"},
        {"cpu/mem-loads,mem-stores/", -EINVAL, 14, "two events"},
        {"cycles/cmask=1/", -EINVAL, 7, "no term 'cmask'"},
        {"cycles/inherit=2/", -EINVAL, 15, "the maximum is 1"},
        {"cs/name/", -EINVAL, 3, "needs a value"},
        {"cs/name='a/", -EINVAL, 8, "never closed"},
        {"powr/energy-pkg/", -ENOENT, 0, "did you mean 'power'?"},
        {"cpu_core/cycles/", -ENOENT, 0, "did you mean 'cpu'?"},
        {"sched:sched_swich", -ENOENT, 0, "did you mean 'sched:sched_switch'?"},
        {"nothing:*", -ENOENT, 0, "no tracepoint"},
        {"mem:main", -EINVAL, 4, "expected an address"},
        {"mem:8/0", -EINVAL, 6, "expected a length"},
        {"mem:8:rr", -EINVAL, 7, "r, w, rw or x"},
        {"mem:8:wx", -EINVAL, 6, "both execution and data"},
    };
    BENCH(bench, machine_new_two_socket());
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        bench_refuses(bench, rows[i].text, rows[i].code, rows[i].column, rows[i].cause);
}

TEST(the_caret_follows_what_is_shown) {
    BENCH(bench, machine_new_virtual(1));
    assert_int_equal(bench_resolve(bench, "cs/name=\xc3\xa9/,\n\x1b[2J"), -EINVAL);
    assert_string_equal(bench->error.message, "expected an event\ncs/name=\xc3\xa9/,\\x0a\\x1b[2J\n               ^");
    assert_int_equal(bench_resolve(bench, "cs/name='\x1b[2J'/"), -EINVAL);
    assert_null(strchr(bench->error.message, '\x1b'));

    AUTO(buffer_done) struct buffer text = {0};
    for (int i = 0; i < 200; i++)
        buffer_add_text(&text, i == 100 ? "@," : "cs,");
    assert_int_equal(bench_resolve(bench, buffer_text(&text)), -EINVAL);
    const char *line = strchr(bench->error.message, '\n') + 1, *caret = strchr(line, '\n') + 1;
    assert_in_range(caret - line, 70, 90);
    assert_int_equal(line[strlen(caret) - 1], '@');
}

TEST(names_are_as_written_and_unique) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(bench_names(bench, "cs,cs/name='cs#3'/,cs,cs,CS"), "cs cs#3 cs#2 cs#4 CS");
    assert_string_equal(bench_names(bench, "cycles/name='a:b=c,d'/u,cs/name=\"e f\"/"), "a:b=c,d e f");
    assert_string_equal(bench_names(bench, "sched:*:k,{faults}:u"), "sched:sched_switch:k sched:sched_wakeup:k faults");
    assert_string_equal(bench_names(bench, "cpu/event=1,\n umask=2/"), "cpu/event=1,umask=2/");
}

TEST(a_second_text_continues_the_plan) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(bench_codes(bench, "{cs,cycles/period=1/}"), "{1:3 0:0}");
    struct plan *plan = bench->plan;
    assert_int_equal(catalog_resolve(bench->catalog, "faults/freq=1/,oops,", &bench->options, plan, NULL), -ENOENT);
    assert_int_equal(catalog_resolve(bench->catalog, "cs/period=2/,cs", &bench->options, plan, NULL), 0);

    assert_int_equal(plan->n_events, 4);
    assert_string_equal(plan->events[3].name, "cs#2");
    assert_int_equal(plan->groups[2].source, 2);
    assert_int_equal(plan->groups[2].members[0].event, 3);
    assert_int_equal(plan->notes.count, 1);
    assert_contains(plan->notes.items[0], "period has no effect");
}

static bool same(struct bench *bench, const char *text) {
    assert_int_equal(bench_resolve(bench, text), 0);
    return plan_same_event(bench->plan, 0, bench->plan, 1);
}

TEST(an_event_is_the_same_in_any_spelling) {
    BENCH(bench, machine_new_two_socket());
    bench->options.lenient = true;
    assert_true(same(bench, "cs,1:3"));
    assert_true(same(bench, "cs:u,context-switches:u"));
    assert_true(same(bench, "cycles:Dp,cpu-cycles/name=x/"));
    assert_true(same(bench, "imc/cas_count_read/,uncore_imc/event=4,umask=3/"));
    assert_true(same(bench, "gone/a=1/,GONE/a=1,name=x/"));
    assert_false(same(bench, "cycles,cycles:u"));
    assert_false(same(bench, "imc/cas_count_read/,uncore_imc_0/cas_count_read/"));
    assert_false(same(bench, "gone/a=1/,gone/a=2/"));
    assert_false(same(bench, "gone/a=1/,gone/a=1/u"));
}

TEST(what_could_only_read_zero_is_unsupported) {
    BENCH(bench, machine_new_two_socket());
    assert_string_equal(bench_codes(bench, "{cs:uD,faults:u,migrations:u,1:11:u,sched:sched_switch:u,faults:h}"),
                        "{1:2}");
    for (size_t i = 0; i < bench->plan->n_events; i++)
        if (i != 1)
            assert_contains(bench->plan->events[i].unsupported, "could only read 0");
    assert_string_equal(bench_codes(bench, "cs:k,task-clock:h,syscalls:sys_enter_read:u"), "{1:3}{1:1}{2:14}");
}

TEST(a_lenient_text_serves_a_mixed_fleet) {
    BENCH(bench, machine_new_two_socket());
    bench->options.lenient = true;
    assert_string_equal(bench_codes(bench,
                                    "{slots,cs,cpu_cycles,cycles-t},power/energy-gpu/,amd_l3/event=4/,cpu/frontend=1/,"
                                    "sched:sched_wakeups,kvm:*,faults"),
                        "{1:3}{1:2}");
    assert_int_equal(bench->plan->n_events, 10);
    assert_contains(bench->plan->events[0].unsupported, "no event named 'slots'");
    assert_contains(bench->plan->events[7].unsupported, "did you mean 'sched:sched_wakeup'?");

    bench_refuses(bench, "cs,page-fautls", -ENOENT, 3, "did you mean 'page-faults'?");
    bench_refuses(bench, "page_faults", -ENOENT, 0, "did you mean 'page-faults'?");
    bench_refuses(bench, "cpu/event=0x100/", -EINVAL, 10, "maximum");
    bench_refuses(bench, "kprobe/config=1/", -EPERM, 0, "refused to all");
}

TEST(default_modes_reach_only_events_without_one) {
    BENCH(bench, machine_new_two_socket());
    bench->options.user_only = true;
    assert_int_equal(bench_member(bench, "faults")->attr.flags, USER_ONLY);
    assert_int_equal(bench_member(bench, "faults:k")->attr.flags, KERNEL_ONLY);
    assert_int_equal(bench_member(bench, "msr/tsc/")->attr.flags, 0);
    assert_int_equal(bench_member(bench, "power/energy-pkg/")->attr.flags, 0);

    bench->options = (struct resolve_options){.kernel_only = true, .core_user_only = true};
    assert_int_equal(bench_member(bench, "cycles")->attr.flags, KERNEL_ONLY);

    bench->options = (struct resolve_options){.core_user_only = true};
    assert_int_equal(bench_member(bench, "cycles")->attr.flags, USER_ONLY);
    assert_int_equal(bench_member(bench, "faults")->attr.flags, 0);
    assert_string_equal(bench_names(bench, "cycles,cycles:H,cycles:k,cpu/mem-loads/,r1/name=x/,cs"),
                        "cycles:u cycles:Hu cycles:k cpu/mem-loads/u x:u cs");
}

TEST(a_filter_goes_to_tracepoints) {
    BENCH(bench, machine_new_virtual(1));
    bench->options = (struct resolve_options){.filter = "prev_pid == 1", .lenient = true};
    assert_string_equal(bench_codes(bench, "cs,sched:sched_switch"), "{1:3}{2:a}");
    assert_null(bench->plan->events[0].filter);
    assert_string_equal(bench->plan->events[1].filter, "prev_pid == 1");
    assert_string_equal(bench_codes(bench, "kvm:kvm_exit"), "");
    bench_refuses(bench, "cs", -EINVAL, 0, "none among these");
}

TEST(tracepoints_are_loaded_only_when_named) {
    BENCH(bench, machine_new_two_socket());
    bench->tracepoints = NULL;
    assert_string_equal(bench_codes(bench, "cs,cycles:u,msr/tsc/,1:2"), "{1:3}{0:0}{10:0}{1:2}");
    assert_int_equal(bench->tracepoint_loads, 0);
    bench_refuses(bench, "sched:sched_switch", -ENOENT, 0, "tracefs is not mounted");
}

TEST(what_a_module_brings_is_found_a_second_later) {
    BENCH(bench, machine_new_virtual(1));
    assert_int_equal(bench_resolve(bench, "kvm:kvm_exit"), -ENOENT);
    assert_int_equal(bench_resolve(bench, "late/config=1/"), -ENOENT);
    bench->tracepoints = "broken line\nkvm:kvm_exit 99\n";
    machine_add_pmu(bench->machine, "late", 40, "");

    bench->now_ns += NS_PER_S - 1;
    assert_int_equal(bench_resolve(bench, "kvm:kvm_exit"), -ENOENT);
    assert_int_equal(bench_resolve(bench, "late/config=1/"), -ENOENT);
    bench->now_ns++;
    assert_string_equal(bench_codes(bench, "kvm:kvm_exit,late/config=1/"), "{2:63}{40:1}");
}

static char *repeat(const char *first, const char *part, size_t count, const char *last) {
    struct buffer text = {0};
    buffer_add_text(&text, first);
    for (size_t i = 0; i < count; i++)
        buffer_add_text(&text, part);
    buffer_add_text(&text, last);
    return buffer_take(&text);
}

TEST(work_is_bounded) {
    static const struct {
        const char *first, *part;
        size_t count;
        const char *last;
        int code;
        const char *cause;
    } rows[] = {
        {"", "cs,", 100000, "cs", -EINVAL, "the text is longer"},
        {"", "x", 256, "", -EINVAL, "longer than 255"},
        {"cpu/", "inv,", 64, "inv/", -EINVAL, "at most 64 terms"},
        {"{", "cs,", 2048, "cs}", -EINVAL, "at most 2048 events"},
        {"", "*:*switch,", 256, "cs", -E2BIG, "bytes of globs"},
        {"", "*/config=1/,", 2000, "cs", -E2BIG, "counters over all PMUs"},
        {"", "*/cas_count_read/,", 6000, "cs", -E2BIG, "looked for on every PMU"},
    };
    BENCH(bench, machine_new_two_socket());
    machine_remove(bench->machine, "/sys/bus/event_source/devices/tracepoint");
    bench->options.max_events = 1000000;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        AUTO_FREE char *text = repeat(rows[i].first, rows[i].part, rows[i].count, rows[i].last);
        assert_int_equal(bench_resolve(bench, text), rows[i].code);
        assert_contains(bench->error.message, rows[i].cause);
    }

    bench->options.max_events = 3;
    bench_refuses(bench, "cs,faults,sched:*", -E2BIG, 10, "more than 3 events");
    assert_int_equal(bench_resolve(bench, "cs,sched:*"), 0);
    assert_int_equal(catalog_resolve(bench->catalog, "cs", &bench->options, bench->plan, NULL), -E2BIG);
}

TEST(a_number_that_the_kernel_gave_to_another_is_not_kept) {
    BENCH(bench, machine_new_virtual(1));
    bench->tracepoints = "probe:a 98\n";
    machine_add_pmu(bench->machine, "early", 40, "");
    assert_string_equal(bench_codes(bench, "probe:*,early/config=1/"), "{2:62}{40:1}");

    bench->tracepoints = "probe:a 99\nprobe:b 98\n";
    machine_add_pmu(bench->machine, "early", 41, "");
    machine_add_pmu(bench->machine, "late", 40, "");
    bench->now_ns += NS_PER_S;
    assert_string_equal(bench_codes(bench, "probe:*,early/config=1/"), "{2:63}{2:62}{41:1}");
}

TEST(a_request_is_bounded_however_many_texts_it_has) {
    BENCH(bench, machine_new_two_socket());
    AUTO(error_done) struct error error = {0};
    bench->options.max_events = 1024;
    assert_int_equal(bench_resolve(bench, "cs"), 0);

    int r = 0, hints = 0;
    for (int i = 0; i < 100; i++) {
        assert_int_equal(catalog_resolve(bench->catalog, "mem-lods", &bench->options, bench->plan, &error), -ENOENT);
        hints += strstr(error.message, "did you mean") != NULL;
    }
    assert_int_equal(hints, 32);
    for (int i = 0; r != -E2BIG && i < 1000; i++)
        r = catalog_resolve(bench->catalog, "*:*nothing", &bench->options, bench->plan, &error);
    assert_contains(error.message, "bytes of globs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_splits_where_the_parser_ends_an_item),
        cmocka_unit_test(every_form_encodes),
        cmocka_unit_test(modifiers_and_terms_set_their_flags),
        cmocka_unit_test(only_a_leader_is_pinned),
        cmocka_unit_test(a_mistake_gets_its_cause_and_a_caret),
        cmocka_unit_test(the_caret_follows_what_is_shown),
        cmocka_unit_test(names_are_as_written_and_unique),
        cmocka_unit_test(a_second_text_continues_the_plan),
        cmocka_unit_test(an_event_is_the_same_in_any_spelling),
        cmocka_unit_test(what_could_only_read_zero_is_unsupported),
        cmocka_unit_test(a_lenient_text_serves_a_mixed_fleet),
        cmocka_unit_test(default_modes_reach_only_events_without_one),
        cmocka_unit_test(a_filter_goes_to_tracepoints),
        cmocka_unit_test(tracepoints_are_loaded_only_when_named),
        cmocka_unit_test(what_a_module_brings_is_found_a_second_later),
        cmocka_unit_test(work_is_bounded),
        cmocka_unit_test(a_number_that_the_kernel_gave_to_another_is_not_kept),
        cmocka_unit_test(a_request_is_bounded_however_many_texts_it_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
