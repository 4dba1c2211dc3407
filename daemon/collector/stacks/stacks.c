#include "daemon/collector/stacks/stacks.h"

struct sample *sample_create(struct cursor bytes, bool keeps_stack)
{
    struct sample_record record = cursor_value(&bytes, struct sample_record);
    const uint64_t *kernel = cursor_take_array(&bytes, record.kernel_frame_count, sizeof(*kernel));
    const struct unwind_frame *user =
        cursor_take_array(&bytes, record.user_frame_count, sizeof(*user));
    const struct python_frame *python =
        cursor_take_array(&bytes, record.python_frame_count, sizeof(*python));
    const void *hit = cursor_take(&bytes, record.probe_size);

    if (bytes.failed || record.status >= UNWIND_STATUS_COUNT || record.source >= SOURCE_LIMIT)
        return NULL;

    struct sample *sample = NEW(struct sample);
    sample->record = record;
    sample->record.task.comm[COMM_SIZE - 1] = '\0';
    sample->record.task.thread[COMM_SIZE - 1] = '\0';
    vector_append(&sample->kernel_frames, kernel, record.kernel_frame_count);
    vector_append(&sample->user_frames, user, record.user_frame_count);
    vector_append(&sample->python_frames, python, record.python_frame_count);
    if (record.probe_size > 0)
        buffer_append(&sample->hit, hit, record.probe_size);
    if (keeps_stack && bytes.left > 0)
        vector_append(&sample->stack, bytes.next, bytes.left);
    return sample;
}

void sample_destroy(struct sample *sample)
{
    while (sample) {
        struct sample *waker = sample->waker;

        vector_deinit(&sample->kernel_frames);
        vector_deinit(&sample->user_frames);
        vector_deinit(&sample->python_frames);
        vector_deinit(&sample->hit);
        vector_deinit(&sample->stack);
        vector_deinit(&sample->code.bytes);
        vector_deinit(&sample->other_stacks);
        process_release(sample->process);

        free(sample->counts);
        vector_deinit(&sample->waiter_frames);
        vector_deinit(&sample->leaves);
        free(sample);
        sample = waker;
    }
}

const struct mapping *sample_mapping(const struct sample *sample, uint64_t address)
{
    return address_space_find(sample->process->space, address,
                              sample->walked_at ? sample->walked_at : sample->record.time);
}

void sample_truncate(struct sample *sample, size_t frame_count, enum loss_reason reason)
{
    sample->user_frames.count = frame_count;
    sample->checked_count = MINIMUM(sample->checked_count, frame_count);
    sample->record.status = UNWIND_NO_INFO;
    sample->loss = reason;
}

void sample_abandon(struct sample *sample, enum loss_reason reason)
{
    const struct unwind_state *state = &sample->record.state;
    struct unwind_frame frame = {unwind_state_address(state), state->registers[ARCH_SP]};

    if (sample_mapping(sample, frame.address) && sample->user_frames.count < UNWIND_FRAME_LIMIT)
        vector_push(&sample->user_frames, frame);
    sample_truncate(sample, sample->user_frames.count, reason);
}

enum loss_reason sample_loss(const struct sample *sample)
{
    static const enum loss_reason by_status[UNWIND_STATUS_COUNT] = {
        [UNWIND_CONTINUE] = LOSS_BAD_UNWIND_INFO,
        [UNWIND_WHOLE] = LOSS_NONE,
        [UNWIND_NEED_MAPPING] = LOSS_UNWINDER_BUSY,
        [UNWIND_NEED_RULE] = LOSS_UNWINDER_BUSY,
        [UNWIND_NO_INFO] = LOSS_NO_UNWIND_INFO,
        [UNWIND_BAD_INFO] = LOSS_BAD_UNWIND_INFO,
        [UNWIND_UNREADABLE] = LOSS_UNREADABLE_STACK,
        [UNWIND_BEYOND_COPY] = LOSS_COPY_LIMIT,
        [UNWIND_FILE_UNAVAILABLE] = LOSS_FILE_UNAVAILABLE,
        [UNWIND_TOO_DEEP] = LOSS_TOO_DEEP,
    };

    /* These come first, since they also hold when only the Python frames are shown. */
    if (sample->python_frames.count > 0 && sample->record.python_status != PYTHON_COMPLETE)
        return sample->record.python_status == PYTHON_TOO_DEEP ? LOSS_PYTHON_TOO_DEEP
                                                               : LOSS_PYTHON_CUT_SHORT;
    if (sample->record.flags & SAMPLE_MISSED_USER_STACK)
        return LOSS_USER_STACK_MISSED;
    return sample->loss ? sample->loss : by_status[sample->record.status];
}
