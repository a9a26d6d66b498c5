/* The archive over hours and days of the simulated machine, whose two CPUs count one of everything each nanosecond. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "archive/query/span_parts.h"
#include "sim.h"
#include "unit.h"

#define SET_M "[Set m]\nAccess=everyone\nInterval=1m\nHistory=2m\nArchive=30d\n"
#define CONFIG SET_M "Events=cs\n"

static const int64_t minute = 60000, hour = 3600000, day = 86400000, start = (int64_t)FAKE_BOOT_MS;
/* What is counted in a millisecond. */
static const int64_t rate = 2000000;

static char folder[PATH_MAX];

/* It starts at midnight. */
static struct sim *archiving(const char *config) {
    struct sim *sim = sim_new(machine_new_virtual(2));
    machine_write(sim->machine, "", "/state/other");
    machine_write(sim->machine, "", "/sys/fs/cgroup/cgroup.procs");
    machine_write(sim->machine, "", "/sys/fs/cgroup/j/cgroup.procs");
    snprintf(folder, sizeof(folder), "%s/state", sim->machine->root);
    sim->state_dir = folder;
    sim->fake->wall_offset_ns -= (int64_t)sim->fake->now_ns;
    sim_start(sim, config);
    return sim;
}

static void pass_in_steps(struct sim *sim, int64_t ms, int64_t step_ms) {
    sim_run(sim, (uint64_t)ms * NS_PER_MS, (uint64_t)step_ms * NS_PER_MS);
}

static void pass(struct sim *sim, int64_t ms) {
    pass_in_steps(sim, ms, minute / 2);
}

static void restart(struct sim *sim, int64_t down_ms, const char *config) {
    sim_stop(sim);
    fake_advance(sim->fake, (uint64_t)down_ms * NS_PER_MS);
    sim_start(sim, config);
}

static void reload(struct sim *sim, const char *config) {
    sim_write_config(sim, config);
    assert_null(at(sim_call(sim, SIM_ROOT, "Reload", " "), "error"));
}

/* The times are from the start. Returns the reading, or the error. */
static struct json_object *span_as(struct sim *sim, uid_t uid, int64_t since_ms, int64_t until_ms) {
    struct json_object *reply = sim_call(sim, uid, "Read", "'sets':['m'],'since_ms':%" PRId64 ",'until_ms':%" PRId64,
                                         start + since_ms, start + until_ms);
    return at(reply, "sets|m") ?: reply;
}

static struct json_object *span(struct sim *sim, int64_t since_ms, int64_t until_ms) {
    return span_as(sim, SIM_ROOT, since_ms, until_ms);
}

static struct json_object *jobs_in(struct sim *sim, int64_t since_ms, int64_t until_ms) {
    return sim_call(sim, SIM_ROOT, "Jobs", "'since_ms':%" PRId64 ",'until_ms':%" PRId64, start + since_ms,
                    start + until_ms);
}

static void make_job(struct sim *sim, const char *name) {
    machine_write(sim->machine, "", "/sys/fs/cgroup/j/%s/cgroup.procs", name);
    machine_write(sim->machine, "usage_usec 0", "/sys/fs/cgroup/j/%s/cpu.stat", name);
}

static void assert_covers(struct json_object *reading, int64_t since_ms, int64_t until_ms) {
    assert_int_equal(number_at(reading, "since_ms"), start + since_ms);
    assert_int_equal(number_at(reading, "until_ms"), start + until_ms);
}

static void assert_exact(struct json_object *reading, int64_t since_ms, int64_t until_ms) {
    assert_covers(reading, since_ms, until_ms);
    assert_string_equal(text_at(reading, "events|cs|state"), "counted");
    assert_int_equal(number_at(reading, "events|cs|delta"), (until_ms - since_ms) * rate);
}

static struct json_object *archive_status(struct sim *sim) {
    return at(sim_call(sim, SIM_ROOT, "Status", " "), "archive");
}

static char *archive_path(void) {
    return xasprintf("%s/archive.db", folder);
}

static void overwrite(off_t offset, const void *bytes, size_t size) {
    AUTO_FREE char *path = archive_path();
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, bytes, size, offset), size);
}

TEST(any_span_of_whole_intervals_is_exact_and_joins_the_live_counters) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    pass(sim, 130 * minute);
    pass(sim, 7000);
    for (int64_t since = 0; since < 130; since += 13)
        for (int64_t until = since + 1; until <= 130; until += 17)
            assert_exact(span(sim, since * minute, until * minute), since * minute, until * minute);
    assert_exact(span(sim, -day, day), 0, 130 * minute + 7000);
    assert_exact(span(sim, 10 * minute + 29000, 20 * minute + 31000), 10 * minute, 21 * minute);
    assert_exact(span(sim, 10 * minute + 1000, 10 * minute + 2000), 10 * minute, 11 * minute);

    struct json_object *steps =
        sim_call(sim, SIM_USER, "History", "'set':'m','since_ms':%" PRId64 ",'step_ms':%" PRId64, start, hour);
    assert_int_equal(json_object_array_length(at(steps, "window_ns")), 3);
    assert_int_equal(number_at(steps, "events|cs|delta|1"), hour * rate);
    assert_int_equal(number_at(steps, "events|cs|delta|2"), (10 * minute + 7000) * rate);
}

TEST(a_span_outside_the_archive_is_refused_with_its_ends) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    setenv("TZ", "UTC", true);
    tzset();
    pass(sim, 5 * minute);
    assert_contains(text_at(span(sim, -2 * hour, -hour), "error"), "NotArchived");
    assert_contains(text_at(span(sim, -2 * hour, -hour), "message"), "begins, at 2026-12-25 00:00:00 UTC");
    assert_contains(text_at(span(sim, hour, 2 * hour), "message"), "2026-12-25 00:05:00 UTC");
    assert_contains(text_at(span(sim, minute, 0), "message"), "must begin before it ends");
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "Read", "'since_ms':1,'last_ms':1"), "message"), "not both");
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "Read", "'since_ms':1,'by':'cpu'"), "message"), "not by cpu");
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "History", "'set':'m','top':1"), "message"), "need by cgroup");
    assert_exact(at(sim_call(sim, SIM_USER, "Read", "'since_ms':0,'until_ms':%" PRId64, INT64_MAX), "sets|m"), 0,
                 5 * minute);
}

TEST(a_stop_writes_what_is_pending_and_the_time_down_is_a_hole) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    pass(sim, 3 * minute + 30000);
    restart(sim, 2 * minute + 30000, CONFIG);
    pass(sim, 4 * minute);

    struct json_object *all = span(sim, 0, 10 * minute), *down = span(sim, 4 * minute, 6 * minute);
    assert_string_equal(text_at(all, "events|cs|state"), "partial");
    assert_string_equal(text_at(all, "events|cs|cause"), "daemon_stopped");
    assert_int_equal(number_at(all, "events|cs|delta"), (7 * minute + 30000) * rate);
    assert_float_equal(json_object_get_double(at(all, "events|cs|coverage")), 0.75, 1e-6);
    assert_string_equal(text_at(down, "events|cs|state"), "not_counted");
    assert_null(at(down, "events|cs|delta"));
    assert_exact(span(sim, minute, 3 * minute), minute, 3 * minute);
    assert_exact(span(sim, 6 * minute, 10 * minute), 6 * minute, 10 * minute);
}

TEST(a_changed_set_keeps_its_old_events_and_a_removed_one_is_for_the_trusted) {
    AUTO(sim_freep) struct sim *sim = archiving(SET_M "Events=cs,faults\n");
    pass(sim, 3 * minute);
    reload(sim, SET_M "Events=migrations,cs\n");
    pass(sim, 5 * minute);

    struct json_object *all = span(sim, 0, 8 * minute);
    assert_int_equal(number_at(all, "events|cs|delta"), 8 * minute * rate);
    assert_int_equal(number_at(all, "events|faults|delta"), 3 * minute * rate);
    assert_int_equal(number_at(all, "events|migrations|delta"), 5 * minute * rate);
    assert_string_equal(text_at(all, "events|faults|cause"), "not_in_set");
    assert_null(at(span(sim, 0, minute), "events|migrations|delta"));
    struct json_object *old =
        sim_call(sim, SIM_USER, "Read", "'sets':['m'],'events':['page-faults'],'until_ms':%" PRId64, start + minute);
    assert_int_equal(number_at(old, "sets|m|events|faults|value"), minute * rate);

    reload(sim, "");
    pass(sim, minute);
    assert_exact(span(sim, 3 * minute, day), 3 * minute, 8 * minute);
    assert_contains(text_at(span_as(sim, SIM_USER, 0, day), "error"), "NoSuchSet");
    assert_null(at(sim_call(sim, SIM_USER, "Status", " "), "archive|sets|m"));
    restart(sim, hour, "");
    assert_exact(span(sim, 0, 3 * minute), 0, 3 * minute);
}

TEST(access_and_the_public_interval_apply_as_they_stand_now) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    pass(sim, 40 * minute);
    assert_exact(span_as(sim, SIM_USER, 12 * minute, 13 * minute), 12 * minute, 13 * minute);
    reload(sim, CONFIG "PublicInterval=10m\nHistory=20m\n");
    assert_exact(span_as(sim, SIM_USER, 12 * minute, 13 * minute), 10 * minute, 20 * minute);
    assert_exact(span(sim, 12 * minute, 13 * minute), 12 * minute, 13 * minute);
    struct json_object *steps = sim_call(sim, SIM_USER, "History", "'set':'m','since_ms':0,'step_ms':60000");
    assert_int_equal(json_object_array_length(at(steps, "window_ns")), 4);
    steps = sim_call(sim, SIM_USER, "History", "'set':'m','since_ms':0");
    assert_int_equal(json_object_array_length(at(steps, "window_ns")), 4);

    reload(sim, "[Set m]\nEvents=cs\nArchive=30d\nAccess=trusted\n");
    assert_contains(text_at(span_as(sim, SIM_USER, 0, hour), "error"), "NotAllowed");
}

TEST(a_clock_that_is_stepped_loses_nothing_and_counts_nothing_twice) {
    static const int64_t steps[] = {-86400000, -180000, 400 * INT64_C(86400000)};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        const int64_t step = steps[i];
        AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
        pass(sim, 10 * minute);
        sim->fake->wall_offset_ns += step * (int64_t)NS_PER_MS;
        pass(sim, 10 * minute);

        assert_int_equal(number_at(archive_status(sim), "sets|m|clock_step_ms"), step);
        struct json_object *across = span(sim, step + 5 * minute, step + 15 * minute);
        assert_exact(across, step + 5 * minute, step + 15 * minute);
        assert_int_equal(number_at(across, "clock_step_ms"), step);
        assert_exact(span(sim, minute, 4 * minute), minute, 4 * minute);
        assert_int_equal(number_at(sim_call(sim, SIM_ROOT, "Read", "'since_ms':0"), "sets|m|events|cs|delta"),
                         20 * minute * rate);
    }
}

TEST(old_data_gets_coarser_to_fit_and_stays_exact) {
    AUTO(sim_freep)
    struct sim *sim =
        archiving("MaxArchiveBytes=256K\n" SET_M
                  "Events=cs,faults,migrations,cpu-clock,task-clock,minor-faults,major-faults,alignment-faults\n");
    for (int i = 0; i < 14; i++) {
        pass_in_steps(sim, hour, minute);
        assert_null(at(archive_status(sim), "problem"));
        assert_in_range(number_at(archive_status(sim), "bytes"), 1, 256 << 10);
    }
    assert_exact(span(sim, 0, 14 * hour), 0, 14 * hour);
    assert_exact(span(sim, hour + 10 * minute, hour + 11 * minute), hour, 2 * hour);
    assert_exact(span(sim, 13 * hour + minute, 13 * hour + 2 * minute), 13 * hour + minute, 13 * hour + 2 * minute);
}

TEST(what_is_older_than_archive_says_is_deleted) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG "Archive=32m\n");
    pass(sim, 100 * minute);
    const int64_t first_ms = number_at(archive_status(sim), "sets|m|since_ms") - start;
    assert_in_range(first_ms, 65 * minute, 68 * minute);
    assert_exact(span(sim, 0, day), first_ms, 100 * minute);
}

TEST(a_missing_folder_is_told_and_writing_resumes) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    AUTO_FREE char *away = xasprintf("%s.away", folder);
    pass(sim, 3 * minute);
    assert_int_equal(rename(folder, away), 0);
    pass(sim, 4 * minute);
    assert_contains(text_at(archive_status(sim), "problem"), "No such file");
    assert_int_equal(rename(away, folder), 0);
    pass(sim, 3 * minute);
    assert_null(at(archive_status(sim), "problem"));
    restart(sim, 0, CONFIG);
    assert_exact(span(sim, 0, 10 * minute), 0, 10 * minute);
}

TEST(a_newer_archive_is_left_as_it_is_and_memory_still_answers) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    pass(sim, 3 * minute);
    sim_stop(sim);
    overwrite(63, "\2", 1);
    AUTO_FREE char *path = archive_path();
    struct stat before, after;
    assert_int_equal(stat(path, &before), 0);

    sim_start(sim, CONFIG);
    pass(sim, 3 * minute);
    assert_contains(text_at(archive_status(sim), "problem"), "version 2");
    assert_contains(text_at(span(sim, 0, minute), "message"), "version 2");
    assert_exact(span(sim, 3 * minute, 6 * minute), 3 * minute, 6 * minute);
    assert_contains(text_at(sim_call(sim, SIM_ROOT, "Read", "'since_ms':0"), "archive_problem"), "version 2");
    sim_stop(sim);
    assert_int_equal(stat(path, &after), 0);
    assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof(before.st_mtim));
    overwrite(63, "\1", 1);
    sim_start(sim, CONFIG);
    assert_exact(span(sim, 0, 3 * minute), 0, 3 * minute);
}

/* Wherever the damage is, an answer is right, marked or refused, and the archive goes on. */
TEST(damage_gives_no_wrong_count) {
    AUTO(sim_freep) struct sim *sim = archiving(CONFIG);
    AUTO_FREE char *path = archive_path();
    unsigned seed = 1, n_noticed = 0;
    for (int64_t round = 1; round <= 40; round++) {
        pass(sim, 8 * minute);
        sim_stop(sim);
        struct stat about;
        char rubbish[200];
        assert_int_equal(stat(path, &about), 0);
        for (size_t i = 0; i < sizeof(rubbish); i++)
            rubbish[i] = (char)rand_r(&seed);
        overwrite(rand_r(&seed) % (about.st_size - (off_t)sizeof(rubbish)), rubbish, sizeof(rubbish));
        sim_start(sim, CONFIG);

        struct json_object *last = span(sim, (8 * round - 7) * minute, (8 * round - 1) * minute);
        const bool is_counted = streq(text_at(last, "events|cs|state"), "counted");
        if (is_counted)
            assert_exact(last, number_at(last, "since_ms") - start, number_at(last, "until_ms") - start);
        n_noticed += !is_counted;
    }
    assert_in_range(n_noticed, 1, 39);
    pass(sim, 3 * minute);
    assert_null(at(archive_status(sim), "problem"));
    assert_exact(span(sim, 321 * minute, 323 * minute), 321 * minute, 323 * minute);
}

/* The first page ends where the history in memory, with its finer steps, has begun. */
TEST(a_long_history_comes_in_pages_that_adjoin) {
    AUTO(sim_freep) struct sim *sim = archiving(SET_M "Events=cs,faults\n");
    pass(sim, 2 * minute);
    restart(sim, 3590 * minute, CONFIG "Interval=10s\nHistory=1h\n");
    pass_in_steps(sim, 20 * minute, 10000);
    for (int64_t offset_ms = 0; offset_ms < 30000; offset_ms += 12500) {
        int64_t sum = 0, n_pages = 0, covered_ms = start, from_ms = 0;
        do {
            struct json_object *page =
                sim_call(sim, SIM_USER, "History",
                         "'set':'m','events':['cs','faults'],'step_ms':60000,'since_ms':%" PRId64 ",'from_ms':%" PRId64,
                         start + offset_ms, from_ms);
            for (size_t i = 0; i < json_object_array_length(at(page, "window_ns")); i++)
                sum += json_object_get_int64(json_object_array_get_idx(at(page, "events|cs|delta"), i));
            assert_int_equal(number_at(page, "since_ms"), covered_ms);
            assert_non_null(
                at(page, n_pages++ == 0 ? "events|cs|reasons|daemon_stopped" : "events|faults|reasons|not_in_set"));
            covered_ms = number_at(page, "until_ms");
            from_ms = number_at(page, "next_ms");
        } while (from_ms > 0);
        assert_int_equal(n_pages, 2);
        assert_int_equal(sum, 22 * minute * rate);
    }
}

TEST(a_metric_over_a_hole_is_an_estimate_from_the_rest) {
    AUTO(sim_freep) struct sim *sim = archiving(SET_M "Events=task-clock\nCGroups=j/*\n");
    make_job(sim, "a");
    pass(sim, 3 * minute);
    restart(sim, 6 * minute, SET_M "Events=task-clock\nCGroups=j/*\n");
    pass(sim, 3 * minute);
    struct json_object *metric = at(span(sim, minute, 12 * minute), "metrics|cpus_utilized");
    assert_float_equal(json_object_get_double(at(metric, "value")), 2, 1e-6);
    assert_true(json_object_get_boolean(at(metric, "estimate")));
}

TEST(jobs_are_found_across_a_step_of_the_clock_and_a_hole_is_no_empty_list) {
    static const char config[] = SET_M "Events=cs\nCGroups=j/*\n";
    AUTO(sim_freep) struct sim *sim = archiving(config);
    make_job(sim, "early");
    make_job(sim, "across");
    pass(sim, 2 * minute);
    machine_remove(sim->machine, "/sys/fs/cgroup/j/early");
    pass(sim, 3 * minute);
    sim->fake->wall_offset_ns -= day * (int64_t)NS_PER_MS;
    pass(sim, 5 * minute);
    machine_remove(sim->machine, "/sys/fs/cgroup/j/across");
    pass(sim, 5 * minute);

    for (int round = 0; round < 2; round++) {
        struct json_object *jobs = at(jobs_in(sim, 7 * minute - day, 8 * minute - day), "jobs");
        assert_int_equal(json_object_array_length(jobs), 1);
        assert_string_equal(text_at(jobs, "0|cgroup"), "j/across");
        assert_in_range(number_at(jobs, "0|duration_ms"), 9 * minute, 11 * minute);
        assert_int_equal(json_object_array_length(at(jobs_in(sim, minute, 2 * minute), "jobs")), 2);
        assert_int_equal(json_object_array_length(at(jobs_in(sim, 13 * minute - day, 14 * minute - day), "jobs")), 0);
        restart(sim, hour, config);
        pass(sim, 2 * minute);
    }
    assert_contains(text_at(jobs_in(sim, 20 * minute - day, 30 * minute - day), "message"), "counted nothing then");
    assert_int_equal(number_at(jobs_in(sim, 10 * minute - day, 30 * minute - day), "uncounted_ms"), 15 * minute);
    assert_contains(text_at(jobs_in(sim, day, 2 * day), "message"), "after the end");
}

TEST(the_gaps_of_a_window_are_not_charged_to_later_ones) {
    AUTO(period_done) struct period period;
    period_init(&period, 0);
    period_add_gap(&period, &(struct period_gap){(char *)"j", 1, NO_OWNER, CAUSE_LEFT_OUT, .below = true});
    const struct plan plan = {0};
    AUTO(span_parts_done) struct span_parts parts = {.plan = &plan, .filter.owner = NO_OWNER};
    span_parts_begin_window(&parts);
    span_parts_add(&parts, &(struct stretch){0}, &period, NULL);
    assert_true(parts.bytes > 0);
    span_parts_begin_window(&parts);
    assert_int_equal(parts.bytes, 0);
}

TEST(without_a_state_directory_the_history_answers) {
    AUTO(sim_freep) struct sim *sim = sim_new(machine_new_virtual(2));
    sim->fake->wall_offset_ns -= (int64_t)sim->fake->now_ns;
    sim_start(sim, CONFIG);
    pass(sim, 10 * minute);
    assert_null(archive_status(sim));
    assert_exact(span(sim, 8 * minute, 9 * minute), 8 * minute, 9 * minute);
    assert_contains(text_at(span(sim, 0, minute), "message"), "--state-dir");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_span_of_whole_intervals_is_exact_and_joins_the_live_counters),
        cmocka_unit_test(a_span_outside_the_archive_is_refused_with_its_ends),
        cmocka_unit_test(a_stop_writes_what_is_pending_and_the_time_down_is_a_hole),
        cmocka_unit_test(a_changed_set_keeps_its_old_events_and_a_removed_one_is_for_the_trusted),
        cmocka_unit_test(access_and_the_public_interval_apply_as_they_stand_now),
        cmocka_unit_test(a_clock_that_is_stepped_loses_nothing_and_counts_nothing_twice),
        cmocka_unit_test(old_data_gets_coarser_to_fit_and_stays_exact),
        cmocka_unit_test(what_is_older_than_archive_says_is_deleted),
        cmocka_unit_test(a_missing_folder_is_told_and_writing_resumes),
        cmocka_unit_test(a_newer_archive_is_left_as_it_is_and_memory_still_answers),
        cmocka_unit_test(damage_gives_no_wrong_count),
        cmocka_unit_test(a_long_history_comes_in_pages_that_adjoin),
        cmocka_unit_test(a_metric_over_a_hole_is_an_estimate_from_the_rest),
        cmocka_unit_test(jobs_are_found_across_a_step_of_the_clock_and_a_hole_is_no_empty_list),
        cmocka_unit_test(the_gaps_of_a_window_are_not_charged_to_later_ones),
        cmocka_unit_test(without_a_state_directory_the_history_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
