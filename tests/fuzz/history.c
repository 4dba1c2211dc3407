/*
 * An entry of history. The input is tried as a whole entry, and as the pprof inside one, since no
 * mutation gets past the checksum. What is read must survive being stored again.
 */
#include "lib/format/format.h"
#include "lib/format/pprof/pprof.h"
#include "lib/history/encoding.h"
#include "lib/profile/builder.h"
#include "lib/profile/shares/shares.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"

static const struct pprof_wanted everything;

static void check_section(const struct profile *profile, struct cursor entry,
                          enum entry_section section)
{
    AUTO_PROFILE struct profile *again = profile_create();

    REQUIRE(encoding_read(entry, section, &everything, again) == NULL);
    REQUIRE(fuzz_profile_total(again, 0) == fuzz_profile_total(profile, 0));
    REQUIRE(memcmp(again->incidents, profile->incidents, sizeof(again->incidents)) == 0);
}

static void check_selection(struct cursor plain)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct profile_types types = {0};
    struct profile_filter filter = {0};

    profile_types_add(&types, PROFILE_TYPE_WALL);
    profile_filter_add(&filter, "comm", "work");
    profile->entry_limit = 16;
    pprof_read_whole(plain, &(struct pprof_wanted){&types, &filter}, profile);
    fuzz_check_profile(profile);
    profile_filter_deinit(&filter);
}

static uint64_t sum_values(const struct profile *profile)
{
    uint64_t sum = 0;

    profile_for_each(&profile->totals, total)
        sum += total->value;
    return sum;
}

static void check_shrinking(const struct profile *profile)
{
    for (size_t weight = 1; weight < 1000; weight *= 8) {
        AUTO_PROFILE struct profile *smaller =
            profile_shrink(profile, (struct profile_budget){weight, "a fuzzer"});
        if (!smaller)
            return;

        fuzz_check_profile(profile_seal(smaller));
        REQUIRE(sum_values(smaller) == sum_values(profile));
    }
}

void fuzz_one(struct cursor input)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    AUTO_BUFFER struct buffer entry = {0};

    bool is_entry = encoding_outline_end(input) > 0;
    const char *problem = is_entry ? encoding_read(input, SECTION_PROFILE, &everything, profile)
                                   : pprof_read_whole(input, &everything, profile);

    /* What came before a problem stays in the profile, and is shown. */
    fuzz_check_profile(profile_seal(profile));
    check_selection(input);
    check_shrinking(profile);
    if (problem || profile->streams.count == 1)
        return;

    encoding_write(profile, &entry);
    check_section(profile, fuzz_bytes_of(&entry), SECTION_PROFILE);
    check_section(profile, fuzz_bytes_of(&entry), SECTION_OUTLINE);
}

void fuzz_make_seeds(void)
{
    AUTO_PROFILE struct profile *profile = fuzz_example_profile();
    AUTO_BUFFER struct buffer entry = {0};
    AUTO_BUFFER struct buffer plain = {0};

    encoding_write(profile, &entry);
    fuzz_seed(entry.items, entry.count);
    pprof_write_whole(profile, &plain);
    fuzz_seed(plain.items, plain.count);
}
