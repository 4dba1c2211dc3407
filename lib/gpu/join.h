/*
 * Finds the launch that a piece of GPU work came from, by correlation id, within one process.
 *
 * Ids are nearly consecutive, so recent launches are kept in an array indexed by id. A launch moves
 * to a map only if it is still needed when its slot is reused. The array grows with the launch
 * rate. Both the array and the map are bounded in size and in age. One thread uses it.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/hash/map.h"
#include "lib/gpu/records.h"

#define GPU_JOIN_RECENT_LIMIT 65536
#define GPU_JOIN_DISPLACED_LIMIT 262144
#define GPU_JOIN_AGE_LIMIT (300 * SECOND)

struct gpu_pending {
    /* With the number of times that ids have wrapped above it, and plus one so that 0 is none. */
    uint64_t id;
    struct gpu_launch launch;
    /* Of the call that it was made within, or 0. */
    uint64_t outer_id;
    bool is_joined;
    /* Another launch had the same id before any work came. */
    bool is_ambiguous;
};

/* A zeroed one is empty. */
struct gpu_join {
    /* The owner sets this while memory is short. The join then does not grow. */
    bool is_cramped;
    struct gpu_pending *recent;
    size_t recent_capacity;
    struct map displaced;
    /* By thread, the id of its last launch that is sure to bring work. */
    struct map outer_ids;
    uint64_t newest_id;
    /* No launch before this one is being waited for. */
    uint64_t awaited_id;
};

void gpu_join_deinit(struct gpu_join *join);

void gpu_join_add(struct gpu_join *join, const struct gpu_launch *launch);

/* NULL if there is none, or any doubt. Valid until the join next changes. */
const struct gpu_launch *gpu_join_find(struct gpu_join *join, const struct gpu_work *work);

/* When the oldest launch since a time was made whose work is yet to come, or FOREVER. */
uint64_t gpu_join_oldest_awaited(struct gpu_join *join, uint64_t since);

/* How many launches from before a time have had no work, of those that are remembered. */
uint64_t gpu_join_count_awaited(const struct gpu_join *join, uint64_t until);

void gpu_join_sweep(struct gpu_join *join, uint64_t now);

size_t gpu_join_bytes(const struct gpu_join *join);

/* Frees some memory, unless it has none. The work of the launches that it forgets is unmatched. */
void gpu_join_shrink(struct gpu_join *join);
