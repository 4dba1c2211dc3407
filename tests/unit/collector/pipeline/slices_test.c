#include "daemon/collector/pipeline/slices.h"
#include "lib/profile/builder.h"
#include "tests/unit/support/test.h"

#define WINDOW (10 * SECOND)
#define SAMPLE_VALUE 1000

static const struct slice_stream streams[SOURCE_LIMIT] = {
    [SOURCE_CPU] = {"cpu", "nanoseconds", .follows_rate = true},
};

/* Ahead of the clock, so that a flush cuts just after the latest sample. */
static uint64_t start(struct slices *slices, bool may_grow)
{
    uint64_t origin = clock_now() + 1000 * SECOND;

    slices_init(slices, (struct slice_settings){streams, WINDOW, may_grow}, origin);
    return origin;
}

static void add_sample(struct slices *slices, uint64_t time)
{
    struct slice *slice = slices_at(slices, time);
    uint32_t frame = profile_add_named_frame(slice->profile, FRAME_MARKER, "work");

    assert_in_range(time, slice->begin, slice->end - 1);
    profile_add_total(slice->profile,
                      (struct profile_total){.stream = slice->streams[SOURCE_CPU],
                                             .stack = profile_add_stack(slice->profile, 0, frame),
                                             .count = 1,
                                             .value = SAMPLE_VALUE});
}

static uint64_t sum_of(const struct slice *slice, enum loss_reason loss)
{
    uint64_t sum = 0;

    profile_for_each(&slice->profile->totals, total)
        sum += total->loss == loss ? total->value : 0;
    return sum;
}

static void assert_next_ends_at(struct slices *slices, uint64_t end, bool is_boundary)
{
    struct slice *slice = slices_take(slices);

    assert_non_null(slice);
    assert_int_equal(slice->end, end);
    assert_int_equal(slice->ends_at_boundary, is_boundary);
    slice_destroy(slice);
}

TEST(a_slice_is_a_second_and_a_cut_splits_it)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, false);

    slices_cut(&slices, origin + 1500 * MILLISECOND);
    add_sample(&slices, origin + 2 * SECOND);
    slices_advance(&slices, origin + 2 * SECOND);

    assert_next_ends_at(&slices, origin + SECOND, false);
    assert_next_ends_at(&slices, origin + 1500 * MILLISECOND, true);
    assert_next_ends_at(&slices, origin + 2 * SECOND, false);
    assert_null(slices_take(&slices));
}

TEST(a_quiet_slice_grows_to_its_window_and_an_urgent_one_does_not)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, true);

    add_sample(&slices, origin + WINDOW);
    slices_at(&slices, origin + WINDOW)->is_urgent = true;
    add_sample(&slices, origin + WINDOW + SECOND);
    slices_advance(&slices, origin + WINDOW + SECOND);

    assert_next_ends_at(&slices, origin + WINDOW, true);
    assert_next_ends_at(&slices, origin + WINDOW + SECOND, false);
}

TEST(a_sample_that_waits_holds_its_slice_and_the_later_ones)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, false);
    struct slice *first = slices_at(&slices, origin);

    first->pending_count++;
    add_sample(&slices, origin + 3 * SECOND);
    slices_advance(&slices, origin + 3 * SECOND);
    assert_null(slices_take(&slices));

    first->pending_count--;
    slices_advance(&slices, origin + 3 * SECOND);
    assert_int_equal(slices.sealed.count, 3);
}

TEST(a_late_sample_joins_the_oldest_open_slice)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, false);

    add_sample(&slices, origin + 2 * SECOND);
    slices_advance(&slices, origin + 2 * SECOND);
    assert_int_equal(slices_at(&slices, origin)->begin, origin + 2 * SECOND);
}

TEST(a_stop_in_the_past_keeps_what_has_been_placed)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, false);
    uint64_t latest = origin + 700 * MILLISECOND;

    add_sample(&slices, latest);
    slices_stop(&slices, origin + 100 * MILLISECOND);
    assert_null(slices_at(&slices, latest + 1));

    slices_advance(&slices, FOREVER);
    assert_int_equal(sum_of(slices.sealed.items[0], LOSS_NONE), SAMPLE_VALUE);
    assert_next_ends_at(&slices, latest + 1, true);
    assert_int_equal(slices.open.count, 0);
}

TEST(a_front_end_that_falls_behind_loses_stacks_but_no_time)
{
    CLEANUP(slices_deinit) struct slices slices;
    uint64_t origin = start(&slices, false);
    uint64_t kept = 0;
    uint64_t lost = 0;

    for (uint64_t second = 0; second < 500; second++) {
        add_sample(&slices, origin + second * SECOND);
        slices_advance(&slices, origin + second * SECOND);
    }
    slices_advance(&slices, FOREVER);

    vector_for_each(&slices.sealed, slice) {
        kept += sum_of(*slice, LOSS_NONE);
        lost += sum_of(*slice, LOSS_FRONT_END_BEHIND);
    }
    assert_true(slices.sealed.count < 200 && kept > 0 && lost > 0);
    assert_int_equal(kept + lost, 500 * SAMPLE_VALUE);
    assert_int_equal(slices.sealed.items[slices.sealed.count - 1]->end, origin + 500 * SECOND);
}

static void take_adjoining(struct slices *slices, uint64_t *end, uint64_t *sum)
{
    for (struct slice *slice; (slice = slices_take(slices)); slice_destroy(slice)) {
        uint64_t window = (slice->begin - slices->origin) / WINDOW;

        assert_int_equal(slice->begin, *end);
        assert_true(slice->end > slice->begin);
        assert_int_equal((slice->end - 1 - slices->origin) / WINDOW, window);
        *end = slice->end;
        *sum += sum_of(slice, LOSS_NONE);
    }
}

TEST(any_cuts_and_flushes_leave_slices_that_adjoin_within_their_windows)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        CLEANUP(slices_deinit) struct slices slices;
        uint64_t state = seed;
        uint64_t now = start(&slices, seed % 2);
        uint64_t end = now;
        uint64_t sum = 0;

        for (int i = 0; i < 300; i++) {
            now += 1 + random_below(&state, 900) * MILLISECOND;
            add_sample(&slices, now);
            if (random_below(&state, 5) == 0)
                slices_cut(&slices, now - SECOND + random_below(&state, 5000) * MILLISECOND);
            if (random_below(&state, 20) == 0)
                slices_flush(&slices);
            slices_advance(&slices, now);
            take_adjoining(&slices, &end, &sum);
        }
        slices_advance(&slices, FOREVER);
        take_adjoining(&slices, &end, &sum);
        assert_int_equal(sum, 300 * SAMPLE_VALUE);
    }
}

RUN_TESTS(CASE(a_slice_is_a_second_and_a_cut_splits_it),
          CASE(a_quiet_slice_grows_to_its_window_and_an_urgent_one_does_not),
          CASE(a_sample_that_waits_holds_its_slice_and_the_later_ones),
          CASE(a_late_sample_joins_the_oldest_open_slice),
          CASE(a_stop_in_the_past_keeps_what_has_been_placed),
          CASE(a_front_end_that_falls_behind_loses_stacks_but_no_time),
          CASE(any_cuts_and_flushes_leave_slices_that_adjoin_within_their_windows))
