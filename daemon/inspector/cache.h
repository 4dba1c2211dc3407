/*
 * Caches the files that an inspector has parsed, by handle. A parsed file stays mapped, which keeps
 * its mount busy, so the cache soon drops a file that is no longer used.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/unwind/source.h"

struct cached_file {
    uint32_t handle;
    /* NULL if it is not an ELF file. */
    struct object *object;
    struct unwind_source source;

    /* Whatever the role has worked out from it, and about how much memory that takes. */
    void *derived;
    size_t derived_size;
    /* If it is not the cache's own. */
    void (*destroy_derived)(void *derived);

    uint64_t last_used;
    /* The CPU time that the role has spent on it. The more, the longer it is kept. */
    uint64_t parse_time;
    bool needs_trim;
    /* It lies in the host's /usr, which nobody waits to unmount, so it may be kept longer. */
    bool is_of_system;
};

struct cache {
    struct map by_handle;
    /* Needed only if there is derived data. */
    void (*destroy_derived)(void *derived);
    void (*trim_derived)(struct cached_file *file);
    size_t memory_budget;
    /* One file may go past the budget, but past this it is closed and read afresh. */
    size_t file_limit;
};

/* NULL if it has not been parsed. */
struct cached_file *cache_find(struct cache *cache, uint32_t handle);
struct cached_file *cache_open(struct cache *cache, uint32_t handle, int descriptor);
void cache_drop(struct cache *cache, struct cached_file *file);

/* Drops all but the last file used, oldest first, until they take no more than this. */
void cache_shrink(struct cache *cache, size_t size);

/* Drops what is idle, and trims the rest. Returns when the next will be idle, or FOREVER. */
uint64_t cache_sweep(struct cache *cache);
