#include "tests/unit/support/profiles.h"

#include "lib/format/format.h"
#include "tests/unit/support/test.h"

struct profile *test_profile_create(void)
{
    struct profile *profile = profile_create();

    profile_add_stream(profile, PROFILE_TYPE_CPU, "nanoseconds", 1);
    profile_cover(profile, 1000, 2000);
    return profile;
}

void test_profile_add(struct profile *profile, const char *comm, uint32_t pid, const char *stack,
                      uint64_t value)
{
    struct profile_total total = {.stream = 1, .count = 1, .value = value};
    AUTO_FREE char *names = memory_copy_string(stack);

    for (char *rest = names, *name; (name = strsep(&rest, ">"));)
        total.stack = profile_add_stack(profile, total.stack,
                                        profile_add_named_frame(profile, FRAME_NATIVE, name));

    total.labels = profile_add_number_label(profile, 0, "pid", pid);
    total.labels = profile_add_label(profile, total.labels, "comm", comm);
    profile_add_total(profile, total);
}

struct profile *test_profile_random(uint64_t *seed)
{
    struct profile *profile = test_profile_create();

    for (uint32_t samples = random_below(seed, 60); samples > 0; samples--) {
        AUTO_BUFFER struct buffer stack = {0};
        uint32_t pid = random_below(seed, 3);

        buffer_append_text(&stack, "main");
        for (uint32_t depth = random_below(seed, 8); depth > 0; depth--)
            buffer_format(&stack, ">f%u", random_below(seed, 4));
        test_profile_add(profile, pid ? "odd" : "even", pid, buffer_text(&stack),
                         1 + random_below(seed, 1000));
    }
    return profile_seal(profile);
}

char *test_profile_format(const struct profile *profile, const char *format)
{
    struct buffer output = {0};

    format_by_name(format)->write(&(struct report){profile, 1}, &output);
    return buffer_text(&output);
}

uint64_t test_profile_total(const struct profile *profile)
{
    uint64_t sum = 0;

    profile_for_each(&profile->totals, total)
        sum += total->value;
    return sum;
}
