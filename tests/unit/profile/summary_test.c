#include "lib/profile/summary.h"

#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

/* One sample of CPU time, and 1,001 of something in bytes, of which the largest is lost. */
static struct profile *create_profile(const char *type)
{
    struct profile *profile = test_profile_create();
    uint32_t stream = profile_add_stream(profile, type, PROFILE_UNIT_BYTES, 0);
    uint32_t stack =
        profile_add_stack(profile, 0, profile_add_named_frame(profile, FRAME_NATIVE, "f"));

    test_profile_add(profile, "app", 1, "main", 10);
    profile_add_total(profile, (struct profile_total){stream, stack, .count = 1000, .value = 1024});
    profile_add_lost(profile, (struct profile_total){stream, .count = 1, .value = 3072},
                     LOSS_HEAP_BUFFER_FULL);
    return profile_seal(profile);
}

static void check(const char *type, uint32_t stream, const char *expected)
{
    AUTO_PROFILE struct profile *profile = create_profile(type);
    struct profile_summary summary = {0};
    AUTO_BUFFER struct buffer text = {0};

    profile_summarize(profile, stream, &summary);
    naming_summarize(profile, stream, &summary.naming);
    profile_summary_describe(&summary, &text);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(memory_is_weighed_by_its_bytes)
{
    check(PROFILE_TYPE_ALLOC, 2,
          "4.00 KiB in about 1001 blocks, 25.0% of it with whole stacks; lost: 3.00 KiB (heap "
          "buffer full); 100.0% named");
}

TEST(blocks_are_not_among_the_samples_of_all_streams)
{
    check(PROFILE_TYPE_HEAP, 0, "1 sample, 100.0% whole stacks; nothing lost; 100.0% named");
}

TEST(a_probe_that_weighs_bytes_still_counts_its_hits)
{
    check("malloc", 2,
          "1001 samples, 99.9% whole stacks; lost: 1 (heap buffer full); 100.0% named");
}

RUN_TESTS(CASE(memory_is_weighed_by_its_bytes),
          CASE(blocks_are_not_among_the_samples_of_all_streams),
          CASE(a_probe_that_weighs_bytes_still_counts_its_hits))
