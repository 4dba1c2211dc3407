#include "daemon/server/feed/feed.h"

#include "daemon/server/metrics/own_cost.h"
#include "lib/base/clock.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define NAME_COUNT 8192

static const struct test_tenant neighbour = {"neighbour", 1000, .depth = 30};
static const struct test_tenant hog = {"hog", 1001, .depth = 1};

static uint64_t held_mebibytes;

/* In place of the real reading. */
uint64_t own_cost_memory(const struct collector_status *collector)
{
    (void)collector;
    return held_mebibytes << 20;
}

/* The hog has functions whose names take this many bytes together. */
static struct profile *create_slice(int size)
{
    struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    test_tenant_add(profile, neighbour, 10, &seed);
    test_tenant_add(profile, hog, 1, &seed);

    struct profile_total total = profile->totals.items[profile->totals.count - 1];
    for (int i = 0; i < NAME_COUNT; i++) {
        AUTO_FREE char *name = memory_format("%0*d", size / NAME_COUNT, i);

        total.stack =
            profile_add_stack(profile, 0, profile_add_named_frame(profile, FRAME_NATIVE, name));
        profile_add_total(profile, total);
    }
    return profile_seal(profile);
}

static void add_slice(struct feed *feed, struct profile *profile)
{
    feed_add(feed, (struct capture_slice){.profile = profile,
                                          .begin = feed->received_until,
                                          .end = feed->received_until + SECOND,
                                          .counts = &(struct process_count_list){0},
                                          .interpreters = &(struct interpreter_list){0}});
}

static size_t count_bytes(const struct profile_list *slices)
{
    size_t bytes = 0;

    vector_for_each(slices, slice) {
        test_tenant_assert_untouched(*slice, neighbour, 10);
        assert_int_equal(test_tenant_remains(*slice, hog).samples, NAME_COUNT + 1);
        bytes += profile_bytes(*slice);
    }
    return bytes;
}

static void empty_feed(struct feed *feed)
{
    recent_deinit(&feed->recent);
    services_deinit(&feed->services);
    vector_deinit(&feed->subscriptions);
    vector_deinit(&feed->interpreters);
}

TEST(a_slice_with_huge_names_is_cut_before_it_is_kept)
{
    AUTO_PROFILE struct profile *slice = create_slice(20 << 20);
    AUTO_PROFILE_LIST struct profile_list kept = {0};
    CLEANUP(empty_feed) struct feed feed = {0};

    add_slice(&feed, slice);
    feed_last_minute(&feed, FOREVER, &kept);
    assert_int_equal(kept.count, 1);
    assert_true(count_bytes(&kept) <= 16 << 20);
}

TEST(budgets_shrink_while_the_daemon_holds_too_much_and_no_longer)
{
    const struct {
        uint64_t held;
        size_t room;
    } steps[] = {{767, 16 << 20}, {768, 8 << 20}, {900, 4 << 20}, {5000, 2 << 20}, {100, 16 << 20}};
    AUTO_PROFILE struct profile *slice = create_slice(12 << 20);
    CLEANUP(empty_feed) struct feed feed = {0};

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        AUTO_PROFILE_LIST struct profile_list kept = {0};

        held_mebibytes = steps[i].held;
        feed.pressure.next_reading = 0;
        add_slice(&feed, slice);
        vector_push(&kept, profile_retain(feed.recent.parts.items[i].profile));
        assert_true(count_bytes(&kept) <= steps[i].room);
        assert_int_equal(kept.items[0] == slice, steps[i].room > profile_bytes(slice));
    }
    assert_string_equal(overruns_list(&feed.overruns).items[0].tenant, "hog");
}

TEST(a_subscription_that_falls_behind_pins_little_and_loses_no_time)
{
    AUTO_PROFILE struct profile *slice = create_slice(4 << 20);
    AUTO_PROFILE_LIST struct profile_list slices = {0};
    CLEANUP(empty_feed) struct feed feed = {0};
    struct subscription subscription = {.end = FOREVER, .has_asked_for_end = true};

    vector_push(&feed.subscriptions, &subscription);
    for (int i = 0; i < 20; i++)
        add_slice(&feed, slice);
    feed_wait(&feed, &subscription, &slices);
    assert_int_equal(slices.count, 20);
    assert_true(count_bytes(&slices) <= 32 << 20);

    /* Once it has caught up, slices come whole again. */
    for (int i = 0; i < 2; i++) {
        profile_list_deinit(&slices);
        add_slice(&feed, slice);
        feed_wait(&feed, &subscription, &slices);
    }
    assert_ptr_equal(slices.items[0], slice);
    vector_deinit(&subscription.arrived);
}

TEST(what_the_view_has_shown_is_bounded_with_its_names)
{
    AUTO_PROFILE struct profile *slice = create_slice(6 << 20);
    CLEANUP(open_part_deinit) struct open_part part = {0};
    CLEANUP(shown_deinit) struct shown shown = SHOWN_INITIALIZER;

    vector_push(&part.slices, profile_retain(slice));
    for (uint64_t second = 1; second <= 10; second++)
        shown_keep(&shown, (struct time_range){0, second * SECOND}, &part);
    assert_int_equal(shown.entries.count, 2);
}

RUN_TESTS(CASE(a_slice_with_huge_names_is_cut_before_it_is_kept),
          CASE(budgets_shrink_while_the_daemon_holds_too_much_and_no_longer),
          CASE(a_subscription_that_falls_behind_pins_little_and_loses_no_time),
          CASE(what_the_view_has_shown_is_bounded_with_its_names))
