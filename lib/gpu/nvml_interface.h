/* Declares the parts of NVML that smolder uses. A test checks them against the real header. */
#pragma once

#include <stdint.h>

#define NVML_TEXT_SIZE 96

enum {
    NVML_GRAPHICS_CLOCK,
    NVML_PROCESSOR_CLOCK,
    NVML_MEMORY_CLOCK
};

/* The bits of the reasons that hold a device's clocks down, from the lowest. */
/* clang-format off */
#define NVML_THROTTLE_REASONS(X) \
    X(idle) X(application_setting) X(power_cap) X(hardware_slowdown) X(sync_boost) \
    X(software_thermal) X(hardware_thermal) X(power_brake) X(display_setting)
/* clang-format on */

struct nvml_utilization {
    uint32_t processor_percent;
    uint32_t memory_percent;
};

struct nvml_memory {
    uint64_t total;
    uint64_t free;
    uint64_t used;
};

/* Each returns 0 if it worked. Power is in milliwatts, energy in millijoules and clocks in MHz. */
/* clang-format off */
#define NVML_FUNCTIONS(X) \
    X(start, nvmlInit_v2, (void)) \
    X(stop, nvmlShutdown, (void)) \
    X(count, nvmlDeviceGetCount_v2, (unsigned *count)) \
    X(device, nvmlDeviceGetHandleByIndex_v2, (unsigned index, void **device)) \
    X(uuid, nvmlDeviceGetUUID, (void *device, char *text, unsigned size)) \
    X(name, nvmlDeviceGetName, (void *device, char *text, unsigned size)) \
    X(utilization, nvmlDeviceGetUtilizationRates, (void *device, struct nvml_utilization *)) \
    X(memory, nvmlDeviceGetMemoryInfo, (void *device, struct nvml_memory *)) \
    X(clock, nvmlDeviceGetClockInfo, (void *device, unsigned clock, unsigned *rate)) \
    X(power, nvmlDeviceGetPowerUsage, (void *device, unsigned *power)) \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, (void *device, unsigned *power)) \
    X(energy, nvmlDeviceGetTotalEnergyConsumption, (void *device, uint64_t *energy)) \
    X(reasons, nvmlDeviceGetCurrentClocksEventReasons, (void *device, uint64_t *reasons)) \
    X(older_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, (void *device, uint64_t *reasons))
/* clang-format on */
