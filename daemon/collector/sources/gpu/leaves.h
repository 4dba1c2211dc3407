/* What stands on a launch's stack: its ranges, [gpu:launch], and the work. Main thread only. */
#pragma once

#include "daemon/collector/pipeline/recorder.h"
#include "lib/gpu/records.h"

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

/* Adds work to a sample. `names` has its ranges, outermost first, and then the work's own name. */
void gpu_leaves_add(struct sample *sample, const struct gpu_leaf *leaf, const char *const *names,
                    uint32_t name_count);

/* Adds all of a finished sample's work to its slice. */
void gpu_leaves_record(const struct recorder *recorder, const struct sample *sample);

uint32_t gpu_leaves_add_labels(struct profile *profile, uint32_t labels,
                               const struct gpu_device *device);
