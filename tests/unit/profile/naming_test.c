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
        {"/bin/luajit", LOSS_JAVA_UNKNOWN,
         "100% is in Lua code that has no names: to name compiled traces, build LuaJIT with"},
        {"/bin/dotnet", LOSS_JAVA_UNKNOWN,
         "100% is in .NET code that has no names: start the program with DOTNET_PerfMapEnabled"},
        {"/bin/beam.smp", LOSS_JAVA_UNKNOWN,
         "100% is in Erlang code that has no names: start erl with +JPperf map"},
        {"/bin/perl", LOSS_JAVA_UNKNOWN, "100% is in Perl code, where only the interpreter's"},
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

/* With no name, the frame is an offset in its file. */
static uint32_t add_in_file(struct profile *profile, uint32_t stack, enum frame_kind kind,
                            const char *path, const char *name)
{
    struct profile_module module = {profile_add_string(profile, path)};
    struct profile_frame frame = {.kind = kind, .module = profile_add_module(profile, module)};

    frame.symbol =
        name ? profile_add_symbol(
                   profile, (struct profile_symbol){.name = profile_add_string(profile, name)})
             : profile_add_offset_symbol(profile, path, 16);
    return profile_add_stack(profile, stack, profile_add_frame(profile, frame));
}

static void add_samples(struct profile *profile, uint32_t stack, uint64_t count)
{
    profile_add_total(profile, (struct profile_total){1, stack, .count = count});
}

TEST(a_runtime_that_has_a_perf_map_is_not_told_to_write_one)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint32_t runtime = add_in_file(profile, 0, FRAME_NATIVE, "/lib/libcoreclr.so", NULL);

    add_samples(profile,
                add_in_file(profile, runtime, FRAME_JIT, "/tmp/perf.map", NAME_ANONYMOUS_CODE), 1);
    assert_remedy(profile, "100% is in generated code that its perf map does not list");
}

TEST(a_dll_is_precompiled_code_only_under_dotnet)
{
    const char *const cases[][2] = {
        {"/lib/libcoreclr.so",
         "100% is in .NET code that has no names: start the program with DOTNET_ReadyToRun=0"},
        {"/bin/wine", "100% is in a.dll, which lacks symbols"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_PROFILE struct profile *profile = test_profile_create();
        uint32_t stack = add_in_file(profile, 0, FRAME_NATIVE, cases[i][0], "run");

        stack = add_code(profile, stack, "Main");
        add_samples(profile, add_in_file(profile, stack, FRAME_NATIVE, "/lib/a.dll", NULL), 1);
        assert_remedy(profile, cases[i][1]);
    }
}

TEST(an_interpreters_helper_is_named_only_below_a_named_trace)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();
    uint32_t trace = add_code(profile, 0, "TRACE_1::a.lua:1");

    add_samples(profile, add_in_file(profile, trace, FRAME_NATIVE, "/bin/luajit", "lj_tab_get"), 3);
    add_samples(profile, add_in_file(profile, 0, FRAME_NATIVE, "/bin/luajit", "lj_tab_get"), 1);
    assert_remedy(profile, "25% is in Lua code, where only the interpreter's own functions");
}

TEST(haskell_is_recognised_by_the_other_functions_in_its_file)
{
    const char *haskell = "100% is in app, which has Haskell functions with no symbols: compile";
    const char *const cases[][3] = {
        {"/bin/app", "Main_zdwgo_info", haskell},
        {"/bin/app", "base_GHCziNum_zdfNumInt_info", haskell},
        {"/bin/app", "scheduleWaitThread", haskell},
        {"/bin/app", "SSL_get_info", "100% is in app, which lacks symbols"},
        {"/lib/libHSrts.so", "scheduleWaitThread", "100% is in libHSrts.so, which lacks symbols"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_PROFILE struct profile *profile = test_profile_create();

        add_in_file(profile, 0, FRAME_NATIVE, cases[i][0], cases[i][1]);
        add_samples(profile, add_in_file(profile, 0, FRAME_NATIVE, cases[i][0], NULL), 1);
        assert_remedy(profile, cases[i][2]);
    }
}

RUN_TESTS(CASE(a_runtime_that_has_a_perf_map_is_not_told_to_write_one),
          CASE(a_dll_is_precompiled_code_only_under_dotnet),
          CASE(an_interpreters_helper_is_named_only_below_a_named_trace),
          CASE(haskell_is_recognised_by_the_other_functions_in_its_file),
          CASE(a_perf_map_is_advised_only_for_a_version_that_cannot_be_read),
          CASE(a_stub_is_named_only_if_its_caller_is),
          CASE(a_file_that_was_not_read_is_not_said_to_lack_symbols),
          CASE(only_the_innermost_interpreted_function_needs_a_name))
