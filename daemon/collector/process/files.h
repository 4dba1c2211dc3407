/*
 * The files that samples have met, each under a handle that is never used for another. A descriptor
 * keeps a deleted file's space and its mount busy, so one is held only while the file is in use.
 * The handle outlives it, so that rules and names need not be worked out again. Main thread only.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/object/identity.h"
#include "lib/runtime/frames.h"

/* An inspector may fail for a reason of its own. After this many, a file is banned for a while. */
#define FILE_STRIKE_LIMIT 3

struct file {
    uint32_t handle;
    struct file_identity identity;
    /* -1 while it is closed. */
    int descriptor;
    /* While it is open, the root directory of a process that mapped it, unless that is ours. */
    int root;
    /* The descriptor is of a copy in memory. */
    bool is_copy;
    /* As it was when last closed. */
    bool is_deleted;
    uint64_t last_used;
    /* The time of the last sample that has a frame in it. */
    uint64_t last_sampled;
    /* For inspectors that have lately died or hung while reading it, and when the last did. */
    unsigned strikes;
    uint64_t struck_at;
    /* Of its latest ban, or 0. */
    uint64_t ban_length;
    /* Once an inspector has looked: what runtime it holds, or NULL. */
    bool is_recognised;
    struct runtime_facts *runtime;
};

struct files {
    struct map by_handle;
    struct map by_identity;
    uint32_t last_handle;
    /* In descriptors. */
    size_t open_count;
    size_t open_limit;
    /* Samples from before this time have been named. */
    uint64_t named_until;
    /* Files that had to be closed before they were named. The owner takes and clears this. */
    uint64_t closed_early;
};

void files_init(struct files *files, size_t open_limit);

/* Takes both descriptors. The root may be negative. */
struct file *files_add(struct files *files, int descriptor, int root,
                       const struct file_identity *identity, uint64_t now);

/* The same for a copy, or with no descriptor, for one that is open. Returns a handle, or 0. */
uint32_t files_add_copy(struct files *files, int descriptor, int root,
                        const struct file_identity *identity, uint64_t now);

/* NULL if the handle has been forgotten. */
struct file *files_get(const struct files *files, uint32_t handle);

/* For a file whose contents have changed: the next sample will open it under a new handle. */
void files_close(struct files *files, uint32_t handle);

/* An inspector has died or hung while reading it. */
void file_strike(struct file *file, bool has_hung, uint64_t now);

/* Makes a key of `forgotten` of each handle whose rules are to be dropped. */
void files_sweep(struct files *files, uint64_t now, struct map *forgotten);
