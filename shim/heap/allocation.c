/* The hooks of the malloc family. */
#include "shim/heap/allocation.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "shim/heap/symbols.h"

/* See is_same_size. */
#define SMALLEST_GROWN_SIZE 4096
#define SIZE_CLASS_BITS 6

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

/*
 * A buffer that grows in place by a few bytes at a time would count in full at every step, and most
 * steps would be sampled. So it counts again only when its size has changed by about 2%.
 */
static bool is_same_size(size_t before, size_t after)
{
    return before >= SMALLEST_GROWN_SIZE &&
           (before ^ after) >> (64 - SIZE_CLASS_BITS - __builtin_clzl(before)) == 0;
}

static size_t usable_size(void *block, size_t wanted)
{
    return block && wanted >= SMALLEST_GROWN_SIZE && next.malloc_usable_size
               ? next.malloc_usable_size(block)
               : 0;
}

/* The block is released first, since another thread may get its address as soon as it has moved. */
static void *resize(void *block, size_t size)
{
    next_prepare();

    size_t before = usable_size(block, size);
    struct holding holding = release(block);
    void *result = next.realloc(block, size);

    if (result ? result == block && is_same_size(before, usable_size(block, size)) : size > 0) {
        if (holding.amount.bytes)
            tracker_restore(block, holding);
        return result;
    }
    return tracker_note(result, size);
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
