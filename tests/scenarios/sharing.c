/* How the daemon shares the PMU between its sets, its clients and other programs, and whom it blames. */
#include "perf_group.h"
#include "reading.h"

/* Only a window has metrics. */
#define WHOLE_LIFE ",'last_ms':60000"

static void expect_cpu_set(struct rig *rig, const char *states) {
    struct json_object *set = read_set(rig, "cpu", WHOLE_LIFE);
    assert_states(set, states);
    assert_near(metric_of(set, "ipc"), is_hybrid(rig) ? (3 + 1) / (2 + 1.25) : 1.5, 0.02);
}

/* Those of the large cores. */
static void expect_shares(const struct rig *rig, struct json_object *reading) {
    static const struct {
        const char *name;
        double intel, amd;
    } shares[] = {
        {"retiring", 40, 40}, {"bad_speculation", 6.67, 5}, {"frontend_bound", 20, 20}, {"backend_bound", 33.33, 30}};
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
        AUTO_FREE char *name = xasprintf("topdown_%s%s", shares[i].name, is_hybrid(rig) ? ":cpu_core" : "");
        assert_near(metric_of(reading, name), streq(rig->profile->name, "zen4") ? shares[i].amd : shares[i].intel,
                    0.02);
    }
}

SCENARIO(an_ordinary_user_counts_topdown_beside_the_default_sets) {
    rig_start_daemon(rig, "");
    struct rig_client *client = measure(rig, ordinary_user(), "'pids':[%d],'topdown':true", start_task(rig, LARGE_CPU));
    rig_wait(rig, 2400 * MS);
    struct json_object *reading = read_measurement(client);
    assert_states(reading, "counted");
    expect_shares(rig, reading);
    expect_cpu_set(rig, "counted scaled");
}

SCENARIO(an_ordinary_user_counts_a_group_of_four_beside_the_default_sets) {
    rig_start_daemon(rig, "");
    rig_wait(rig, 200 * MS);
    struct rig_client *client =
        measure(rig, ordinary_user(), "'pids':[%d],'events':['{cycles,instructions,branches,branch-misses}']",
                start_task(rig, LARGE_CPU));
    rig_wait(rig, 1000 * MS);
    struct json_object *reading = read_measurement(client);
    assert_states(reading, "counted");
    assert_near(metric_of(reading, "ipc"), 1.5, 0.02);
    /* With eight counters there is room for both. */
    expect_cpu_set(rig, kind_of(rig, LARGE_CPU)->n_general < 8 ? "scaled" : "counted");
}

/* However the turns fall, the events' shares add up to the number of counters that they had. */
static double counters_had(struct json_object *reading) {
    double sum = 0;
    for (size_t i = 0; i < count_events(reading); i++)
        sum += event_share(event_at(reading, i));
    return sum;
}

/* How long the set `cpu` has run, in milliseconds, as a mean over the CPUs of SMALL_CPU's kind. */
static double cpu_set_running_ms(struct rig *rig) {
    struct json_object *times = at(read_set(rig, "cpu", ",'by':'cpu','raw':true"), "events|cycles|parts|running_ns");
    assert_non_null(times);
    const size_t first = is_hybrid(rig) ? RIG_CPUS / 2 : 0;
    double sum = 0;
    for (size_t cpu = first; cpu < RIG_CPUS; cpu++)
        sum += json_object_get_double(json_object_array_get_idx(times, cpu));
    return sum / (double)((RIG_CPUS - first) * MS);
}

SCENARIO(a_measurement_that_must_take_turns_gets_every_counter_but_for_short_turns_of_the_sets) {
    const unsigned all = free_counters(rig, LARGE_CPU);
    rig_start_daemon(rig, "");
    const pid_t pid = start_task(rig, ASLEEP);
    struct rig_client *client =
        measure(rig, ordinary_user(), "'pids':[%d],'events':['%s']", pid, repeated("branches", all + 2));
    const double before = cpu_set_running_ms(rig);
    rig_move_task(rig, pid, LARGE_CPU);
    rig_wait(rig, 4800 * MS);
    rig_move_task(rig, pid, ASLEEP);

    assert_between(cpu_set_running_ms(rig) - before, 100, 1200);
    struct json_object *reading = read_measurement(client);
    assert_states(reading, "scaled");
    assert_between(counters_had(reading), all - 0.3, all + 0.1);
    expect_cpu_set(rig, "scaled");
}

/* They are asleep, and each has a group that takes every counter. On a hybrid machine it fills the small cores only. */
static struct rig_client *pin_a_task_for_each_cpu(struct rig *rig, pid_t pids[static RIG_CPUS]) {
    AUTO(buffer_done) struct buffer list = {0};
    for (int cpu = 0; cpu < RIG_CPUS; cpu++) {
        pids[cpu] = start_task(rig, ASLEEP);
        buffer_printf(&list, "%s%d", cpu ? "," : "", pids[cpu]);
    }
    return measure(rig, ordinary_user(), "'pids':[%s],'events':['{%s}']", buffer_text(&list),
                   repeated("branches", free_counters(rig, SMALL_CPU)));
}

/* On the fake kernel the tasks never leave their CPUs, so the set needs a turn for which they stop. In a guest the gaps
 * between them may be enough for it. */
SCENARIO(an_ordinary_user_on_every_cpu_cannot_keep_a_set_blank) {
    rig_start_daemon(rig, "");
    pid_t pids[RIG_CPUS];
    struct rig_client *client = pin_a_task_for_each_cpu(rig, pids);
    const struct perf_group *clocks[RIG_CPUS];
    for (int cpu = 0; cpu < RIG_CPUS; cpu++)
        clocks[cpu] = perf_group_start(rig, on_task(rig, pids[cpu]), 0, "dummy");
    /* The daemon's first check then finds that the set has counted. */
    rig_wait(rig, 300 * MS);
    for (int cpu = 0; cpu < RIG_CPUS; cpu++)
        rig_move_task(rig, pids[cpu], cpu);

    const double before = cpu_set_running_ms(rig);
    rig_wait(rig, 4400 * MS);
    for (int waits = 0; cpu_set_running_ms(rig) - before < 80; waits++) {
        assert_in_range(waits, 0, 9);
        rig_wait(rig, 500 * MS);
    }
    expect_cpu_set(rig, "scaled");

    double branches = 0;
    for (int cpu = 0; cpu < RIG_CPUS; cpu++)
        rig_move_task(rig, pids[cpu], ASLEEP);
    for (int cpu = 0; cpu < RIG_CPUS; cpu++)
        branches += user_branch_rate(rig, cpu) * (double)perf_group_read(clocks[cpu]).running_ns;
    struct json_object *reading = read_measurement(client);
    assert_states(reading, "counted scaled");
    assert_near((double)number_at(event_at(reading, 0), "value"), branches, 0.03);
    assert_between(event_share(event_at(reading, 0)), 0.6, 1);
}

/* Each gap is 3% of the time between two of the daemon's checks, but together they are 1% of all the time. */
SCENARIO(short_gaps_between_pinned_tasks_do_not_cost_a_set_its_turns) {
    /* The tasks would stop for that set too. */
    rig_start_daemon(rig, "[Set topdown]\nEnabled=no\n");
    pid_t pids[RIG_CPUS];
    pin_a_task_for_each_cpu(rig, pids);

    const double before = cpu_set_running_ms(rig);
    for (int round = 0; round < 4; round++) {
        rig_wait(rig, 30 * MS);
        for (int cpu = 0; cpu < RIG_CPUS; cpu++)
            rig_move_task(rig, pids[cpu], cpu);
        rig_wait(rig, 3000 * MS);
        for (int cpu = 0; cpu < RIG_CPUS; cpu++)
            rig_move_task(rig, pids[cpu], ASLEEP);
    }
    assert_between(cpu_set_running_ms(rig) - before, 0.02 * 12000, 0.5 * 12000);
}

SCENARIO(topdown_leaves_slots_to_another_program_unless_it_is_watched) {
    rig_start_daemon(rig, "");
    const struct perf_group *perf =
        perf_group_start(rig, on_task(rig, start_task(rig, LARGE_CPU)), 0, "slots retiring");
    /* About 90%: one to four turns fall in this time, and on a busy host a guest ends each of them late. */
    assert_between(sample_share(perf_group_watch(perf, 4000 * MS)), 0.6, 0.96);
    struct json_object *set = read_set(rig, "topdown", WHOLE_LIFE);
    assert_states(set, "scaled");
    expect_shares(rig, set);

    /* The first window may begin before the set does. */
    struct rig_client *watcher = rig_connect(rig, ordinary_user());
    ask(watcher, "Watch+", "'sets':['topdown'],'interval_ms':500");
    rig_receive(watcher);
    set = at(rig_receive(watcher), "sets|topdown");
    assert_states(set, "counted");
    expect_shares(rig, set);
}

SCENARIO(topdown_on_general_counters_leaves_the_set_cpu_exact) {
    /* Under emulation, loading the program of that set makes the first turn last for seconds. */
    rig_start_daemon(rig, "[Set jobs]\nEnabled=no\n");
    rig_wait(rig, 5000 * MS);
    struct json_object *set = read_set(rig, "topdown", WHOLE_LIFE);
    assert_states(set, "scaled");
    expect_shares(rig, set);
    for (size_t i = 0; i < count_events(set); i++)
        assert_between(event_share(event_at(set, i)), 0.02, 0.15);

    struct rig_client *watcher = rig_connect(rig, ordinary_user());
    ask(watcher, "Watch+", "'sets':['topdown'],'interval_ms':1000");
    set = at(rig_receive(watcher), "sets|topdown");
    const int64_t before = number_at(event_at(set, 5), "running_ns");
    set = at(rig_receive(watcher), "sets|topdown");
    expect_shares(rig, set);
    assert_between((double)(number_at(event_at(set, 5), "running_ns") - before) / (RIG_CPUS * 1e9), 0.3, 0.65);
    expect_cpu_set(rig, "counted");
}

SCENARIO(topdown_on_general_counters_waits_while_another_set_needs_them) {
    rig_start_daemon(rig, "[Set branches]\nEnabled=yes\n");
    rig_wait(rig, 1000 * MS);
    assert_states(read_set(rig, "branches", WHOLE_LIFE), "counted");
    expect_shares(rig, read_set(rig, "topdown", WHOLE_LIFE));
}

SCENARIO(the_set_cpu_stays_exact_beside_the_groups_of_another_program) {
    rig_start_daemon(rig, "");
    /* Past the first turn of topdown, which on Zen 4 takes all that `cpu` leaves. */
    rig_wait(rig, 500 * MS);
    const struct place task = on_task(rig, start_task(rig, LARGE_CPU));
    const struct perf_group *perf = perf_group_start(rig, task, 0, "cycles instructions");
    assert_runs(perf);
    for (unsigned i = 0; i < free_counters(rig, LARGE_CPU); i++)
        perf_group_start(rig, task, 0, "branches");
    rig_wait(rig, 1000 * MS);
    expect_cpu_set(rig, "counted");
}

/* Measures a group with every counter that the watchdog leaves, and with EXTRA, on a task of the large cores. */
static struct json_object *try_full_group(struct rig *rig, pid_t pid, const char *extra) {
    AUTO_FREE char *event = xasprintf("%s/branch-instructions/", kind_of(rig, LARGE_CPU)->pmu);
    struct rig_client *client = measure(rig, ordinary_user(), "'pids':[%d],'events':['{%s%s}']", pid,
                                        repeated(event, free_counters(rig, LARGE_CPU)), extra);
    rig_wait(rig, 300 * MS);
    struct json_object *reading = read_measurement(client);
    ask(client, "CloseMeasurement", "'id':1");
    return reading;
}

static void expect_blame(struct json_object *reading, const char *holder) {
    static const char *const holders[] = {"NMI watchdog", "the set 'hog'", "another program"};
    assert_states(reading, "not_counted");
    const char *reason = text_at(event_at(reading, 0), "reason");
    for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
        if ((strstr(reason, holders[i]) != NULL) != streq(holders[i], holder))
            FAIL("the holder is %s, but the reason is: %s", holder, reason);
}

SCENARIO(the_watchdog_is_blamed_only_while_it_is_on_and_is_the_cause) {
    const char *cycles = is_hybrid(rig) ? ",cpu_core/cpu-cycles/" : ",cycles";
    rig_start_daemon(rig, "");
    const pid_t pid = start_task(rig, LARGE_CPU);
    expect_blame(try_full_group(rig, pid, cycles), "NMI watchdog");
    rig_set_watchdog(rig, false);
    assert_states(try_full_group(rig, pid, cycles), "counted");

    perf_group_start(rig, on_cpu(rig, LARGE_CPU), ATTR_PINNED, "2*branches");
    expect_blame(try_full_group(rig, pid, cycles), "another program");
    rig_set_watchdog(rig, true);
    expect_blame(try_full_group(rig, pid, ""), "another program");
}

SCENARIO(a_pinned_set_is_blamed_by_its_name) {
    rig_start_daemon(rig, NO_SETS "[Set hog]\nEvents={branches,branch-misses}:D\n");
    expect_blame(try_full_group(rig, start_task(rig, LARGE_CPU), ""), "the set 'hog'");
}

const struct scenario sharing_scenarios[] = {
    ROW(an_ordinary_user_counts_topdown_beside_the_default_sets, WITH_SLOTS),
    ROW(an_ordinary_user_counts_a_group_of_four_beside_the_default_sets, ON_ALL),
    ROW(a_measurement_that_must_take_turns_gets_every_counter_but_for_short_turns_of_the_sets, ON_ALL),
    ROW(an_ordinary_user_on_every_cpu_cannot_keep_a_set_blank, ON_ALL),
    ROW(short_gaps_between_pinned_tasks_do_not_cost_a_set_its_turns, ON_ZEN),
    ROW(topdown_leaves_slots_to_another_program_unless_it_is_watched, WITH_SLOTS),
    ROW(topdown_on_general_counters_leaves_the_set_cpu_exact, ON_ZEN),
    ROW(topdown_on_general_counters_waits_while_another_set_needs_them, ON_ZEN),
    ROW(the_set_cpu_stays_exact_beside_the_groups_of_another_program, ON_ALL),
    ROW(the_watchdog_is_blamed_only_while_it_is_on_and_is_the_cause, ON_ALL),
    ROW(a_pinned_set_is_blamed_by_its_name, ON_ALL),
    {0},
};
