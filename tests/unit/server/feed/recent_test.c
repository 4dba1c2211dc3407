#include "daemon/server/feed/overruns.h"
#include "daemon/server/feed/recent.h"
#include "lib/base/clock.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/costs.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

static const struct test_tenant neighbour = {"neighbour", 1000, .depth = 30, .threads = 4};
static const struct test_tenant hog = {"hog", 1000, .depth = 1000};

static void add_slice(struct recent *recent, struct profile *profile, uint64_t second)
{
    recent_add(recent, &(struct capture_slice){.profile = profile,
                                               .begin = second * SECOND,
                                               .end = (second + 1) * SECOND});
}

static struct profile *create_slice(uint32_t hog_samples, uint64_t seed)
{
    struct profile *profile = test_profile_create();

    test_tenant_add(profile, hog, hog_samples, &seed);
    test_tenant_add(profile, neighbour, 10, &seed);
    return profile_seal(profile);
}

static size_t count_bytes(const struct recent *recent)
{
    size_t bytes = 0;

    vector_for_each(&recent->parts, part)
        bytes += profile_bytes(part->profile);
    return bytes;
}

TEST(a_crowded_open_window_is_joined_within_its_budget)
{
    struct recent recent = {0};
    uint64_t count = 0;

    for (; !recent_is_crowded(&recent); count++) {
        AUTO_PROFILE struct profile *slice = create_slice(700, count);

        add_slice(&recent, slice, count);
    }
    recent_join_slices(&recent, recent_merge_window(&recent));

    const struct profile *joined = recent.parts.items[0].profile;
    assert_false(recent_is_crowded(&recent));
    assert_int_equal(recent.parts.items[0].end, count * SECOND);
    assert_true(profile_weight(joined) <= RECENT_WINDOW_WEIGHT);
    assert_int_equal(test_tenant_remains(joined, hog).samples, count * 700);
    assert_int_equal(test_tenant_cut(joined, "hog"), CUT_OUTER_FRAMES);
    test_tenant_assert_untouched(joined, neighbour, count * 10);
    recent_deinit(&recent);
}

TEST(the_last_minute_is_bounded_however_short_the_windows)
{
    AUTO_PROFILE struct profile *slice = create_slice(700, 1);
    struct recent recent = {0};

    for (uint64_t second = 0; second < 15; second++) {
        add_slice(&recent, slice, second);

        AUTO_PROFILE struct profile *window = recent_merge_window(&recent);
        recent_close_window(&recent, recent_fit_window(&recent, window));
    }

    assert_true(15 * profile_bytes(slice) > 64 << 20);
    assert_true(count_bytes(&recent) < 40 << 20);
    assert_int_equal(test_tenant_remains(recent.parts.items[0].profile, hog).whole, 700);
    vector_for_each(&recent.parts, part) {
        assert_int_equal(test_tenant_remains(part->profile, hog).samples, 700);
        test_tenant_assert_untouched(part->profile, neighbour, 10);
    }
    recent_deinit(&recent);
}

TEST(a_large_ordinary_host_loses_nothing_in_a_minute)
{
    AUTO_PROFILE struct profile *slice = test_profile_create();
    struct recent recent = {0};
    uint64_t seed = 1;

    test_tenant_add(slice, (struct test_tenant){"large", 0, .depth = 18}, 75000, &seed);
    assert_true(slice->totals.count > 65000);
    for (uint32_t user = 1; user <= 200; user++)
        test_tenant_add(slice, (struct test_tenant){"small", user, .depth = 30}, 20, &seed);
    profile_seal(slice);

    for (uint64_t begin = 0; begin < 120 * SECOND; begin += 10 * SECOND) {
        recent_add(&recent, &(struct capture_slice){
                                .profile = slice, .begin = begin, .end = begin + 10 * SECOND});

        AUTO_PROFILE struct profile *window = recent_merge_window(&recent);
        recent_close_window(&recent, recent_fit_window(&recent, window));
        assert_ptr_equal(recent.parts.items[recent.parts.count - 1].profile, slice);
    }
    recent_deinit(&recent);
}

/* Each sample has a stack of its own, of which about 15 frames are new. */
static struct profile *close_busy_window(struct recent *recent, uint32_t samples, uint32_t services)
{
    AUTO_PROFILE struct profile *slice = test_profile_create();
    uint64_t seed = 1;

    for (uint32_t user = 1; user <= services; user++)
        test_tenant_add(slice, (struct test_tenant){"service", user, .depth = 28, .threads = 64},
                        samples / services, &seed);
    recent_add(recent, &(struct capture_slice){.profile = profile_seal(slice), .end = 10 * SECOND});
    return recent_merge_window(recent);
}

TEST(the_last_minute_of_128_busy_cpus_loses_nothing)
{
    struct recent recent = {0};
    AUTO_PROFILE struct profile *window = close_busy_window(&recent, 128 * 49 * 10, 4);

    for (uint64_t begin = 10 * SECOND; begin < 90 * SECOND; begin += 10 * SECOND) {
        struct profile *kept = recent_fit_window(&recent, window);

        assert_int_equal(kept->overruns.count, 1);
        recent_close_window(&recent, kept);
        recent_add(&recent, &(struct capture_slice){
                                .profile = window, .begin = begin, .end = begin + 10 * SECOND});
    }
    recent_deinit(&recent);
}

TEST(a_window_of_one_ordinary_tenant_may_have_millions_of_entries)
{
    struct recent recent = {0};
    AUTO_PROFILE struct profile *window = close_busy_window(&recent, 170000, 1);

    assert_int_equal(window->overruns.count, 1);
    assert_true(profile_entries(window) > 2000000);
    recent_deinit(&recent);
}

TEST(a_window_of_many_totals_is_bounded_by_its_bytes)
{
    const struct test_tenant threads = {"threads", 1001, .depth = 1, .threads = 1U << 30};
    struct recent recent = {.halvings = 3};

    for (uint64_t second = 0; second < 4; second++) {
        AUTO_PROFILE struct profile *slice = create_slice(0, second);
        AUTO_PROFILE struct profile *more = test_profile_create();

        test_tenant_add(more, threads, 20000, &(uint64_t){second + 1});
        profile_merge(more, slice, NULL);
        add_slice(&recent, profile_seal(more), second);
    }

    AUTO_PROFILE struct profile *window = recent_merge_window(&recent);
    assert_true(profile_working_size(window) <= 16 << 20);
    assert_int_equal(test_tenant_remains(window, threads).whole, 4 * 20000);
    assert_int_equal(test_tenant_cut(window, "threads"), CUT_THREAD_LABELS);
    test_tenant_assert_untouched(window, neighbour, 40);
    recent_deinit(&recent);
}

static unsigned report(struct overruns *overruns, const char *tenant, enum overrun_cut cut,
                       uint64_t second)
{
    AUTO_PROFILE struct profile *profile = profile_create();

    profile_add_overrun(profile, tenant, "a test", cut);
    return overruns_add(overruns, profile, NULL, second * SECOND);
}

TEST(an_overrun_is_logged_again_only_if_it_deepens_or_lasts)
{
    struct overruns overruns = {0};

    assert_int_equal(report(&overruns, "hog", CUT_THREAD_LABELS, 100), 1);
    assert_int_equal(report(&overruns, "hog", CUT_THREAD_LABELS, 101), 0);
    assert_int_equal(report(&overruns, "hog", CUT_STACKS, 102), 1);
    assert_int_equal(report(&overruns, "hog", CUT_OUTER_FRAMES, 600), 0);
    assert_int_equal(overruns_list(&overruns).items[0].cut, CUT_STACKS);
    assert_int_equal(report(&overruns, "hog", CUT_OUTER_FRAMES, 800), 1);
}

TEST(many_names_cannot_flood_the_log)
{
    struct overruns overruns = {0};
    unsigned lines = 0;

    for (uint32_t i = 0; i < 1000; i++) {
        AUTO_FREE char *name = memory_format("hog%u", i);

        lines += report(&overruns, name, CUT_STACKS, 100);
    }
    assert_int_equal(lines, 10);
}

RUN_TESTS(CASE(a_crowded_open_window_is_joined_within_its_budget),
          CASE(the_last_minute_is_bounded_however_short_the_windows),
          CASE(a_large_ordinary_host_loses_nothing_in_a_minute),
          CASE(the_last_minute_of_128_busy_cpus_loses_nothing),
          CASE(a_window_of_one_ordinary_tenant_may_have_millions_of_entries),
          CASE(a_window_of_many_totals_is_bounded_by_its_bytes),
          CASE(an_overrun_is_logged_again_only_if_it_deepens_or_lasts),
          CASE(many_names_cannot_flood_the_log))
