#include "lib/format/format.h"
#include "lib/format/input.h"
#include "lib/format/pprof/pprof.h"
#include "lib/format/pprof/reader.h"
#include "lib/profile/derived/fuse.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/wire.h"
#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

static struct buffer write_as(const struct profile *profile, const char *format)
{
    struct buffer bytes = {0};

    format_by_name(format)->write(&(struct report){profile, 1}, &bytes);
    return bytes;
}

static struct profile *read_back(const struct buffer *bytes)
{
    struct input input = {0};
    struct profile *profile = input_read(&input, cursor_over(bytes->items, bytes->count));

    assert_true((profile != NULL) == (input.problem.count == 0));
    input_deinit(&input);
    return profile;
}

TEST(round_trips_and_merges_keep_every_stack)
{
    AUTO_PROFILE struct profile *originals = test_profile_create();
    AUTO_PROFILE struct profile *copies = test_profile_create();
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        AUTO_PROFILE struct profile *original = test_profile_random(&seed);
        AUTO_BUFFER struct buffer bytes = write_as(original, round % 2 ? "pprof" : "folded");
        AUTO_PROFILE struct profile *copy = bytes.count ? read_back(&bytes) : test_profile_create();
        AUTO_FREE char *expected = test_profile_format(original, "folded");
        AUTO_FREE char *actual = test_profile_format(copy, "folded");

        assert_string_equal(actual, expected);
        profile_merge(originals, original, NULL);
        profile_fuse(copies, copy, (struct fuse_target){PROFILE_TYPE_CPU, PROFILE_UNIT_TIME, 1});
    }
    assert_true(test_profile_total(originals) > 0);
    assert_int_equal(test_profile_total(copies), test_profile_total(originals));
}

/* Has every kind of frame and every reason for a loss, in two streams. */
static struct profile *make_varied(void)
{
    struct profile *profile = test_profile_create();
    uint32_t faults = profile_add_stream(profile, "page-faults", PROFILE_UNIT_COUNT, 1000);
    uint32_t text = profile_add_string(profile, "text");
    uint32_t module = profile_add_module(profile, (struct profile_module){text, text});
    uint32_t outer = profile_add_symbol(profile, (struct profile_symbol){.name = text, .line = 3});
    uint32_t inner =
        profile_add_symbol(profile, (struct profile_symbol){outer, text, 0, text, 9, 7});

    for (enum loss_reason reason = LOSS_NONE; reason < LOSS_COUNT; reason++) {
        struct profile_frame frame = {reason, module, inner, reason % FRAME_KIND_COUNT};
        struct profile_total total = {
            .stream = reason % 2 ? faults : 1,
            .stack = profile_add_stack(profile, 0, profile_add_frame(profile, frame)),
            .labels = profile_add_number_label(profile, 0, "gpu", reason % 3),
            .loss = reason,
            .count = reason % 4,
            .value = 1ULL << reason % 50,
        };

        if (reason && loss_class(reason) == LOSS_CLASS_INCIDENT)
            profile->incidents[reason] = reason;
        else
            profile_add_total(profile, total);
    }
    return profile_seal(profile);
}

/* Copying numbers every table in the order of use, so equal profiles get equal bytes. */
static struct buffer canonical_bytes(const struct profile *profile)
{
    AUTO_PROFILE struct profile *copy = profile_create();
    struct buffer bytes = {0};

    profile_merge(copy, profile, NULL);
    profile_encode(copy, &bytes);
    return bytes;
}

TEST(the_whole_form_loses_nothing)
{
    AUTO_PROFILE struct profile *original = make_varied();
    AUTO_PROFILE struct profile *copy = profile_create();
    AUTO_BUFFER struct buffer bytes = {0};

    pprof_write_whole(original, &bytes);
    assert_null(
        pprof_read_whole(cursor_over(bytes.items, bytes.count), &(struct pprof_wanted){0}, copy));

    AUTO_BUFFER struct buffer expected = canonical_bytes(original);
    AUTO_BUFFER struct buffer actual = canonical_bytes(copy);
    assert_int_equal(actual.count, expected.count);
    assert_memory_equal(actual.items, expected.items, expected.count);
}

TEST(every_kind_of_frame_is_drawn_in_every_format)
{
    static const char *const formats[] = {"html", "svg", "json", "folded", "text"};
    AUTO_PROFILE struct profile *profile = make_varied();

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        AUTO_BUFFER struct buffer bytes = {0};

        format_by_name(formats[i])->write(&(struct report){profile, 2, .base = profile}, &bytes);
        assert_non_null(strstr(buffer_text(&bytes), "text"));
    }
}

TEST(damaged_bytes_are_read_or_refused)
{
    static const char *const formats[] = {"html", "svg", "json", "folded", "text", "pprof"};
    AUTO_PROFILE struct profile *original = make_varied();
    AUTO_BUFFER struct buffer sources[2] = {write_as(original, "folded")};
    size_t read_count = 0;
    uint64_t seed = 2;

    pprof_write_whole(original, &sources[1]);
    for (size_t round = 0; round < 4000; round++) {
        const struct buffer *source = &sources[round % 4 > 0];
        AUTO_BUFFER struct buffer bytes = {0};

        buffer_append(&bytes, source->items, source->count);
        for (uint32_t changes = 1 + random_below(&seed, 3); changes > 0; changes--)
            bytes.items[random_below(&seed, (uint32_t)bytes.count)] =
                (char)random_below(&seed, 256);

        AUTO_PROFILE struct profile *profile = read_back(&bytes);
        if (profile)
            free(write_as(profile, formats[read_count++ % ARRAY_SIZE(formats)]).items);
    }
    vector_deinit(&sources[1]);
    assert_in_range(read_count, 500, 3500);
}

RUN_TESTS(CASE(round_trips_and_merges_keep_every_stack), CASE(the_whole_form_loses_nothing),
          CASE(every_kind_of_frame_is_drawn_in_every_format),
          CASE(damaged_bytes_are_read_or_refused))
