/*
 * Walks at every instruction of a program, against the calls that single-stepping saw it make.
 * Built without CFI, each of its frames has to be recovered from the instructions.
 */
#include "tests/unit/support/test.h"
#include "tests/unit/support/tracee.h"

#define LONGEST_INSTRUCTION 15

/* Calls under way, outermost first: where each return address is, and what it is. */
static void follow_calls(const struct tracee *tracee, const struct user_regs_struct *before,
                         bool enters_handler, struct frame_list *calls)
{
    const struct user_regs_struct *now = &tracee->registers;
    uint64_t top = tracee_read(tracee, now->rsp);
    bool has_called = now->rsp == before->rsp - 8 && top - before->rip - 1 < LONGEST_INSTRUCTION &&
                      now->rip != top;

    while (calls->count > 0 && calls->items[calls->count - 1].stack_pointer < now->rsp)
        calls->count--;
    if (enters_handler)
        vector_push(calls, (struct unwind_frame){before->rip, before->rsp - 1});
    if (enters_handler || has_called)
        vector_push(calls, (struct unwind_frame){top - !enters_handler, now->rsp});
}

static size_t check_program(const char *program)
{
    AUTO_VECTOR struct frame_list calls = {0};
    struct tracee tracee;
    size_t inferred = 0;

    tracee_start(&tracee, program);
    for (;;) {
        AUTO_VECTOR struct frame_list frames = {0};
        struct user_regs_struct before = tracee.registers;
        bool enters_handler = tracee.pending_signal != 0;

        if (!tracee_step(&tracee))
            break;
        follow_calls(&tracee, &before, enters_handler, &calls);

        enum unwind_status status = tracee_walk(&tracee, &frames);
        if (status != UNWIND_WHOLE)
            fail_msg("status %d after %zu frames, from %llx", status, frames.count,
                     tracee.registers.rip);
        assert_true(frames.count > calls.count + 2);
        for (size_t i = 1; i <= calls.count && i < frames.count; i++)
            assert_int_equal(frames.items[i].address, calls.items[calls.count - i].address);
        vector_for_each(&frames, frame)
            inferred += frame->is_inferred;
    }

    tracee_finish(&tracee);
    return inferred;
}

TEST(with_cfi_every_walk_shows_the_true_calls_and_infers_nothing)
{
    assert_int_equal(check_program("build/tests/workloads/tour"), 0);
}

TEST(optimized_code_without_cfi_shows_the_true_calls)
{
    assert_true(check_program("build/tests/workloads/tour-without-cfi-O2") > 1000);
}

TEST(unoptimized_code_without_cfi_shows_the_true_calls)
{
    assert_true(check_program("build/tests/workloads/tour-without-cfi-O0") > 1000);
}

RUN_TESTS(CASE(with_cfi_every_walk_shows_the_true_calls_and_infers_nothing),
          CASE(optimized_code_without_cfi_shows_the_true_calls),
          CASE(unoptimized_code_without_cfi_shows_the_true_calls))
