#include <json.h>
#include <math.h>

#include "common/json_strict.h"
#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"
#include "unit.h"

static struct json_object *parse(struct buffer *out) {
    struct json_tokener *tokener = json_tokener_new();
    const char *text = buffer_text(out);
    json_tokener_set_flags(tokener, json_strict_flags(text, out->length));
    struct json_object *parsed = json_tokener_parse_ex(tokener, text, (int)out->length + 1);
    json_tokener_free(tokener);
    assert_non_null(parsed);
    return parsed;
}

DEFINE_FREEP(struct json_object, json_object_put)

TEST(numbers_read_back_through_json_c) {
    unsigned seed = 1;
    for (int i = 0; i < 5000; i++) {
        const uint64_t bits = (uint64_t)rand_r(&seed) << 33 ^ (uint64_t)rand_r(&seed) << 16 ^ (uint64_t)rand_r(&seed);
        const uint64_t number = i < 200 ? (uint64_t)i : bits >> (i % 64);
        const double fraction = ldexp((double)bits, i % 200 - 150);
        AUTO(buffer_done) struct buffer out = {0};
        json_open_array(&out, NULL);
        json_put_uint(&out, NULL, number);
        json_put_int(&out, NULL, -(int64_t)(number >> 1));
        json_put_double(&out, NULL, fraction);
        json_put_double(&out, NULL, NAN);
        json_close_array(&out);

        AUTO(json_object_putp) struct json_object *array = parse(&out);
        assert_int_equal(json_object_get_uint64(json_object_array_get_idx(array, 0)), number);
        assert_int_equal(json_object_get_int64(json_object_array_get_idx(array, 1)), -(int64_t)(number >> 1));
        assert_true(json_object_get_double(json_object_array_get_idx(array, 2)) == fraction);
        assert_null(json_object_array_get_idx(array, 3));
    }
}

TEST(every_group_of_four_digits_is_written_as_printf_does) {
    for (uint64_t group = 0; group < 10000; group++) {
        const uint64_t numbers[] = {group, group * 10001, group * 100000000, group * UINT64_C(1000100010001),
                                    UINT64_MAX - group};
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
            AUTO(buffer_done) struct buffer out = {0};
            AUTO_FREE char *expected = xasprintf("%ju", (uintmax_t)numbers[i]);
            buffer_add_uint(&out, numbers[i]);
            assert_string_equal(buffer_text(&out), expected);
        }
    }
}

TEST(any_bytes_make_a_valid_json_string) {
    static const char *const cases[][2] = {
        {"q\"b\\n\n\t\x1b[0m\x7f", "q\"b\\n\n\t\x1b[0m\x7f"},
        {"\xc3\xa9\xf0\x9f\x98\x80", "\xc3\xa9\xf0\x9f\x98\x80"},
        {"a\xff\xc0\x80", "a\\xff\\xc0\\x80"},
        {"\xed\xa0\x80\xe2\x82", "\\xed\\xa0\\x80\\xe2\\x82"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO(buffer_done) struct buffer out = {0};
        json_open_object(&out, NULL);
        json_put_string(&out, cases[i][0], cases[i][0]);
        json_close_object(&out);
        assert_null(strpbrk(buffer_text(&out), "\n\x1b\x7f"));
        AUTO(json_object_putp) struct json_object *object = parse(&out);
        assert_string_equal(json_object_get_string(json_object_object_get(object, cases[i][1])), cases[i][1]);
    }
}

TEST(durations_are_read_as_people_write_them) {
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        {"100ms", 100000000},      {"1.5 s", 1500000000},   {"1h 30min", 5400000000000},
        {"2", 2000000000},         {".5S", 500000000},      {"", -EINVAL},
        {"-1s", -EINVAL},          {"1,5s", -EINVAL},       {"1m 30", -EINVAL},
        {"5 fortnights", -EINVAL}, {"999999999d", -ERANGE}, {"99999999999999999999999", -ERANGE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t ns = 0, again = 0;
        const int r = parse_duration(cases[i].text, NS_PER_S, &ns);
        assert_int_equal(r < 0 ? r : (int64_t)ns, cases[i].ns);
        assert_int_equal(parse_duration(format_duration(ns).text, 0, &again), 0);
        assert_int_equal(again, ns);
    }
}

TEST(the_nearest_name_is_the_first_with_the_fewest_edits) {
    static const char *const names[] = {"selcyc", "cycles", "cycled", "page-faults", "faults", "ab"};
    static const char *const cases[][2] = {
        {"cylces", "cycles"}, {"cycle", "cycles"}, {"CYCLED", "cycled"},
        {"cyxxxs", "cycles"}, {"cxxxxs", "none"},  {"Page_Faults", "page-faults"},
        {"stluaf", "none"},   {"xy", "none"},      {"", "none"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct nearest nearest = {.word = cases[i][0]};
        for (size_t j = 0; j < ARRAY_SIZE(names); j++)
            nearest_offer(&nearest, names[j]);
        assert_string_equal(nearest.best ?: "none", cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_back_through_json_c),
        cmocka_unit_test(every_group_of_four_digits_is_written_as_printf_does),
        cmocka_unit_test(any_bytes_make_a_valid_json_string),
        cmocka_unit_test(durations_are_read_as_people_write_them),
        cmocka_unit_test(the_nearest_name_is_the_first_with_the_fewest_edits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
