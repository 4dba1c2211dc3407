#include "daemon/collector/sources/gpu/leaves.h"

#include "daemon/collector/pipeline/slice_events.h"
#include "lib/profile/builder.h"

/* Short of the patience that other samples have, since these begin late. */
#define SAMPLE_PATIENCE SECOND

void gpu_leaves_add(struct sample *sample, const struct gpu_leaf *leaf,
                    const struct gpu_range_names *ranges, const char *name)
{
    uint32_t shared_count = ranges ? ranges->shared_count : 0;
    uint32_t count = ranges ? ranges->count : 0;

    buffer_append_value(&sample->payload, *leaf);
    buffer_append_value(&sample->payload, shared_count);
    buffer_append_value(&sample->payload, count);
    for (uint32_t i = shared_count; i < count; i++)
        buffer_append_string(&sample->payload, ranges->texts[i]);
    buffer_append_string(&sample->payload, name ?: "");
}

/* The UUID is written as NVML and nvidia-smi write it. */
uint32_t gpu_leaves_add_labels(struct profile *profile, uint32_t labels,
                               const struct gpu_device *device)
{
    static const uint8_t unknown[GPU_UUID_SIZE];
    static const char digits[] = "0123456789abcdef";
    char text[48];

    if (device->ordinal >= GPU_DEVICE_LIMIT)
        return labels;

    snprintf(text, sizeof(text), "%u", device->ordinal);
    labels = profile_add_label(profile, labels, "gpu", text);
    if (memcmp(device->uuid, unknown, GPU_UUID_SIZE) == 0)
        return labels;

    char *end = stpcpy(text, "GPU");
    for (size_t i = 0; i < GPU_UUID_SIZE; i++) {
        if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0))
            *end++ = '-';
        *end++ = digits[device->uuid[i] >> 4];
        *end++ = digits[device->uuid[i] & 0xf];
    }
    *end = '\0';
    return profile_add_label(profile, labels, "gpu_uuid", text);
}

static uint32_t add_work_frame(struct profile *profile, uint32_t stack, const char *name)
{
    struct profile_module module = {.path = profile_add_string(profile, PROFILE_GPU_MODULE)};
    struct profile_symbol symbol = {.name = profile_add_string(profile, name)};
    struct profile_frame frame = {.kind = FRAME_GPU,
                                  .module = profile_add_module(profile, module),
                                  .symbol = profile_add_symbol(profile, symbol)};

    return profile_add_stack(profile, stack, profile_add_frame(profile, frame));
}

/* `stacks` has the launch's stack, and that with each of the previous leaf's ranges on top. */
static void record_leaf(struct slice *slice, struct profile_total total, uint32_t *stacks,
                        struct cursor *leaves)
{
    struct profile *profile = slice->profile;
    struct gpu_leaf leaf = cursor_value(leaves, struct gpu_leaf);
    uint32_t shared_count = cursor_u32(leaves);
    uint32_t range_count = cursor_u32(leaves);
    bool is_full = total.loss == LOSS_PROFILE_FULL;
    bool has_launch = !loss_drops_stack(total.loss);

    for (uint32_t i = shared_count; i < range_count; i++) {
        AUTO_FREE char *range = memory_format("[nvtx: %s]", cursor_string(leaves));

        stacks[i + 1] = has_launch ? profile_add_marker(profile, stacks[i], range) : stacks[i];
    }

    const char *name = cursor_string(leaves);
    if (*name && has_launch)
        total.stack = profile_add_marker(profile, stacks[range_count], PROFILE_GPU_LAUNCH);
    if (*name && !is_full)
        total.stack = add_work_frame(profile, total.stack, name);
    if (!is_full && leaf.is_shared)
        total.stack = profile_add_marker(profile, total.stack, GPU_SHARED_MARKER);

    /* A process could give every leaf a UUID of its own. */
    if (is_full)
        memset(leaf.device.uuid, 0, GPU_UUID_SIZE);

    total.stream = slice->streams[leaf.source];
    total.labels = gpu_leaves_add_labels(profile, total.labels, &leaf.device);
    total.count = leaf.count;
    total.value = leaf.value;
    timeline_give_total(slice, leaf.events,
                        is_full ? profile_add_lost(profile, total, LOSS_PROFILE_FULL)
                                : profile_add_total(profile, total));
}

/* The payload has the waiter's frames after their count, and then the leaves. */
static void add_sample(void *recorder, struct sample *sample)
{
    struct cursor payload = cursor_over(sample->payload.items, sample->payload.count);
    struct chain chain = {SHIM_RUNTIME};
    struct stacks waiter = {
        .record = {.time = sample->stacks->record.time, .task = sample->stacks->record.task},
        .process = sample->stacks->process,
        .chains = {&chain, 1},
    };
    const struct stacks *callers[3] = {0};
    size_t caller_count = 0;

    chain.frames.count = cursor_u64(&payload);
    chain.frames.items =
        (void *)cursor_take_array(&payload, chain.frames.count, sizeof(struct runtime_frame));
    if (payload.left == 0)
        return;

    if (sample->related && !stacks_loss(sample->related)) {
        callers[caller_count++] = sample->related;
        chain.frames.count -= stacks_count_runtime_frames(sample->related);
    }
    if (chain.frames.count > 0)
        callers[caller_count] = &waiter;

    struct profile_total total =
        recorder_describe_under(recorder, callers, sample->stacks, sample->slice);
    uint32_t stacks[GPU_RANGE_LIMIT + 1] = {total.stack};
    while (payload.left > 0)
        record_leaf(sample->slice, total, stacks, &payload);
}

struct sample gpu_leaves_create_sample(const struct recorder *recorder, struct slice *slice,
                                       struct stacks *stacks, const struct runtime_frame *waiter,
                                       size_t waiter_count)
{
    struct sample sample = {stacks, .slice = slice, .add = add_sample, .source = (void *)recorder,
                            .deadline = clock_now() + SAMPLE_PATIENCE};

    buffer_append_value(&sample.payload, (uint64_t){waiter_count});
    buffer_append(&sample.payload, waiter, waiter_count * sizeof(*waiter));
    return sample;
}
