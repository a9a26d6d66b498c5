/* The client's handling of numbers and text, apart from any daemon. */
#include <float.h>
#include <math.h>

#include "client/cli/moment.h"
#include "client/cli/stat/options/clocks.h"
#include "client/ui/format.h"
#include "client/ui/job_name.h"
#include "client/ui/output.h"
#include "client/ui/table.h"
#include "common/number.h"
#include "tests/unit/support/unit.h"

TEST(plain_numbers_read_back_and_have_no_exponent) {
    assert_string_equal(format_plain(0.1).text, "0.1");
    assert_string_equal(format_plain(1e-6).text, "0.000001");
    assert_string_equal(format_plain(-1.25e-7).text, "-0.000000125");
    assert_string_equal(format_plain(1e18).text, "1000000000000000000");
    assert_string_equal(format_plain(0.1 + 0.2).text, "0.30000000000000004");
    assert_string_equal(format_digits(0.1 + 0.2, EXACT_DIGITS).text, "0.3");
    assert_string_equal(format_plain(1e300).text, "1e+300");
    assert_string_equal(format_plain(NAN).text, "-");
}

TEST(numbers_for_people_are_grouped_and_rounded) {
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(format_fixed(1234567.891, 2).text, "1,234,567.89");
    assert_string_equal(format_fixed(DBL_MAX, 2).text, "1.8e+308");
    assert_string_equal(format_rounded(0).text, "0");
    assert_string_equal(format_rounded(12.345).text, "12.3");
    assert_string_equal(format_rounded(99.99).text, "100");
    assert_string_equal(format_rounded(0.001234).text, "0.00123");
    assert_string_equal(format_rounded(1e-20).text, "1e-20");
    assert_string_equal(format_rounded(INFINITY).text, "-");
    assert_string_equal(format_short(999.6).text, "1.00k");
    assert_string_equal(format_short(45.64e6).text, "45.6M");
    assert_string_equal(format_short(0.5).text, "0.500");
    assert_string_equal(format_bytes(512).text, "512 B");
    assert_string_equal(format_bytes(1.5 * 1024 * 1024).text, "1.5 MiB");
}

TEST(spans_round_into_the_next_unit) {
    assert_string_equal(format_span(26 * NS_PER_US).text, "26us");
    assert_string_equal(format_span(250 * NS_PER_MS).text, "250ms");
    assert_string_equal(format_span(NS_PER_S - 1).text, "1s");
    assert_string_equal(format_span(9840 * NS_PER_MS).text, "9.8s");
    assert_string_equal(format_span(59700 * NS_PER_MS).text, "1m");
    assert_string_equal(format_span(303 * NS_PER_S).text, "5m 3s");
    assert_string_equal(format_span(90000 * NS_PER_S).text, "1d 1h");
}

TEST(clocks_leave_the_event_text_and_keep_their_places) {
    static const struct {
        const char *text, *rest;
        size_t count, first_place;
    } cases[] = {
        {"duration_time", "", 1, 0},
        {"cs,user_time,faults", "cs,faults", 1, 1},
        {"cs, system_time:u", "cs", 1, 1},
        {"user_time,system_time,cs", "cs", 2, 0},
        {"{cs,duration_time}:u,faults", "{cs}:u,faults", 1, 1},
        {"cs,name{duration_time,user_time}:u,faults", "cs,faults", 2, 1},
        {"cpu/event=1,duration_time/,user_time", "cpu/event=1,duration_time/", 1, 1},
        {"cpu/name='a/,user_time,b'/", "cpu/name='a/,user_time,b'/", 0, 0},
        {"software/config=0,name=\"a/b\"/,duration_time", "software/config=0,name=\"a/b\"/", 1, 1},
        {"cs/name=it's/,duration_time", "cs/name=it's/", 1, 1},
        {"mem:0x10/8/name='a,user_time,b'/", "mem:0x10/8/name='a,user_time,b'/", 0, 0},
        {"mem:0x10/8:w,duration_time", "mem:0x10/8:w", 1, 1},
        {"sched:*,duration_time", "sched:*", 1, 1},
        {"cs,tool/duration_time/,tool/user_time,name=x/u,tool/slots/", "cs,tool/slots/", 2, 1},
        {"cs,,{},duration_times", "cs,,{},duration_times", 0, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(written_events_done) struct written_events events = {0};
        AUTO_FREE char *rest = clocks_extract(&events, cases[i].text);
        size_t count = 0, first_place = 0;
        for (size_t place = events.count; place-- > 0;)
            if (events.items[place].clock_name) {
                first_place = place;
                count++;
            }
        assert_string_equal(rest, cases[i].rest);
        assert_int_equal(count, cases[i].count);
        assert_int_equal(first_place, cases[i].first_place);
    }
}

TEST(csv_fields_stay_in_their_column) {
    static const char *const cases[][2] = {
        {"a,b", "a,b"},   {"a;b", "\"a;b\""}, {"a\"b", "\"a\"\"b\""}, {"a\nb\xff", "a\\x0ab\\xff"}, {"=1+1", "'=1+1"},
        {"#1", "\"#1\""}, {"", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(buffer_done) struct buffer out = {0};
        output_add_csv(&out, cases[i][0], ";");
        assert_string_equal(buffer_text(&out), cases[i][1]);
    }
}

TEST(tables_align_by_what_is_shown_and_drop_empty_columns) {
    static const char *const rows[][3] = {{"\xc3\xa9", NULL, "1"}, {"a\033", "", "100"}};
    AUTO(table_done) struct table table = {.indent = 1};
    table_add_column(&table, "A", ALIGN_LEFT);
    table_add_column(&table, "EMPTY", ALIGN_LEFT);
    table_add_column(&table, "N", ALIGN_RIGHT);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        table_add_row(&table);
        for (size_t j = 0; j < ARRAY_SIZE(rows[i]); j++)
            table_add(&table, rows[i][j]);
    }

    AUTO(buffer_done) struct buffer out = {0};
    table_render(&table, &out);
    assert_string_equal(buffer_text(&out), " A        N\n"
                                           " \xc3\xa9        1\n"
                                           " a\\x1b  100\n");
}

/* 2026-03-29 12:00 in Central Europe, whose clocks went forward that night. */
#define NOON_S UINT64_C(1774778400)
#define HOUR_S UINT64_C(3600)

static uint64_t moment_s(const char *text) {
    uint64_t ms = 1;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    assert_int_equal(moment_parse(text, NOON_S * 1000, &ms), 0);
    assert_int_equal(ms % 1000, 0);
    return ms / 1000;
}

TEST(moments_follow_the_local_calendar) {
    assert_int_equal(moment_s("12:00"), NOON_S);
    assert_int_equal(moment_s("3:00:05"), NOON_S - 9 * HOUR_S + 5);
    assert_int_equal(moment_s("today"), NOON_S - 11 * HOUR_S);
    assert_int_equal(moment_s("yesterday"), NOON_S - 35 * HOUR_S);
    assert_int_equal(moment_s("yesterday 12:00"), NOON_S - 23 * HOUR_S);
    assert_int_equal(moment_s("tomorrow"), NOON_S + 12 * HOUR_S);
    assert_int_equal(moment_s("2026-03-29"), moment_s("today"));
    assert_int_equal(moment_s("2026-12-25 13:00"), 1798200000);
    assert_int_equal(moment_s("2026-12-25T13:00:59"), 1798200059);
    assert_int_equal(moment_s("2024-02-29 01:00"), 1709164800);
}

TEST(a_time_that_the_clock_showed_twice_or_never_needs_a_zone) {
    uint64_t ms = 7;
    assert_int_equal(moment_s("2026-10-25 02:30 CEST"), 1792888200);
    assert_int_equal(moment_s("2026-10-25 02:30 CET"), 1792888200 + HOUR_S);
    assert_int_equal(moment_s("2026-10-25 00:30 UTC"), 1792888200);
    assert_int_equal(moment_s("2026-10-25T00:30:00Z"), 1792888200);
    assert_int_equal(moment_s("2026-10-25T02:30+02:00"), 1792888200);
    assert_int_equal(moment_s("2026-10-24 19:00 -0530"), 1792888200);
    assert_int_equal(moment_s("2026-10-25 UTC"), 1792888200 - HOUR_S / 2);
    assert_int_equal(moment_parse("2026-10-25 02:30", NOON_S * 1000, &ms), -ENOTUNIQ);
    assert_int_equal(moment_parse("02:30", NOON_S * 1000, &ms), -ENXIO);
    assert_int_equal(moment_parse("12:00 CET", NOON_S * 1000, &ms), -ENOENT);
    assert_int_equal(moment_parse("12:00 +25", NOON_S * 1000, &ms), -EINVAL);
    assert_int_equal(moment_parse("Mon 2026-10-25", NOON_S * 1000, &ms), -EINVAL);
    assert_int_equal(ms, 7);
    assert_int_equal(moment_parse("Sun 2026-10-25 02:30:00.250001 CEST", NOON_S * 1000, &ms), 0);
    assert_int_equal(ms, 1792888200250);
}

TEST(moments_count_from_now_or_from_1970_and_never_before) {
    assert_int_equal(moment_s("now"), NOON_S);
    assert_int_equal(moment_s("-2h"), NOON_S - 2 * HOUR_S);
    assert_int_equal(moment_s("1h 30min ago"), NOON_S - 5400);
    assert_int_equal(moment_s("-1week"), NOON_S - 168 * HOUR_S);
    assert_int_equal(moment_s("+90"), NOON_S + 90);
    assert_int_equal(moment_s("@1798200000"), 1798200000);
    assert_int_equal(moment_s("-30000d"), 0);
    assert_int_equal(moment_s("1960-01-01"), 0);
}

TEST(a_moment_is_the_same_however_it_is_typed_or_pasted) {
    static const char *const noons[] = {"NOW",
                                        " Today  12:00\r",
                                        "2026-03-29\u00a012:00",
                                        "12:00\u202fPM",
                                        "12pm",
                                        "12:00:00 p.m. cest",
                                        "10 AM GMT",
                                        "2026-03-29t10:00z",
                                        "SUN 2026-03-29 10:00 utc",
                                        "2026-03-29T12:00:00,000000000+02:00",
                                        "0\u00a0MIN\u00a0AGO"};
    for (size_t i = 0; i < ARRAY_SIZE(noons); i++)
        assert_int_equal(moment_s(noons[i]), NOON_S);
    assert_int_equal(moment_s("12:00 am"), moment_s("today"));
    assert_int_equal(moment_s("yesterday 3:30pm"), moment_s("yesterday 15:30"));
    assert_int_equal(moment_parse("-1M", NOON_S * 1000, &(uint64_t){0}), -EDOM);
}

TEST(what_is_no_moment_is_refused) {
    static const char *const texts[] = {
        "",           "-",          "@",        "@-1",          " ago",
        "2h",         "12",         "24:00",    "12:60",        "12:00:",
        "12:00:60",   "12:00x",     "todayx",   "13:00 pm",     "2026-02-29",
        "2026-13-01", "2026-00-10", "26-12-24", "2026-12-24 3", "@99999999999999999999"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        uint64_t ms = 7;
        if (moment_parse(texts[i], NOON_S * 1000, &ms) != -EINVAL || ms != 7)
            fail_msg("'%s' was taken", texts[i]);
    }
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Each case is a path and its name, or NULL if it keeps the path. */
static void assert_names(const char *const (*cases)[2], size_t count) {
    AUTO(users_done) struct users users = {0};
    AUTO(strings_done) struct strings paths = {0};
    for (size_t i = 0; i < count; i++)
        strings_add(&paths, cases[i][0]);
    AUTO(strings_done) struct strings names = job_names(&paths, &users);
    assert_int_equal(names.count, count);
    for (size_t i = 0; i < count; i++)
        assert_string_equal(names.items[i], cases[i][1] ?: cases[i][0]);
}

TEST(jobs_get_the_names_that_people_know) {
    static const char *const cases[][2] = {
        {"system.slice/a\\x2db.service", "a-b.service"},
        {"system.slice/docker-" ID ".scope", "docker:0123456789ab"},
        {"docker/" ID, "docker:0123456789ab"},
        {"machine.slice/libpod-" ID ".scope", "podman:0123456789ab"},
        {"machine.slice/libpod-conmon-" ID ".scope", "conmon:0123456789ab"},
        {"kubepods.slice/p.slice/cri-containerd-" ID ".scope", "k8s:0123456789ab"},
        {"kubepods.slice/p.slice/crio-" ID ".scope", "k8s:0123456789ab"},
        {"kubepods/burstable/pod1/" ID, "k8s:0123456789ab"},
        {"lxc.payload.web", "lxc:web"},
        {"machine.slice/machine-qemu\\x2d12\\x2dmy\\x2dvm.scope", "vm:my-vm"},
        {"machine.slice/machine-qemu\\x2d12.scope", "machine:qemu-12"},
        {"system.slice/slurmstepd.scope/job_7", "job_7"},
        {"user.slice/user-0.slice", "user:root"},
        {"user.slice/user-54321.slice", "user:54321"},
        {"user.slice/user-4294967296.slice", "user-4294967296.slice"},
        {"system.slice/docker-abc.scope", "docker-abc.scope"},
        {"a/\\x1b\\x0a\\xff\\xc3\\xa9\\x00\\x2f\\x5c\\x2.scope", "\\x1b\\x0a\\xff\xc3\xa9\\x00\\x2f\\x5c\\x2.scope"},
        {"a/job_7x", NULL},
        {"a/other", NULL},
        {"other", NULL},
        {"/", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_names(&cases[i], 1);
}

TEST(different_cgroups_never_share_a_short_name) {
    static const char *const cases[][2] = {
        {"a/x-y.service", NULL},
        {"a/x\\x2dy.service", NULL},
        {"a/x-y.service", NULL},
        {"a/again.service", "again.service"},
        {"a/again.service", "again.service"},
        {"a/\x1b.scope", "a/\\x1b.scope"},
        {"b/\\x1b.scope", NULL},
    };
    assert_names(cases, ARRAY_SIZE(cases));
}

TEST(long_names_lose_their_middle_between_characters) {
    AUTO_FREE char *whole = job_name_fit("abcdefgh", 8);
    AUTO_FREE char *cut = job_name_fit("abcdefghi", 8);
    AUTO_FREE char *wide = job_name_fit("漢字漢字漢字漢字", 12);
    assert_string_equal(whole, "abcdefgh");
    assert_string_equal(cut, "ab..fghi");
    assert_string_equal(wide, "漢..漢字");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_numbers_read_back_and_have_no_exponent),
        cmocka_unit_test(numbers_for_people_are_grouped_and_rounded),
        cmocka_unit_test(spans_round_into_the_next_unit),
        cmocka_unit_test(clocks_leave_the_event_text_and_keep_their_places),
        cmocka_unit_test(csv_fields_stay_in_their_column),
        cmocka_unit_test(tables_align_by_what_is_shown_and_drop_empty_columns),
        cmocka_unit_test(moments_follow_the_local_calendar),
        cmocka_unit_test(a_time_that_the_clock_showed_twice_or_never_needs_a_zone),
        cmocka_unit_test(moments_count_from_now_or_from_1970_and_never_before),
        cmocka_unit_test(a_moment_is_the_same_however_it_is_typed_or_pasted),
        cmocka_unit_test(what_is_no_moment_is_refused),
        cmocka_unit_test(jobs_get_the_names_that_people_know),
        cmocka_unit_test(different_cgroups_never_share_a_short_name),
        cmocka_unit_test(long_names_lose_their_middle_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
