#include "lib/profile/derived/view.h"

#include "tests/unit/support/profiles.h"
#include "tests/unit/support/test.h"

#define JAVA (&runtime_terms[RUNTIME_TERMS_JAVA])
#define PYTHON (&runtime_terms[RUNTIME_TERMS_PYTHON])

/* Adds a stub, which a function named after the runtime calls if there is a runtime. */
static void add(struct profile *profile, uint32_t pid, enum loss_reason loss,
                const struct runtime_terms *runtime)
{
    uint32_t stack = loss ? profile_add_loss_root(profile, loss) : 0;
    uint32_t labels = pid ? profile_add_number_label(profile, 0, "pid", pid) : 0;

    if (runtime)
        stack = profile_add_stack(profile, stack,
                                  profile_add_managed_frame(profile, runtime, runtime->name));
    stack = profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_JIT, "stub"));
    profile_add_total(profile, (struct profile_total){1, stack, labels, loss, 1, 1});
}

static void assert_view(struct profile *profile, enum frame_view view, const char *expected)
{
    AUTO_PROFILE struct profile *shown = profile_view(profile, view);
    AUTO_FREE char *text = test_profile_format(shown, "folded");

    assert_string_equal(text, expected);
}

TEST(a_stack_without_the_runtime_gets_that_views_marker)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    add(profile, 1, LOSS_NONE, JAVA);
    add(profile, 1, LOSS_NONE, NULL);
    add(profile, 2, LOSS_NONE, PYTHON);
    assert_view(profile, VIEW_MANAGED, "[no managed frames] 1\njava 1\npython 1\n");
    assert_view(profile, VIEW_JAVA, "[no Java frames] 2\njava 1\n");
    assert_view(profile, VIEW_JAVASCRIPT, "[no JavaScript frames] 3\n");
}

TEST(one_runtimes_loss_does_not_mark_another_runtimes_view)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    add(profile, 1, LOSS_PYTHON_TOO_DEEP, PYTHON);
    add(profile, 2, LOSS_JAVA_CUT_SHORT, NULL);
    assert_view(profile, VIEW_PYTHON,
                "[no Python frames] 1\n[truncated: Python stack too deep];python 1\n");
    assert_view(profile, VIEW_JAVA, "[no Java frames] 1\n[truncated: unreadable Java frame] 1\n");
}

TEST(a_short_native_walk_marks_only_runtimes_that_are_on_the_native_stack)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    add(profile, 0, LOSS_TOO_DEEP, JAVA);
    add(profile, 0, LOSS_TOO_DEEP, PYTHON);
    add(profile, 0, LOSS_KERNEL_TOO_DEEP, JAVA);
    assert_view(profile, VIEW_MANAGED, "[truncated: too deep];java 1\njava 1\npython 1\n");
    assert_view(profile, VIEW_PYTHON, "[no Python frames] 2\npython 1\n");
}

TEST(a_walk_that_ends_before_a_jvms_first_frame_is_not_said_to_have_none)
{
    AUTO_PROFILE struct profile *profile = test_profile_create();

    add(profile, 1, LOSS_NO_UNWIND_INFO, NULL);
    add(profile, 1, LOSS_NONE, JAVA);
    add(profile, 2, LOSS_NO_UNWIND_INFO, NULL);
    assert_view(profile, VIEW_JAVA, "[no Java frames] 1\n[truncated: no unwind info] 1\njava 1\n");
}

RUN_TESTS(CASE(a_stack_without_the_runtime_gets_that_views_marker),
          CASE(one_runtimes_loss_does_not_mark_another_runtimes_view),
          CASE(a_short_native_walk_marks_only_runtimes_that_are_on_the_native_stack),
          CASE(a_walk_that_ends_before_a_jvms_first_frame_is_not_said_to_have_none))
