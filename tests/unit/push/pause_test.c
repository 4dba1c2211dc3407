#include "lib/push/pause.h"
#include "tests/unit/support/test.h"

#define TRIES 200

TEST(the_pause_doubles_from_half_a_second_to_a_minute)
{
    static const struct {
        unsigned failures;
        uint64_t longest_milliseconds;
    } cases[] = {{1, 500}, {2, 1000}, {3, 2000}, {7, 32000}, {8, 60000}, {65, 60000}, {~0U, 60000}};

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        uint64_t longest = cases[i].longest_milliseconds * MILLISECOND;
        unsigned early = 0;

        for (int j = 0; j < TRIES; j++) {
            uint64_t pause = pause_after_failures(cases[i].failures, 0);

            assert_in_range(pause, longest / 2, longest);
            early += pause < longest * 3 / 4;
        }
        assert_in_range(early, 1, TRIES - 1);
    }
}

TEST(a_server_can_lengthen_the_pause_to_five_minutes_but_not_shorten_it)
{
    assert_int_equal(pause_after_failures(1, 7 * SECOND), 7 * SECOND);
    assert_int_equal(pause_after_failures(1, 3600 * SECOND), 300 * SECOND);
    assert_in_range(pause_after_failures(10, SECOND), 30 * SECOND, 60 * SECOND);
}

RUN_TESTS(CASE(the_pause_doubles_from_half_a_second_to_a_minute),
          CASE(a_server_can_lengthen_the_pause_to_five_minutes_but_not_shorten_it))
