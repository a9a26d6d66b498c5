/* The bytes of kept state. If a test here has to change, so does FORMAT_VERSION. */
#include "unit.h"

#include "host/hardware/domain.h"
#include "policy/fingerprint.h"
#include "store/format.h"
#include "totals/gap.h"

/* Expected bytes are written as little-endian words. */
static void need_little_endian(void) {
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        skip();
}

static void record_done(struct scope_record *record) {
    free(record->name);
    buffer_done(&record->cells);
    buffer_done(&record->gaps);
}

/* No two of its fields are alike. */
static struct scope_record sample_record(void) {
    struct scope_record record = {.id = 1,
                                  .generation = 2,
                                  .inode = 3,
                                  .name = xstrdup("a/b"),
                                  .nested = true,
                                  .epoch = 4,
                                  .ended_ns = 5,
                                  .next_id = 6,
                                  .last_folded_id = 7,
                                  .n_others = 8,
                                  .checked_ns = 9};
    struct cell *cell = cells_append(&record.cells, &(struct cell){.n_counts = 1});
    *cell = (struct cell){.group = 0x10,
                          .first = 0x11,
                          .n_counts = 1,
                          .cpu = 0x12,
                          .place = {.core = 0x13, .die = -1, .socket = 0x14, .node = 0x15, .cluster = 0x16},
                          .state = CELL_DEAD,
                          .stopped = 1,
                          .trouble = CAUSE_GAVE_WAY,
                          .no_guests = true,
                          .spans = SPANS_DIES,
                          .presence = 0x1718,
                          .seen_ns = 0x19,
                          .hole_ns = 0x1a,
                          .last_enabled_ns = 0x1b,
                          .last_running_ns = 0x1c,
                          .waited_ns = 0x1d,
                          .load = {.timed_ns = 0x1e, .idle_ns = 0x1f}};
    cell->counts[0] = (struct count){.tally = {.value = 0x20,
                                               .raw = 0x21,
                                               .enabled_ns = 0x22,
                                               .running_ns = 0x23,
                                               .covered_ns = 0x24,
                                               .missing_ns = 0x25},
                                     .last = 0x26,
                                     .rate = 0.5,
                                     .id = 0x27,
                                     .fd = FD_IN_STORE,
                                     .cause = CAUSE_MEMORY,
                                     .hole = CAUSE_LENT,
                                     .ever_open = 1};
    return record;
}

static struct buffer labelled(size_t size) {
    const struct buffer bytes = {.data = xcalloc(size, 1), .length = size, .capacity = size};
    const struct label label = label_make("set", 0xf1);
    label_encode((uint8_t *)bytes.data, &label);
    return bytes;
}

static uint8_t *bytes_of(const struct buffer *buffer) {
    return (uint8_t *)buffer->data;
}

static struct buffer encode(const struct scope_record *record) {
    const struct buffer bytes = labelled(scope_encoded_size(record));
    scope_encode(bytes_of(&bytes), record);
    return bytes;
}

static int decode(const struct buffer *bytes, struct scope_record *ret) {
    struct label label;
    const int r = label_decode(bytes_of(bytes), bytes->length, &label);
    return r < 0 ? r : scope_decode(bytes_of(bytes), bytes->length, label.version, ret);
}

static void assert_decodes_to(const struct buffer *bytes, const struct scope_record *expected) {
    AUTO(record_done) struct scope_record record = {0};
    assert_int_equal(decode(bytes, &record), 0);
    AUTO(buffer_done) struct buffer ours = encode(&record);
    AUTO(buffer_done) struct buffer theirs = encode(expected);
    assert_int_equal(ours.length, theirs.length);
    assert_memory_equal(ours.data, theirs.data, ours.length);
}

enum {
    SLOT_0 = 1160,
    SLOT_1 = SLOT_0 + 232,
    CELL = SLOT_1 + 48, /* in the slot that is saved first */
};

#define LABEL_WORDS 0x746e6366726570, 0x20002, 0x746573, [10] = 0xf1

TEST(a_scope_has_these_bytes) {
    need_little_endian();
    /* clang-format off */
    static const uint64_t expected[] = {
        LABEL_WORDS, 1, 2, 3, 176, 1, 0x2f37425200000001, 0x622f61,
        [SLOT_1 / 8] = 4, 5, 6, 7, 8, 9,
        0x1100000010, 0x1200000001, 0xffffffff00000013, 0x16001500000014, 0x17180402002f0102, 0x19, 0x1a, 0x1b, 0x1c, 0x1d,
        0x1e, 0x1f,
        0x20, 0x21, 0x22, 0x23, 0x24, 0x25, 0x26, 0x3fe0000000000000, 0x27, 0x1201700000000,
        0xa61c06ea,
    };
    /* clang-format on */
    AUTO(record_done) struct scope_record record = sample_record();
    AUTO(buffer_done) struct buffer bytes = encode(&record);
    assert_int_equal(bytes.length, sizeof(expected));
    assert_memory_equal(bytes.data, expected, sizeof(expected));
    assert_decodes_to(&bytes, &record);

    struct cell *cell = cell_at(&record.cells, 0);
    cell->rested = true;
    cell->carries = 1;
    cell->no_guests = false;
    cell->stopped = 0;
    cell->counts[0].fd = -1;
    AUTO(buffer_done) struct buffer other = encode(&record);
    assert_memory_equal(other.data + CELL + 33, "\0\x2f\1\1", 4);
    assert_memory_equal(other.data + CELL + 96 + 72, "\xff\xff\xff\xff", 4);
    assert_decodes_to(&other, &record);
}

TEST(gaps_follow_the_slots_in_these_bytes) {
    need_little_endian();
    AUTO(record_done) struct scope_record record = sample_record();
    gaps_append(&record.gaps, "a/bcdef", &(struct gap){1, GAP_GOES_ON, CAUSE_LEFT_OUT, .below = true});
    AUTO(buffer_done) struct buffer bytes = encode(&record);
    static const uint64_t expected[] = {1, UINT64_MAX, 0x656463622f610126, 0x66};
    const size_t at = 2 * SLOT_1 - SLOT_0;
    assert_int_equal(bytes.length, at + sizeof(expected) + 8);
    assert_memory_equal(bytes.data + at, expected, sizeof(expected));
    assert_decodes_to(&bytes, &record);

    for (size_t i = at; i < bytes.length; i++) {
        bytes.data[i] ^= 1;
        assert_int_equal(decode(&bytes, &(struct scope_record){0}), -EBADMSG);
        bytes.data[i] ^= 1;
    }
}

/* With room for two rows of two scopes, of one event. Each row has one scope. */
static struct buffer sample_ring(struct ring *ret, uint64_t n_rows) {
    *ret = (struct ring){.n_events = 1, .max_rows = 2, .max_scopes = 2};
    const struct buffer bytes = labelled(ring_encoded_size(ret));
    ret->bytes = bytes_of(&bytes);
    ring_encode(ret);
    ring_set_epoch(ret, 4);
    ring_set_public_ns(ret, 5);
    for (uint64_t i = 0; i < n_rows; i++) {
        ring_put_scope(ret, 0, 8, &(struct tally){.value = 0x20 + i, .missing_ns = 0x25});
        ring_add_row(ret, (struct moment){.time_ns = 6 + i, .realtime_ms = 7, .load = {9, 10}}, 1);
    }
    return bytes;
}

TEST(a_history_has_these_bytes) {
    need_little_endian();
    static const uint64_t expected[17 + 3 * 19] = {LABEL_WORDS, 4,  5, 1,    2, 2, 1, 6, 7,   0x15275e0300000001,
                                                   9,           10, 8, 0x20, 0, 0, 0, 0, 0x25};
    struct ring ring;
    AUTO(buffer_done) struct buffer bytes = sample_ring(&ring, 1);
    assert_int_equal(bytes.length, sizeof(expected));
    assert_memory_equal(bytes.data, expected, sizeof(expected));
}

TEST(every_cause_and_state_has_its_number) {
    static const enum cause causes[] = {CAUSE_NONE,
                                        CAUSE_NO_PMU,
                                        CAUSE_NO_PMU_IN_GUEST,
                                        CAUSE_NO_SUCH_EVENT,
                                        CAUSE_NOT_ACCEPTED,
                                        CAUSE_NO_PERF,
                                        CAUSE_KERNEL_TOO_OLD,
                                        CAUSE_NO_CGROUP_EVENTS,
                                        CAUSE_PARANOID,
                                        CAUSE_NEEDS_SYS_ADMIN,
                                        CAUSE_NEEDS_CAPABILITY,
                                        CAUSE_SELINUX,
                                        CAUSE_SECCOMP,
                                        CAUSE_DENIED,
                                        CAUSE_FORBIDDEN,
                                        CAUSE_NOT_OWNER,
                                        CAUSE_TASK_GONE,
                                        CAUSE_CPU_OFFLINE,
                                        CAUSE_GROUP_TOO_LARGE,
                                        CAUSE_PMU_BUSY,
                                        CAUSE_NO_BREAKPOINTS,
                                        CAUSE_DESCRIPTORS,
                                        CAUSE_SYSTEM_FILES,
                                        CAUSE_MEMORY,
                                        CAUSE_BAD_FILTER,
                                        CAUSE_NOT_PER_TASK,
                                        CAUSE_OPENER,
                                        CAUSE_UNEXPECTED,
                                        CAUSE_STARVED,
                                        CAUSE_STARVED_BY_WATCHDOG,
                                        CAUSE_PIN_LOST,
                                        CAUSE_CPU_DIED,
                                        CAUSE_LENT,
                                        CAUSE_PRIVILEGED_EXEC,
                                        CAUSE_OTHER_CORES,
                                        CAUSE_UNREADABLE,
                                        CAUSE_NOWHERE,
                                        CAUSE_NOT_STARTED,
                                        CAUSE_LEFT_OUT,
                                        CAUSE_FOUND_LATE,
                                        CAUSE_NO_DESCRIPTION,
                                        CAUSE_STARVED_BY_SIZE,
                                        CAUSE_STARVED_BY_SET,
                                        CAUSE_STARVED_BY_MEASUREMENT,
                                        CAUSE_STARVED_BY_PROGRAM,
                                        CAUSE_STARVED_BY_ITS_OWN,
                                        CAUSE_BETWEEN_TURNS,
                                        CAUSE_GAVE_WAY,
                                        CAUSE_SOME_CORES,
                                        CAUSE_SPLIT_OFF,
                                        CAUSE_STANDS_STILL,
                                        CAUSE_REOPENED,
                                        CAUSE_ENDED_UNCOUNTED,
                                        CAUSE_CGROUP_CLOSED,
                                        CAUSE_UNWATCHED,
                                        CAUSE_FORGOTTEN,
                                        CAUSE_MISSED_THREADS,
                                        CAUSE_DRIVER_REFUSED,
                                        CAUSE_DRIVER_FAILED,
                                        CAUSE_NO_BPF,
                                        CAUSE_UNSEEN_SWITCH,
                                        CAUSE_STOPPED,
                                        CAUSE_NOT_IN_SET,
                                        CAUSE_NOT_ARCHIVED};
    static const enum cell_state states[] = {CELL_OFF, CELL_OPEN, CELL_DEAD, CELL_CLOSED, CELL_SPLIT};
    assert_int_equal(ARRAY_SIZE(causes), CAUSE_KEPT_END);
    assert_int_equal(ARRAY_SIZE(states), CELL_STATE_END);

    AUTO(record_done) struct scope_record record = sample_record();
    struct cell *cell = cell_at(&record.cells, 0);
    for (size_t number = 0; number < ARRAY_SIZE(causes); number++) {
        cell->trouble = cell->counts[0].cause = cell->counts[0].hole = (uint8_t)causes[number];
        cell->state = (uint8_t)states[number % ARRAY_SIZE(states)];
        AUTO(buffer_done) struct buffer bytes = encode(&record);
        assert_int_equal(bytes.data[CELL + 32], number % ARRAY_SIZE(states));
        assert_int_equal(bytes.data[CELL + 34], number);
        assert_int_equal(bytes.data[CELL + 96 + 76], number);
        assert_int_equal(bytes.data[CELL + 96 + 77], number);
        assert_decodes_to(&bytes, &record);
    }
}

/* The number is the one that the first release gives. */
TEST(a_fingerprint_takes_in_every_field) {
    need_little_endian();
    struct plan_member member = {.attr = {.type = 1,
                                          .flags = ATTR_EXCLUDE_USER | ATTR_EXCLUDE_HV | ATTR_EXCLUDE_HOST |
                                                   ATTR_PINNED | ATTR_INHERIT | ATTR_PRECISE_MAX | ATTR_ENABLE_ON_EXEC,
                                          .config = 2,
                                          .config1 = 3,
                                          .config2 = 4,
                                          .config3 = 5,
                                          .bp_type = 6,
                                          .precise_ip = 7}};
    struct plan_event event = {.name = (char[]){"e"}, .filter = (char[]){"f"}};
    struct plan_group group = {.pmu = (char[]){"p"}, .weak = true, .members = &member, .n_members = 1};
    struct plan plan = {.events = &event, .n_events = 1, .groups = &group, .n_groups = 1};
    const struct set_config config = {.cgroups = {.items = (char *[]){(char[]){"g"}}, .count = 1}};
    struct set_spec spec = {.config = &config, .plan = &plan};
    assert_int_equal(cpuset_parse("1,8191", &spec.cpus), 0);
    assert_int_equal(set_spec_fingerprint(&spec), UINT64_C(0xe65142f8592e13bd));
}

TEST(a_save_that_is_cut_short_leaves_the_one_before) {
    AUTO(record_done) struct scope_record record = sample_record();
    AUTO(buffer_done) struct buffer bytes = encode(&record);
    for (int save = 0; save < 3; save++) {
        AUTO(record_done) struct scope_record before = {0};
        assert_int_equal(decode(&bytes, &before), 0);
        AUTO(buffer_done) struct buffer torn = {0};
        buffer_add(&torn, bytes.data, bytes.length);

        record.epoch++;
        cell_at(&record.cells, 0)->counts[0].tally.value++;
        scope_encode_totals(bytes_of(&bytes), &record);
        assert_decodes_to(&bytes, &record);
        for (size_t i = SLOT_0; i < bytes.length; i++) {
            torn.data[i] = bytes.data[i];
            assert_decodes_to(&torn, &before);
        }
    }
}

TEST(a_row_that_is_not_yet_added_leaves_a_full_history_whole) {
    struct ring ring;
    AUTO(buffer_done) struct buffer bytes = sample_ring(&ring, 5);
    ring_put_scope(&ring, 0, 99, &(struct tally){.value = 99});
    assert_int_equal(ring_decode(bytes_of(&bytes), bytes.length, FORMAT_VERSION, &ring), 0);
    assert_int_equal(ring_count_rows(&ring), 2);
    assert_int_equal(ring_moment(&ring, 0).time_ns, 6 + 3);
}

TEST(no_flipped_bit_changes_a_scope) {
    AUTO(record_done) struct scope_record record = sample_record();
    AUTO(buffer_done) struct buffer bytes = encode(&record);
    record.epoch++;
    scope_encode_totals(bytes_of(&bytes), &record);

    size_t n_refused = 0;
    for (size_t bit = 0; bit < 8 * bytes.length; bit++) {
        bytes_of(&bytes)[bit / 8] ^= (uint8_t)(1 << bit % 8);
        AUTO(record_done) struct scope_record decoded = {0};
        if (decode(&bytes, &decoded) < 0)
            n_refused++;
        else
            assert_decodes_to(&bytes, &record);
        bytes_of(&bytes)[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    /* All but the idle slot and the count of recoveries. */
    assert_int_equal(n_refused, 8 * (SLOT_1 - 4));
}

TEST(no_flipped_bit_changes_a_row_of_history) {
    struct ring ring;
    AUTO(buffer_done) struct buffer bytes = sample_ring(&ring, 5);
    for (size_t bit = 0; bit < 8 * bytes.length; bit++) {
        bytes_of(&bytes)[bit / 8] ^= (uint8_t)(1 << bit % 8);
        const bool opens = ring_decode(bytes_of(&bytes), bytes.length, FORMAT_VERSION, &ring) == 0;
        for (size_t row = 0; opens && row < ring_count_rows(&ring); row++) {
            struct tally tally;
            const struct moment moment = ring_moment(&ring, row);
            assert_int_equal(ring_epoch(&ring), 4);
            assert_int_equal(ring_count_scopes(&ring, row), 1);
            assert_int_equal(ring_get_scope(&ring, row, 0, &tally), 8);
            assert_int_equal(moment.realtime_ms, 7);
            assert_memory_equal(&tally, (&(struct tally){.value = 0x20 + moment.time_ns - 6, .missing_ns = 0x25}),
                                sizeof(tally));
        }
        bytes_of(&bytes)[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
}

TEST(bytes_that_are_cut_short_are_refused) {
    AUTO(record_done) struct scope_record record = sample_record();
    AUTO(buffer_done) struct buffer scope = encode(&record);
    while (scope.length-- > 0) {
        AUTO_FREE char *copy = xmemdup(scope.data, scope.length);
        assert_int_equal(decode(&(struct buffer){.data = copy, .length = scope.length}, &record), -EBADMSG);
    }
    struct ring ring;
    AUTO(buffer_done) struct buffer history = sample_ring(&ring, 5);
    while (history.length-- > 0) {
        AUTO_FREE uint8_t *copy = xmemdup(history.data, history.length);
        assert_int_equal(ring_decode(copy, history.length, FORMAT_VERSION, &ring), -EBADMSG);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scope_has_these_bytes),
        cmocka_unit_test(gaps_follow_the_slots_in_these_bytes),
        cmocka_unit_test(a_history_has_these_bytes),
        cmocka_unit_test(every_cause_and_state_has_its_number),
        cmocka_unit_test(a_fingerprint_takes_in_every_field),
        cmocka_unit_test(a_save_that_is_cut_short_leaves_the_one_before),
        cmocka_unit_test(a_row_that_is_not_yet_added_leaves_a_full_history_whole),
        cmocka_unit_test(no_flipped_bit_changes_a_scope),
        cmocka_unit_test(no_flipped_bit_changes_a_row_of_history),
        cmocka_unit_test(bytes_that_are_cut_short_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
