#include "lib/runtime/chain/placement.h"

/* The collector does not know where functions end, so it assumes that one is at most this long. */
#define FUNCTION_REACH 2048

/* Stands for a native frame that was not reached, and for one that is yet to be called. */
#define BEYOND_ROOT SIZE_MAX
#define BEYOND_LEAF (SIZE_MAX - 1)

struct pairing {
    const struct runtime_stacks *stacks;
    /* The native frames that are calls of the loop, leaf first. */
    VECTOR(size_t) loops;
    /* Added to a run's number to give its loop's. */
    ssize_t lead;
};

static size_t count_runs(const struct runtime_frames *frames)
{
    size_t runs = 0;

    vector_for_each(frames, frame)
        runs += frame->ends_run != 0;
    return runs;
}

static size_t find_loop(const struct pairing *pairing, ssize_t run)
{
    ssize_t number = run + pairing->lead;

    if (number < 0 || run < 0)
        return BEYOND_LEAF;
    return (size_t)number < pairing->loops.count ? pairing->loops.items[number] : BEYOND_ROOT;
}

/* The caller of the function's own frame, among the native frames from `first` to before `end`. */
static size_t find_caller(const struct runtime_stacks *stacks, uint64_t function, size_t first,
                          size_t end)
{
    uint64_t least = FUNCTION_REACH;
    size_t found = BEYOND_ROOT;

    for (size_t i = first; i + 1 < end; i++) {
        if (stacks->native[i].address - function <= least) {
            least = stacks->native[i].address - function;
            found = i + 1;
        }
    }
    return found;
}

/*
 * The native frame under which a frame goes, given the last such frame further out. BEYOND_ROOT if
 * it follows its caller directly. `run` is the number of the nearest run that ends further in.
 */
static size_t find_holder(const struct pairing *pairing, const struct runtime_frame *frame,
                          bool is_called_natively, ssize_t run, size_t outer)
{
    size_t inner = find_loop(pairing, run);
    size_t first = inner == BEYOND_LEAF ? 0 : inner + 1;
    size_t end = MINIMUM(outer, pairing->stacks->native_count - 1);

    if (!is_called_natively || inner == BEYOND_ROOT)
        return BEYOND_ROOT;

    /* A function that has left by a jump has no frame, and the outermost must go somewhere. */
    size_t caller =
        frame->anchor ? find_caller(pairing->stacks, frame->anchor, first, end) : BEYOND_ROOT;
    return caller == BEYOND_ROOT && outer == BEYOND_ROOT && first < end ? first : caller;
}

static void set_anchors(const struct pairing *pairing, size_t runs)
{
    const struct runtime_stacks *stacks = pairing->stacks;
    ssize_t run = (ssize_t)runs - 1;
    size_t outer = BEYOND_ROOT;
    bool is_called_natively = true;

    for (size_t i = stacks->frames->count; i-- > 0;) {
        struct runtime_frame *frame = &stacks->frames->items[i];
        size_t holder = frame->ends_run
                            ? find_loop(pairing, run--)
                            : find_holder(pairing, frame, is_called_natively, run, outer);

        is_called_natively = frame->anchor != 0;
        holder = holder == BEYOND_LEAF ? 0 : holder;
        frame->ends_run = holder < outer;
        frame->anchor = frame->ends_run ? stacks->native[holder].stack_pointer : 0;
        outer = MINIMUM(outer, holder);
    }
}

enum runtime_status placement_anchor(const struct runtime_stacks *stacks, const uint8_t *roles)
{
    struct pairing pairing = {stacks};
    size_t runs = count_runs(stacks->frames);

    for (size_t i = 0; i < stacks->native_count; i++) {
        if (roles[i] & NATIVE_LOOP)
            vector_push(&pairing.loops, i);
    }

    /* They are another thread's, or were this one's before it left them for another stack. */
    if (stacks->native_count == 0 ||
        (stacks->is_native_whole && pairing.loops.count == 0 && runs > 0))
        stacks->frames->count = 0;

    /* At the leaf, a loop may have yet to be called, or may have no frames left. */
    if (stacks->is_whole && stacks->frames->count > 0)
        pairing.lead = (ssize_t)pairing.loops.count - (ssize_t)runs;

    bool is_paired = pairing.lead >= -1 && pairing.lead <= 1;
    if (is_paired)
        set_anchors(&pairing, runs);
    vector_deinit(&pairing.loops);
    return is_paired ? stacks->status : RUNTIME_AMBIGUOUS;
}
