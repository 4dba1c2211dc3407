#include "tests/unit/support/fake_map.h"

#include "lib/base/hash/map.h"
#include "lib/base/vector.h"

struct fake_map {
    size_t key_size;
    size_t value_size;
    size_t capacity;
    struct map values;
};

/* By descriptor. */
static VECTOR(struct fake_map) fakes;

static int change(const struct kernel_map *map, const void *key_bytes, const void *value)
{
    struct fake_map *fake = &fakes.items[map->descriptor];
    uint64_t key = 0;

    memcpy(&key, key_bytes, fake->key_size);
    free(map_get(&fake->values, key));
    map_remove(&fake->values, key);
    if (value && fake->values.count == fake->capacity)
        return -E2BIG;
    if (value)
        map_set(&fake->values, key, memory_copy(value, fake->value_size));
    return 0;
}

struct kernel_map fake_map_create(size_t key_size, size_t value_size, size_t capacity)
{
    vector_push(&fakes, (struct fake_map){key_size, value_size, capacity});
    return (struct kernel_map){change, (int)fakes.count - 1};
}

const void *fake_map_get(struct kernel_map map, unsigned long key)
{
    return map_get(&fakes.items[map.descriptor].values, key);
}

void fake_maps_reset(void)
{
    void *value;

    vector_for_each(&fakes, fake) {
        map_for_each(&fake->values, value)
            free(value);
        map_deinit(&fake->values);
    }
    vector_deinit(&fakes);
}
