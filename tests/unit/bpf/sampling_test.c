/* The parts of the BPF programs that no test machine can drive: they need a PMU, or a certain
 * timer. */
#include <errno.h>
#include <linux/bpf.h>

#include "bpf/brief_turns.h"
#include "bpf/sampling/multiplexing.h"
#include "lib/base/clock.h"
#include "tests/unit/support/test.h"

#define RING_SIZE 4096

/* Reserves as the kernel's ring does, which always keeps a byte free. */
struct fake_ring {
    uint64_t used;
    /* This many tries find its lock taken. */
    int locked_tries;
    bool is_drained_meanwhile;
    /* Even a reservation that fails has to be given back. */
    int held;
};

static long fake_reserve(struct fake_ring *ring, uint32_t size)
{
    uint64_t taken = (size + BPF_RINGBUF_HDR_SZ + 7) / 8 * 8;

    ring->held++;
    return ring->locked_tries-- > 0 || ring->used + taken >= RING_SIZE ? -EINVAL : 0;
}

static void fake_discard(struct fake_ring *ring)
{
    ring->held--;
    if (ring->is_drained_meanwhile)
        ring->used = 0;
}

/* Here the reservation points to its ring. */
#define bpf_ringbuf_reserve_dynptr(map, size, flags, output) fake_reserve(map, size)
#define bpf_ringbuf_discard_dynptr(output, flags) fake_discard((void *)(output))
#define bpf_ringbuf_query(map, what) ((struct fake_ring *)(map))->used
#include "bpf/capture/ring_reserve.h"

#define RESERVED RING_REFUSAL_COUNT

static enum ring_refusal reserve(struct fake_ring ring, uint32_t size)
{
    enum ring_refusal refusal = RESERVED;
    bool is_reserved = ring_reserve(&ring, RING_SIZE, size, (void *)&ring, &refusal);

    assert_int_equal(ring.held, is_reserved);
    assert_int_equal(refusal == RESERVED, is_reserved);
    return refusal;
}

TEST(a_locked_ring_is_tried_again_and_then_called_busy)
{
    assert_int_equal(reserve((struct fake_ring){.locked_tries = 2}, 400), RESERVED);
    assert_int_equal(reserve((struct fake_ring){.locked_tries = 1000}, 400), RING_BUSY);
}

TEST(a_full_ring_is_never_called_busy)
{
    for (uint32_t size = 1; size < 2 * RING_SIZE; size++)
        assert_int_not_equal(reserve((struct fake_ring){.used = 3000}, size), RING_BUSY);

    assert_int_equal(reserve((struct fake_ring){.used = 4000}, 400), RING_FULL);
    assert_int_equal(reserve((struct fake_ring){4000, .is_drained_meanwhile = true}, 400),
                     RESERVED);
}

/* An event that occurs every nanosecond, on a counter that it has for one millisecond in `turns`.
 */
static uint64_t sample_for_a_second(struct counter_times *last, struct counter_times *now,
                                    int turns)
{
    const uint64_t period = MILLISECOND / 4;
    uint64_t total = 0;

    for (int step = 0; step < 4000; step++) {
        now->enabled += period;
        if (step / 4 % turns == turns - 1) {
            now->running += period;
            total += scale_period(last, *now, period);
        }
    }
    return total;
}

TEST(a_multiplexed_sample_is_scaled_by_the_share_since_the_last)
{
    struct counter_times last = {0};
    struct counter_times now = {0};

    for (int second = 0; second < 100; second++)
        assert_int_equal(sample_for_a_second(&last, &now, 1), SECOND);
    assert_int_equal(sample_for_a_second(&last, &now, 4), SECOND);
    assert_int_equal(sample_for_a_second(&last, &now, 1), SECOND);

    /* Its CPU has been offline. */
    now = (struct counter_times){0};
    assert_int_equal(sample_for_a_second(&last, &now, 2), SECOND);
}

TEST(scaling_holds_for_extreme_periods_and_times)
{
    const uint64_t month = SECOND * 86400 * 30;
    struct counter_times last = {0};

    assert_int_equal(scale_period(&last, (struct counter_times){100, 0}, 7), 7);
    assert_int_equal(scale_period(&last, (struct counter_times){300, 200}, 1000), 1500);

    last = (struct counter_times){0};
    assert_int_equal(scale_period(&last, (struct counter_times){3 * month, 2 * month}, 1ULL << 40),
                     3ULL << 39);
}

#define PERIOD (10 * MILLISECOND)

struct account {
    uint64_t timed;
    uint64_t made_up;
};

/* The timer falls at random, but sees nothing of each turn's first `blind` nanoseconds. */
static struct account take_turns(uint64_t *seed, int count, uint32_t length, uint32_t blind)
{
    struct turn_starts starts = {0};
    struct account account = {0};

    for (uint64_t now = SECOND; count-- > 0; now += 2 * PERIOD) {
        uint32_t due = random_below(seed, PERIOD);

        account.made_up += turn_starts_resume(&starts, now, PERIOD);
        if (due >= blind && due < length) {
            turn_starts_count_sample(&starts, now + due, PERIOD);
            account.timed += PERIOD;
        }
        turn_starts_measure(&starts, now + length);
    }
    return account;
}

TEST(what_the_timer_misses_of_brief_turns_is_made_up)
{
    uint64_t seed = 1;
    struct account account = take_turns(&seed, 1000000, 10000, 7000);

    assert_in_range(account.timed, 2.7 * SECOND, 3.3 * SECOND);
    assert_in_range(account.timed + account.made_up, 10 * SECOND - 2 * PERIOD,
                    10 * SECOND + 2 * PERIOD);
}

static void assert_little_is_added(struct account (*take)(uint64_t *, int, uint32_t, uint32_t))
{
    uint64_t seed = 1;

    /* From many short lives to one long one, with 50 seconds on a CPU in all. */
    for (int turns = 200; turns <= 2000000; turns *= 10) {
        struct account sum = {0};

        for (int thread = 0; thread < 2000000 / turns; thread++) {
            struct account account = take(&seed, turns, 25000, 0);

            sum.timed += account.timed;
            sum.made_up += account.made_up;
        }
        assert_in_range(sum.made_up, 0, sum.timed / 40);
    }
}

TEST(little_is_added_to_a_timer_that_misses_nothing)
{
    assert_little_is_added(take_turns);
}

TEST(the_rest_of_a_long_turn_is_left_to_the_timer)
{
    struct turn_starts starts = {0};

    assert_int_equal(turn_starts_resume(&starts, SECOND, PERIOD), 0);
    turn_starts_count_sample(&starts, SECOND + TURN_START_LENGTH, PERIOD);
    turn_starts_measure(&starts, 2 * SECOND);
    assert_int_equal(starts.measured, TURN_START_LENGTH);
    assert_int_equal(starts.sampled, 0);
}

/* The same with no switch hook. */
static struct account take_timed_turns(uint64_t *seed, int count, uint32_t length, uint32_t blind)
{
    struct timed_turns turns = {0};
    struct account account = {0};

    for (uint64_t sleeps = 0; sleeps < (uint64_t)count; sleeps++) {
        uint32_t due = random_below(seed, PERIOD);

        if (due >= blind && due < length) {
            account.made_up += timed_turns_count_sample(&turns, sleeps * length, sleeps, PERIOD);
            account.timed += PERIOD;
        }
    }
    return account;
}

TEST(the_timer_alone_makes_up_what_it_misses)
{
    uint64_t seed = 1;
    struct account account = take_timed_turns(&seed, 1000000, 10000, 7000);

    assert_in_range(account.timed, 2.7 * SECOND, 3.3 * SECOND);
    assert_in_range(account.timed + account.made_up, 9.8 * SECOND, 10 * SECOND + 2 * PERIOD);
}

TEST(the_timer_alone_adds_little_if_it_misses_nothing)
{
    uint64_t seed = 1;

    assert_little_is_added(take_timed_turns);
    assert_int_equal(take_timed_turns(&seed, 10000, 2 * TURN_START_LENGTH, 300000).made_up, 0);
}

TEST(time_that_the_kernel_adds_late_is_not_made_up)
{
    struct timed_turns turns = {0};

    /* A turn of three periods, whose time shows only after the sleeps that follow it. */
    for (uint64_t sample = 0; sample < 3000; sample++)
        assert_int_equal(
            timed_turns_count_sample(&turns, sample / 3 * 3 * PERIOD, sample / 3 * 1000, PERIOD),
            0);
}

TEST(a_higher_rate_does_not_make_up_the_noise_of_a_lower)
{
    struct timed_turns turns = {0};
    uint64_t run_time = 0;

    for (uint64_t sample = 1; sample <= 200; sample++) {
        uint64_t period = sample <= 100 ? PERIOD : PERIOD / 20;

        run_time += sample == 100 ? 10 * period : period;
        assert_int_equal(timed_turns_count_sample(&turns, run_time, sample * 1000, period), 0);
    }
}

RUN_TESTS(CASE(a_locked_ring_is_tried_again_and_then_called_busy),
          CASE(a_full_ring_is_never_called_busy),
          CASE(a_multiplexed_sample_is_scaled_by_the_share_since_the_last),
          CASE(scaling_holds_for_extreme_periods_and_times),
          CASE(what_the_timer_misses_of_brief_turns_is_made_up),
          CASE(little_is_added_to_a_timer_that_misses_nothing),
          CASE(the_rest_of_a_long_turn_is_left_to_the_timer),
          CASE(the_timer_alone_makes_up_what_it_misses),
          CASE(the_timer_alone_adds_little_if_it_misses_nothing),
          CASE(time_that_the_kernel_adds_late_is_not_made_up),
          CASE(a_higher_rate_does_not_make_up_the_noise_of_a_lower))
