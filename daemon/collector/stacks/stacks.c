#include "daemon/collector/stacks/stacks.h"

static bool are_chains_sound(const struct sample_record *record, struct cursor chains)
{
    uint64_t frame_count = 0;

    while (chains.left > 0) {
        struct runtime_chain chain = cursor_value(&chains, struct runtime_chain);

        if (chain.runtime == RUNTIME_NONE || chain.runtime >= RUNTIME_COUNT)
            return false;
        frame_count += chain.frame_count;
    }
    return record->chain_count <= RUNTIME_ATTACHMENT_LIMIT &&
           frame_count == record->runtime_frame_count;
}

static size_t count_stepped(const struct unwind_frame *frames, size_t count)
{
    size_t stepped_count = 0;

    for (size_t i = 0; i < count; i++)
        stepped_count += frames[i].is_stepped;
    return stepped_count;
}

/* Copies frames to `*room` and moves that past them. The vector is left pointing at the copy. */
#define pack(vector, room, frames, frame_count) \
    do { \
        (vector)->items = *(room); \
        (vector)->count = (vector)->capacity = (frame_count); \
        *(room) = mempcpy(*(room), frames, (frame_count) * sizeof(*(frames))); \
    } while (0)

#define unpack(vector) \
    ((vector)->items = memory_copy((vector)->items, (vector)->capacity * vector_item_size(vector)))

/* BPF finishes most stacks. They never grow, so one allocation is enough for each. */
static struct stacks *create_packed(const struct sample_record *record, const uint64_t *kernel,
                                    const struct unwind_frame *user,
                                    const struct stepped_frame *stepped)
{
    size_t size = sizeof(struct stacks) + record->kernel_frame_count * sizeof(*kernel) +
                  record->user_frame_count * sizeof(*user) +
                  record->stepped_frame_count * sizeof(*stepped);
    struct stacks *stacks = memory_resize(NULL, size, 1);
    void *room = stacks + 1;

    *stacks = (struct stacks){.record = *record, .is_packed = true};
    pack(&stacks->kernel_frames, &room, kernel, record->kernel_frame_count);
    pack(&stacks->user_frames, &room, user, record->user_frame_count);
    pack(&stacks->stepped_frames, &room, stepped, record->stepped_frame_count);
    return stacks;
}

static void allow_growth(struct stacks *stacks)
{
    if (!stacks->is_packed)
        return;

    unpack(&stacks->kernel_frames);
    unpack(&stacks->user_frames);
    unpack(&stacks->stepped_frames);
    stacks->is_packed = false;
}

struct stacks *stacks_create(struct cursor bytes, bool keeps_copy, struct cursor *payload)
{
    struct sample_record record = cursor_value(&bytes, struct sample_record);
    const uint64_t *kernel = cursor_take_array(&bytes, record.kernel_frame_count, sizeof(*kernel));
    const struct unwind_frame *user =
        cursor_take_array(&bytes, record.user_frame_count, sizeof(*user));
    struct cursor chains = cursor_split(&bytes, record.chain_count * sizeof(struct runtime_chain));
    const struct stepped_frame *stepped =
        cursor_take_array(&bytes, record.stepped_frame_count, sizeof(*stepped));
    const struct runtime_frame *runtime =
        cursor_take_array(&bytes, record.runtime_frame_count, sizeof(*runtime));

    *payload = cursor_split(&bytes, record.probe_size);
    if (bytes.failed || record.status >= UNWIND_STATUS_COUNT || record.source >= SOURCE_LIMIT ||
        !are_chains_sound(&record, chains))
        return NULL;

    struct stacks *stacks = create_packed(&record, kernel, user, stepped);
    stacks->record.task.comm[COMM_SIZE - 1] = '\0';
    stacks->record.task.thread[COMM_SIZE - 1] = '\0';
    if (!(record.flags & SAMPLE_HAS_NEW_CODE))
        stacks->work.described_count = record.stepped_frame_count;
    while (chains.left > 0) {
        struct runtime_chain chain = cursor_value(&chains, struct runtime_chain);

        stacks_add_chain(stacks, chain, runtime);
        runtime += chain.frame_count;
    }
    if (keeps_copy && bytes.left > 0)
        buffer_append(&stacks->work.copy, bytes.next, bytes.left);
    return stacks;
}

struct stacks *stacks_copy_new(const struct stacks *stacks)
{
    struct stacks *copy = create_packed(&stacks->record, stacks->kernel_frames.items,
                                        stacks->user_frames.items, stacks->stepped_frames.items);

    copy->is_from_scheduler = stacks->is_from_scheduler;
    copy->is_asleep = stacks->is_asleep;
    copy->work.described_count = stacks->work.described_count;
    vector_for_each(&stacks->chains, chain) {
        struct runtime_chain found = {chain->mark, (uint32_t)chain->frames.count,
                                      (uint16_t)chain->runtime, (uint16_t)chain->status};

        stacks_add_chain(copy, found, chain->frames.items);
    }
    if (stacks->work.copy.count > 0)
        buffer_append(&copy->work.copy, stacks->work.copy.items, stacks->work.copy.count);
    return copy;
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
           stacks->stepped_frames.count * vector_item_size(&stacks->stepped_frames) +
           stacks->chains.count * vector_item_size(&stacks->chains) +
           stacks_count_runtime_frames(stacks) * sizeof(struct runtime_frame);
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

    if (!stacks->is_packed) {
        vector_deinit(&stacks->kernel_frames);
        vector_deinit(&stacks->user_frames);
        vector_deinit(&stacks->stepped_frames);
    }
    stacks_drop_chains(stacks);
    stacks_drop_copies(stacks);
    process_release(stacks->process);
    free(stacks);
}

const struct mapping *stacks_mapping(const struct stacks *stacks, uint64_t address)
{
    return process_mapping_at(stacks->process, address,
                              stacks->walked_at ? stacks->walked_at : stacks->record.time);
}

void stacks_add_chain(struct stacks *stacks, struct runtime_chain found,
                      const struct runtime_frame *frames)
{
    struct chain chain = {found.runtime, found.mark, found.status, .was_walked = true};

    vector_append(&chain.frames, frames, found.frame_count);
    vector_push(&stacks->chains, chain);
}

void stacks_drop_chains(struct stacks *stacks)
{
    vector_for_each(&stacks->chains, chain)
        vector_deinit(&chain->frames);
    vector_deinit(&stacks->chains);
}

size_t stacks_count_runtime_frames(const struct stacks *stacks)
{
    size_t count = 0;

    vector_for_each(&stacks->chains, chain)
        count += chain->frames.count;
    return count;
}

bool stacks_add_frames(struct stacks *stacks, struct cursor native, struct cursor stepped)
{
    stacks->stepped_frames.count =
        MINIMUM(stacks->stepped_frames.count,
                count_stepped(stacks->user_frames.items, stacks->user_frames.count));
    stacks->work.described_count = 0;

    allow_growth(stacks);
    while (native.left > 0 && stacks->user_frames.count < UNWIND_FRAME_LIMIT) {
        struct unwind_frame frame = cursor_value(&native, struct unwind_frame);

        vector_push(&stacks->user_frames, frame);
        if (frame.is_stepped)
            vector_push(&stacks->stepped_frames, cursor_value(&stepped, struct stepped_frame));
    }
    return !stepped.failed;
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

    allow_growth(stacks);
    if (stacks_mapping(stacks, frame.address) && stacks->user_frames.count < UNWIND_FRAME_LIMIT)
        vector_push(&stacks->user_frames, frame);
    stacks_truncate(stacks, stacks->user_frames.count, reason);
}

enum loss_reason stacks_native_loss(const struct stacks *stacks)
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
        [UNWIND_BAD_FRAME] = LOSS_BAD_UNWIND_INFO,
    };

    if (stacks->record.flags & SAMPLE_MISSED_USER_STACK)
        return LOSS_USER_STACK_MISSED;
    return stacks->loss ? stacks->loss : by_status[stacks->record.status];
}

enum loss_reason stacks_loss(const struct stacks *stacks)
{
    /* These come first, since they also hold when only the runtimes' frames are shown. */
    vector_for_each(&stacks->chains, chain) {
        const struct runtime_words *words = &runtime_words[chain->runtime];

        if (chain->status != RUNTIME_COMPLETE && stacks_count_runtime_frames(stacks) > 0)
            return chain->status == RUNTIME_TOO_DEEP ? words->too_deep : words->cut_short;
    }
    return stacks_native_loss(stacks);
}
