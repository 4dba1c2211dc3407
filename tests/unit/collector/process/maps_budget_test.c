#include "daemon/collector/process/maps_budget.h"
#include "tests/unit/support/test.h"

static size_t take_all(struct maps_budget *budget)
{
    size_t held = 0;

    while (maps_budget_take(budget, &held, 1024))
        continue;
    return held;
}

TEST(a_reading_has_its_own_part_even_when_the_pool_is_empty)
{
    struct maps_budget budget = {0};
    size_t first = take_all(&budget);

    assert_int_equal(first, MAPS_POOL_SIZE / 2);
    assert_int_equal(first + take_all(&budget) + take_all(&budget),
                     MAPS_POOL_SIZE + 3 * MAPS_OWN_SIZE);
    assert_int_equal(take_all(&budget), MAPS_OWN_SIZE);

    maps_budget_give_back(&budget, first);
    assert_int_equal(take_all(&budget), first);
}

TEST(a_tenant_that_always_wants_to_read_gets_a_fiftieth_of_the_time)
{
    struct maps_budget budget = {0};
    uint64_t spent = 0;

    for (uint64_t now = 500 * SECOND; now < 1500 * SECOND; now += 10 * MILLISECOND) {
        if (maps_budget_has_time(&budget, 1, now)) {
            maps_budget_spend(&budget, 1, 10 * MILLISECOND, now);
            spent += 10 * MILLISECOND;
        }
        assert_true(maps_budget_has_time(&budget, 2, now));
    }
    assert_in_range(spent, 21 * SECOND, 23 * SECOND);
}

RUN_TESTS(CASE(a_reading_has_its_own_part_even_when_the_pool_is_empty),
          CASE(a_tenant_that_always_wants_to_read_gets_a_fiftieth_of_the_time))
