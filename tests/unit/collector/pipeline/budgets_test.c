#include "daemon/collector/pipeline/budgets.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/tenants.h"
#include "tests/unit/support/test.h"

#define TOTAL 100000

static const struct test_tenant neighbour = {"neighbour", 1000, .depth = 30, .threads = 4};

struct slice {
    struct profile *profile;
    struct ledger ledger;
};

static void open_slice(struct slice *slice, struct budgets *budgets)
{
    slice->profile = test_profile_create();
    ledger_init(&slice->ledger, budgets);
}

static void close_slice(struct slice *slice)
{
    ledger_deinit(&slice->ledger);
    profile_release(slice->profile);
}

static void offer(struct slice *slice, struct test_tenant tenant, uint32_t samples)
{
    static uint64_t seed;
    AUTO_PROFILE struct profile *source = test_profile_create();
    AUTO_COPIER struct profile_copier copier;

    test_tenant_add(source, tenant, samples, &seed);
    profile_copier_init(&copier, slice->profile, source);
    profile_for_each(&source->totals, original) {
        struct profile_total total = ledger_copy_total(&slice->ledger, &copier, *original);

        total.stream = 1;
        total.count = original->count;
        total.value = original->value;
        profile_add_total(slice->profile, total);
    }
    ledger_settle(&slice->ledger, slice->profile);
}

/* Returns what is left of the hog, in a slice where the neighbour comes after it. */
static struct test_remains crowd(struct test_tenant hog, uint32_t samples)
{
    struct budgets budgets;
    struct slice slice;

    budgets_init(&budgets, TOTAL, "a test");
    open_slice(&slice, &budgets);
    offer(&slice, hog, samples);
    offer(&slice, neighbour, 100);

    struct test_remains remains = test_tenant_remains(slice.profile, hog);
    assert_int_equal(remains.value, (uint64_t)samples * TEST_SAMPLE_VALUE);
    assert_true(profile_entries(slice.profile) <= TOTAL);
    assert_true(slice.profile->overruns.count > 1);
    test_tenant_assert_untouched(slice.profile, neighbour, 100);

    close_slice(&slice);
    assert_int_equal(budgets.used, 0);
    assert_int_equal(budgets.holders.by_holder.count, 0);
    budgets_deinit(&budgets);
    return remains;
}

TEST(a_hog_loses_thread_labels_then_outer_frames_then_stacks)
{
    struct test_remains remains = crowd((struct test_tenant){"hog", 1000, .depth = 100}, 10000);

    assert_true(remains.with_thread > 0);
    assert_true(remains.whole > remains.with_thread);
    assert_true(remains.by_reason[LOSS_OVER_SHARE] > 0);
    assert_true(remains.by_reason[LOSS_PROFILE_FULL] > 0);
    assert_int_equal(remains.with_process, 10000);
}

TEST(thousands_of_threads_cost_only_their_labels)
{
    struct test_tenant hog = {"hog", 1000, .depth = 5, .threads = 1000000};

    assert_int_equal(crowd(hog, 100000).whole, 100000);
}

TEST(thousands_of_processes_end_in_one_total)
{
    struct test_tenant hog = {"hog", 1000, .depth = 5, .processes = 1000000};

    assert_true(crowd(hog, 100000).with_process < 50000);
}

TEST(thousands_of_programs_share_their_tenants_limit)
{
    struct test_tenant hog = {"hog", 1001, .depth = 5, .programs = 1000000};

    assert_true(crowd(hog, 100000).whole < 50000);
}

TEST(several_hogs_still_leave_room)
{
    struct budgets budgets;
    struct slice slice;

    budgets_init(&budgets, TOTAL, "a test");
    open_slice(&slice, &budgets);
    for (int round = 0; round < 100; round++) {
        for (uint32_t user = 1; user <= 8; user++)
            offer(&slice, (struct test_tenant){"hog", user, .depth = 100}, 10);
        offer(&slice, neighbour, 1);
    }

    assert_true(budgets.used <= TOTAL);
    test_tenant_assert_untouched(slice.profile, neighbour, 100);
    close_slice(&slice);
    budgets_deinit(&budgets);
}

TEST(slices_share_one_total_and_give_their_part_back)
{
    struct test_tenant hog = {"hog", 1000, .depth = 100};
    struct budgets budgets;
    struct slice slices[3];

    budgets_init(&budgets, TOTAL, "a test");
    for (size_t i = 0; i < ARRAY_SIZE(slices); i++)
        open_slice(&slices[i], &budgets);

    offer(&slices[0], hog, 5000);
    offer(&slices[1], hog, 100);
    assert_int_equal(test_tenant_remains(slices[1].profile, hog).whole, 0);
    assert_int_equal(test_tenant_cut(slices[1].profile, "hog"), CUT_STACKS);

    close_slice(&slices[0]);
    offer(&slices[2], hog, 100);
    test_tenant_assert_untouched(slices[2].profile, hog, 100);

    close_slice(&slices[1]);
    close_slice(&slices[2]);
    budgets_deinit(&budgets);
}

RUN_TESTS(CASE(a_hog_loses_thread_labels_then_outer_frames_then_stacks),
          CASE(thousands_of_threads_cost_only_their_labels),
          CASE(thousands_of_processes_end_in_one_total),
          CASE(thousands_of_programs_share_their_tenants_limit),
          CASE(several_hogs_still_leave_room),
          CASE(slices_share_one_total_and_give_their_part_back))
