#include "lib/history/encoding.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/types.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

/* One sample of CPU time, and a heap that holds `bytes` at `time`, all in one function. */
static struct profile *create_slice(uint64_t time, const char *function, uint64_t bytes)
{
    struct profile *slice = test_profile_create();
    uint32_t heap = profile_add_stream_at(slice, "heap", PROFILE_UNIT_BYTES, 0, time);
    uint32_t frame = profile_add_named_frame(slice, FRAME_NATIVE, function);

    test_profile_add(slice, "app", 1, "main", 10);
    if (bytes > 0)
        profile_add_total(slice, (struct profile_total){heap, profile_add_stack(slice, 0, frame),
                                                        .count = 1, .value = bytes});
    return profile_seal(slice);
}

static uint64_t sum_of(const struct profile *profile, const char *type)
{
    uint64_t sum = 0;

    profile_for_each(&profile->totals, total)
        sum += total->stream == profile_find_stream(profile, type) ? total->value : 0;
    return sum;
}

static void merge_in_memory(struct profile *target, const struct profile *slice)
{
    profile_merge(target, slice, NULL);
}

static void merge_through_history(struct profile *target, const struct profile *slice)
{
    AUTO_BUFFER struct buffer bytes = {0};

    encoding_write(slice, &bytes);
    assert_null(encoding_read(cursor_over(bytes.items, bytes.count), SECTION_PROFILE,
                              &(struct pprof_wanted){0}, target));
}

static void check_merging(void (*merge)(struct profile *, const struct profile *))
{
    const struct {
        uint64_t time;
        const char *function;
        uint64_t bytes;
        uint64_t expected;
    } steps[] = {
        {10, "first", 100, 100}, {30, "second", 70, 70}, {20, "late", 500, 70},
        {30, "beside", 5, 75},   {40, "freed", 0, 0},
    };
    AUTO_PROFILE struct profile *merged = profile_create();

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        AUTO_PROFILE struct profile *slice =
            create_slice(steps[i].time, steps[i].function, steps[i].bytes);

        merge(merged, slice);
        assert_int_equal(sum_of(merged, "heap"), steps[i].expected);
        assert_int_equal(sum_of(merged, PROFILE_TYPE_CPU), 10 * (i + 1));
    }
}

TEST(a_sum_adds_up_and_a_level_keeps_its_latest_reading)
{
    check_merging(merge_in_memory);
}

TEST(history_keeps_a_level_a_level)
{
    check_merging(merge_through_history);
}

TEST(selecting_a_level_keeps_its_unit_and_time)
{
    AUTO_PROFILE struct profile *slice = create_slice(10, "first", 100);
    AUTO_PROFILE struct profile *selected =
        profile_select(slice, &(struct profile_types){1, {"heap"}});

    assert_string_equal(profile_string(selected, selected->streams.items[1].unit), "bytes");
    assert_int_equal(selected->streams.items[1].level_time, 10);
}

RUN_TESTS(CASE(a_sum_adds_up_and_a_level_keeps_its_latest_reading),
          CASE(history_keeps_a_level_a_level), CASE(selecting_a_level_keeps_its_unit_and_time))
