#include "lib/gpu/nvml.h"

#include <dlfcn.h>
#include <pthread.h>

#include "lib/base/clock.h"

#define FRESH_FOR SECOND

/* With no persistence daemon, every start of NVML may take longer than a caller can wait. */
#define USABLE_FOR (90 * SECOND)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define NVML_MEMBER(member, symbol, parameters) int(*member) parameters;

/* The reading thread's. An older driver may lack any of them. */
static struct {
    NVML_FUNCTIONS(NVML_MEMBER)
} nvml;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static bool is_reading;
static uint64_t read_at;
static struct nvml_devices latest;

#define WORKS(member, ...) (nvml.member && nvml.member(__VA_ARGS__) == 0)

/* The driver may be installed, or loaded, after we have started. */
static bool start(void)
{
    static void *library;

    if (!library && (library = dlopen("libnvidia-ml.so.1", RTLD_LAZY))) {
#define FIND_FUNCTION(member, symbol, parameters) nvml.member = dlsym(library, #symbol);
        NVML_FUNCTIONS(FIND_FUNCTION)
    }

    return nvml.stop && WORKS(start);
}

static void set(struct nvml_device *device, enum nvml_reading reading, uint64_t value)
{
    device->readings[reading] = value;
    device->has_reading[reading] = true;
}

static void take_readings(void *handle, struct nvml_device *device)
{
    struct nvml_utilization utilization;
    struct nvml_memory memory;
    unsigned number;
    uint64_t wide;

    if (WORKS(utilization, handle, &utilization)) {
        set(device, NVML_UTILIZATION, utilization.processor_percent);
        set(device, NVML_MEMORY_UTILIZATION, utilization.memory_percent);
    }
    if (WORKS(memory, handle, &memory)) {
        set(device, NVML_MEMORY_USED, memory.used);
        set(device, NVML_MEMORY_TOTAL, memory.total);
    }
    for (unsigned clock = NVML_GRAPHICS_CLOCK; clock <= NVML_MEMORY_CLOCK; clock++) {
        if (WORKS(clock, handle, clock, &number))
            set(device, NVML_GRAPHICS_RATE + clock, number);
    }

    if (WORKS(power, handle, &number))
        set(device, NVML_POWER, number);
    if (WORKS(power_limit, handle, &number))
        set(device, NVML_POWER_LIMIT, number);
    if (WORKS(energy, handle, &wide))
        set(device, NVML_ENERGY, wide);
    if (WORKS(reasons, handle, &wide) || WORKS(older_reasons, handle, &wide))
        set(device, NVML_THROTTLING, wide);
}

static void read_devices(struct nvml_devices *devices)
{
    unsigned count;

    if (!WORKS(count, &count))
        return;

    for (unsigned index = 0; index < count && index < NVML_DEVICE_LIMIT; index++) {
        struct nvml_device device = {index};
        void *handle;

        if (!WORKS(device, index, &handle) || !WORKS(uuid, handle, device.uuid, NVML_TEXT_SIZE - 1))
            continue;
        if (!WORKS(name, handle, device.name, NVML_TEXT_SIZE - 1))
            device.name[0] = '\0';
        take_readings(handle, &device);
        vector_push(devices, device);
    }
}

static void *take_reading(void *unused)
{
    struct nvml_devices devices = {0};

    /* While NVML is started it holds the devices open, and they cannot be reset or put into MIG. */
    if (start()) {
        read_devices(&devices);
        nvml.stop();
    }

    pthread_mutex_lock(&lock);
    vector_deinit(&latest);
    latest = devices;
    read_at = clock_now();
    is_reading = false;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return unused;
}

int nvml_read(struct nvml_devices *devices, uint64_t deadline)
{
    struct timespec until = clock_to_timespec(deadline);
    pthread_t thread;
    int error = 0;

    pthread_mutex_lock(&lock);
    if (!is_reading && (!read_at || clock_now() > read_at + FRESH_FOR)) {
        error = pthread_create(&thread, NULL, take_reading, NULL);
        is_reading = !error;
        if (!error)
            pthread_detach(thread);
    }

    while (is_reading && !error)
        error = pthread_cond_clockwait(&finished, &lock, CLOCK_MONOTONIC, &until);
    if (!error || clock_now() < read_at + USABLE_FOR)
        vector_append(devices, latest.items, latest.count);
    pthread_mutex_unlock(&lock);
    return -error;
}
