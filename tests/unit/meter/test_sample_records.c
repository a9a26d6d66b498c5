/* What passes from a ring to a client, and what does not. */
#include <errno.h>

#include "common/memory.h"
#include "meter/sampling/records.h"
#include "unit.h"

#define USER_ADDRESS UINT64_C(0x401000)
#define KERNEL_ADDRESS UINT64_C(0xffffffff81000000)
#define TASK (UINT64_C(11) << 32 | 10)

static const struct sample_format plain = {.call_graph = CALL_GRAPH_NONE}, chained = {.call_graph = CALL_GRAPH_FP},
                                  dwarf = {.call_graph = CALL_GRAPH_DWARF};

static int parse(struct buffer *bytes, uint32_t type, uint16_t misc, const uint64_t *words, size_t size,
                 const struct sample_format *format, struct sample_record *ret) {
    bytes->length = 0;
    buffer_add(bytes, &(struct perf_event_header){type, misc, (uint16_t)(8 + size)}, 8);
    buffer_add(bytes, words, size);
    return sample_record_parse(bytes->data, bytes->length, format, ret);
}

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define SAMPLE(address, ...) WORDS(77, (address), TASK, 1000, 1, __VA_ARGS__)

static int kind_of(uint32_t type, uint16_t misc, const uint64_t *words, size_t size,
                   const struct sample_format *format) {
    AUTO(buffer_done) struct buffer bytes = {0};
    struct sample_record record;
    const int r = parse(&bytes, type, misc, words, size, format, &record);
    return r < 0 ? r : (int)record.kind;
}

TEST(only_samples_from_user_mode_pass) {
    const uint16_t user = PERF_RECORD_MISC_USER;
    assert_int_equal(kind_of(PERF_RECORD_SAMPLE, user | PERF_RECORD_MISC_EXACT_IP, SAMPLE(USER_ADDRESS, ), &plain),
                     RECORD_SAMPLE);
    for (uint16_t mode = 0; mode <= PERF_RECORD_MISC_CPUMODE_MASK; mode++)
        if (mode != user)
            assert_int_equal(kind_of(PERF_RECORD_SAMPLE, mode, SAMPLE(USER_ADDRESS, ), &plain), RECORD_NOT_USER_MODE);
    assert_int_equal(kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(KERNEL_ADDRESS, ), &plain), RECORD_NOT_USER_MODE);
    assert_int_equal(
        kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, 2, PERF_CONTEXT_USER, USER_ADDRESS), &chained),
        RECORD_SAMPLE);
    assert_int_equal(
        kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, 2, PERF_CONTEXT_KERNEL, KERNEL_ADDRESS), &chained),
        RECORD_NOT_USER_MODE);
}

TEST(a_record_whose_parts_do_not_fit_is_refused) {
    const uint16_t user = PERF_RECORD_MISC_USER;
    assert_int_equal(kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, 0), &plain), -EBADMSG);
    assert_int_equal(kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, ), &chained), -EBADMSG);
    assert_int_equal(
        kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, (UINT64_C(1) << 61) + 1, PERF_CONTEXT_USER), &chained),
        -EBADMSG);
    assert_int_equal(kind_of(PERF_RECORD_SAMPLE, user, SAMPLE(USER_ADDRESS, 0, 0, 8, 5, 16), &dwarf), -EBADMSG);
    assert_int_equal(kind_of(PERF_RECORD_COMM, 0, WORDS(TASK, 'a', TASK, 1000, 77), &plain), RECORD_DETAIL);
    assert_int_equal(kind_of(PERF_RECORD_COMM, 0, WORDS(TASK, UINT64_MAX, TASK, 1000, 77), &plain), -EBADMSG);
    assert_int_equal(kind_of(PERF_RECORD_EXIT, 0, WORDS(TASK, TASK, 1000, 77), &plain), -EBADMSG);
    assert_int_equal(kind_of(PERF_RECORD_KSYMBOL, 0, WORDS(KERNEL_ADDRESS, TASK, 1000, 77), &plain), RECORD_OTHER);

    struct sample_record record;
    const struct perf_event_header sizes[] = {{.size = 0}, {.size = 16}};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        assert_int_equal(sample_record_parse((const char *)&sizes[i], sizeof(sizes[i]), &plain, &record), -EBADMSG);
}

TEST(the_unfilled_part_of_a_stack_is_cut_off) {
    AUTO(buffer_done) struct buffer bytes = {0};
    struct sample_record record = {0};
    assert_int_equal(parse(&bytes, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                           SAMPLE(USER_ADDRESS, 0, 0, 24, 5, KERNEL_ADDRESS, KERNEL_ADDRESS, 12), &dwarf, &record),
                     0);
    assert_int_equal(record.origin.id, 77);
    const uint64_t expected[] = {1, USER_ADDRESS, TASK, 1000, 1, 0, 0, 8, 5, 8};
    const size_t size = sample_record_move(&record, bytes.data, bytes.data, 1);
    assert_int_equal(size, 8 + sizeof(expected));
    assert_memory_equal(bytes.data + 8, expected, sizeof(expected));
    assert_int_equal(sample_record_parse(bytes.data, size, &dwarf, &record), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_samples_from_user_mode_pass),
        cmocka_unit_test(a_record_whose_parts_do_not_fit_is_refused),
        cmocka_unit_test(the_unfilled_part_of_a_stack_is_cut_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
