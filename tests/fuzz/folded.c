/* Folded text in any encoding. What we write of it must read back with the same total. */
#include "lib/format/format.h"
#include "lib/format/input.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/profiles.h"

static void check_round_trip(const struct profile *profile)
{
    AUTO_BUFFER struct buffer text = {0};
    struct input input = {0};

    /* So that no first name makes it look like another format. */
    buffer_append_text(&text, "# stacks\n");
    format_write_folded(&(struct report){profile, 1}, &text);

    AUTO_PROFILE struct profile *again = input_read(&input, fuzz_bytes_of(&text));
    REQUIRE(again && input.skipped_lines == 0);
    REQUIRE(fuzz_profile_total(again, 1) == fuzz_profile_total(profile, 1));
    input_deinit(&input);
}

static void read_in_unit(struct cursor bytes, const char *unit)
{
    struct input input = {.folded_unit = unit};
    AUTO_PROFILE struct profile *profile = input_read(&input, bytes);

    REQUIRE((profile == NULL) == (input.problem.count > 0));
    if (profile && input.is_folded) {
        const char *read_unit = profile_string(profile, profile->streams.items[1].unit);

        fuzz_check_profile(profile);
        fuzz_check_output(profile, bytes.left);
        if (strcmp(read_unit, PROFILE_UNIT_COUNT) == 0 && profile->totals.count > 1)
            check_round_trip(profile);
    }
    input_deinit(&input);
}

void fuzz_one(struct cursor input)
{
    read_in_unit(input, NULL);
    read_in_unit(input, "ms");
}

void fuzz_make_seeds(void)
{
    static const char wide[] = "\xff\xfe"
                               "a\0;\0b\0 \0"
                               "1\0\n\0";

    FUZZ_SEED_TEXTS("main;work 5\nmain;work;read_[k] 2\n", "a; b ;;c 1.5\r\nd 2e3\r\n",
                    "# note\n// note\n#run;f (a.py:3) 1\nno number\n", "a 1\rb_[j] 2\r",
                    "\xef\xbb\xbfsh;[truncated: too deep];<&\"> 9223372036854775807\n");
    fuzz_seed(wide, sizeof(wide) - 1);
}
