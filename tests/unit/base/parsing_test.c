#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/input/nearest.h"
#include "lib/base/input/units.h"
#include "lib/base/text.h"
#include "tests/unit/support/test.h"

TEST(durations_are_read_as_users_write_them)
{
    const struct {
        const char *text;
        uint64_t milliseconds;
    } cases[] = {{"500ms", 500},    {"30", 30000},  {"1.5s", 1500},
                 {"0.25", 250},     {"5m", 300000}, {"2h", 7200000},
                 {"7d", 604800000}, {"3000us", 3},  {"2000000ns", 2}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t duration;

        assert_int_equal(units_parse_duration(cases[i].text, 0, FOREVER, &duration), 0);
        assert_int_equal(duration, cases[i].milliseconds * MILLISECOND);
    }
}

TEST(a_bad_duration_is_refused)
{
    const char *const malformed[] = {"", "s", "-1", "1.", "1,5", "5 s", "1e3", "5x", "0x10"};
    uint64_t duration;

    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_int_equal(units_parse_duration(malformed[i], 0, FOREVER, &duration), -EINVAL);
    assert_int_equal(units_parse_duration("99999999999d", 0, FOREVER, &duration), -ERANGE);
    assert_int_equal(units_parse_duration("2s", 0, SECOND, &duration), -ERANGE);
}

TEST(sizes_are_powers_of_1024)
{
    const char *const malformed[] = {"", "M", "1.5G", "1iB", "1 M", "1X"};
    uint64_t size;

    assert_int_equal(units_parse_size("64M", 0, UINT64_MAX, &size), 0);
    assert_int_equal(size, 64 << 20);
    assert_int_equal(units_parse_size("1GiB", 0, UINT64_MAX, &size), 0);
    assert_int_equal(size, 1 << 30);
    assert_int_equal(units_parse_size("99999999999T", 0, UINT64_MAX, &size), -ERANGE);
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_int_equal(units_parse_size(malformed[i], 0, UINT64_MAX, &size), -EINVAL);
}

TEST(lists_take_ranges_and_have_a_limit)
{
    const char *const malformed[] = {"", "1,", ",1", "3-1", "1-", "1 2", "a"};
    AUTO_VECTOR struct number_list list = {0};

    assert_int_equal(units_parse_list("0,10,60-62", 0, 100, &list), 0);
    assert_int_equal(list.count, 5);
    assert_memory_equal(list.items, ((uint32_t[]){0, 10, 60, 61, 62}), 5 * sizeof(uint32_t));

    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_int_equal(units_parse_list(malformed[i], 0, 100, &list), -EINVAL);
    assert_int_equal(units_parse_list("101", 0, 100, &list), -ERANGE);
    assert_int_equal(units_parse_list("1-2000000000", 0, INT32_MAX, &list), -E2BIG);
}

TEST(a_cursor_fails_for_good_at_the_end)
{
    const uint8_t bytes[] = {0xe5, 0x8e, 0x26, 0xc0, 0xbb, 0x78, 'h', 'i', 0, 'x'};
    struct cursor cursor = cursor_over(bytes, sizeof(bytes));

    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_sleb(&cursor), -123456);
    assert_string_equal(cursor_string(&cursor), "hi");
    assert_false(cursor.failed);
    assert_string_equal(cursor_string(&cursor), "");
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);

    cursor = cursor_over(bytes, sizeof(bytes));
    assert_null(cursor_take_array(&cursor, UINT64_MAX / 2 + 2, 2));
}

TEST(printable_text_has_no_controls_and_no_bad_utf8)
{
    char text[] = "\xc3\xa9\033[2J\n\xc2\x9b \xed\xa0\x80 \xc0\xaf \xf0\x9f\x94\xa5";

    text_make_printable(text);
    assert_string_equal(text, "\xc3\xa9?[2J??? ??? ?? \xf0\x9f\x94\xa5");
}

TEST(the_nearest_word_needs_the_fewest_edits)
{
    static const char *const words[] = {"pid", "tid", "service", "state", "thread", "cgroup"};
    static const char *const cases[][2] = {{"servce", "service"}, {"STATE", "state"},
                                           {"threads", "thread"}, {"cgrpou", "cgroup"},
                                           {"xid", "pid"},        {"", "pid"}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct nearest nearest = {cases[i][0]};

        for (size_t j = 0; j < ARRAY_SIZE(words); j++)
            nearest_offer(&nearest, words[j]);
        assert_string_equal(nearest.best, cases[i][1]);
    }
}

RUN_TESTS(CASE(the_nearest_word_needs_the_fewest_edits),
          CASE(durations_are_read_as_users_write_them), CASE(a_bad_duration_is_refused),
          CASE(sizes_are_powers_of_1024), CASE(lists_take_ranges_and_have_a_limit),
          CASE(a_cursor_fails_for_good_at_the_end),
          CASE(printable_text_has_no_controls_and_no_bad_utf8))
