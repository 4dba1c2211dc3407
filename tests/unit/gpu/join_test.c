#include "lib/gpu/join.h"

#include "tests/unit/support/test.h"

#define START (1000 * SECOND)

static void launch(struct gpu_join *join, uint32_t id, uint64_t path, uint32_t flags)
{
    gpu_join_add(join, &(struct gpu_launch){START, path, .correlation = id, .flags = flags});
}

/* The path of the launch that is found, or 0. */
static uint64_t find(struct gpu_join *join, uint32_t id, uint64_t begin)
{
    const struct gpu_launch *found =
        gpu_join_find(join, &(struct gpu_work){begin, begin + 1, 0, id, id});

    return found ? found->path : 0;
}

/* Pushes every earlier launch out of the array. Returns the next id. */
static uint32_t crowd_out(struct gpu_join *join, uint32_t id)
{
    for (int i = 0; i < GPU_JOIN_RECENT_LIMIT; i++, id++) {
        launch(join, id, 99, 0);
        assert_int_equal(find(join, id, START), 99);
    }
    return id;
}

TEST(work_in_any_order_finds_its_own_launch_across_wraps)
{
    struct gpu_join join = {0};
    uint64_t seed = 1;
    uint64_t ids[64];
    uint64_t next = 1;

    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < 64; i++) {
            ids[i] = next += 1 + random_below(&seed, round % 2 ? 3 : 1U << 20);
            launch(&join, (uint32_t)next, next, 0);
        }
        for (size_t i = 0, offset = random_below(&seed, 64); i < 64; i++) {
            uint64_t id = ids[(i * 27 + offset) % 64];

            assert_int_equal(find(&join, (uint32_t)id, START), id);
        }
    }
    assert_true(next >> 32 > 3);
    gpu_join_deinit(&join);
}

TEST(a_launch_from_before_a_wrap_is_not_taken_for_one_after_it)
{
    struct gpu_join join = {0};

    launch(&join, 5, 1, 0);
    launch(&join, UINT32_MAX - 1, 2, 0);
    launch(&join, 4, 3, 0);
    assert_int_equal(find(&join, 5, START), 0);
    assert_int_equal(find(&join, UINT32_MAX - 1, START), 2);
    gpu_join_deinit(&join);
}

TEST(work_a_minute_late_is_joined_and_an_hour_late_is_not)
{
    struct gpu_join join = {0};

    launch(&join, 1, 1, 0);
    launch(&join, 2, 2, 0);
    crowd_out(&join, 3);
    gpu_join_sweep(&join, START + 60 * SECOND);
    assert_int_equal(find(&join, 1, START + 60 * SECOND), 1);

    gpu_join_sweep(&join, START + 3600 * SECOND);
    assert_int_equal(join.displaced.count, 0);
    assert_int_equal(find(&join, 2, START), 0);
    gpu_join_deinit(&join);
}

TEST(a_graph_is_kept_after_its_first_work_and_a_captured_launch_is_not_kept)
{
    struct gpu_join join = {0};

    launch(&join, 1, 1, GPU_LAUNCH_MAYBE_NONE);
    launch(&join, 2, 2, GPU_LAUNCH_MANY);
    assert_int_equal(gpu_join_oldest_awaited(&join, 0), START);
    assert_int_equal(find(&join, 2, START), 2);
    assert_true(gpu_join_oldest_awaited(&join, 0) == FOREVER);

    crowd_out(&join, 3);
    gpu_join_sweep(&join, START + SECOND);
    assert_int_equal(join.displaced.count, 1);
    assert_int_equal(find(&join, 2, START), 2);
    gpu_join_deinit(&join);
}

TEST(doubt_leaves_work_unmatched)
{
    struct gpu_join join = {0};

    launch(&join, 1, 1, 0);
    launch(&join, 1, 2, 0);
    assert_int_equal(find(&join, 1, START), 0);

    launch(&join, 2, 3, 0);
    assert_int_equal(find(&join, 2, START - 10 * SECOND), 0);
    assert_int_equal(find(&join, 2, START - MILLISECOND), 3);
    gpu_join_deinit(&join);
}

TEST(launches_that_never_get_work_are_bounded)
{
    struct gpu_join join = {0};

    for (uint32_t id = 1; id < 2 * GPU_JOIN_DISPLACED_LIMIT; id++)
        launch(&join, id, 1, 0);
    assert_int_equal(join.displaced.count, GPU_JOIN_DISPLACED_LIMIT);
    gpu_join_deinit(&join);
}

TEST(memory_follows_the_launch_rate)
{
    struct gpu_join join = {0};

    for (uint32_t id = 1; id < 200000; id++) {
        uint64_t time = START + id * MILLISECOND;

        gpu_join_add(&join, &(struct gpu_launch){time, id, .correlation = id});
        if (id > 100)
            assert_int_equal(find(&join, id - 100, time), id - 100);
    }
    assert_in_range(gpu_join_bytes(&join), 1, 64U << 10);
    gpu_join_deinit(&join);
}

TEST(a_join_that_is_shrunk_keeps_its_newest_launches_and_does_not_grow_while_cramped)
{
    struct gpu_join join = {0};
    uint32_t id = 1;

    for (; id < 100000; id++)
        launch(&join, id, id, 0);
    while (gpu_join_bytes(&join) > 100000)
        gpu_join_shrink(&join);
    assert_int_equal(find(&join, id - 1000, START), id - 1000);
    assert_int_equal(find(&join, id - 2000, START), 0);

    join.is_cramped = true;
    for (; id < 200000; id++)
        launch(&join, id, id, 0);
    assert_in_range(gpu_join_bytes(&join), 1, 100000);
    gpu_join_deinit(&join);
}

TEST(the_oldest_awaited_launch_is_found_among_ids_that_are_far_apart)
{
    struct gpu_join join = {0};

    for (uint32_t i = 1; i <= 3; i++)
        gpu_join_add(&join, &(struct gpu_launch){START + i, i, .correlation = i * 100000001});
    for (uint32_t i = 1; i <= 3; i++) {
        assert_int_equal(gpu_join_oldest_awaited(&join, 0), START + i);
        assert_int_equal(find(&join, i * 100000001, START), i);
    }
    assert_true(gpu_join_oldest_awaited(&join, 0) == FOREVER);
    gpu_join_deinit(&join);
}

RUN_TESTS(CASE(memory_follows_the_launch_rate),
          CASE(a_join_that_is_shrunk_keeps_its_newest_launches_and_does_not_grow_while_cramped),
          CASE(the_oldest_awaited_launch_is_found_among_ids_that_are_far_apart),
          CASE(work_in_any_order_finds_its_own_launch_across_wraps),
          CASE(a_launch_from_before_a_wrap_is_not_taken_for_one_after_it),
          CASE(work_a_minute_late_is_joined_and_an_hour_late_is_not),
          CASE(a_graph_is_kept_after_its_first_work_and_a_captured_launch_is_not_kept),
          CASE(doubt_leaves_work_unmatched), CASE(launches_that_never_get_work_are_bounded))
