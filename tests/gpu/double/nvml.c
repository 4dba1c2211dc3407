/* libnvidia-ml.so.1: two devices, the second of which has few gauges. DOUBLE_NVML=hung never
 * answers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOT_SUPPORTED 3

#define FUNCTION(name, ...) \
    int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

FUNCTION(nvmlInit_v2, void)
{
    while (getenv("DOUBLE_NVML"))
        pause();
    return 0;
}

FUNCTION(nvmlDeviceGetCount_v2, unsigned *count)
{
    *count = 2;
    return 0;
}

FUNCTION(nvmlDeviceGetHandleByIndex_v2, unsigned index, uintptr_t *device)
{
    *device = index;
    return 0;
}

FUNCTION(nvmlDeviceGetUUID, uintptr_t device, char *text, unsigned size)
{
    snprintf(text, size, "%s",
             device ? "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
                    : "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0");
    return 0;
}

FUNCTION(nvmlDeviceGetName, uintptr_t device, char *text, unsigned size)
{
    snprintf(text, size, "%s", device ? "Odd \"model\"\n" : "Double");
    return 0;
}

FUNCTION(nvmlDeviceGetUtilizationRates, uintptr_t device, uint32_t *percentages)
{
    percentages[0] = 87;
    percentages[1] = 25;
    return device ? NOT_SUPPORTED : 0;
}

FUNCTION(nvmlDeviceGetMemoryInfo, uintptr_t device, uint64_t *bytes)
{
    bytes[0] = 80ULL << 30;
    bytes[2] = (3ULL + device) << 30;
    bytes[1] = bytes[0] - bytes[2];
    return 0;
}

FUNCTION(nvmlDeviceGetClockInfo, uintptr_t device, unsigned clock, unsigned *megahertz)
{
    *megahertz = 1000 + clock;
    return device ? NOT_SUPPORTED : 0;
}

FUNCTION(nvmlDeviceGetPowerUsage, uintptr_t device, unsigned *milliwatts)
{
    *milliwatts = 312500;
    return device ? NOT_SUPPORTED : 0;
}

/* Under its older name, as in drivers before 535. */
FUNCTION(nvmlDeviceGetCurrentClocksThrottleReasons, uintptr_t device, uint64_t *reasons)
{
    *reasons = 0x4 | 0x40;
    return device ? NOT_SUPPORTED : 0;
}
