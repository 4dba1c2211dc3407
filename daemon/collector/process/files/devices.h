/*
 * Tracks which file systems are hung. A file system counts as hung while one of our calls on it has
 * gone unanswered for too long. Its files are then left alone, and the log names its mount. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"
#include "lib/base/clock.h"
#include "lib/base/hash/map.h"

/* Less than the time that a sample may wait. */
#define DEVICE_PATIENCE (1500 * MILLISECOND)

/* Set the first field, and zero the rest. */
struct devices {
    struct workers *workers;
    /* By number, struct device. */
    struct map by_number;
    /* How many are suspected or hung. */
    size_t troubled_count;
};

/* For a table that has no job left. */
void devices_deinit(struct devices *devices);

/* Notes a process that uses the device, in whose mount table its name can be found. */
void devices_meet(struct devices *devices, uint64_t number, uint32_t pid, uint64_t now);

bool devices_is_hung(const struct devices *devices, uint64_t number);

/* Has a worker ask the device about a file, unless one lately has. Borrows the descriptor. */
void devices_check(struct devices *devices, uint64_t number, uint64_t tenant, int descriptor,
                   bool is_parcel, uint64_t now);

/* Counts a process of ours that is stuck on the device, with 1, or is no longer, with -1. */
void devices_count_stuck(struct devices *devices, uint64_t number, int change);

/* Call it at each turn. */
void devices_watch(struct devices *devices, uint64_t now);

void devices_sweep(struct devices *devices, uint64_t now);
