/*
 * The table of the files that samples have met. Each file has a handle, a number that is never
 * reused for another file.
 *
 * An open descriptor keeps a deleted file's disk space allocated and its mount busy, so a file
 * stays open only while it is in use. The handle outlives the descriptor, so that unwind rules and
 * names need not be computed again. Main thread only. Nothing here makes a system call on a
 * tenant's file.
 */
#pragma once

#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/process/files/closer.h"
#include "daemon/collector/process/files/devices.h"
#include "daemon/collector/process/files/mounts.h"
#include "daemon/collector/process/files/opening.h"
#include "lib/runtime/frames.h"

struct file {
    uint32_t handle;
    struct file_identity identity;
    /* As its mappings give it, or 0 for a copy. */
    uint64_t device;
    /* Whose share it draws on (tenants.h), or HOST_TENANT, and the service that it was opened for.
     */
    uint64_t tenant;
    char *service;

    /* -1 while it is closed. These are as in struct opening. */
    int descriptor;
    int root;
    bool is_parcel;
    bool is_copy;
    /* The mount that those descriptors keep busy, or 0. Inspectors may hold it after a close. */
    uint64_t mount;
    /* Since when that mount has had no process, or 0. */
    uint64_t leaving_since;

    /* As it was when last closed. */
    bool is_deleted;
    uint64_t last_used;
    /* The time of the last sample that has a frame in it. */
    uint64_t last_sampled;
    /* Once an inspector has looked: what runtime it holds, or NULL. */
    bool is_recognised;
    struct runtime_facts *runtime;
};

/* The process that a file was opened for. */
struct file_user {
    struct process *process;
    uint32_t id;
    uint64_t device;
    bool is_in_usr;
};

struct files {
    struct incidents *incidents;
    struct closer closer;
    struct devices devices;
    struct mounts mounts;

    struct map by_handle;
    struct map by_identity;
    uint32_t last_handle;
    /* In descriptors. */
    size_t open_count;
    size_t open_limit;
    size_t parcel_count;
    /* Samples from before this time have been named. */
    uint64_t named_until;
    /* The files that the inspectors are to unmap. The owner takes and clears this. */
    VECTOR(uint32_t) released;
};

void files_init(struct files *files, struct workers *workers, struct incidents *incidents,
                size_t open_limit);

/* Leaves the descriptors to the workers. */
void files_deinit(struct files *files);

/* Whether there is room for another parcel. */
bool files_may_wrap(const struct files *files);

/*
 * Returns whether another copy of this size keeps all copies within `limit` bytes. For a tenant
 * that stays within an equal share of that, it closes others until it does.
 */
bool files_make_room_for_copy(struct files *files, uint64_t tenant, uint64_t size, uint64_t limit);

/* Takes the descriptors. With none, it only finds a copy that is open. Returns a handle, or 0. */
uint32_t files_add(struct files *files, const struct opening *opening, struct file_user user,
                   uint64_t now);

/* NULL if the handle has been forgotten. */
struct file *files_get(const struct files *files, uint32_t handle);

/* NULL also if it is closed, or its mount hangs. */
struct file *files_get_open(const struct files *files, uint32_t handle);

/* For a file whose contents have changed: the next sample will open it under a new handle. */
void files_close(struct files *files, uint32_t handle);

/* Reading it is slow. Has its mount checked, and returns whether that is known to hang. */
bool files_check(struct files *files, const struct file *file, uint64_t now);

/*
 * Makes a key of `forgotten` of each handle whose rules are to be dropped. Returns whether a mount
 * is kept busy only because its samples have yet to be named.
 */
bool files_sweep(struct files *files, uint64_t now, struct map *forgotten);
