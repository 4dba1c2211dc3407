/*
 * Adds the frames that go on top of a launch's stack: its ranges, [gpu:launch], and the GPU work.
 * Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"
#include "lib/gpu/ranges.h"

/* Ends the stack of a gap that may have been another process's work. */
#define GPU_SHARED_MARKER "[GPU shared with an unrecorded process]"

/* As the process numbers it, and as the host knows it. If unknown, they are the limit and zeros. */
struct gpu_device {
    uint32_t ordinal;
    uint8_t uuid[GPU_UUID_SIZE];
};

struct gpu_leaf {
    uint64_t count;
    uint64_t value;
    enum sample_source source;
    struct gpu_device device;
    /* For timeline_give_total. */
    uint32_t events;
    /* For a gap: a process that is not recorded has the device too. */
    bool is_shared;
};

/*
 * A sample with no work yet. It takes the stacks. The waiter is the thread that waits for this one
 * in backward(), of which only the runtime's frames are known. Any related stacks have the outer
 * part of those in full.
 */
struct sample gpu_leaves_create_sample(const struct recorder *recorder, struct slice *slice,
                                       struct stacks *stacks, const struct runtime_frame *waiter,
                                       size_t waiter_count);

/*
 * Adds work to a sample. The ranges that it shares are those of the sample's previous leaf. For
 * time that has no work, the last two are NULL.
 */
void gpu_leaves_add(struct sample *sample, const struct gpu_leaf *leaf,
                    const struct gpu_range_names *ranges, const char *name);

uint32_t gpu_leaves_add_labels(struct profile *profile, uint32_t labels,
                               const struct gpu_device *device);
