#include "daemon/server/feed/overload.h"

#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

#define FULL_RATE 49

struct trial {
    struct overload overload;
    uint64_t now;
};

static uint32_t rate_of(const struct trial *trial)
{
    return overload_limit(&trial->overload) ?: FULL_RATE;
}

/* Each second brings a slice of 100 samples and a check. Returns the rate afterwards. */
static uint32_t pass(struct trial *trial, size_t seconds, uint64_t lost, enum loss_reason reason)
{
    AUTO_PROFILE struct profile *slice = test_profile_create();

    profile_add_total(slice, (struct profile_total){.stream = 1, .count = 100 - lost});
    profile_add_lost(slice, (struct profile_total){.stream = 1, .count = lost}, reason);
    while (seconds-- > 0) {
        overload_add(&trial->overload, trial->now, slice);
        trial->now += SECOND;
        overload_check(&trial->overload, rate_of(trial), trial->now, trial->now);
    }
    return rate_of(trial);
}

TEST(three_seconds_of_dropping_halve_the_rate_and_two_do_not)
{
    struct trial trial = {0};

    assert_int_equal(pass(&trial, 2, 90, LOSS_RING_FULL), FULL_RATE);
    assert_int_equal(pass(&trial, 30, 5, LOSS_RING_FULL), FULL_RATE);
    assert_int_equal(pass(&trial, 3, 6, LOSS_RING_FULL), 24);
    assert_false(overload_is_at_floor(&trial.overload));
}

TEST(losses_that_a_lower_rate_would_not_spare_change_nothing)
{
    assert_int_equal(pass(&(struct trial){0}, 30, 100, LOSS_PROFILE_FULL), FULL_RATE);
    assert_int_equal(pass(&(struct trial){0}, 30, 100, LOSS_FILE_UNAVAILABLE), FULL_RATE);
}

TEST(the_rate_has_a_floor_and_comes_all_the_way_back)
{
    struct trial trial = {0};

    assert_int_equal(pass(&trial, 60, 50, LOSS_UNWINDER_BUSY), 3);
    assert_true(overload_is_at_floor(&trial.overload));
    assert_int_equal(trial.overload.reductions, 4);

    assert_int_equal(pass(&trial, 11, 0, LOSS_RING_FULL), 6);
    assert_false(overload_is_at_floor(&trial.overload));
    assert_int_equal(pass(&trial, 33, 0, LOSS_RING_FULL), FULL_RATE);
}

TEST(a_relapse_doubles_the_wait_for_the_next_rise)
{
    struct trial trial = {0};

    pass(&trial, 3, 50, LOSS_RING_FULL);
    assert_int_equal(pass(&trial, 11, 0, LOSS_RING_FULL), FULL_RATE);
    pass(&trial, 3, 50, LOSS_RING_FULL);
    assert_int_equal(pass(&trial, 20, 0, LOSS_RING_FULL), 24);
    assert_int_equal(pass(&trial, 1, 0, LOSS_RING_FULL), FULL_RATE);
}

TEST(slices_that_stop_coming_lower_the_rate)
{
    struct overload overload = {0};
    uint64_t now = SECOND;

    while (!overload_check(&overload, FULL_RATE, 0, now) && now < 60 * SECOND)
        now += SECOND;
    assert_int_equal(now, 13 * SECOND);
    assert_int_equal(overload_limit(&overload), 24);
}

RUN_TESTS(CASE(three_seconds_of_dropping_halve_the_rate_and_two_do_not),
          CASE(losses_that_a_lower_rate_would_not_spare_change_nothing),
          CASE(the_rate_has_a_floor_and_comes_all_the_way_back),
          CASE(a_relapse_doubles_the_wait_for_the_next_rise),
          CASE(slices_that_stop_coming_lower_the_rate))
