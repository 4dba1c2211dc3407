/*
 * Reads GPU gauges through NVML, if that library is installed. NVML can hang, so a separate thread
 * calls it, and only on request. No device is kept open between readings. Any thread may call this.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"
#include "lib/gpu/nvml_interface.h"

#define NVML_DEVICE_LIMIT 64

enum nvml_reading {
    NVML_UTILIZATION,
    NVML_MEMORY_UTILIZATION,
    NVML_MEMORY_USED,
    NVML_MEMORY_TOTAL,
    NVML_GRAPHICS_RATE,
    NVML_PROCESSOR_RATE,
    NVML_MEMORY_RATE,
    NVML_POWER,
    NVML_POWER_LIMIT,
    NVML_ENERGY,
    /* A bit for each of NVML_THROTTLE_REASONS. */
    NVML_THROTTLING,
    NVML_READING_COUNT,
};

struct nvml_device {
    unsigned index;
    char uuid[NVML_TEXT_SIZE];
    char name[NVML_TEXT_SIZE];
    /* In NVML's own units. Not every device has each. */
    uint64_t readings[NVML_READING_COUNT];
    bool has_reading[NVML_READING_COUNT];
};

struct nvml_devices {
    VECTOR_FIELDS(struct nvml_device);
};

/*
 * Appends a reading that is a second old at most. Past the deadline it fails with -ETIMEDOUT, and
 * appends the last reading instead, if that is under 90 seconds old.
 */
int nvml_read(struct nvml_devices *devices, uint64_t deadline);
