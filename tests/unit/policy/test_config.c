#include <stdio.h>

#include "machine.h"
#include "policy/config/config_file.h"
#include "policy/fingerprint.h"
#include "policy/setup.h"
#include "policy/setup_print.h"
#include "unit.h"

#include "common/number.h"
struct loaded {
    struct machine *machine;
    struct catalog *catalog;
    struct setup *setup;
    struct buffer printed;
    char *errors, *warnings;
};

static void loaded_done(struct loaded *loaded) {
    setup_unref(loaded->setup);
    catalog_free(loaded->catalog);
    machine_free(loaded->machine);
    buffer_done(&loaded->printed);
    free(loaded->errors);
    free(loaded->warnings);
}

static int one_tracepoint(UNUSED void *userdata, struct buffer *lines, UNUSED struct error *error) {
    buffer_add_text(lines, "sched:sched_wakeup 301\n");
    return 0;
}

static struct loaded load_on(struct machine *machine, const char *text) {
    struct loaded loaded = {machine, catalog_new(&(struct catalog_options){machine->root, one_tracepoint})};
    AUTO_FREE char *path = xasprintf("%s/c.conf", machine->root);
    FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);

    loaded.setup = setup_load(&(struct setup_source){path, true, machine->root, loaded.catalog});
    strings_add_all(&loaded.setup->warnings, &loaded.setup->lacks);
    loaded.errors = strings_join(&loaded.setup->errors, "\n");
    loaded.warnings = strings_join(&loaded.setup->warnings, "\n");
    setup_print(loaded.setup, &loaded.printed);
    buffer_text(&loaded.printed);
    return loaded;
}

static struct loaded load(const char *text) {
    return load_on(machine_new_two_socket(), text);
}

static const struct set_spec *spec_of(const struct loaded *loaded, const char *name) {
    for (size_t i = 0; i < loaded->setup->n_sets; i++)
        if (streq(loaded->setup->sets[i].config->name, name))
            return &loaded->setup->sets[i];
    abort();
}

#define CLEAN                                                                                                          \
    "[Daemon]\nMeasure=trusted\n[Set s]\nEvents={cs,faults},migrations\nAccess=0 @0\nCPUs=0-1,3\nInterval=5s\n"

TEST(a_file_means_the_same_however_it_was_saved) {
    static const char *const variants[] = {
        "\xef\xbb\xbf[Daemon]\r\nMeasure=trusted\r\n[Set s]\r\nEvents={cs,faults},migrations\r\nAccess=0 "
        "@0\r\nCPUs=0-1,3\r\nInterval=5s",
        "[Daemon]\rMeasure=trusted\r[Set "
        "s]\rEvents={cs,faults},migrations\rAccess=0\xc2\xa0@0\rCPUs=0-1,3\rInterval=5s\r",
        "# note\n [ daemon ] ; here\n  MEASURE = Trusted \n\n[set  s]\n\tevents = \"{cs, faults}, migrations\"\n"
        "access='0, @0'\ncpus=0-1, 3\ninterval=5 sec\n",
        "[Set s]\nEvents=cycles\nEvents=\nEvents={cs,faults}\nAccess=0\nCPUs=0-1\n[Daemon]\nMeasure=trusted\n"
        "[Set s]\nEvents=migrations\nAccess=@0\nCPUs=3\nInterval=5\n",
    };
    AUTO(loaded_done) struct loaded clean = load(CLEAN);
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        AUTO(loaded_done) struct loaded other = load(variants[i]);
        assert_string_equal(other.errors, "");
        assert_false(other.setup->config->everyone_measures);
        assert_int_equal(spec_of(&other, "s")->fingerprint, spec_of(&clean, "s")->fingerprint);
        assert_int_equal(spec_of(&other, "s")->interval_ns, 5000000000);
        assert_int_equal(spec_of(&other, "s")->audience.n_uids + spec_of(&other, "s")->audience.n_gids, 2);
    }
}

TEST(the_items_of_a_list_may_be_spaced_and_quoted) {
    static const char *const cases[][2] = {
        {"CGroups=\"a\" \"b\"", "CGroups=a b\n"},
        {"CGroups='a',\t\"b\", c,", "CGroups=a b c\n"},
        {"CGroups=\"a b\"", "CGroups=a b\n"},
        {"CGroups=\"a b\",", "CGroups=\"a b\",\n"},
        {"CGroups=\"a, b\" '#\"c' \";\"", "CGroups=\"a, b\" '#\"c' \";\"\n"},
        {"CGroups=it's a\\x2db", "CGroups=\"it's\" a\\x2db\n"},
        {"Access=\"0\" '@0'", "Access=0 @0\n"},
        {"CPUs=\"0-1\" \"3\"", "CPUs=0-1 3\n"},
        {"Metrics=\"ipc\" 'ghz'", "Metrics=ipc\nMetrics=ghz\n"},
        {"Events=faults migrations", "Events=faults,migrations\n"},
        {"Events=\"faults\" '{cycles, branches}'", "Events=faults,{cycles, branches}\n"},
        {"Events={ cycles , branches }:u\tg{faults} migrations:k ,",
         "Events={ cycles , branches }:u,g{faults},migrations:k\n"},
        {"Events=software/ config = 2 , name='a #b ;/' /u faults",
         "Events=software/ config = 2 , name='a #b ;/' /u,faults\n"},
        {"Events=mem:0x1000/8:w sched:sched_wakeup", "Events=mem:0x1000/8:w,sched:sched_wakeup\n"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *text = xasprintf("[Set s]\nEvents=cs\n%s", cases[i][0]);
        AUTO(loaded_done) struct loaded first = load(text);
        assert_string_equal(first.errors, "");
        assert_null(strstr(first.warnings, "as one item"));
        assert_contains(first.printed.data, cases[i][1]);
        AUTO(loaded_done) struct loaded second = load(first.printed.data);
        assert_string_equal(second.printed.data, first.printed.data);
        assert_int_equal(spec_of(&second, "s")->fingerprint, spec_of(&first, "s")->fingerprint);
    }
}

TEST(every_list_key_refuses_comments_and_stray_quotes) {
    static const char *const keys[] = {"Events=faults", "Metrics=ipc", "Access=0", "CPUs=0", "CGroups=a"};
    static const char *const endings[] = {" ; not b", " # b",    "\t#b",  ",;b",
                                          "; b",      "# b",     " \"1",  " 1'",
                                          " \"\"",    " \"1\"2", " '1';", " \xe2\x80\x9cx\xe2\x80\x9d"};
    for (size_t k = 0; k < ARRAY_SIZE(keys); k++)
        for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
            AUTO_FREE char *text = xasprintf("[Set s]\nEvents=cs\n%s%s", keys[k], endings[i]);
            AUTO(loaded_done) struct loaded loaded = load(text);
            assert_contains(loaded.errors, "c.conf:3: ");
        }
}

TEST(a_semicolon_inside_a_glob_is_kept_and_warned_of) {
    AUTO(loaded_done) struct loaded loaded = load("[Set s]\nEvents=cs\nCGroups=a;b");
    assert_string_equal(loaded.errors, "");
    assert_contains(loaded.warnings, "c.conf:3: CGroups= takes 'a;b' as one item");
    assert_string_equal(spec_of(&loaded, "s")->config->cgroups.items[0], "a;b");
}

TEST(event_text_with_spaces_names_its_events_as_the_parser_does) {
    static const char text[] = "{ cs , faults }:u , software/ config = 2 /, software/config=3,name=\"a, b\"/";
    AUTO_FREE char *config = xasprintf("[Set s]\nEvents=%s", text);
    AUTO(loaded_done) struct loaded loaded = load(config);
    AUTO(plan_freep) struct plan *plan = plan_new();
    assert_true(catalog_resolve(loaded.catalog, text, &(struct resolve_options){0}, plan, NULL) >= 0);
    struct set_spec direct = *spec_of(&loaded, "s");
    direct.plan = plan;
    assert_int_equal(plan->n_events, 4);
    assert_int_equal(spec_of(&loaded, "s")->fingerprint, set_spec_fingerprint(&direct));
}

TEST(a_long_line_is_read_whole) {
    AUTO(buffer_done) struct buffer text = {0};
    buffer_add_text(&text, "[Set s]\nEvents=cs");
    for (int i = 0; i < 600; i++)
        buffer_add_text(&text, ",context-switches");
    AUTO(loaded_done) struct loaded loaded = load(buffer_text(&text));
    assert_int_equal(spec_of(&loaded, "s")->plan->n_events, 601);
}

TEST(each_mistake_has_its_line_its_cause_and_the_nearest_word) {
    static const char *const cases[][2] = {
        {"[Set s]\nEvents=cs\nAcess=everyone", "c.conf:3: unknown key 'Acess'; did you mean 'Access'?"},
        {"[Deamon]\nMeasure=x",
         "c.conf:1: unknown section [Deamon], which is neither [Daemon] nor [Set NAME]; did you mean 'Daemon'?"},
        {"[Daemon]\r\n\r\nMaxConections=1", "c.conf:3: unknown key 'MaxConections'; did you mean 'MaxConnections'?"},
        {"[Daemon]\nEvents=cs", "c.conf:2: Events= belongs in a [Set NAME] section"},
        {"[Set s]\nMaxConnections=1", "belongs in [Daemon]"},
        {"Events=cs", "c.conf:1: Events= stands before any section"},
        {"[Set]\n", "c.conf:1: [Set] needs one name"},
        {"[Set a/b]\n", "needs one name"},
        {"[Set s\n", "c.conf:1: a section's header"},
        {"[Set s]\ncs", "c.conf:2: this is neither Key=value"},
        {"[Set s]\nEvents=cs,page-fualts", "did you mean 'page-faults'"},
        {"[Set s]\nEvents={cs", "c.conf:2: "},
        {"[Set sytem]\nAccess=everyone",
         "c.conf:1: set 'sytem' has neither Events= nor Metrics=; did you mean 'system'?"},
        {"[Set s]\nEvents=cs\nInterval=fast", "c.conf:3: Interval= takes a duration"},
        {"[Set s]\nEvents=cs\nInterval=10ms\nPublicInterval=0\nHistory=1d", "shorten History="},
        {"[Set s]\nEvents=cs\nCPUs=3-1", "CPUs= takes"},
        {"[Set s]\nEvents=cs\nEnabled=maybe", "yes or no"},
        {"[Set s]\nEvents=cs\nAccess=alice # and not bob", "a comment must have a line of its own"},
        {"[Set s]\nMetrics=ipc ; note", "Metrics= takes"},
        {"[Set s]\nEvents=cs\nCGroups=/sys/fs/cgroup/a", "below the cgroup root"},
        {"[Set s]\nFilter=pid==1", "must follow the Events= line"},
        {"[Set s]\nEvents=sched:sched_wakeup\nFilter=a==1\nFilter=b==1", "has a filter already"},
        {"[Set s]\nEvents=power/energy-pkg/\nCGroups=*", "uncore"},
        {"[Set cpu]\nShare=0%", "c.conf:2: Share= takes a percentage from 1% to 100%, not '0%'"},
        {"[Set cpu]\nShare=0.5%", "c.conf:2: Share= takes"},
        {"[Set cpu]\nShare=101%", "c.conf:2: Share= takes"},
        {"[Set cpu]\nShare=10", "c.conf:2: Share= takes"},
        {"[Set cpu]\nShare=1e1%", "c.conf:2: Share= takes"},
        {"[Set cpu]\nShare=nan%", "c.conf:2: Share= takes"},
        {"[Set s]\nShare=10%\nEvents=cs,power/energy-pkg/", "c.conf:2: Share= divides the time"},
        {"[Set energy]\n\nShare=100%", "c.conf:3: Share= divides the time"},
        {"[Daemon]\nCountGuests=maybe", "c.conf:2: CountGuests= takes yes, no or auto"},
        {"[Daemon]\nMeasure=nobody", "everyone or trusted"},
        {"[Daemon]\nTrustedGroup=a b", "one group"},
        {"[Daemon]\nMaxQueuedBytes=99999999999G", "a number from"},
        {"[Daemon]\nMaxRingBytes=64MB", "a whole number of K, M or G"},
        {"[Set s]\nEvents=cs\nArchive=6M", "minutes or months"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(loaded_done) struct loaded loaded = load(cases[i][0]);
        assert_contains(loaded.errors, cases[i][1]);
    }
}

TEST(what_another_machine_may_have_is_only_a_warning) {
    AUTO(loaded_done)
    struct loaded loaded = load("[Daemon]\nTrustedGroup=no-such-group\n[Set "
                                "s]\nEvents=amd_l3/event=4/,cs\nMetrics=vendor_thing\nAccess=evryone");
    assert_string_equal(loaded.errors, "");
    assert_contains(loaded.warnings, "c.conf:4: amd_l3/event=4/ is unsupported here");
    assert_contains(loaded.warnings, "vendor_thing");
    assert_contains(loaded.warnings, "did you mean 'everyone'?");
    assert_contains(loaded.warnings, "c.conf:2: TrustedGroup= names 'no-such-group'");
    assert_false(spec_of(&loaded, "s")->audience.everyone);
}

TEST(share_is_a_tenth_for_plain_topdown_and_else_all) {
    static const struct {
        const char *text, *set;
        double share;
    } cases[] = {
        {"", "topdown", 0.1},
        {"", "cpu", 1},
        {"[Set topdown]\nEvents=branches", "topdown", 1},
        {"[Set topdown]\nShare=100%\nShare=", "topdown", 0.1},
        {"[Set cpu]\nshare = \"12.5 %\"", "cpu", 0.125},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(loaded_done) struct loaded loaded = load_on(machine_new_hybrid(), cases[i].text);
        AUTO(loaded_done) struct loaded again = load_on(machine_new_hybrid(), loaded.printed.data);
        assert_true(spec_of(&loaded, cases[i].set)->share == cases[i].share);
        assert_true(spec_of(&again, cases[i].set)->share == cases[i].share);
    }

    AUTO(loaded_done) struct loaded elsewhere = load_on(machine_new_virtual(1), "[Set topdown]\nShare=5%");
    assert_string_equal(elsewhere.errors, "");
    assert_contains(elsewhere.warnings, "c.conf:2: Share= does nothing here");
}

TEST(an_access_line_that_cannot_narrow_is_warned_of) {
    AUTO(loaded_done) struct loaded loaded = load("[Set s]\nEvents=cs\nAccess=everyone\n[Set s]\nAccess=trusted");
    assert_true(spec_of(&loaded, "s")->audience.everyone);
    assert_contains(loaded.warnings, "is open to everyone");
}

TEST(drop_ins_amend_in_the_order_of_their_names) {
    struct machine *machine = machine_new_virtual(1);
    machine_write(machine, "[Set s]\nInterval=2s\nEvents=faults", "/c.conf.d/10-a.conf");
    machine_write(machine, "[Set s]\nInterval=3s", "/c.conf.d/20-b.conf");
    machine_write(machine, "nonsense", "/c.conf.d/30-c.conf.dpkg-old");
    AUTO(loaded_done) struct loaded loaded = load_on(machine, "[Set s]\nEvents=cs");
    assert_string_equal(loaded.errors, "");
    assert_int_equal(spec_of(&loaded, "s")->interval_ns, 3000000000);
    assert_int_equal(spec_of(&loaded, "s")->plan->n_events, 2);
}

TEST(built_ins_follow_the_machine_and_the_configuration) {
    AUTO(loaded_done) struct loaded plain = load("[Set system]\nAccess=@0\n[Set cache]\nEnabled=yes");
    assert_null(spec_of(&plain, "energy")->inactive);
    assert_null(spec_of(&plain, "cache")->inactive);
    assert_contains(spec_of(&plain, "services")->inactive, "Enabled=yes");
    assert_true(spec_of(&plain, "cpu")->audience.everyone);
    assert_false(spec_of(&plain, "system")->audience.everyone);
    assert_int_equal(setup_descriptors(plain.setup, plain.machine->root), 8 * (5 + 2 + 2) + 2 * 2 + 2 * 4);

    AUTO(loaded_done) struct loaded few = load("[Daemon]\nDefaultSets=no\n[Set cpu]\nHistory=1m");
    assert_non_null(spec_of(&few, "system")->inactive);
    assert_null(spec_of(&few, "cpu")->inactive);
}

TEST(the_printed_configuration_reads_back_as_itself) {
    AUTO(loaded_done)
    struct loaded first = load(
        CLEAN "Events=sched:sched_wakeup\nFilter=comm == \"a;b\"\nMetrics=ipc\n[Set services]\nEnabled=yes\nCGroups=\n"
              "CGroups=x/*\nMaxCGroups=3\n[Set energy]\nEvents=cs\n[Daemon]\nMaxQueuedBytes=2M\nRequestTimeout=1500ms");
    AUTO(loaded_done) struct loaded second = load(first.printed.data);
    assert_string_equal(second.errors, "");
    assert_string_equal(second.printed.data, first.printed.data);
    assert_contains(first.printed.data, "MaxQueuedBytes=2097152\n");
    assert_contains(first.printed.data, "Filter=comm == \"a;b\"\n");
}

TEST(jobs_is_built_in_unless_it_has_events_of_its_own) {
    AUTO(loaded_done) struct loaded plain = load("[Set jobs]\nCGroups=mine/*");
    const struct set_spec *jobs = spec_of(&plain, "jobs");
    assert_true(set_spec_uses_bpf(jobs) && jobs->config->owner == OWNER_DIRECTORY && jobs->max_cgroups == 4096);
    assert_true(jobs->public_interval_ns == NS_PER_S && jobs->lender == spec_of(&plain, "cpu") &&
                jobs->lent_groups == 4);
    static const char *const names[] = {"mine/1",   "system.slice/a.service",    "user.slice/user-1.slice",
                                        "docker/1", "kubepods/burstable/pod1/2", "system.slice/slurmstepd.scope/job_7"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_true(cgroup_globs_match(&jobs->cgroups, names[i]));
    assert_contains(jobs->inactive, "Method=kernel");

    AUTO(loaded_done) struct loaded own = load("[Set jobs]\nAccess=0\n[Set jobs]\nEvents=cs");
    jobs = spec_of(&own, "jobs");
    assert_true(!jobs->inactive && !set_spec_uses_bpf(jobs) && jobs->config->owner == OWNER_NONE);
    assert_true(jobs->cgroups.count == 0 && jobs->plan->n_events == 1 && jobs->public_interval_ns == 100 * NS_PER_MS);
}

TEST(jobs_opens_core_counters_only_where_cpu_is_off) {
    AUTO(loaded_done) struct loaded off = load("[Set cpu]\nEnabled=no");
    assert_true(plan_needs(spec_of(&off, "jobs")->plan) && !spec_of(&off, "jobs")->lender);
    AUTO(loaded_done) struct loaded other_events = load("[Set cpu]\nEvents=\nEvents=branches");
    AUTO(loaded_done) struct loaded other_cpus = load("[Set cpu]\nCPUs=0");
    assert_false(plan_needs(spec_of(&other_events, "jobs")->plan) || plan_needs(spec_of(&other_cpus, "jobs")->plan));
}

TEST(what_a_way_of_counting_cannot_do_is_refused_with_its_cause) {
#define BY_BPF "[Set s]\nEvents=cs\nMethod=bpf\nCGroups=a\n"
    AUTO_FREE char *long_globs = xasprintf(BY_BPF "CGroups=%01000d %01001d %01002d", 0, 0, 0);
    const char *const cases[][2] = {
        {"[Set s]\nEvents=cs\nOwner=tasks", ":3: Owner= says whose each cgroup is, and set 's' has no CGroups="},
        {"[Set s]\nEvents=cs\nMethod=BPF", ":3: Method=bpf is a way of counting by cgroup"},
        {"[Set s]\nEvents=cs\nMethod=ebpf", ":3: Method= takes kernel or bpf, not 'ebpf'"},
        {BY_BPF "Owner=me", ":5: Owner= takes directory, tasks or none"},
        {BY_BPF "Method=\nMaxCGroups=4096",
         ":6: MaxCGroups= takes a number from 1 to 2048, or with Method=bpf to 65536"},
        {BY_BPF "Events=power/energy-pkg/", "is an uncore event"},
        {BY_BPF "Events=cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs\nEvents=cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,cs,"
                "cs,cs,cs",
         "may have 32 counters, and it has 33"},
        {long_globs, "may have 2048 bytes in all"},
        {"[Set jobs]\nShare=50%", ":2: set 'jobs' reads the counters of the set 'cpu'"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(loaded_done) struct loaded loaded = load(cases[i][0]);
        assert_contains(loaded.errors, cases[i][1]);
    }

    AUTO(loaded_done) struct loaded no_bpf = load(BY_BPF "MaxCGroups=65536");
    assert_string_equal(no_bpf.errors, "");
    assert_contains(no_bpf.warnings, ":3: set 's' cannot count here");
}

TEST(utf16_and_missing_files_are_named) {
    AUTO(config_freep) struct config *config = config_new();
    AUTO(strings_done) struct strings problems = {0};
    config_read(config, NULL, "/nonexistent/perfcountd.conf", false, &problems);
    assert_int_equal(problems.count, 0);
    config_read(config, NULL, "/nonexistent/perfcountd.conf", true, &problems);
    config_parse(config, "f", "\xff\xfe[\0D\0", 6, &problems);
    assert_contains(problems.items[0], "No such file");
    assert_contains(problems.items[1], "UTF-8");
}

/* Kept state names a set by this number, so it may change only with the format's version. */
TEST(the_fingerprint_of_a_set_is_stable) {
    AUTO(loaded_done) struct loaded loaded = load("");
    assert_int_equal(spec_of(&loaded, "system")->fingerprint, UINT64_C(0x8504ff3feae771ec));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_means_the_same_however_it_was_saved),
        cmocka_unit_test(the_items_of_a_list_may_be_spaced_and_quoted),
        cmocka_unit_test(every_list_key_refuses_comments_and_stray_quotes),
        cmocka_unit_test(a_semicolon_inside_a_glob_is_kept_and_warned_of),
        cmocka_unit_test(event_text_with_spaces_names_its_events_as_the_parser_does),
        cmocka_unit_test(a_long_line_is_read_whole),
        cmocka_unit_test(each_mistake_has_its_line_its_cause_and_the_nearest_word),
        cmocka_unit_test(what_another_machine_may_have_is_only_a_warning),
        cmocka_unit_test(share_is_a_tenth_for_plain_topdown_and_else_all),
        cmocka_unit_test(an_access_line_that_cannot_narrow_is_warned_of),
        cmocka_unit_test(drop_ins_amend_in_the_order_of_their_names),
        cmocka_unit_test(built_ins_follow_the_machine_and_the_configuration),
        cmocka_unit_test(the_printed_configuration_reads_back_as_itself),
        cmocka_unit_test(jobs_is_built_in_unless_it_has_events_of_its_own),
        cmocka_unit_test(jobs_opens_core_counters_only_where_cpu_is_off),
        cmocka_unit_test(what_a_way_of_counting_cannot_do_is_refused_with_its_cause),
        cmocka_unit_test(utf16_and_missing_files_are_named),
        cmocka_unit_test(the_fingerprint_of_a_set_is_stable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
