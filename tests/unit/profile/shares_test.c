#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/owner.h"
#include "lib/profile/overrun.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/shares.h"
#include "lib/profile/tenant.h"
#include "lib/profile/wire.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define BUDGET 10000
#define SAMPLES 20000
#define NEIGHBOUR_SAMPLES 50

static const struct test_tenant neighbour = {"neighbour", 1000, .depth = 30, .threads = 4};

/* The hog comes first, so that an order of arrival would favour it. */
static struct profile *fit_beside_neighbour(struct test_tenant hog)
{
    struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    test_tenant_add(profile, hog, SAMPLES, &seed);
    test_tenant_add(profile, neighbour, NEIGHBOUR_SAMPLES, &seed);
    assert_true(profile_weight(profile) > BUDGET);
    profile_fit(profile, BUDGET, "a test");

    assert_true(profile_weight(profile) <= BUDGET);
    assert_int_equal(test_tenant_remains(profile, hog).value, SAMPLES * TEST_SAMPLE_VALUE);
    test_tenant_assert_untouched(profile, neighbour, NEIGHBOUR_SAMPLES);
    return profile;
}

TEST(thread_labels_go_first)
{
    struct test_tenant hog = {"hog", 1000, .depth = 6, .threads = 100000};
    AUTO_PROFILE struct profile *profile = fit_beside_neighbour(hog);
    struct test_remains remains = test_tenant_remains(profile, hog);

    assert_int_equal(remains.with_thread, 0);
    assert_int_equal(remains.with_process, SAMPLES);
    assert_int_equal(remains.whole, SAMPLES);
    assert_int_equal(test_tenant_cut(profile, "hog"), CUT_THREAD_LABELS);
    assert_int_equal(profile->incidents[LOSS_LABELS_CUT], 1);
}

TEST(short_lived_processes_are_folded_and_keep_their_stacks)
{
    struct test_tenant hog = {"hog", 1000, .depth = 6, .processes = 100000};
    AUTO_PROFILE struct profile *profile = fit_beside_neighbour(hog);

    assert_int_equal(test_tenant_remains(profile, hog).whole, SAMPLES);
    assert_int_equal(test_tenant_cut(profile, "hog"), CUT_PROCESS_LABELS);
}

TEST(outer_frames_go_next_and_the_stack_says_so)
{
    struct test_tenant hog = {"hog", 1000, .depth = 60};
    AUTO_PROFILE struct profile *profile = fit_beside_neighbour(hog);

    assert_int_equal(test_tenant_remains(profile, hog).by_reason[LOSS_OVER_SHARE], SAMPLES);
    assert_int_equal(test_tenant_cut(profile, "hog"), CUT_OUTER_FRAMES);
}

TEST(the_inner_frames_are_the_ones_that_stay)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    for (uint32_t i = 0; i < 1000; i++) {
        AUTO_FREE char *stack = memory_format("main>f%u>a>b>c>d", i);

        test_profile_add(profile, "app", 1, stack, 1);
    }
    profile_fit(profile, 200, "a test");

    AUTO_FREE char *folded = test_profile_format(profile, "folded");
    assert_string_equal(folded, "app;[truncated: over its share];a;b;c;d 1000\n");
}

TEST(a_tenant_gains_nothing_by_having_thousands_of_programs)
{
    struct test_tenant hog = {"hog", 1001, .depth = 20, .programs = 10000};
    struct test_tenant large = {"large", 1002, .depth = 30};
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    test_tenant_add(profile, hog, SAMPLES, &seed);
    test_tenant_add(profile, large, 1000, &seed);
    profile_fit(profile, 100000, "a test");

    assert_true(profile_weight(profile) <= 100000);
    assert_true(profile->overruns.count <= OVERRUN_LIMIT + 2);
    assert_int_equal(test_tenant_remains(profile, hog).value, SAMPLES * TEST_SAMPLE_VALUE);
    test_tenant_assert_untouched(profile, large, 1000);
}

TEST(merging_never_passes_the_limit_or_loses_time)
{
    struct test_tenant hog = {"hog", 1000, .depth = 100, .threads = 1000, .processes = 1000};
    AUTO_PROFILE struct profile *merged = profile_create();
    uint64_t seed = 1;

    merged->entry_limit = BUDGET;
    for (int i = 0; i < 20; i++) {
        AUTO_PROFILE struct profile *part = test_profile_create();

        test_tenant_add(part, hog, 500, &seed);
        test_tenant_add(part, neighbour, 5, &seed);
        profile_merge(merged, part, NULL);
        assert_true(profile_weight(merged) <= BUDGET);
    }
    assert_int_equal(test_tenant_remains(merged, hog).samples, 20 * 500);
    test_tenant_assert_untouched(merged, neighbour, 20 * 5);
}

/* The test profile covers as long as one sample takes, so any neighbour counts as working. */
static enum overrun_cut cut_as_flooder(struct test_tenant large, uint32_t samples,
                                       uint32_t neighbour_samples)
{
    struct test_tenant small = {"small", 1000, .depth = 8, .cgroup = "/small.service"};
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    test_tenant_add(profile, large, samples, &seed);
    test_tenant_add(profile, small, neighbour_samples, &seed);
    assert_true(profile_weight(profile) > BUDGET);
    profile_stem_flood(profile, BUDGET, "a test");

    assert_int_equal(test_tenant_remains(profile, large).samples, samples);
    test_tenant_assert_untouched(profile, small, neighbour_samples);
    return profile->overruns.count > 1 ? profile->overruns.items[1].cut : CUT_NONE;
}

TEST(only_a_tenant_far_over_its_part_of_the_work_is_a_flooder)
{
    struct test_tenant large = {"large", 1001, .depth = 60};
    struct test_tenant scattered = {"large", 1001, .depth = 60, .programs = 10};
    struct test_tenant runaway = {"large", 1001, .depth = 1000};

    assert_int_equal(cut_as_flooder(large, 1000, 0), CUT_NONE);
    assert_int_equal(cut_as_flooder(large, 1000, 800), CUT_NONE);
    assert_int_equal(cut_as_flooder(large, 1000, 3000), CUT_OUTER_FRAMES);
    assert_int_equal(cut_as_flooder(scattered, 1000, 3000), CUT_OUTER_FRAMES);
    assert_int_equal(cut_as_flooder(runaway, 100, 0), CUT_OUTER_FRAMES);
}

TEST(a_tenant_that_has_been_cut_stays_a_flooder_on_an_idle_host)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    test_tenant_add(profile, (struct test_tenant){"hog", 1001, .depth = 100}, 500, &seed);
    profile_fit(profile, BUDGET, "a test");
    assert_true(profile_weight(profile) > BUDGET / 10);
    profile_stem_flood(profile, BUDGET / 10, "a test");
    assert_true(profile_weight(profile) <= BUDGET / 10);
}

TEST(a_tenant_with_under_half_of_the_weight_is_no_flooder)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    for (uint32_t rank = 1; rank <= 200; rank++)
        test_tenant_add(profile, (struct test_tenant){"service", rank, .depth = 30}, 600 / rank,
                        &seed);
    assert_true(profile_weight(profile) > 5 * BUDGET);
    assert_null(profile_shrink(profile, (struct profile_budget){BUDGET, "a test", true}));
}

TEST(every_user_of_a_cut_service_still_sees_its_own_time)
{
    struct test_tenant login = {"sshd", .depth = 40, .cgroup = "/system.slice/ssh.service"};
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;

    for (login.user = 0; login.user < 40; login.user++)
        test_tenant_add(profile, login, 100 + login.user, &seed);
    profile_fit(profile, BUDGET, "a test");

    assert_int_equal(test_tenant_cut(profile, "sshd"), CUT_OUTER_FRAMES);
    for (login.user = 0; login.user < 40; login.user++)
        assert_int_equal(test_tenant_remains(profile, login).samples, 100 + login.user);
}

TEST(a_service_gains_nothing_by_having_endless_users)
{
    struct test_tenant hog = {"hog", .depth = 2, .cgroup = "/system.slice/hog.service"};
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t samples = 0;
    uint64_t seed = 1;

    for (hog.user = 0; hog.user < 30000; hog.user++)
        test_tenant_add(profile, hog, 1, &seed);
    profile_fit(profile, 4 * BUDGET, "a test");

    assert_true(profile_weight(profile) <= 4 * BUDGET);
    profile_for_each(&profile->totals, total)
        samples += total->count;
    assert_int_equal(samples, 30000);
    for (hog.user = 0; hog.user < 30000; hog.user += 1000)
        assert_in_range(test_tenant_remains(profile, hog).samples, 0, 1);
}

TEST(a_cut_stack_still_hides_the_waker_of_another_user)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    for (uint32_t i = 0; i < 1000; i++) {
        AUTO_FREE char *stack = memory_format("wait>" PROFILE_WOKEN_BY ">f%u>secret", i);

        test_profile_add(profile, "app", 1, stack, 1);
        profile->totals.items[i + 1].labels = profile_add_label(
            profile, profile->totals.items[i + 1].labels, PROFILE_WAKER_KEY, PROFILE_OTHER_USER);
    }
    profile_fit(profile, 200, "a test");

    AUTO_PROFILE struct profile *shown = profile_hide_other_users(profile);
    AUTO_FREE char *for_root = test_profile_format(profile, "folded");
    AUTO_FREE char *for_user = test_profile_format(shown, "folded");
    assert_non_null(strstr(for_root, "secret"));
    assert_null(strstr(for_user, "secret"));
}

TEST(costs_add_up_to_the_weight)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint64_t seed = 1;
    double sum = 0;

    test_tenant_add(profile, neighbour, 2000, &seed);
    test_tenant_add(profile, (struct test_tenant){"other", 1, 200, 50, 50, 50}, 2000, &seed);

    AUTO_FREE float *costs = profile_total_costs(profile);
    for (size_t i = 1; i < profile->totals.count; i++)
        sum += costs[i];
    assert_float_equal(sum, profile_weight(profile), 20);
}

TEST(a_tenant_is_the_outermost_service_or_a_container_or_a_user)
{
    const struct {
        struct tenant_labels labels;
        const char *name;
    } cases[] = {
        {{"a", "/system.slice/web.service/own.service", NULL, 33}, "web.service"},
        {{"a", "/system.slice/system-job.slice/job@17.service", NULL, 0}, "job.service"},
        {{"a", "/user.slice/user-1000.slice/user@1000.service/a.service", "3f", 7}, "user 1000"},
        {{"a", "/system.slice/containerd.service/3f", "3f", 0}, "container 3f"},
        {{"a", "/", NULL, 5}, "user 5"},
        {{"a", NULL, NULL, TENANT_NO_USER}, "unknown"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(tenant_name(&cases[i].labels).text, cases[i].name);
}

TEST(overruns_survive_the_wire_and_merging_with_their_deepest_cut)
{
    AUTO_PROFILE struct profile *first = test_profile_create();
    AUTO_PROFILE struct profile *merged = test_profile_create();
    AUTO_PROFILE struct profile *decoded = NULL;
    AUTO_BUFFER struct buffer bytes = {0};

    profile_add_overrun(first, "job", "GPU names", CUT_STACKS);
    profile_add_overrun(merged, "job", "GPU names", CUT_NAMES);
    profile_encode(profile_seal(first), &bytes);

    struct cursor cursor = cursor_over(bytes.items, bytes.count);
    assert_int_equal(profile_decode(&cursor, &decoded), 0);
    profile_merge(merged, decoded, NULL);
    assert_int_equal(merged->overruns.count, 2);
    assert_int_equal(test_tenant_cut(merged, "job"), CUT_STACKS);
}

RUN_TESTS(CASE(thread_labels_go_first),
          CASE(short_lived_processes_are_folded_and_keep_their_stacks),
          CASE(outer_frames_go_next_and_the_stack_says_so),
          CASE(the_inner_frames_are_the_ones_that_stay),
          CASE(a_tenant_gains_nothing_by_having_thousands_of_programs),
          CASE(merging_never_passes_the_limit_or_loses_time),
          CASE(only_a_tenant_far_over_its_part_of_the_work_is_a_flooder),
          CASE(a_tenant_that_has_been_cut_stays_a_flooder_on_an_idle_host),
          CASE(a_tenant_with_under_half_of_the_weight_is_no_flooder),
          CASE(every_user_of_a_cut_service_still_sees_its_own_time),
          CASE(a_service_gains_nothing_by_having_endless_users),
          CASE(a_cut_stack_still_hides_the_waker_of_another_user), CASE(costs_add_up_to_the_weight),
          CASE(a_tenant_is_the_outermost_service_or_a_container_or_a_user),
          CASE(overruns_survive_the_wire_and_merging_with_their_deepest_cut))
