/* When tasks are read, on a simulated clock. */
#include "daemon/collector/sources/tasks/pace.h"

#include <math.h>

#include "tests/unit/support/test.h"

#define PERIOD (20 * MILLISECOND)

static double chance(uint64_t *seed)
{
    return random_below(seed, 1U << 30) / (double)(1U << 30);
}

/* It waits for the first 30% of each cycle, and is then far more expensive to read. */
static double estimate_share(uint64_t cycle)
{
    const uint64_t end = 4000 * SECOND;
    uint64_t seed = cycle;
    uint64_t waited = 0;
    struct pace pace;

    pace_init(&pace, SECOND, PERIOD);
    for (uint64_t now = SECOND; pace.covered_until < end;) {
        pace_plan(&pace, now, end, chance(&seed));
        now = pace.due;

        bool is_waiting = now % cycle < cycle * 3 / 10;
        waited += is_waiting ? pace.end - pace.covered_until : 0;
        pace_complete(&pace, is_waiting ? 2 * MILLISECOND : 0);
    }
    return (double)waited / (double)(end - SECOND);
}

TEST(neither_a_programs_period_nor_its_cost_biases_the_total)
{
    const uint64_t cycles[] = {PERIOD, 3 * PERIOD, 100 * MILLISECOND, SECOND, 10 * SECOND};

    for (size_t i = 0; i < ARRAY_SIZE(cycles); i++)
        assert_true(fabs(estimate_share(cycles[i]) - 0.3) < 0.01);
}

TEST(spans_end_at_a_boundary_and_catch_up_after_a_delay)
{
    struct pace pace;

    pace_init(&pace, SECOND, PERIOD);
    pace_plan(&pace, SECOND, SECOND + MILLISECOND, 0.5);
    assert_int_equal(pace.end, SECOND + MILLISECOND);

    pace_complete(&pace, 0);
    pace_plan(&pace, 2 * SECOND, FOREVER, 0.5);
    assert_int_equal(pace.covered_until, SECOND + MILLISECOND);
    assert_int_equal(pace.end, 2 * SECOND);
}

TEST(a_failed_reading_is_made_up_for_unless_it_is_long_past)
{
    struct pace pace;

    pace_init(&pace, SECOND, PERIOD);
    pace_plan(&pace, SECOND, FOREVER, 0.5);
    pace_postpone(&pace, pace.due, 0, 0.5);
    assert_int_equal(pace.covered_until, SECOND);
    assert_int_equal(pace.end, SECOND + 2 * PERIOD);

    pace_postpone(&pace, 60 * SECOND, 0, 0.5);
    assert_int_equal(pace.covered_until, 60 * SECOND);
}

static double share_used(struct pace *pace)
{
    pace_plan(pace, 0, FOREVER, 0);
    return (double)pace->cost / (double)(pace->end - pace->covered_until);
}

TEST(a_crowd_is_held_to_the_total_and_costs_another_tenant_nothing)
{
    AUTO_VECTOR struct pace_list list = {0};
    struct pace paces[200];
    double total = 0;

    for (size_t i = 0; i < ARRAY_SIZE(paces); i++) {
        pace_init(&paces[i], SECOND, PERIOD);
        paces[i].cost = 3 * MILLISECOND;
        paces[i].tenant = i == 77 ? 1 : 2;
        vector_push(&list, &paces[i]);
    }

    pace_share_out(&list);
    for (size_t i = 0; i < ARRAY_SIZE(paces); i++)
        total += share_used(&paces[i]);
    assert_true(fabs(total - PACE_TOTAL_SHARE) < 1e-6);
    assert_true(fabs(share_used(&paces[77]) - PACE_PROCESS_SHARE) < 1e-6);
}

RUN_TESTS(CASE(neither_a_programs_period_nor_its_cost_biases_the_total),
          CASE(spans_end_at_a_boundary_and_catch_up_after_a_delay),
          CASE(a_failed_reading_is_made_up_for_unless_it_is_long_past),
          CASE(a_crowd_is_held_to_the_total_and_costs_another_tenant_nothing))
