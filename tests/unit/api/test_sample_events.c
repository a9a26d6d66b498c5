/* Which events are sampled on processors that are not at hand. */
#include <fcntl.h>

#include "api/sample/sample_events.h"
#include "unit.h"

#include "sim.h"

/* As on x86, where too high a precise_ip is EOPNOTSUPP. Negative for a PMU that cannot interrupt. */
static int most_precise_ip;

static void open_sampling(UNUSED struct kernel *kernel, const struct sampling *sampling,
                          UNUSED const struct target *target, int *fds) {
    fds[0] = (int)sampling->event.precise_ip <= most_precise_ip ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -EOPNOTSUPP;
}

static void close_sampling(UNUSED struct kernel *kernel, int fd) {
    close(fd);
}

/* "name precise_ip cpus" for each event, with * for the one that tracks, and then the notes; or the error. */
static char *choose(struct machine *machine, const char *text, enum standing standing) {
    AUTO(sim_freep) struct sim *sim = sim_started(machine, "");
    const struct engine *engine = &sim->server->engine;
    struct kernel kernel = {machine->root, .open_sampling = open_sampling, .close = close_sampling};
    AUTO(sampler_done) struct sampler sampler;
    sampler_init(&sampler, &kernel, engine->features, quota_account(engine->quota, SIM_USER, false));
    topology_read_lists(machine->root, &sampler.cpus);
    account_force(sampler.account, RESOURCE_DESCRIPTORS, 1);
    attachment_add(&sampler.attachment, pidfd_new(getpid()));
    APPEND(sampler.threads, sampler.n_threads)->tid = getpid();

    AUTO(strings_done) struct strings texts = {0};
    AUTO(error_done) struct error error = {0};
    strings_add_words(&texts, text, " ");
    if (sample_events_choose(&sampler, &texts, engine->setup, standing, &error) < 0)
        return xstrdup(error.message);

    struct buffer out = {0};
    for (const struct sampled_event *event = sampler.events; event < sampler.events + sampler.n_events; event++) {
        AUTO_FREE char *cpus = cpuset_format(&event->cpus);
        buffer_printf(&out, "%s%s %u %s; ", event->sampling.tracks ? "*" : "", event->name,
                      event->sampling.event.precise_ip, cpus);
    }
    AUTO_FREE char *notes = strings_join(&sampler.notes, "; ");
    buffer_add_text(&out, notes);
    return buffer_take(&out);
}

#define assert_chosen(machine, text, standing, expected)                                                               \
    do {                                                                                                               \
        AUTO_FREE char *chosen = choose((machine), (text), (standing));                                                \
        assert_contains(chosen, (expected));                                                                           \
    } while (0)

TEST(precision_is_lowered_to_what_opens) {
    most_precise_ip = 2;
    AUTO_FREE char *by_default = choose(machine_new_two_socket(), "", STANDING_ORDINARY);
    assert_string_equal(by_default, "*cycles:Pu 2 0-7; ");
    assert_chosen(machine_new_two_socket(), "cycles:ppp", STANDING_ORDINARY,
                  " 2 0-7; cycles:pppu: precise_ip is lowered from 3 to 2");
    assert_chosen(machine_new_two_socket(), "cycles:p instructions", STANDING_ORDINARY,
                  "*cycles:pu 1 0-7; instructions:u 0 0-7; ");
}

TEST(only_cycles_fall_back_to_the_clock) {
    most_precise_ip = -1;
    assert_chosen(machine_new_two_socket(), "", STANDING_ORDINARY,
                  "*cpu-clock:u 0 0-7; this machine cannot sample cycles");
    assert_chosen(machine_new_hybrid(), "cycles", STANDING_ORDINARY,
                  "*cpu-clock:u 0 0-7; this machine cannot sample cycles");
    assert_chosen(machine_new_two_socket(), "instructions", STANDING_ORDINARY, "cannot sample instructions:u");
}

TEST(each_type_of_core_has_its_own_event_and_a_dummy_tracks_on_all) {
    most_precise_ip = 0;
    assert_chosen(machine_new_hybrid(), "cycles", STANDING_ORDINARY, "cpu_atom/cycles:u/ 0 4-7; ");
    assert_chosen(machine_new_hybrid(), "cycles", STANDING_ORDINARY, "cpu_core/cycles:u/ 0 0-3; ");
    assert_chosen(machine_new_hybrid(), "cpu_core/cycles/", STANDING_ORDINARY, " 0 0-3; *dummy:u 0 0-7; ");
}

TEST(the_rules_for_counting_hold_for_sampling) {
    most_precise_ip = 0;
    assert_chosen(machine_new_two_socket(), "r1234", STANDING_ORDINARY, "only trusted callers may use raw codes");
    assert_chosen(machine_new_two_socket(), "r1234", STANDING_TRUSTED, "*r1234:u 0 0-7; ");
    assert_chosen(machine_new_two_socket(), "cycles:uk", STANDING_ROOT, "only user mode");
    assert_chosen(machine_new_two_socket(), "cycles:D", STANDING_ROOT, "cannot be pinned");
    assert_chosen(machine_new_two_socket(), "msr/tsc/", STANDING_ROOT, "only software and core events");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(precision_is_lowered_to_what_opens),
        cmocka_unit_test(only_cycles_fall_back_to_the_clock),
        cmocka_unit_test(each_type_of_core_has_its_own_event_and_a_dummy_tracks_on_all),
        cmocka_unit_test(the_rules_for_counting_hold_for_sampling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
