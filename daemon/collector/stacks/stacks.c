#include "daemon/collector/stacks/stacks.h"

struct stacks *stacks_create(struct cursor bytes, bool keeps_copy, struct cursor *payload)
{
    struct sample_record record = cursor_value(&bytes, struct sample_record);
    const uint64_t *kernel = cursor_take_array(&bytes, record.kernel_frame_count, sizeof(*kernel));
    const struct unwind_frame *user =
        cursor_take_array(&bytes, record.user_frame_count, sizeof(*user));
    const struct runtime_frame *runtime =
        cursor_take_array(&bytes, record.runtime_frame_count, sizeof(*runtime));

    *payload = cursor_split(&bytes, record.probe_size);
    if (bytes.failed || record.status >= UNWIND_STATUS_COUNT || record.source >= SOURCE_LIMIT ||
        record.runtime >= RUNTIME_COUNT || (!record.runtime && record.runtime_frame_count > 0))
        return NULL;

    struct stacks *stacks = NEW(struct stacks);
    stacks->record = record;
    stacks->record.task.comm[COMM_SIZE - 1] = '\0';
    stacks->record.task.thread[COMM_SIZE - 1] = '\0';
    vector_append(&stacks->kernel_frames, kernel, record.kernel_frame_count);
    vector_append(&stacks->user_frames, user, record.user_frame_count);
    vector_append(&stacks->runtime_frames, runtime, record.runtime_frame_count);
    if (keeps_copy && bytes.left > 0)
        buffer_append(&stacks->work.copy, bytes.next, bytes.left);
    return stacks;
}

struct stacks *stacks_create_given(const struct task_identity *task, uint32_t flags, uint64_t time,
                                   struct process *process)
{
    struct stacks *stacks = NEW(struct stacks);

    stacks->origin = STACKS_GIVEN;
    stacks->record =
        (struct sample_record){.time = time, .task = *task, .flags = flags, .status = UNWIND_WHOLE};
    stacks->process = process ? process_retain(process) : NULL;
    return stacks;
}

size_t stacks_size(const struct stacks *stacks)
{
    if (!stacks)
        return 0;

    return sizeof(*stacks) + stacks->work.copy.count + stacks->work.code.bytes.count +
           stacks->work.other_stacks.count +
           stacks->kernel_frames.count * vector_item_size(&stacks->kernel_frames) +
           stacks->user_frames.count * vector_item_size(&stacks->user_frames) +
           stacks->runtime_frames.count * vector_item_size(&stacks->runtime_frames);
}

void stacks_drop_copies(struct stacks *stacks)
{
    vector_deinit(&stacks->work.copy);
    vector_deinit(&stacks->work.code.bytes);
    vector_deinit(&stacks->work.other_stacks);
}

void stacks_destroy(struct stacks *stacks)
{
    if (!stacks)
        return;

    vector_deinit(&stacks->kernel_frames);
    vector_deinit(&stacks->user_frames);
    vector_deinit(&stacks->runtime_frames);
    stacks_drop_copies(stacks);
    process_release(stacks->process);
    free(stacks);
}

const struct mapping *stacks_mapping(const struct stacks *stacks, uint64_t address)
{
    return process_mapping_at(stacks->process, address,
                              stacks->walked_at ? stacks->walked_at : stacks->record.time);
}

static uint32_t runtime_id_of(const struct stacks *stacks)
{
    const struct process_runtime *own = stacks->process ? stacks->process->runtime : NULL;

    return stacks->record.runtime || !own ? stacks->record.runtime : own->attachment.facts.runtime;
}

const struct runtime *stacks_runtime(const struct stacks *stacks)
{
    return runtimes[runtime_id_of(stacks)];
}

struct runtime_stacks stacks_for_runtime(const struct stacks *stacks)
{
    struct process_runtime *own = stacks->process->runtime;
    bool is_attached = own && own->attachment.facts.is_walkable &&
                       own->attachment.facts.runtime == runtime_id_of(stacks);

    return (struct runtime_stacks){
        .attachment = is_attached ? &own->attachment : NULL,
        .space = stacks->process->space,
        .time = stacks->walked_at ?: stacks->record.time,
        .native = stacks->user_frames.items,
        .native_count = stacks->user_frames.count,
        .frames = (struct runtime_frames *)&stacks->runtime_frames,
        .status = stacks->record.runtime_status,
        .is_whole = !stacks_loss(stacks),
        .was_walked = stacks->record.runtime || stacks->origin == STACKS_GIVEN,
        .is_asleep = stacks->is_asleep,
        .has_perf_map = stacks->process->perf_map,
    };
}

uint8_t *stacks_find_roles(const struct stacks *stacks)
{
    struct runtime_stacks view = stacks_for_runtime(stacks);
    uint8_t *roles = memory_zeroed(view.native_count + 1, 1);

    if (view.attachment)
        stacks_runtime(stacks)->find_roles(&view, roles);
    return roles;
}

size_t stacks_count_loops(const struct stacks *stacks)
{
    AUTO_FREE uint8_t *roles = stacks_find_roles(stacks);
    size_t loops = 0;

    for (size_t i = 0; i < stacks->user_frames.count; i++)
        loops += (roles[i] & NATIVE_LOOP) != 0;
    return loops;
}

void stacks_truncate(struct stacks *stacks, size_t frame_count, enum loss_reason reason)
{
    stacks->user_frames.count = frame_count;
    stacks->work.checked_count = MINIMUM(stacks->work.checked_count, frame_count);
    stacks->record.status = UNWIND_NO_INFO;
    stacks->loss = reason;
}

void stacks_abandon(struct stacks *stacks, enum loss_reason reason)
{
    const struct unwind_state *state = &stacks->record.state;
    struct unwind_frame frame = {unwind_state_address(state), state->registers[ARCH_SP]};

    if (stacks_mapping(stacks, frame.address) && stacks->user_frames.count < UNWIND_FRAME_LIMIT)
        vector_push(&stacks->user_frames, frame);
    stacks_truncate(stacks, stacks->user_frames.count, reason);
}

enum loss_reason stacks_loss(const struct stacks *stacks)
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

    /* These come first, since they also hold when only the runtime's frames are shown. */
    if (stacks->runtime_frames.count > 0 && stacks->record.runtime_status != RUNTIME_COMPLETE) {
        const struct runtime *runtime = stacks_runtime(stacks);

        return stacks->record.runtime_status == RUNTIME_TOO_DEEP ? runtime->losses.too_deep
                                                                 : runtime->losses.cut_short;
    }
    if (stacks->record.flags & SAMPLE_MISSED_USER_STACK)
        return LOSS_USER_STACK_MISSED;
    return stacks->loss ? stacks->loss : by_status[stacks->record.status];
}
