/* The definitions that one shim has sent, checked and kept by key. One thread. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/base/map.h"
#include "lib/gpu/records.h"

/* A zeroed one is empty. */
struct gpu_dictionary {
    struct map current;
    /* Kept for the launches that were under way when the current one was begun. */
    struct map previous;
    size_t current_size;
};

void gpu_dictionary_deinit(struct gpu_dictionary *dictionary);

/* Returns 1 if it is new, 0 if it is known, -EBADMSG, or -ENOSPC until the next renewal. */
int gpu_dictionary_add(struct gpu_dictionary *dictionary, uint32_t type, struct cursor record);

/* Forgets the older half if it has grown large. If this returns true, begin a new epoch. */
bool gpu_dictionary_renew(struct gpu_dictionary *dictionary);

/* The record, with all that should follow it, or NULL. Valid until the next renewal. */
const void *gpu_dictionary_find(const struct gpu_dictionary *dictionary, enum gpu_record_type type,
                                uint64_t key);

static inline const char *gpu_name_text(const struct gpu_name *name)
{
    return (const char *)(name + 1);
}

static inline const struct unwind_frame *gpu_path_native(const struct gpu_path *path)
{
    return (const struct unwind_frame *)(path + 1);
}

/* The waiter's follow them. */
static inline const struct python_frame *gpu_path_python(const struct gpu_path *path)
{
    return (const struct python_frame *)(gpu_path_native(path) + path->native_count);
}
