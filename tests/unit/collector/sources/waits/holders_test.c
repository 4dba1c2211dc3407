#include "daemon/collector/sources/waits/holders.h"

#include "tests/unit/support/test.h"

#define PID 7
#define WAITER 8
#define START (100 * SECOND)

/* With a length, it is the sample of a wait of the holder's own. Times are in milliseconds. */
static void keep(struct holders *holders, uint32_t tid, uint64_t end, uint64_t value,
                 uint64_t length)
{
    struct sample_record record = {
        .time = START + end * MILLISECOND,
        .wait = {.id = length ? START + (end - length) * MILLISECOND : 0,
                 .held_time = value * MILLISECOND},
        .task = {.pid = PID, .tid = tid},
    };

    holders_keep(holders,
                 stacks_create(cursor_over(&record, sizeof(record)), false, &(struct cursor){0}));
}

static struct sample_record wait_of(uint64_t wanted, uint64_t begin, uint64_t end, uint64_t value)
{
    return (struct sample_record){
        .time = START + end * MILLISECOND,
        .wait = {.id = START + begin * MILLISECOND,
                 .wakeup_value = value * MILLISECOND,
                 .wanted_since = START + wanted * MILLISECOND},
        .task = {.pid = PID, .tid = WAITER},
    };
}

/* The tid of the holder, or 0. */
static uint32_t choose(struct holders *holders, struct sample_record *wait)
{
    struct stacks *chosen = holders_choose(holders, wait);
    uint32_t tid = chosen ? chosen->record.task.tid : 0;

    stacks_destroy(chosen);
    return tid;
}

static void empty(struct holders *holders)
{
    holders_sweep(holders, FOREVER);
    assert_int_equal(holders->by_process.count + holders->sizes.total, 0);
    map_deinit(&holders->by_process);
    holdings_deinit(&holders->sizes);
}

TEST(only_another_threads_sample_from_during_the_wait_is_chosen)
{
    struct holders holders = {0};
    struct sample_record wait = wait_of(20, 20, 25, 10);

    keep(&holders, 1, 15, 10, 0);
    keep(&holders, WAITER, 22, 10, 0);
    keep(&holders, 2, 26, 10, 0);
    assert_int_equal(choose(&holders, &wait), 0);

    keep(&holders, 3, 23, 10, 0);
    assert_int_equal(choose(&holders, &wait), 3);
    empty(&holders);
}

TEST(the_holder_of_another_lock_is_not_chosen)
{
    struct holders holders = {0};
    struct sample_record wait = wait_of(20, 20, 25, 10);

    keep(&holders, 1, 23, 10, 0);
    wait.wait.lock = 1;
    assert_int_equal(choose(&holders, &wait), 0);
    empty(&holders);
}

TEST(each_holder_is_chosen_in_proportion_to_its_time)
{
    struct holders holders = {0};
    unsigned counts[3] = {0};

    keep(&holders, 1, 10, 10, 0);
    keep(&holders, 2, 40, 30, 30);
    for (int i = 0; i < 4000; i++) {
        struct sample_record wait = wait_of(0, 0, 50, 40);

        counts[choose(&holders, &wait)]++;
    }
    assert_int_equal(counts[0], 0);
    assert_in_range(counts[1], 880, 1120);
    empty(&holders);
}

TEST(a_holders_long_wait_counts_only_from_when_the_lock_was_wanted)
{
    struct holders holders = {0};
    struct sample_record wait = wait_of(700, 998, 1003, 1000);

    keep(&holders, 1, 1000, 1000, 1000);
    assert_int_equal(choose(&holders, &wait), 1);
    assert_int_equal(wait.wait.wakeup_value, 300 * MILLISECOND);
    empty(&holders);
}

TEST(a_process_keeps_a_bounded_number_of_its_latest_samples)
{
    struct holders holders = {0};
    struct sample_record wait = wait_of(9999, 9999, 10000, 1);

    for (uint64_t i = 0; i < 10000; i++)
        keep(&holders, 1, i, 1, 0);
    assert_in_range(holders.sizes.total, 1, 1 << 20);
    assert_int_equal(choose(&holders, &wait), 1);
    empty(&holders);
}

RUN_TESTS(CASE(only_another_threads_sample_from_during_the_wait_is_chosen),
          CASE(the_holder_of_another_lock_is_not_chosen),
          CASE(each_holder_is_chosen_in_proportion_to_its_time),
          CASE(a_holders_long_wait_counts_only_from_when_the_lock_was_wanted),
          CASE(a_process_keeps_a_bounded_number_of_its_latest_samples))
