/* What is learned about generated code, and frames that only look right. */
#include "lib/unwind/inference/generated.h"

#include "lib/unwind/inference/recovery.h"
#include "tests/unit/support/test.h"

#define CODE 0x7f0000010000ULL
#define STACK 0x10000ULL

/* Return addresses in a file, at which a walk ends. */
#define CALLER 0x400100ULL
#define ANCESTOR 0x400200ULL
#define STALE 0x400300ULL

struct scene {
    struct generated_code generated;
    struct code_snapshot code;
    /* Of the first frame. */
    bool is_inferred;
};

static enum unwind_status locate(void *context, uint64_t address, struct code_location *location)
{
    struct scene *scene = context;

    if (address >> CHUNK_SHIFT == CODE >> CHUNK_SHIFT)
        *location = (struct code_location){true, .generated = &scene->generated, &scene->code};
    else if (address >> CHUNK_SHIFT == CALLER >> CHUNK_SHIFT)
        *location = (struct code_location){true, {RULE_OUTERMOST}};
    return location->is_code ? UNWIND_CONTINUE : UNWIND_NEED_MAPPING;
}

/* The code begins with a call of two bytes. Returns its caller, or 0 if the walk asks for code. */
static uint64_t find_caller(struct scene *scene, const uint64_t (*words)[8], size_t frame_pointer,
                            uint32_t flags)
{
    struct stack_snapshot stack = {STACK, cursor_over(*words, sizeof(*words)), 1};
    struct unwind_state state = {
        {[ARCH_SP] = STACK, [ARCH_FP] = STACK + frame_pointer * ARCH_WORD}};
    AUTO_VECTOR struct frame_list frames = {0};

    unwind_state_start(&state, CODE + 2);
    state.flags = flags;
    if (recovery_walk(&stack, &(struct code_locator){locate, scene}, &state, 8, &frames) ==
        UNWIND_NEED_RULE)
        return 0;

    assert_int_equal(frames.count, 2);
    scene->is_inferred = frames.items[0].is_inferred;
    return state.pc;
}

#define COPY_OF(text) \
    ((struct code_snapshot){CODE, cursor_over(text, sizeof(text) - 1), CODE + 1, true})

/* call *%rsi; add $8, %rsp; pop %rbp; ret */
#define COUNTS_FROM_SP "\xff\xd6\x48\x83\xc4\x08\x5d\xc3"

TEST(a_callers_frame_pointer_is_not_taken_for_the_frames_own)
{
    const uint64_t words[8] = {0, STACK + 32, CALLER, 0, 0, ANCESTOR};
    struct scene scene = {.code.may_ask = true};

    assert_int_equal(find_caller(&scene, &words, 4, 0), 0);

    scene.code.may_ask = false;
    assert_int_equal(find_caller(&scene, &words, 4, 0), ANCESTOR);
    assert_true(scene.is_inferred);

    scene.code = COPY_OF(COUNTS_FROM_SP);
    assert_int_equal(find_caller(&scene, &words, 4, UNWIND_GUESSED), CALLER);
    generated_deinit(&scene.generated);
}

TEST(a_frame_with_no_other_return_address_needs_no_code)
{
    const uint64_t words[8] = {1, 2, 3, 4, 0, CALLER};
    struct scene scene = {.code.may_ask = true};

    assert_int_equal(find_caller(&scene, &words, 4, 0), CALLER);
    assert_false(scene.is_inferred);
    generated_deinit(&scene.generated);
}

TEST(a_frame_that_its_callee_has_extended_gets_no_stale_caller)
{
    const uint64_t words[8] = {0, 7, STALE, 0, 0, CALLER};
    struct scene scene = {.code = COPY_OF(COUNTS_FROM_SP)};

    assert_int_equal(find_caller(&scene, &words, 4, UNWIND_GUESSED), CALLER);
    generated_deinit(&scene.generated);
}

TEST(code_that_reads_its_locals_through_the_frame_pointer_keeps_one)
{
    const uint64_t words[8] = {STALE, 0, 0, 0, 0, CALLER};
    /* call *%rsi; mov -16(%rbp), %rsp; jmp *%rax */
    struct scene scene = {.code = COPY_OF("\xff\xd6\x48\x8b\x65\xf0\xff\xe0")};

    assert_int_equal(find_caller(&scene, &words, 4, 0), CALLER);
    assert_false(scene.is_inferred);
    generated_deinit(&scene.generated);
}

TEST(nothing_is_learned_beyond_the_copy)
{
    const uint64_t words[8] = {CALLER};
    /* call *%rsi; jz a gigabyte on; ret */
    struct scene scene = {.code = COPY_OF("\xff\xd6\x0f\x84\x00\x00\x00\x40\xc3")};

    scene.code.asked_for = CODE + 2;
    assert_int_equal(find_caller(&scene, &words, 4, UNWIND_INTERRUPTED), CALLER);
    assert_int_equal(scene.generated.chunks.count, 1);
    generated_deinit(&scene.generated);
}

RUN_TESTS(CASE(a_callers_frame_pointer_is_not_taken_for_the_frames_own),
          CASE(a_frame_with_no_other_return_address_needs_no_code),
          CASE(a_frame_that_its_callee_has_extended_gets_no_stale_caller),
          CASE(code_that_reads_its_locals_through_the_frame_pointer_keeps_one),
          CASE(nothing_is_learned_beyond_the_copy))
