/* Writes what the last walks found as a shim_path and its frames. */
#pragma once

#include <string.h>

#include "lib/shim/definitions.h"
#include "shim/common/native.h"
#include "shim/common/python.h"

static inline size_t path_size(const struct native_walk *native, const struct python_walk *python)
{
    return sizeof(struct shim_path) + native->count * sizeof(*native->frames) +
           python->count * sizeof(*python->frames);
}

/* Returns the end of what it wrote. */
static inline void *path_write(struct shim_path *path, uint64_t key,
                               const struct native_walk *native, const struct python_walk *python)
{
    *path = (struct shim_path){
        .key = key,
        .native_count = (uint16_t)native->count,
        .python_count = (uint16_t)python->count,
        .status = (uint8_t)native->status,
        .python_status = (uint8_t)python->status,
    };

    void *next = mempcpy(path + 1, native->frames, native->count * sizeof(*native->frames));
    return mempcpy(next, python->frames, python->count * sizeof(*python->frames));
}
