#include "daemon/collector/stacks/interleave.h"

struct merge {
    const struct stacks *stacks;
    struct runtime_stacks view;
    const uint8_t *roles;
    struct mixed_stack *stack;
    /* The runtime's first frame that has not been placed. */
    size_t next;
    /* Loops at the leaf that have no run, because theirs has not begun or has ended. */
    size_t idle_loops;
};

/* The last frame of the next run, or NULL if none is left. */
static const struct runtime_frame *run_end(const struct merge *merge)
{
    const struct stacks *stacks = merge->stacks;

    for (size_t i = merge->next; i < stacks->runtime_frames.count; i++) {
        if (stacks->runtime_frames.items[i].ends_run || i + 1 == stacks->runtime_frames.count)
            return &stacks->runtime_frames.items[i];
    }
    return NULL;
}

static void place_run(struct merge *merge, const struct runtime_frame *end)
{
    const struct runtime_frame *frames = merge->stacks->runtime_frames.items;

    for (; &frames[merge->next] <= end; merge->next++)
        vector_push(merge->stack, (struct mixed_frame){.managed = &frames[merge->next]});
}

/* Whether a native frame is the one that is running a run. */
static bool is_running(struct merge *merge, size_t index, const struct runtime_frame *end)
{
    if (end->anchor && index + 1 < merge->stacks->user_frames.count)
        return runtime_stacks_holds(&merge->view, index, end->anchor);
    if (!(merge->roles[index] & NATIVE_LOOP))
        return false;

    /* With no anchors, runs and loops are paired in order. */
    if (merge->idle_loops == 0)
        return true;
    merge->idle_loops--;
    return false;
}

/* Only when both stacks are whole can the count tell. */
static size_t count_idle_loops(const struct stacks *stacks)
{
    size_t runs = 0;

    vector_for_each(&stacks->runtime_frames, frame) {
        if (frame->anchor)
            return 0;
        runs += frame->ends_run;
    }
    return runs > 0 && !stacks_loss(stacks) && stacks_count_loops(stacks) == runs + 1;
}

static void add_native(const struct stacks *stacks, size_t index, struct mixed_stack *stack)
{
    vector_push(stack, (struct mixed_frame){.native = &stacks->user_frames.items[index]});
}

static void merge_runs(const struct stacks *stacks, struct mixed_stack *stack)
{
    AUTO_FREE uint8_t *roles = stacks_find_roles(stacks);
    struct merge merge = {stacks, stacks_for_runtime(stacks), roles, stack,
                          .idle_loops = count_idle_loops(stacks)};
    const struct runtime_frame *end = run_end(&merge);

    for (size_t i = 0; i < stacks->user_frames.count; i++) {
        bool is_shown = !(roles[i] & NATIVE_REPLACED);

        if (end && is_running(&merge, i, end)) {
            /* A step out of generated code may have passed over the loop that entered it. */
            is_shown = is_shown && !runtime_stacks_is_generated(&merge.view, i);
            place_run(&merge, end);
            end = run_end(&merge);
        }
        if (is_shown)
            add_native(stacks, i, stack);
    }

    /* Where the native walk ended early, the rest of the runtime's frames lie beyond it. */
    for (; end; end = run_end(&merge))
        place_run(&merge, end);
}

void interleave(const struct stacks *stacks, struct mixed_stack *stack)
{
    vector_reserve(stack, stacks->user_frames.count + stacks->runtime_frames.count);
    if (stacks->runtime_frames.count > 0) {
        merge_runs(stacks, stack);
        return;
    }

    for (size_t i = 0; i < stacks->user_frames.count; i++)
        add_native(stacks, i, stack);
}
