/*
 * Finds the processes that have started CUDA, by the device files that they have mapped. A census
 * is the list of processes with their devices. Taking one reads /proc/PID/maps, so it can hang. One
 * thread at a time may use each census.
 */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

/* Stands for the devices of a process when they are not known. */
#define GPU_ANY_DEVICE UINT64_MAX

struct gpu_holder {
    uint32_t pid;
    /* Bit N % 64 for each /dev/nvidiaN, or 0 if it has not started CUDA. */
    uint64_t devices;
    /* A process is read again only when one of these has changed. */
    uint64_t started_at;
    uint64_t mapped_size;
};

/* Every process that we can see, in order of pid. A zeroed one is empty. */
struct gpu_census {
    VECTOR_FIELDS(struct gpu_holder);
};

/* The devices that a process has, by any of its threads' ids. A forked child's are not its own. */
uint64_t gpu_holder_devices(uint32_t task);

void gpu_census_update(struct gpu_census *census);
