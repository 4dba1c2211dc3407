/* Updates and deletes entries in a BPF map, through a function that a unit test can replace. */
#pragma once

#include <stddef.h>

struct kernel_map {
    /* A NULL value removes the key. */
    int (*change)(const struct kernel_map *map, const void *key, const void *value);
    int descriptor;
};

struct bpf_map;

/* Borrows a map that has been loaded. */
struct kernel_map kernel_map_of(const struct bpf_map *map);

static inline int kernel_map_set(const struct kernel_map *map, const void *key, const void *value)
{
    return map->change(map, key, value);
}

static inline void kernel_map_remove(const struct kernel_map *map, const void *key)
{
    map->change(map, key, NULL);
}
