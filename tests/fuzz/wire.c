/* A profile as it passes between our processes. */
#include "lib/profile/wire.h"

#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"

static void check_round_trip(const struct profile *profile)
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    AUTO_PROFILE struct profile *again = NULL;

    profile_encode(profile, &first);
    struct cursor bytes = fuzz_bytes_of(&first);
    REQUIRE(profile_decode(&bytes, &again) == 0 && bytes.left == 0);

    profile_encode(again, &second);
    REQUIRE(first.count == second.count && memcmp(first.items, second.items, first.count) == 0);
}

void fuzz_one(struct cursor input)
{
    AUTO_PROFILE struct profile *profile = NULL;
    if (profile_decode(&input, &profile))
        return;

    fuzz_check_profile(profile);
    check_round_trip(profile);

    AUTO_PROFILE struct profile *merged = profile_create();
    profile_merge(merged, profile, NULL);
    fuzz_check_profile(merged);
    REQUIRE(fuzz_profile_total(merged, 0) == fuzz_profile_total(profile, 0));
}

void fuzz_make_seeds(void)
{
    AUTO_PROFILE struct profile *profile = fuzz_example_profile();
    AUTO_BUFFER struct buffer bytes = {0};

    profile_encode(profile, &bytes);
    fuzz_seed(bytes.items, bytes.count);
}
