#include "daemon/collector/stacks/runtimes/interleave.h"

#include "daemon/collector/stacks/runtimes/chains.h"

/* How far one chain has been placed. */
struct merge {
    enum runtime_id runtime;
    struct runtime_stacks view;
    uint8_t *roles;
    /* The first and the last frame of the next run. The last is NULL if none is left. */
    const struct runtime_frame *next;
    const struct runtime_frame *end;
    /* Loops at the leaf that have no run, because theirs has not begun or has ended. */
    size_t idle_loops;
};

static void find_run_end(struct merge *merge)
{
    const struct runtime_frame *last = &merge->view.frames->items[merge->view.frames->count - 1];

    merge->end = merge->next <= last ? merge->next : NULL;
    while (merge->end && merge->end < last && !merge->end->ends_run)
        merge->end++;
}

static void place_run(struct merge *merge, struct mixed_stack *stack)
{
    for (; merge->next <= merge->end; merge->next++)
        vector_push(stack, (struct mixed_frame){NULL, merge->next, merge->runtime});
    find_run_end(merge);
}

/* Whether a native frame is the one that is running the next run. */
static bool is_running(struct merge *merge, size_t index)
{
    if (merge->end->anchor && index + 1 < merge->view.native_count)
        return runtime_stacks_holds(&merge->view, index, merge->end->anchor);
    if (!(merge->roles[index] & NATIVE_LOOP))
        return false;

    /* With no anchors, runs and loops are paired in order. */
    if (merge->idle_loops == 0)
        return true;
    merge->idle_loops--;
    return false;
}

/* Only when both stacks are whole can the count tell. */
static size_t count_idle_loops(const struct stacks *stacks, const struct chain *chain,
                               bool is_whole)
{
    size_t runs = 0;

    vector_for_each(&chain->frames, frame) {
        if (frame->anchor)
            return 0;
        runs += frame->ends_run;
    }
    return runs > 0 && is_whole && chains_count_loops(stacks, chain) == runs + 1;
}

static struct merge begin_merge(const struct stacks *stacks, const struct chain *chain)
{
    struct merge merge = {chain->runtime, chains_view(stacks, chain),
                          chains_find_roles(stacks, chain), chain->frames.items};

    merge.idle_loops = count_idle_loops(stacks, chain, merge.view.is_whole);
    find_run_end(&merge);
    return merge;
}

/* Places any run that a native frame is running. Returns whether that frame is still worth showing.
 */
static bool pass_native(struct merge *merge, size_t index, struct mixed_stack *stack)
{
    bool is_shown = !(merge->roles[index] & NATIVE_REPLACED);

    if (!merge->end || !is_running(merge, index))
        return is_shown;

    /* A step out of generated code may have passed over the loop that entered it. */
    place_run(merge, stack);
    return is_shown && !runtime_stacks_is_generated(&merge->view, index);
}

/* Past the end of a chain that was cut, another's frames would seem to have called that end. */
static void stop_at_cut(struct merge *merges, size_t count)
{
    bool is_cut = false;

    for (size_t i = 0; i < count; i++)
        is_cut |= !merges[i].end && merges[i].view.status != RUNTIME_COMPLETE;
    for (size_t i = 0; is_cut && i < count; i++)
        merges[i].end = NULL;
}

/* The one whose next run lies lowest on the stack, or NULL if no run is left. */
static struct merge *find_innermost(struct merge *merges, size_t count)
{
    struct merge *found = NULL;

    for (struct merge *merge = merges; merge < merges + count; merge++) {
        if (merge->end &&
            (!found || (merge->end->anchor ?: UINT64_MAX) < (found->end->anchor ?: UINT64_MAX)))
            found = merge;
    }
    return found;
}

void interleave(const struct stacks *stacks, struct mixed_stack *stack)
{
    struct merge merges[RUNTIME_ATTACHMENT_LIMIT];
    size_t count = 0;
    size_t stepped_count = 0;

    vector_for_each(&stacks->chains, chain) {
        if (chain->frames.count > 0 && count < ARRAY_SIZE(merges))
            merges[count++] = begin_merge(stacks, chain);
    }

    vector_reserve(stack, stacks->user_frames.count + stacks_count_runtime_frames(stacks));
    for (size_t i = 0; i < stacks->user_frames.count; i++) {
        struct mixed_frame frame = {&stacks->user_frames.items[i]};
        bool is_shown = true;

        if (frame.native->is_stepped && stepped_count < stacks->stepped_frames.count &&
            stacks->process->stepper) {
            frame.stepped = &stacks->stepped_frames.items[stepped_count++];
            frame.runtime = stacks->process->stepper->facts.runtime;
        }
        for (size_t j = 0; j < count; j++)
            is_shown &= pass_native(&merges[j], i, stack);
        if (is_shown)
            vector_push(stack, frame);
        stop_at_cut(merges, count);
    }

    /* Where the native walk ended early, the rest of the runtimes' frames lie beyond it. */
    for (struct merge *merge; (merge = find_innermost(merges, count));) {
        place_run(merge, stack);
        stop_at_cut(merges, count);
    }
    while (count > 0)
        free(merges[--count].roles);
}
