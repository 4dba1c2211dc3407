/*
 * Tracks, for each mount (opening.h), the processes through which its files were opened. Once the
 * last of those processes has gone, smolder must not keep the mount busy. Main thread only.
 */
#pragma once

#include "daemon/collector/process/processes.h"

/* A zeroed one is ready. */
struct mounts {
    /* By key, struct mount. */
    struct map in_use;
};

void mounts_deinit(struct mounts *mounts);

void mounts_add_user(struct mounts *mounts, uint64_t key, struct process *process, uint64_t now);

/* As of the last sweep. */
bool mounts_is_in_use(const struct mounts *mounts, uint64_t key);

void mounts_sweep(struct mounts *mounts, uint64_t now);
