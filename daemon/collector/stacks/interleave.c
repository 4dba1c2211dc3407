#include "daemon/collector/stacks/interleave.h"

#include "lib/runtime/python/eval_frames.h"

struct merge {
    const struct stacks *stacks;
    struct mixed_stack *stack;
    /* The first Python frame that has not been placed. */
    size_t next;
    /* Eval calls at the leaf that have no run, because theirs has not begun or has ended. */
    size_t idle_loops;
};

/* The last frame of the next run, or NULL if none is left. */
static const struct python_frame *run_end(const struct merge *merge)
{
    const struct stacks *stacks = merge->stacks;

    for (size_t i = merge->next; i < stacks->python_frames.count; i++) {
        if (stacks->python_frames.items[i].ends_run || i + 1 == stacks->python_frames.count)
            return &stacks->python_frames.items[i];
    }
    return NULL;
}

static void place_run(struct merge *merge, const struct python_frame *end)
{
    const struct python_frame *frames = merge->stacks->python_frames.items;

    for (; &frames[merge->next] <= end; merge->next++)
        vector_push(merge->stack, (struct mixed_frame){.python = &frames[merge->next]});
}

/* Whether a native frame is the one that is running a run. */
static bool is_running(struct merge *merge, size_t index, const struct python_frame *end)
{
    if (end->anchor && index + 1 < merge->stacks->user_frames.count)
        return eval_frames_holds(merge->stacks, index, end->anchor);
    if (!eval_frames_is_loop(merge->stacks, index))
        return false;

    /* Up to 3.10 nothing on the C stack belongs to a frame, so they are paired in order. */
    if (merge->idle_loops == 0)
        return true;
    merge->idle_loops--;
    return false;
}

/* Only when both stacks are whole can the count tell. */
static size_t count_idle_loops(const struct stacks *stacks)
{
    size_t runs = 0;

    vector_for_each(&stacks->python_frames, frame) {
        if (frame->anchor)
            return 0;
        runs += frame->ends_run;
    }
    return runs > 0 && !stacks_loss(stacks) && eval_frames_count_loops(stacks) == runs + 1;
}

void interleave(const struct stacks *stacks, struct mixed_stack *stack)
{
    struct merge merge = {stacks, stack, .idle_loops = count_idle_loops(stacks)};
    const struct python_frame *end = run_end(&merge);
    AUTO_FREE bool *is_replaced = end ? memory_zeroed(stacks->user_frames.count + 1, 1) : NULL;

    if (is_replaced)
        eval_frames_mark_replaced(stacks, is_replaced);

    vector_reserve(stack, stacks->user_frames.count + stacks->python_frames.count);
    for (size_t i = 0; i < stacks->user_frames.count; i++) {
        bool is_shown = !is_replaced || !is_replaced[i];

        if (end && is_running(&merge, i, end)) {
            /* A step out of the JIT's code may have passed over the eval loop that entered it. */
            is_shown = is_shown && !eval_frames_is_generated(stacks, i);
            place_run(&merge, end);
            end = run_end(&merge);
        }
        if (is_shown)
            vector_push(stack, (struct mixed_frame){.native = &stacks->user_frames.items[i]});
    }

    /* Where the native walk ended early, the rest of the Python frames lie beyond it. */
    for (; end; end = run_end(&merge))
        place_run(&merge, end);
}
