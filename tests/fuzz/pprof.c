/* Any writer's pprof, plain or compressed, and then each output of what was read. */
#include "lib/format/pprof/pprof.h"
#include "lib/format/common/limits.h"
#include "lib/format/encoding/gzip.h"
#include "lib/format/encoding/zstandard.h"
#include "lib/format/format.h"
#include "lib/format/input.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"

static void read_as(struct cursor bytes, struct input input)
{
    AUTO_PROFILE struct profile *profile = input_read(&input, bytes);

    REQUIRE((profile == NULL) == (input.problem.count > 0));
    if (profile) {
        fuzz_check_profile(profile);
        REQUIRE(profile->streams.count == 2 && fuzz_profile_total(profile, 1) <= INPUT_TOTAL_LIMIT);
        fuzz_check_output(profile, bytes.left);
    }
    input_deinit(&input);
}

void fuzz_one(struct cursor input)
{
    read_as(input, (struct input){0});
    read_as(input, (struct input){.column = "samples", .prefers_time = true});
}

void fuzz_make_seeds(void)
{
    AUTO_PROFILE struct profile *profile = fuzz_example_profile();
    struct time_range gap = {profile->begin + 1, profile->begin + 2};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer under_zstd = {0};
    AUTO_BUFFER struct buffer under_gzip = {0};
    AUTO_BUFFER struct buffer plain = {0};

    pprof_write_whole(profile, &whole);
    fuzz_seed(whole.items, whole.count);
    zstandard_compress(fuzz_bytes_of(&whole), ZSTANDARD_QUICK, &under_zstd);
    fuzz_seed(under_zstd.items, under_zstd.count);

    format_write_pprof(&(struct report){profile, 1, .gaps = {&gap, 1}}, &under_gzip);
    fuzz_seed(under_gzip.items, under_gzip.count);
    REQUIRE(gzip_inflate(fuzz_bytes_of(&under_gzip), INPUT_SIZE_LIMIT, &plain) == 0);
    fuzz_seed(plain.items, plain.count);
}
