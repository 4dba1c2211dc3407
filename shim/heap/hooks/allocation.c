/* The hooks of the malloc family. */
#include "shim/heap/hooks/allocation.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/hash/mix.h"
#include "shim/heap/symbols.h"

/* See struct growth. */
#define SMALLEST_GROWN_SIZE 4096
#define GROWTH_STEP_PARTS 64
#define GROWTH_BITS 3

/*
 * A buffer that grows in place by a few bytes at a time would count in full at every step, and most
 * steps would be sampled. So it counts again only when it has grown by a step.
 */
struct growth {
    void *block;
    size_t size;
    size_t counted_size;
};

static THREAD_LOCAL struct growth growths[1U << GROWTH_BITS];

/* C23's, and jemalloc's, which some libraries call on blocks from malloc. */
EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);
EXPORTED void dallocx(void *block, int flags);
EXPORTED void sdallocx(void *block, size_t size, int flags);

void *allocation_sample(size_t size)
{
    next_prepare();
    return tracker_weigh(next.malloc(size), size);
}

static struct holding release(const void *block)
{
    return blocks_may_have(block) ? tracker_release(block) : (struct holding){0};
}

__attribute__((noinline)) void allocation_release_and_free(void *block)
{
    tracker_release(block);
    next.free(block);
}

EXPORTED void *malloc(size_t size)
{
    return allocation_malloc(size);
}

EXPORTED void free(void *block)
{
    allocation_free(block);
}

/* If the product overflows, the allocator refuses it. */
EXPORTED void *calloc(size_t count, size_t size)
{
    if (countdown_passes(count * size))
        return next.calloc(count, size);

    next_prepare();
    return tracker_weigh(next.calloc(count, size), count * size);
}

static struct growth *growth_of(const void *block)
{
    return &growths[(uintptr_t)block * HASH_MULTIPLIER >> (64 - GROWTH_BITS)];
}

/* The block that was last resized here may have been freed, and its address given to another. */
static bool is_small_step(void *block, size_t size)
{
    const struct growth *last = growth_of(block);

    if (!block || last->block != block || size <= last->size || !next.malloc_usable_size ||
        size - last->counted_size > last->counted_size / GROWTH_STEP_PARTS)
        return false;

    size_t room = next.malloc_usable_size(block);
    return room >= last->size && room < last->size + last->size / 2;
}

/* The block is released first, since another thread may get its address as soon as it has moved. */
static void *resize(void *block, size_t size)
{
    next_prepare();

    bool is_small = size >= SMALLEST_GROWN_SIZE && is_small_step(block, size);
    struct holding holding = release(block);
    void *result = next.realloc(block, size);
    bool is_same = result ? is_small && result == block : size > 0;

    if (result && size >= SMALLEST_GROWN_SIZE)
        *growth_of(result) =
            (struct growth){result, size, is_same ? growth_of(result)->counted_size : size};
    if (is_same && holding.amount.bytes)
        tracker_restore(block, holding);
    return is_same ? result : tracker_note(result, size);
}

EXPORTED void *realloc(void *block, size_t size)
{
    return resize(block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t product;

    if (!__builtin_mul_overflow(count, size, &product))
        return realloc(block, product);
    errno = ENOMEM;
    return NULL;
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    next_prepare();
    return tracker_note(next.memalign(alignment, size), size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    next_prepare();
    return tracker_note(next.aligned_alloc(alignment, size), size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    next_prepare();

    int error = next.posix_memalign(block, alignment, size);
    if (!error)
        tracker_note(*block, size);
    return error;
}

EXPORTED void *valloc(size_t size)
{
    next_prepare();
    return tracker_note(next.valloc(size), size);
}

EXPORTED void *pvalloc(size_t size)
{
    next_prepare();
    return tracker_note(next.pvalloc(size), size);
}

/* mimalloc has its own of these two, which do not call malloc. */
EXPORTED char *strndup(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    char *copy = malloc(length + 1);

    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

EXPORTED char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);

    return copy ? memcpy(copy, text, size) : NULL;
}

/* A weak reference may have been bound to one of these that the allocator lacks. */
#define RELEASE_BY(name, ...) \
    do { \
        next_prepare(); \
        release(block); \
        if (next.name) \
            next.name(block, __VA_ARGS__); \
        else \
            free(block); \
    } while (0)

void free_sized(void *block, size_t size)
{
    RELEASE_BY(free_sized, size);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    RELEASE_BY(free_aligned_sized, alignment, size);
}

void dallocx(void *block, int flags)
{
    RELEASE_BY(dallocx, flags);
}

void sdallocx(void *block, size_t size, int flags)
{
    RELEASE_BY(sdallocx, size, flags);
}
