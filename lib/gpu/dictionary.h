/*
 * Validates and stores the definitions that one shim has sent, by key. A definition is a call path,
 * a function, or the name of some work, a range or a thread (records.h). One thread uses it.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/hash/map.h"
#include "lib/gpu/records.h"

struct gpu_definitions {
    struct map by_key;
    /* The memory of all of them, and of the ranges among them. */
    size_t bytes;
    size_t range_bytes;
};

/* A zeroed one is empty. */
struct gpu_dictionary {
    struct gpu_definitions current;
    /* Kept for the launches that were under way when the current ones were begun. */
    struct gpu_definitions previous;

    /* The newest path's. Of the current paths' memory, how much is of this epoch and of others. */
    uint64_t epoch;
    size_t fresh_path_bytes;
    size_t stale_path_bytes;
};

void gpu_dictionary_deinit(struct gpu_dictionary *dictionary);

/* Returns 1 if it is new, 0 if it is known, or -EBADMSG. The owner must keep the size in check. */
int gpu_dictionary_add(struct gpu_dictionary *dictionary, uint32_t type, struct cursor record);

/* The record, with all that should follow it, or NULL. Valid until something is forgotten. */
const void *gpu_dictionary_find(const struct gpu_dictionary *dictionary, enum gpu_record_type type,
                                uint64_t key);
const struct gpu_name *gpu_dictionary_find_range(const struct gpu_dictionary *dictionary,
                                                 uint64_t key);

size_t gpu_dictionary_bytes(const struct gpu_dictionary *dictionary);

/* The current definitions become the previous ones. Begin a new epoch too. */
void gpu_dictionary_renew(struct gpu_dictionary *dictionary);

/* What only launches from before the present epoch need: the previous definitions, and old paths.
 */
size_t gpu_dictionary_stale_bytes(const struct gpu_dictionary *dictionary);
void gpu_dictionary_forget_stale(struct gpu_dictionary *dictionary);

/* The shim does not send again what these two forget, until the next epoch. */
void gpu_dictionary_forget_ranges(struct gpu_dictionary *dictionary);

/* Forgets what is stale, or else about half of the current ones' memory. */
void gpu_dictionary_shrink(struct gpu_dictionary *dictionary);

/* What follows the waiter's frames, for gpu_chains_next. The path must be from a dictionary. */
struct cursor gpu_path_chains(const struct shim_path *path);

/* Returns the next chain's frames, or NULL if there is no chain left. */
static inline const struct runtime_frame *gpu_chains_next(struct cursor *chains,
                                                          struct runtime_chain *chain)
{
    *chain = cursor_value(chains, struct runtime_chain);
    const void *frames =
        cursor_take_array(chains, chain->frame_count, sizeof(struct runtime_frame));

    return chains->failed ? NULL : frames;
}

static inline const char *gpu_name_text(const struct gpu_name *name)
{
    return (const char *)(name + 1);
}
