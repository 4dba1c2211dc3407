#include "lib/runtime/chain/placement.h"

#include "tests/unit/support/test.h"

#define STACK 0x7000
#define FUNCTION(letter) (0x10000ULL * (uint64_t)(letter))

/*
 * Both stacks are written leaf first. A native frame is 'L' for a loop, or the letter of its
 * function. A runtime's frame is '!' if it ends a run, '-' if it is interpreted and does not, or
 * the letter of its native function. The result has the index of each frame's holder, or '-'.
 */
static enum runtime_status place(const char *native, const char *chain, bool is_whole,
                                 char *holders)
{
    struct unwind_frame frames[16];
    uint8_t roles[16];
    AUTO_VECTOR struct runtime_frames own = {0};

    for (size_t i = 0; native[i]; i++) {
        frames[i] = (struct unwind_frame){FUNCTION(native[i]) + 40, STACK + 64 * i};
        roles[i] = native[i] == 'L' ? NATIVE_LOOP : 0;
    }
    for (; *chain; chain++)
        vector_push(&own, (struct runtime_frame){.anchor = *chain >= 'a' ? FUNCTION(*chain) : 0,
                                                 .ends_run = *chain == '!'});

    struct runtime_stacks stacks = {.native = frames,
                                    .native_count = strlen(native),
                                    .frames = &own,
                                    .is_whole = is_whole,
                                    .is_native_whole = is_whole};
    enum runtime_status status = placement_anchor(&stacks, roles);

    vector_for_each(&own, frame)
        *holders++ = (char)(frame->ends_run ? '0' + (frame->anchor - STACK) / 64 : '-');
    *holders = '\0';
    return status;
}

static void expect(const char *native, const char *chain, bool is_whole, const char *expected)
{
    char holders[16];

    assert_int_equal(place(native, chain, is_whole, holders), RUNTIME_COMPLETE);
    assert_string_equal(holders, expected);
}

TEST(each_run_goes_under_its_own_loop)
{
    expect("xLyaLzz", "-!a-!", true, "-1--4");
}

TEST(a_loop_at_the_leaf_may_have_no_run_yet)
{
    expect("LyLz", "-!", true, "-2");
}

TEST(a_run_at_the_leaf_may_have_no_loop_yet)
{
    expect("yaLz", "!a!", true, "0-2");
}

TEST(a_native_function_that_another_calls_goes_just_above_its_own_frame)
{
    expect("LbxyaLz", "!ba!", true, "02-5");
}

TEST(one_that_has_left_by_a_jump_follows_its_caller)
{
    expect("LxyaLz", "!ba!", true, "0--4");
}

TEST(a_chain_that_begins_with_a_native_function_stays_within_the_stack)
{
    expect("Lxayz", "!a", true, "03");
    expect("Lxyz", "!a", true, "01");
}

TEST(the_runs_beyond_an_unfinished_stack_have_no_place)
{
    expect("xLy", "!a!", false, "1--");
}

TEST(a_whole_stack_with_no_loop_is_running_none_of_the_runs)
{
    expect("xyz", "a!", true, "");
}

TEST(stacks_that_differ_by_two_runs_are_ambiguous)
{
    char holders[16];

    assert_int_equal(place("LxLxLz", "!", true, holders), RUNTIME_AMBIGUOUS);
    assert_int_equal(place("xLz", "!!!", true, holders), RUNTIME_AMBIGUOUS);
}

RUN_TESTS(CASE(each_run_goes_under_its_own_loop), CASE(a_loop_at_the_leaf_may_have_no_run_yet),
          CASE(a_run_at_the_leaf_may_have_no_loop_yet),
          CASE(a_native_function_that_another_calls_goes_just_above_its_own_frame),
          CASE(one_that_has_left_by_a_jump_follows_its_caller),
          CASE(a_chain_that_begins_with_a_native_function_stays_within_the_stack),
          CASE(the_runs_beyond_an_unfinished_stack_have_no_place),
          CASE(a_whole_stack_with_no_loop_is_running_none_of_the_runs),
          CASE(stacks_that_differ_by_two_runs_are_ambiguous))
