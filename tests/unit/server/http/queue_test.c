#include "daemon/server/http/queue.h"

#include <errno.h>

#include "tests/unit/support/test.h"

#define ANY_LANE (LANE_BIT(LANE_LARGE) | LANE_BIT(LANE_SMALL))

struct trial {
    struct queue queue;
    struct ticket tickets[QUEUE_LIMIT + 1];
    size_t count;
};

#define AUTO_TRIAL CLEANUP(trial_deinit)

static void trial_deinit(struct trial *trial)
{
    while (trial->queue.tickets.count > 0)
        queue_leave(&trial->queue, trial->queue.tickets.items[0]);
    queue_deinit(&trial->queue);
}

/* Returns NULL if it is refused. */
static struct ticket *join(struct trial *trial, uint64_t client, bool is_for_future)
{
    struct ticket *ticket = &trial->tickets[trial->count];

    *ticket = (struct ticket){client, is_for_future};
    if (queue_join(&trial->queue, ticket))
        return NULL;
    trial->count++;
    return ticket;
}

static struct ticket *ask(struct trial *trial, uint64_t client, unsigned lanes)
{
    struct ticket *ticket = join(trial, client, false);

    queue_wait(&trial->queue, ticket, lanes, 0);
    return ticket;
}

TEST(a_crowd_from_one_client_leaves_a_lane_for_another)
{
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    assert_int_equal(ask(&trial, 1, ANY_LANE)->lane, LANE_LARGE);
    assert_int_equal(ask(&trial, 1, ANY_LANE)->lane, LANE_SMALL);
    for (int i = 0; i < 62; i++)
        assert_int_equal(ask(&trial, 1, ANY_LANE)->lane, LANE_NONE);

    assert_int_equal(ask(&trial, 2, ANY_LANE)->lane, LANE_SMALL);
    assert_int_equal(ask(&trial, 3, ANY_LANE)->lane, LANE_NONE);
}

TEST(clients_take_turns_and_each_keeps_its_own_order)
{
    static const uint64_t clients[] = {1, 1, 1, 1, 2, 2, 3};
    static const size_t order[] = {0, 4, 6, 1, 5, 2, 3};
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
        ask(&trial, clients[i], LANE_BIT(LANE_LARGE));
    for (size_t turn = 0; turn < ARRAY_SIZE(order); turn++) {
        for (size_t i = 0; i < trial.count; i++)
            assert_int_equal(trial.tickets[i].lane, i == order[turn] ? LANE_LARGE : LANE_NONE);
        queue_release(&trial.queue, &trial.tickets[order[turn]]);
    }
}

TEST(one_that_leaves_passes_on_its_lane_or_its_place)
{
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);
    struct ticket *first = ask(&trial, 1, LANE_BIT(LANE_LARGE));
    struct ticket *second = ask(&trial, 1, LANE_BIT(LANE_LARGE));
    struct ticket *third = ask(&trial, 1, LANE_BIT(LANE_LARGE));

    queue_leave(&trial.queue, second);
    assert_false(queue_wait(&trial.queue, third, LANE_BIT(LANE_LARGE), 0));
    queue_leave(&trial.queue, first);
    assert_true(queue_wait(&trial.queue, third, LANE_BIT(LANE_LARGE), 0));
}

TEST(each_client_leaves_places_for_the_next_until_all_are_taken)
{
    static const size_t places[] = {96, 24, 6, 2, 0};
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    for (size_t client = 0; client < ARRAY_SIZE(places); client++) {
        size_t before = trial.count;

        while (join(&trial, client, false))
            continue;
        assert_int_equal(trial.count - before, places[client]);
    }
}

TEST(the_limit_on_requests_for_the_future_is_for_each_client)
{
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    for (int i = 0; i < QUEUE_WAITING_LIMIT; i++)
        assert_non_null(join(&trial, 1, true));
    assert_int_equal(queue_join(&trial.queue, &(struct ticket){1, true}), -EMFILE);
    assert_non_null(join(&trial, 1, false));
    assert_non_null(join(&trial, 2, true));
}

TEST(memory_for_waiting_is_divided_by_client_and_not_by_request)
{
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    for (int i = 0; i < 9; i++)
        join(&trial, i > 0, true);
    for (size_t i = 0; i < 9; i++)
        queue_hold(&trial.queue, &trial.tickets[i], SIZE_MAX);

    assert_int_equal(trial.tickets[0].held, 24 * MEBIBYTE);
    assert_int_equal(trial.tickets[8].held, 3 * MEBIBYTE);
}

TEST(what_small_requests_do_not_need_goes_to_a_large_one)
{
    AUTO_TRIAL struct trial trial = {0};
    queue_init(&trial.queue);

    for (int i = 0; i < 60; i++)
        assert_int_equal(queue_hold(&trial.queue, join(&trial, i % 3, true), 100000), 100000);
    assert_int_equal(queue_hold(&trial.queue, join(&trial, 0, true), 40 * MEBIBYTE), 40 * MEBIBYTE);
}

TEST(what_waiting_requests_hold_never_passes_the_budget)
{
    AUTO_TRIAL struct trial trial = {0};
    uint64_t seed = 1;
    queue_init(&trial.queue);

    for (uint32_t step = 0; step < 10 * QUEUE_LIMIT; step++) {
        size_t sum = 0;

        if (step % 10 == 0)
            assert_non_null(join(&trial, step / 10 < 100 ? step / 10 % 4 : step, true));
        queue_hold(&trial.queue, &trial.tickets[random_below(&seed, step / 10 + 1)],
                   random_below(&seed, 64 * MEBIBYTE));
        for (size_t i = 0; i < trial.count; i++)
            sum += trial.tickets[i].held;
        assert_true(sum <= BUDGET_WAITING);
    }
}

RUN_TESTS(CASE(a_crowd_from_one_client_leaves_a_lane_for_another),
          CASE(clients_take_turns_and_each_keeps_its_own_order),
          CASE(one_that_leaves_passes_on_its_lane_or_its_place),
          CASE(each_client_leaves_places_for_the_next_until_all_are_taken),
          CASE(the_limit_on_requests_for_the_future_is_for_each_client),
          CASE(memory_for_waiting_is_divided_by_client_and_not_by_request),
          CASE(what_small_requests_do_not_need_goes_to_a_large_one),
          CASE(what_waiting_requests_hold_never_passes_the_budget))
