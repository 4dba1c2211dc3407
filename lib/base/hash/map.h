/*
 * A hash map from a 64-bit key to a pointer, which supports removal. It does not own the values,
 * and they must not be NULL. A zeroed map is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
    size_t occupied;
};

/* Keeps whoever chooses keys from making them collide. Call it before any map is filled. */
void map_choose_secret(void);

void *map_get(const struct map *map, uint64_t key);
void map_set(struct map *map, uint64_t key, void *value);
void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);

/* The same, for a map that owns its values and needs only free() for each. */
void map_deinit_with_values(struct map *map);

/* Its own memory, without the values'. */
static inline size_t map_bytes(const struct map *map)
{
    return map->capacity * sizeof(struct map_entry);
}

/*
 * The next value, or NULL at the end. `*position` starts at 0. Removing, or replacing the value of
 * a key that is present, is safe meanwhile; adding is not.
 */
void *map_next(const struct map *map, size_t *position);

#define map_for_each(map, value) \
    for (size_t map_position = 0; ((value) = map_next(map, &map_position));)
