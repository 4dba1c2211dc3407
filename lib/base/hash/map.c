#include "lib/base/hash/map.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/random.h>

#include "lib/base/hash/mix.h"
#include "lib/base/memory.h"

/* Its address marks a removed entry, which keeps its place so that probing and iteration go on. */
static char removed;

static uint64_t secret;

void map_choose_secret(void)
{
    if (getrandom(&secret, sizeof(secret), GRND_INSECURE) != sizeof(secret))
        abort();
}

static bool is_live(const struct map_entry *entry)
{
    return entry->value && entry->value != &removed;
}

/* The entry that has this key, or the free one where it belongs. */
static struct map_entry *locate(const struct map *map, uint64_t key)
{
    size_t position = hash_mix(secret, key) * HASH_MULTIPLIER >> 32;

    for (;; position++) {
        struct map_entry *entry = &map->entries[position & (map->capacity - 1)];

        if (!entry->value || entry->key == key)
            return entry;
    }
}

static void rebuild(struct map *map)
{
    struct map old = *map;

    map->capacity = 16;
    while (map->capacity < old.count * 4)
        map->capacity *= 2;
    map->entries = NEW_ARRAY(struct map_entry, map->capacity);
    map->occupied = old.count;

    for (size_t i = 0; i < old.capacity; i++) {
        if (is_live(&old.entries[i]))
            *locate(map, old.entries[i].key) = old.entries[i];
    }
    free(old.entries);
}

void *map_get(const struct map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;

    const struct map_entry *entry = locate(map, key);
    return is_live(entry) ? entry->value : NULL;
}

void map_set(struct map *map, uint64_t key, void *value)
{
    if (!map_get(map, key)) {
        if (map->occupied >= map->capacity / 2)
            rebuild(map);
        map->count++;
    }

    struct map_entry *entry = locate(map, key);
    if (!entry->value)
        map->occupied++;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;

    locate(map, key)->value = &removed;
    map->count--;
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_deinit_with_values(struct map *map)
{
    void *value;

    map_for_each(map, value)
        free(value);
    map_deinit(map);
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        const struct map_entry *entry = &map->entries[(*position)++];

        if (is_live(entry))
            return entry->value;
    }
    return NULL;
}
