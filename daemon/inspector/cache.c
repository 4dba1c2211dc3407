#include "daemon/inspector/cache.h"

#include "lib/base/clock.h"

#define FILE_LIMIT 1024
#define SHORTEST_KEEP (5 * SECOND)
#define LONGEST_KEEP (60 * SECOND)
#define LONGEST_SYSTEM_KEEP (600 * SECOND)

/* Parsing a file again and again is to take no more than this part of the time. */
#define PARSE_TIME_RATIO 5000

struct cached_file *cache_find(struct cache *cache, uint32_t handle)
{
    struct cached_file *file = map_get(&cache->by_handle, handle);

    if (file) {
        file->last_used = clock_now();
        file->needs_trim = true;
    }
    return file;
}

struct cached_file *cache_open(struct cache *cache, uint32_t handle, int descriptor)
{
    struct cached_file *file = NEW(struct cached_file);

    file->handle = handle;
    object_open(descriptor, &file->object);
    unwind_source_init(&file->source, file->object);

    map_set(&cache->by_handle, handle, file);
    return cache_find(cache, handle);
}

void cache_drop(struct cache *cache, struct cached_file *file)
{
    map_remove(&cache->by_handle, file->handle);
    if (file->derived)
        (file->destroy_derived ?: cache->destroy_derived)(file->derived);
    unwind_source_deinit(&file->source);
    object_close(file->object);
    free(file);
}

static uint64_t idle_at(const struct cached_file *file)
{
    uint64_t longest = file->is_of_system ? LONGEST_SYSTEM_KEEP : LONGEST_KEEP;

    return file->last_used + MINIMUM(SHORTEST_KEEP + file->parse_time * PARSE_TIME_RATIO, longest);
}

/* Returns whether it dropped one. The last file stays, or it would be parsed for every job. */
static bool drop_oldest_if_over(struct cache *cache, size_t limit)
{
    struct cached_file *oldest = NULL;
    struct cached_file *file;
    size_t size = 0;

    map_for_each(&cache->by_handle, file) {
        size += file->derived_size;
        if (!oldest || file->last_used < oldest->last_used)
            oldest = file;
    }

    size_t count = cache->by_handle.count;
    if (!oldest || count == 1 || (size <= limit && count <= FILE_LIMIT))
        return false;

    cache_drop(cache, oldest);
    return true;
}

uint64_t cache_sweep(struct cache *cache)
{
    uint64_t now = clock_now();
    uint64_t next = FOREVER;
    struct cached_file *file;

    map_for_each(&cache->by_handle, file) {
        if (idle_at(file) <= now) {
            cache_drop(cache, file);
            continue;
        }

        next = MINIMUM(next, idle_at(file));
        if (file->needs_trim && file->object) {
            if (file->derived && cache->trim_derived)
                cache->trim_derived(file);
            object_trim(file->object);
        }
        file->needs_trim = false;
    }
    return next;
}

void cache_shrink(struct cache *cache, size_t size)
{
    while (drop_oldest_if_over(cache, size))
        continue;
}
