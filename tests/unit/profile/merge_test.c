#include "lib/profile/derived/merge.h"
#include "lib/profile/summary.h"
#include "lib/profile/wire.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

static void assert_same_stacks(const struct profile *left, const struct profile *right)
{
    AUTO_FREE char *left_text = test_profile_format(left, "folded");
    AUTO_FREE char *right_text = test_profile_format(right, "folded");

    assert_string_equal(left_text, right_text);
}

TEST(merging_keeps_totals_in_either_order)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t state = seed;
        AUTO_PROFILE struct profile *first = test_profile_random(&state);
        AUTO_PROFILE struct profile *second = test_profile_random(&state);
        AUTO_PROFILE struct profile *forward = profile_create();
        AUTO_PROFILE struct profile *backward = profile_create();

        profile_merge(forward, first, NULL);
        profile_merge(forward, second, NULL);
        profile_merge(backward, second, NULL);
        profile_merge(backward, first, NULL);

        assert_int_equal(test_profile_total(forward),
                         test_profile_total(first) + test_profile_total(second));
        assert_same_stacks(forward, backward);
    }
}

TEST(filters_that_split_a_profile_add_up_to_it)
{
    struct profile_filter even = {0};
    struct profile_filter odd = {0};

    profile_filter_add(&even, "comm", "even");
    profile_filter_add(&odd, "pid", "1");
    vector_push(&odd.pids, 2);

    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t state = seed;
        AUTO_PROFILE struct profile *whole = test_profile_random(&state);
        AUTO_PROFILE struct profile *parts = profile_create();

        profile_merge(parts, whole, &even);
        profile_merge(parts, whole, &odd);
        assert_same_stacks(parts, whole);
    }
    profile_filter_deinit(&even);
    profile_filter_deinit(&odd);
}

TEST(lost_time_of_unknown_owner_survives_a_filter)
{
    AUTO_PROFILE struct profile *source = test_profile_create();
    AUTO_PROFILE struct profile *result = profile_create();
    struct profile_filter filter = {0};

    test_profile_add(source, "other", 2, "main", 5);
    profile_add_lost(source, (struct profile_total){.stream = 1, .count = 1, .value = 7},
                     LOSS_RING_FULL);
    profile_filter_add(&filter, "comm", "wanted");
    profile_merge(result, source, &filter);

    AUTO_FREE char *folded = test_profile_format(result, "folded");
    assert_string_equal(folded, "[lost: ring full] 7\n");
    profile_filter_deinit(&filter);
}

TEST(a_full_profile_keeps_the_time_and_its_owner)
{
    AUTO_PROFILE struct profile *source = test_profile_create();
    AUTO_PROFILE struct profile *small = profile_create();
    struct profile_summary summary = {0};

    for (uint32_t i = 0; i < 100; i++) {
        AUTO_FREE char *stack = memory_format("main>f%u", i);

        test_profile_add(source, "app", 1, stack, 10);
    }
    small->entry_limit = 100;
    profile_merge(small, source, NULL);
    profile_summarize(small, 1, &summary);

    AUTO_FREE char *folded = test_profile_format(small, "folded");
    assert_int_equal(summary.value, 1000);
    assert_int_equal(summary.by_reason[LOSS_PROFILE_FULL], 100);
    assert_true(profile_entries(small) <= 100);
    assert_non_null(strstr(folded, "app;[lost: profile full] "));
}

TEST(dropped_stacks_keep_their_amounts_and_owners)
{
    AUTO_PROFILE struct profile *source = test_profile_create();
    AUTO_PROFILE struct profile *result = profile_create();

    test_profile_add(source, "app", 1, "main>a", 3);
    test_profile_add(source, "app", 1, "main>b", 4);
    profile_merge_as_lost(result, source, LOSS_FRONT_END_BEHIND);

    AUTO_FREE char *folded = test_profile_format(result, "folded");
    assert_string_equal(folded, "app;[lost: front end behind] 7\n");
}

TEST(a_profile_survives_the_wire_and_damage_is_refused_or_harmless)
{
    size_t refused = 0;

    for (uint64_t seed = 0; seed < 500; seed++) {
        uint64_t state = seed;
        AUTO_PROFILE struct profile *original = test_profile_random(&state);
        AUTO_PROFILE struct profile *copy = NULL;
        AUTO_PROFILE struct profile *damaged = NULL;
        AUTO_PROFILE struct profile *merged = profile_create();
        AUTO_BUFFER struct buffer bytes = {0};

        profile_encode(original, &bytes);
        struct cursor cursor = cursor_over(bytes.items, bytes.count);
        assert_int_equal(profile_decode(&cursor, &copy), 0);
        assert_same_stacks(original, copy);

        cursor = cursor_over(bytes.items, random_below(&state, (uint32_t)bytes.count));
        assert_int_equal(profile_decode(&cursor, &damaged), -EBADMSG);

        bytes.items[random_below(&state, (uint32_t)bytes.count)] ^= 0x55;
        cursor = cursor_over(bytes.items, bytes.count);
        if (profile_decode(&cursor, &damaged))
            refused++;
        else
            profile_merge(merged, damaged, NULL);
    }
    assert_true(refused > 100);
}

TEST(a_derived_profile_keeps_each_index_of_a_stream_that_comes_twice)
{
    AUTO_PROFILE struct profile *source = profile_create();
    uint32_t first = profile_add_stream(source, "cpu", "nanoseconds", 1);
    struct profile_stream again = source->streams.items[first];

    table_append(&source->streams, &again);
    uint32_t last = profile_add_stream(source, "faults", "count", 7);

    AUTO_PROFILE struct profile *like = profile_create_like(source);
    assert_int_equal(like->streams.count, source->streams.count);
    assert_string_equal(profile_string(like, like->streams.items[last].type), "faults");
    assert_int_equal(profile_add_stream(like, "faults", "count", 0), last);
}

TEST(a_long_range_of_many_tasks_cannot_overflow_or_cut_another_type)
{
    AUTO_PROFILE struct profile *hour = profile_create();
    AUTO_PROFILE struct profile *week = profile_create();
    const uint64_t length = 3600ULL * 1000000000;
    const uint64_t hours = 168;

    profile_add_total(hour, (struct profile_total){
                                profile_add_stream(hour, PROFILE_TYPE_AWAIT, PROFILE_UNIT_TIME, 0),
                                .count = 1, .value = 100000 * length});
    profile_add_total(hour, (struct profile_total){
                                profile_add_stream(hour, PROFILE_TYPE_CPU, PROFILE_UNIT_TIME, 0),
                                .count = 1, .value = length});
    for (uint64_t i = 0; i < hours; i++)
        profile_merge(week, hour, NULL);

    assert_in_range(week->totals.items[1].value, PROFILE_AWAIT_LIMIT - hours * length,
                    PROFILE_AWAIT_LIMIT);
    assert_int_equal(week->totals.items[2].value, hours * length);
    assert_true(week->incidents[LOSS_AWAIT_OVERFLOW] > 0);
}

TEST(leaving_out_a_stream_does_not_move_a_last_heap_into_the_heap)
{
    AUTO_PROFILE struct profile *slice = test_profile_create();
    uint32_t last = profile_add_stream(slice, PROFILE_TYPE_LAST_HEAP, PROFILE_UNIT_BYTES, 0);
    uint32_t labels = profile_add_label(slice, 0, PROFILE_ENDED_KEY, "2026");

    profile_add_stream_at(slice, PROFILE_TYPE_HEAP, PROFILE_UNIT_BYTES, 0, 5);
    profile_add_total(slice, (struct profile_total){last, 0, labels, .count = 1, .value = 100});
    test_profile_add(slice, "app", 1, "main", 10);

    AUTO_PROFILE struct profile *rest = profile_without_stream(profile_seal(slice), 1);
    assert_int_equal(profile_find_stream(rest, PROFILE_TYPE_CPU), 0);
    assert_int_equal(rest->streams.items[profile_find_stream(rest, PROFILE_TYPE_HEAP)].level_time,
                     5);
    assert_int_equal(rest->totals.count, 2);
    assert_int_equal(rest->totals.items[1].stream,
                     profile_find_stream(rest, PROFILE_TYPE_LAST_HEAP));
}

RUN_TESTS(CASE(leaving_out_a_stream_does_not_move_a_last_heap_into_the_heap),
          CASE(a_long_range_of_many_tasks_cannot_overflow_or_cut_another_type),
          CASE(a_derived_profile_keeps_each_index_of_a_stream_that_comes_twice),
          CASE(merging_keeps_totals_in_either_order),
          CASE(filters_that_split_a_profile_add_up_to_it),
          CASE(lost_time_of_unknown_owner_survives_a_filter),
          CASE(a_full_profile_keeps_the_time_and_its_owner),
          CASE(dropped_stacks_keep_their_amounts_and_owners),
          CASE(a_profile_survives_the_wire_and_damage_is_refused_or_harmless))
