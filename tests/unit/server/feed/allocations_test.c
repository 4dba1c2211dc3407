#include "daemon/server/feed/allocations.h"

#include "lib/profile/derived/merge.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

#define AUTO_ALLOCATIONS CLEANUP(allocations_deinit) struct allocations

/* A slice in which each of `count` functions, from the `first`, allocated 10 bytes. */
static struct profile *create_slice(const char *type, uint32_t user, unsigned first, unsigned count)
{
    struct profile *slice = profile_create();
    uint32_t stream = profile_add_stream(slice, type, PROFILE_UNIT_BYTES, 0);
    uint32_t labels = profile_add_number_label(slice, 0, PROFILE_OWNER_KEY, user);

    profile_add_stream(slice, PROFILE_TYPE_ALLOC, PROFILE_UNIT_BYTES, 0);
    profile_cover(slice, SECOND, 2 * SECOND);
    labels = profile_add_number_label(slice, labels, "pid", user);
    for (unsigned i = first; i < first + count; i++) {
        AUTO_FREE char *name = memory_format("f%u", i);
        uint32_t stack =
            profile_add_stack(slice, 0, profile_add_named_frame(slice, FRAME_NATIVE, name));

        profile_add_total(slice,
                          (struct profile_total){stream, stack, labels, .count = 1, .value = 10});
    }
    return profile_seal(slice);
}

static void add(struct allocations *allocations, struct profile *slice, uint64_t now)
{
    allocations_add(allocations, slice, now);
    profile_release(slice);
}

static struct profile *read_user(struct allocations *allocations, uint32_t user)
{
    struct profile *profile = profile_create();
    struct profile_filter filter = {0};

    vector_push(&filter.pids, user);
    allocations_read(allocations, &filter, profile);
    profile_filter_deinit(&filter);
    return profile;
}

static void check_user(struct allocations *allocations, uint32_t user, const char *expected)
{
    AUTO_PROFILE struct profile *profile = profile_seal(read_user(allocations, user));
    AUTO_FREE char *folded = test_profile_format(profile, "folded");

    assert_string_equal(folded, expected);
}

TEST(slices_add_up_and_are_not_merged_in_again)
{
    AUTO_ALLOCATIONS allocations = ALLOCATIONS_INITIALIZER;
    AUTO_PROFILE struct profile *last = create_slice(PROFILE_TYPE_ALLOC, 1001, 1, 2);

    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1001, 0, 2), 0);
    add(&allocations, create_slice(PROFILE_TYPE_HEAP, 1001, 0, 2), 0);
    allocations_add(&allocations, last, 0);
    check_user(&allocations, 1001, "f0 10\nf1 20\nf2 10\n");

    AUTO_PROFILE struct profile *merged = read_user(&allocations, 1001);
    profile_merge(merged, last, NULL);
    assert_int_equal(test_profile_total(merged), 40);
}

TEST(a_flood_keeps_its_bytes_and_its_old_stacks_and_leaves_room_for_others)
{
    AUTO_ALLOCATIONS allocations = ALLOCATIONS_INITIALIZER;

    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1001, 0, 100000), 0);
    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1001, 0, 1), 0);
    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1002, 200000, 1), 0);
    assert_true(profile_entries(allocations.profile) < ALLOCATIONS_ENTRY_LIMIT);
    check_user(&allocations, 1002, "f200000 10\n");

    AUTO_PROFILE struct profile *flood = profile_seal(read_user(&allocations, 1001));
    AUTO_FREE char *folded = test_profile_format(flood, "folded");
    assert_int_equal(test_profile_total(flood), 1000010);
    assert_true(strstr(folded, "f0 20\n") && strstr(folded, "[lost: profile full] "));
}

TEST(only_a_process_that_has_gone_is_forgotten)
{
    AUTO_ALLOCATIONS allocations = ALLOCATIONS_INITIALIZER;

    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1001, 0, 20000), 0);
    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1002, 0, 1), 0);
    for (uint64_t round = 1; round <= 2; round++)
        add(&allocations, create_slice(PROFILE_TYPE_HEAP, 1002, 0, 1),
            round * ALLOCATIONS_PATIENCE);
    add(&allocations, create_slice(PROFILE_TYPE_ALLOC, 1002, 0, 1), 2 * ALLOCATIONS_PATIENCE);

    check_user(&allocations, 1001, "");
    check_user(&allocations, 1002, "f0 20\n");
    assert_true(profile_entries(allocations.profile) < 100);
}

RUN_TESTS(CASE(slices_add_up_and_are_not_merged_in_again),
          CASE(a_flood_keeps_its_bytes_and_its_old_stacks_and_leaves_room_for_others),
          CASE(only_a_process_that_has_gone_is_forgotten))
