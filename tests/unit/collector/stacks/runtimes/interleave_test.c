/*
 * A native stack is a string, leaf first: L is the interpreter's loop, W a wrapper of it, and any
 * other letter is other code. The runtime's frames are digits.
 */
#include "daemon/collector/stacks/runtimes/interleave.h"
#include "lib/runtime/python/facts.h"
#include "tests/unit/support/test.h"

#define FRAME_BYTES 256
#define STACK_BOTTOM 0x7000
#define NO_ANCHOR SIZE_MAX

static struct stacks *create_stacks(const char *native)
{
    struct stacks *stacks = stacks_create_given(&(struct task_identity){0}, 0, 1, NULL);
    struct python_facts facts = {.loop = {'L', 'L' + 1}, .wrapper = {'W', 'W' + 1}};
    struct process_runtime own = {{{RUNTIME_PYTHON, true}}};

    memcpy(own.attachment.facts.detail, &facts, sizeof(facts));
    vector_push(&stacks->chains, (struct chain){RUNTIME_PYTHON});
    stacks->process = NEW(struct process);
    *stacks->process = (struct process){.references = 1, .space = address_space_create()};
    vector_push(&stacks->process->runtimes, own);
    for (size_t i = 0; native[i]; i++)
        vector_push(&stacks->user_frames,
                    (struct unwind_frame){(uint64_t)native[i], STACK_BOTTOM + i * FRAME_BYTES});
    return stacks;
}

/* Adds frames that one call of the loop is running, with an anchor in the native frame at an index.
 */
static void add_run(struct stacks *stacks, const char *frames, size_t index)
{
    struct runtime_frames *chain = &stacks->chains.items[0].frames;

    for (; *frames; frames++)
        vector_push(chain, (struct runtime_frame){(uint64_t)*frames});

    struct runtime_frame *last = &chain->items[chain->count - 1];
    last->ends_run = true;
    last->anchor = index == NO_ANCHOR ? 0 : STACK_BOTTOM + index * FRAME_BYTES + 8;
}

/* Takes the stacks. */
static void assert_mixed(struct stacks *stacks, const char *expected)
{
    AUTO_VECTOR struct mixed_stack mixed = {0};
    AUTO_BUFFER struct buffer text = {0};

    interleave(stacks, &mixed);
    vector_for_each(&mixed, frame)
        vector_push(&text, (char)(frame->native ? frame->native->address : frame->managed->key));
    assert_string_equal(buffer_text(&text), expected);
    stacks_destroy(stacks);
}

TEST(with_no_frames_of_the_runtime_every_native_one_shows)
{
    assert_mixed(create_stacks("aLWb"), "aLWb");
}

TEST(each_run_replaces_the_loop_that_holds_its_anchor)
{
    struct stacks *stacks = create_stacks("aLbLWm");

    add_run(stacks, "12", 1);
    add_run(stacks, "3", 3);
    assert_mixed(stacks, "a12b3m");
}

TEST(a_loop_with_no_run_yet_takes_none_of_its_callers)
{
    struct stacks *stacks = create_stacks("LbLm");

    add_run(stacks, "1", 2);
    assert_mixed(stacks, "b1m");
}

TEST(without_anchors_runs_and_loops_pair_in_order)
{
    struct stacks *stacks = create_stacks("aLbLm");

    add_run(stacks, "1", NO_ANCHOR);
    add_run(stacks, "2", NO_ANCHOR);
    assert_mixed(stacks, "a1b2m");
}

TEST(without_anchors_a_spare_loop_is_the_innermost)
{
    struct stacks *stacks = create_stacks("LaLbLm");

    add_run(stacks, "1", NO_ANCHOR);
    add_run(stacks, "2", NO_ANCHOR);
    assert_mixed(stacks, "a1b2m");
}

TEST(runs_beyond_a_native_walk_that_ended_early_are_kept)
{
    struct stacks *stacks = create_stacks("aLb");

    stacks->loss = LOSS_NO_UNWIND_INFO;
    add_run(stacks, "1", 1);
    add_run(stacks, "23", 7);
    assert_mixed(stacks, "a1b23");
}

TEST(a_process_that_is_not_yet_attached_is_placed_by_anchors_alone)
{
    struct stacks *stacks = create_stacks("aLm");

    vector_deinit(&stacks->process->runtimes);
    add_run(stacks, "1", 1);
    assert_mixed(stacks, "a1Lm");
}

TEST(any_anchors_keep_every_frame_once_and_in_order)
{
    uint64_t seed = 1;

    for (int round = 0; round < 500; round++) {
        AUTO_VECTOR struct mixed_stack mixed = {0};
        char native[12] = {0};
        size_t managed_count = 0;
        size_t shown_count = 0;

        for (size_t i = 0; i < sizeof(native) - 1; i++)
            shown_count += (native[i] = "aLW"[random_below(&seed, 3)]) == 'a';
        struct stacks *stacks = create_stacks(native);
        for (uint32_t runs = 1 + random_below(&seed, 5); runs > 0; runs--)
            add_run(stacks, "12", random_below(&seed, 3) ? random_below(&seed, 14) : NO_ANCHOR);

        interleave(stacks, &mixed);
        vector_for_each(&mixed, frame) {
            if (frame->managed)
                assert_ptr_equal(frame->managed,
                                 &stacks->chains.items[0].frames.items[managed_count++]);
        }
        assert_int_equal(managed_count, stacks_count_runtime_frames(stacks));
        assert_int_equal(mixed.count, managed_count + shown_count);
        stacks_destroy(stacks);
    }
}

RUN_TESTS(CASE(with_no_frames_of_the_runtime_every_native_one_shows),
          CASE(each_run_replaces_the_loop_that_holds_its_anchor),
          CASE(a_loop_with_no_run_yet_takes_none_of_its_callers),
          CASE(without_anchors_runs_and_loops_pair_in_order),
          CASE(without_anchors_a_spare_loop_is_the_innermost),
          CASE(runs_beyond_a_native_walk_that_ended_early_are_kept),
          CASE(a_process_that_is_not_yet_attached_is_placed_by_anchors_alone),
          CASE(any_anchors_keep_every_frame_once_and_in_order))
