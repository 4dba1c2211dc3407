#include "daemon/collector/interleave.h"

struct merge {
    const struct sample *sample;
    struct mixed_stack *stack;
    /* The first Python frame that has not been placed. */
    size_t next;
    /* Eval calls at the leaf that have no run, because theirs has not begun or has ended. */
    size_t idle_loops;
};

static bool is_in(struct python_range range, uint64_t offset)
{
    return offset >= range.begin && offset < range.end;
}

static bool is_eval_loop(const struct sample *sample, size_t index)
{
    const struct process_python *python = &sample->process->python;
    uint64_t offset = sample->user_frames.items[index].address - python->bias;

    return is_in(python->loop, offset) || is_in(python->cold_loop, offset);
}

static bool is_replaced(const struct sample *sample, size_t index)
{
    const struct process_python *python = &sample->process->python;

    return is_eval_loop(sample, index) ||
           is_in(python->wrapper, sample->user_frames.items[index].address - python->bias);
}

/* The last frame of the next run, or NULL if none is left. */
static const struct python_frame *run_end(const struct merge *merge)
{
    const struct sample *sample = merge->sample;

    for (size_t i = merge->next; i < sample->python_frames.count; i++) {
        if (sample->python_frames.items[i].ends_run || i + 1 == sample->python_frames.count)
            return &sample->python_frames.items[i];
    }
    return NULL;
}

static void place_run(struct merge *merge, const struct python_frame *end)
{
    const struct python_frame *frames = merge->sample->python_frames.items;

    for (; &frames[merge->next] <= end; merge->next++)
        vector_push(merge->stack, (struct mixed_frame){.python = &frames[merge->next]});
}

/* Whether a native frame is the one that is running a run. */
static bool is_running(struct merge *merge, size_t index, const struct python_frame *end)
{
    const struct unwind_frame *frame = &merge->sample->user_frames.items[index];

    if (end->anchor && index + 1 < merge->sample->user_frames.count)
        return end->anchor >= frame[0].stack_pointer && end->anchor < frame[1].stack_pointer;
    if (!is_eval_loop(merge->sample, index))
        return false;

    /* Up to 3.10 nothing on the C stack belongs to a frame, so they are paired in order. */
    if (merge->idle_loops == 0)
        return true;
    merge->idle_loops--;
    return false;
}

static size_t count_loops(const struct sample *sample)
{
    size_t loops = 0;

    for (size_t i = 0; i < sample->user_frames.count; i++)
        loops += is_eval_loop(sample, i);
    return loops;
}

bool interleave_has_eval_loop(const struct sample *sample)
{
    return count_loops(sample) > 0;
}

/* Only when both stacks are whole can the count tell; and more than one means greenlets, not this.
 */
static size_t count_idle_loops(const struct sample *sample)
{
    return !sample_loss(sample) && !sample->python_frames.items[0].anchor &&
           sample->python_frames.items[0].ends_run &&
           count_loops(sample) == sample->python_frames.count + 1;
}

void interleave(const struct sample *sample, struct mixed_stack *stack)
{
    bool has_python = sample->python_frames.count > 0;
    struct merge merge = {sample, stack, .idle_loops = has_python ? count_idle_loops(sample) : 0};
    const struct python_frame *end = run_end(&merge);

    vector_reserve(stack, sample->user_frames.count + sample->python_frames.count);
    for (size_t i = 0; i < sample->user_frames.count; i++) {
        if (end && is_running(&merge, i, end)) {
            place_run(&merge, end);
            end = run_end(&merge);
        }
        if (!has_python || !is_replaced(sample, i))
            vector_push(stack, (struct mixed_frame){.native = &sample->user_frames.items[i]});
    }

    /* Where the native walk ended early, the rest of the Python frames lie beyond it. */
    for (; end; end = run_end(&merge))
        place_run(&merge, end);
}
