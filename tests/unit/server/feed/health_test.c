#include "daemon/server/feed/health.h"

#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

static const struct health_signs calm = {.sampled_cpus = 2};

static void add_slices(struct health *health, size_t count, uint64_t length, uint64_t whole,
                       uint64_t bad, enum loss_reason reason)
{
    AUTO_PROFILE struct profile *slice = test_profile_create();

    profile_add_total(slice, (struct profile_total){.stream = 1, .count = whole});
    profile_add_lost(slice, (struct profile_total){.stream = 1, .count = bad}, reason);
    while (count-- > 0)
        health_add(health, slice, length);
}

static bool says(const struct health *health, struct health_signs signs, const char *words)
{
    struct health_verdict verdict = health_judge(health, signs);

    return *words ? strstr(verdict.problem, words) != NULL : !*verdict.problem;
}

TEST(losing_most_stacks_for_most_of_ten_seconds_fails_until_that_passes)
{
    struct health health = {0};

    add_slices(&health, 5, SECOND, 40, 60, LOSS_RING_FULL);
    assert_true(says(&health, calm, ""));
    add_slices(&health, 1, SECOND, 40, 60, LOSS_UNWINDER_BUSY);
    assert_true(says(&health, calm, "6 of the last 10 seconds (unwinder busy)"));

    add_slices(&health, 4, SECOND, 100, 0, LOSS_RING_FULL);
    assert_true(says(&health, calm, "6 of the last 10"));
    add_slices(&health, 1, SECOND, 100, 0, LOSS_RING_FULL);
    assert_true(says(&health, calm, ""));
}

TEST(short_slices_are_judged_by_the_second)
{
    struct health health = {0};

    add_slices(&health, 100, 50 * MILLISECOND, 0, 1, LOSS_RING_FULL);
    assert_true(says(&health, calm, ""));
    add_slices(&health, 20, 50 * MILLISECOND, 0, 1, LOSS_RING_FULL);
    assert_true(says(&health, calm, "ring full"));
}

TEST(a_tenants_own_bad_stacks_do_not_count)
{
    static const enum loss_reason reasons[] = {LOSS_NO_UNWIND_INFO, LOSS_TOO_DEEP,
                                               LOSS_FILE_UNAVAILABLE, LOSS_PROFILE_FULL};

    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        struct health health = {0};

        add_slices(&health, 20, SECOND, 1, 1000, reasons[i]);
        assert_true(says(&health, calm, ""));
    }
}

TEST(an_idle_host_is_healthy_and_clears_the_past)
{
    struct health health = {0};

    add_slices(&health, 20, SECOND, 0, 2, LOSS_UNWINDER_BUSY);
    assert_true(says(&health, calm, ""));

    add_slices(&health, 10, SECOND, 0, 100, LOSS_RING_FULL);
    add_slices(&health, 1, 10 * SECOND, 0, 0, LOSS_RING_FULL);
    assert_true(says(&health, calm, ""));
}

TEST(lateness_the_lowest_rate_and_an_end_each_fail)
{
    struct health health = {0};

    assert_true(says(&health, (struct health_signs){false, 2, 10 * SECOND}, ""));
    assert_true(says(&health, (struct health_signs){false, 2, 12 * SECOND}, "due 12 seconds ago"));
    assert_true(says(&health, (struct health_signs){false, 2, .floor_rate = 3}, "down to 3 Hz"));
    assert_true(says(&health, (struct health_signs){true, 2}, "has stopped"));
    assert_true(says(&health, (struct health_signs){false, 0}, "has stopped"));
}

RUN_TESTS(CASE(losing_most_stacks_for_most_of_ten_seconds_fails_until_that_passes),
          CASE(short_slices_are_judged_by_the_second), CASE(a_tenants_own_bad_stacks_do_not_count),
          CASE(an_idle_host_is_healthy_and_clears_the_past),
          CASE(lateness_the_lowest_rate_and_an_end_each_fail))
