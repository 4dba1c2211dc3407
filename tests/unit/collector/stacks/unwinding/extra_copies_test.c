/* The thread is the test's own, and its other stack is an array. */
#include "daemon/collector/stacks/unwinding/extra_copies.h"
#include "tests/unit/support/test.h"

#define FRAME_COUNT 3

static char other_stack[2 * ARCH_PAGE_SIZE];

/* A walk that has run off its copy, and for which a worker has been sent. */
static struct stacks *ask_for_stack(struct workers *workers)
{
    struct task_identity task = {.pid = (uint32_t)getpid(), .tid = (uint32_t)getpid()};
    struct stacks *stacks = stacks_create_given(&task, 0, SECOND, NULL);

    stacks->process = NEW(struct process);
    *stacks->process =
        (struct process){.references = 1, .until = FOREVER, .space = address_space_create()};
    stacks->origin = STACKS_OF_STOPPED_THREAD;
    stacks->record.status = UNWIND_BEYOND_COPY;
    stacks->work.missed_address = (uintptr_t)other_stack;
    for (int i = 0; i < FRAME_COUNT; i++)
        vector_push(&stacks->user_frames, (struct unwind_frame){0});

    assert_false(extra_copies_need_stack(workers, stacks));
    return stacks;
}

TEST(a_walk_resumes_at_its_last_frame_once_it_has_the_other_stack)
{
    struct workers *workers;

    assert_int_equal(workers_create(&workers), 0);
    struct stacks *stacks = ask_for_stack(workers);
    workers_destroy(workers, NULL);

    assert_int_equal(stacks->work.other_stack_count, 1);
    assert_int_equal(stacks->user_frames.count, FRAME_COUNT - 1);
    assert_true(unwind_can_resume(stacks->record.status));
    stacks_destroy(stacks);
}

/* The finisher cuts it if the process's mappings are shed while the worker reads. */
TEST(a_walk_that_was_cut_meanwhile_stays_as_it_is)
{
    for (size_t kept = 0; kept < FRAME_COUNT; kept++) {
        struct workers *workers;

        assert_int_equal(workers_create(&workers), 0);
        struct stacks *stacks = ask_for_stack(workers);
        stacks_truncate(stacks, kept, LOSS_UNKNOWN_MAPPING);
        workers_destroy(workers, NULL);

        assert_int_equal(stacks->user_frames.count, kept);
        assert_false(unwind_can_resume(stacks->record.status));
        stacks_destroy(stacks);
    }
}

RUN_TESTS(CASE(a_walk_resumes_at_its_last_frame_once_it_has_the_other_stack),
          CASE(a_walk_that_was_cut_meanwhile_stays_as_it_is))
