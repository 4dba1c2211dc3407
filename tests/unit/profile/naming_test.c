#include "lib/profile/naming.h"

#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

static uint32_t add_unnamed_frame(struct profile *profile, const char *build_id)
{
    struct profile_module module = {profile_add_string(profile, "/mnt/app"),
                                    profile_add_string(profile, build_id)};
    struct profile_frame frame = {.module = profile_add_module(profile, module),
                                  .symbol = profile_add_offset_symbol(profile, "/mnt/app", 16)};

    return profile_add_stack(profile, 0, profile_add_frame(profile, frame));
}

static uint32_t add_function(struct profile *profile, uint32_t stack, const char *name)
{
    return profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_MANAGED, name));
}

static void assert_remedy(const struct profile *profile, const char *start)
{
    AUTO_BUFFER struct buffer text = {0};
    struct naming_summary summary = {0};

    naming_summarize(profile, 0, &summary);
    naming_describe_largest_gap(&summary, &text);
    assert_ptr_equal(strstr(buffer_text(&text), start), buffer_text(&text));
}

TEST(a_file_that_was_not_read_is_not_said_to_lack_symbols)
{
    const struct {
        const char *build_id;
        enum loss_reason loss;
        uint64_t incidents;
        const char *remedy;
    } cases[] = {
        {"", LOSS_FILE_UNAVAILABLE, 0, "100% is in app, which could not be read"},
        {"", LOSS_NONE, 1, "100% is in app, which could not be read"},
        {"", LOSS_NONE, 0, "100% is in app, which lacks symbols"},
        {"abcd", LOSS_FILE_UNAVAILABLE, 1, "100% is in app, which lacks symbols"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_PROFILE struct profile *profile = test_profile_create();
        uint32_t stack = add_unnamed_frame(profile, cases[i].build_id);

        profile_add_total(profile, (struct profile_total){1, stack, 0, cases[i].loss, 1, 1});
        profile->incidents[LOSS_FILE_UNNAMED] = cases[i].incidents;
        assert_remedy(profile, cases[i].remedy);
    }
}

TEST(only_the_innermost_interpreted_function_needs_a_name)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint32_t unknown = add_function(profile, 0, "[unknown Python function]");
    uint32_t known = add_function(profile, unknown, "work");

    profile_add_total(profile, (struct profile_total){1, unknown, .count = 1, .value = 1});
    profile_add_total(profile, (struct profile_total){1, known, .count = 3, .value = 3});
    assert_remedy(profile, "25% is in functions whose names were not read");
}

static uint32_t add_code(struct profile *profile, uint32_t stack, const char *name)
{
    return profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_JIT, name));
}

TEST(a_perf_map_is_advised_only_for_a_version_that_cannot_be_read)
{
    const struct {
        const char *program;
        enum loss_reason incident;
        const char *remedy;
    } cases[] = {
        {"/bin/java", LOSS_JAVA_UNKNOWN,
         "100% is in Java code, of a version that smolder cannot read: start the JVM with"},
        {"/bin/node", LOSS_JAVASCRIPT_UNKNOWN,
         "100% is in JavaScript code, of a version that smolder cannot read: start node with"},
        {"/bin/java", LOSS_JAVASCRIPT_UNKNOWN, "100% is in Java code whose frames were not read"},
        {"/bin/luajit", LOSS_JAVA_UNKNOWN, "100% is in Lua code"},
        {"/bin/python3", LOSS_PYTHON_UNKNOWN, "100% is in generated code"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_PROFILE struct profile *profile = test_profile_create();
        uint32_t labels = profile_add_label(profile, 0, "exe", cases[i].program);
        uint32_t stack = add_code(profile, 0, NAME_ANONYMOUS_CODE);

        profile_add_total(profile, (struct profile_total){1, stack, labels, .count = 1});
        profile->incidents[cases[i].incident] = 1;
        assert_remedy(profile, cases[i].remedy);
    }
}

TEST(a_stub_is_named_only_if_its_caller_is)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint32_t unknown = add_code(profile, add_function(profile, 0, "[unknown Java function]"), "s");
    uint32_t known = add_code(profile, add_function(profile, 0, "work"), "s");

    profile_add_total(profile, (struct profile_total){1, unknown, .count = 1, .value = 1});
    profile_add_total(profile, (struct profile_total){1, known, .count = 3, .value = 3});
    assert_remedy(profile, "25% is in functions whose names were not read");
}

RUN_TESTS(CASE(a_perf_map_is_advised_only_for_a_version_that_cannot_be_read),
          CASE(a_stub_is_named_only_if_its_caller_is),
          CASE(a_file_that_was_not_read_is_not_said_to_lack_symbols),
          CASE(only_the_innermost_interpreted_function_needs_a_name))
