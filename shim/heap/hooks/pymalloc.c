#include "shim/heap/hooks/pymalloc.h"

#include "lib/arch/arch.h"
#include "shim/heap/cpython.h"
#include "shim/heap/gate.h"
#include "shim/heap/libraries.h"
#include "shim/heap/tracker.h"

/* pymalloc passes anything larger to malloc. */
#define SMALL_LIMIT 512

#define STRANGER_COUNT 64

/* PyMemAllocatorDomain. The first, for raw memory, is malloc itself. */
enum domain {
    DOMAIN_BUFFERS = 1,
    DOMAIN_OBJECTS,
};

/* PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
};

/* PyObjectArenaAllocator. */
struct arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *arena, size_t size);
};

static struct allocator buffers;
static struct allocator objects;
static struct arena_allocator arenas;

/* Whether both are pymalloc itself. If not, it is not known which blocks come from malloc. */
static bool is_plain;

static __attribute__((noinline)) void *sample_malloc(void *context, size_t size,
                                                     const struct allocator *inner)
{
    return tracker_weigh(inner->malloc(context, size), size);
}

static __attribute__((noinline)) void *muted_malloc(void *context, size_t size,
                                                    const struct allocator *inner)
{
    gate_muted++;
    void *block = inner->malloc(context, size);
    gate_muted--;
    return tracker_note(block, size);
}

static inline void *plain_malloc(void *context, size_t size, const struct allocator *inner)
{
    if (size > SMALL_LIMIT || countdown_passes(size))
        return inner->malloc(context, size);
    return sample_malloc(context, size, inner);
}

static void *wrap_calloc(void *context, size_t count, size_t size, const struct allocator *inner)
{
    if (is_plain && count * size > SMALL_LIMIT)
        return inner->calloc(context, count, size);

    gate_muted++;
    void *block = inner->calloc(context, count, size);
    gate_muted--;
    return tracker_note(block, count * size);
}

/* A large block is left to the hook of realloc. */
static __attribute__((noinline)) void *careful_realloc(void *context, void *block, size_t size,
                                                       const struct allocator *inner)
{
    bool is_large = is_plain && size > SMALL_LIMIT;
    const struct holding *known = blocks_may_have(block) ? blocks_find(block) : NULL;
    bool was_large =
        known && known->amount.bytes * HEAP_BLOCK_UNIT > known->amount.blocks * (SMALL_LIMIT + 1);
    struct holding holding =
        known && !(is_large && was_large) ? tracker_release(block) : (struct holding){0};

    gate_muted += !is_large;
    void *result = inner->realloc(context, block, size);
    gate_muted -= !is_large;

    /* As in the hook of realloc, but only a block that is counted exactly has a known size. */
    bool is_same = result == block && holding.amount.blocks == HEAP_BLOCK_UNIT &&
                   size - holding.amount.bytes < holding.amount.bytes / 64;
    if (!result || is_same)
        tracker_restore(block, holding);
    return is_large || is_same ? result : tracker_note(result, size);
}

/* pymalloc leaves a block that has come from malloc with malloc, however small it gets. */
static inline void *wrap_realloc(void *context, void *block, size_t size,
                                 const struct allocator *inner)
{
    if (!is_plain || blocks_may_have(block))
        return careful_realloc(context, block, size, inner);
    if (size > SMALL_LIMIT)
        return inner->realloc(context, block, size);
    if (!block)
        return plain_malloc(context, size, inner);

    gate_muted++;
    void *result = inner->realloc(context, block, size);
    gate_muted--;
    return tracker_note(result, size);
}

static __attribute__((noinline)) void release_and_free(void *context, void *block,
                                                       const struct allocator *inner)
{
    tracker_release(block);
    inner->free(context, block);
}

static inline void wrap_free(void *context, void *block, const struct allocator *inner)
{
    if (blocks_may_have(block))
        release_and_free(context, block, inner);
    else
        inner->free(context, block);
}

/*
 * A wrapper keeps the context of the allocator that it wraps, so that another thread may see any
 * mix of the two while they are being swapped. So each domain needs functions of its own.
 */
#define WRAPPERS(inner) \
    static void *inner##_plain_malloc(void *context, size_t size) \
    { \
        return plain_malloc(context, size, &(inner)); \
    } \
    static void *inner##_muted_malloc(void *context, size_t size) \
    { \
        return muted_malloc(context, size, &(inner)); \
    } \
    static void *inner##_calloc(void *context, size_t count, size_t size) \
    { \
        return wrap_calloc(context, count, size, &(inner)); \
    } \
    static void *inner##_realloc(void *context, void *block, size_t size) \
    { \
        return wrap_realloc(context, block, size, &(inner)); \
    } \
    static void inner##_free(void *context, void *block) \
    { \
        wrap_free(context, block, &(inner)); \
    }

#define WRAPPER_OF(inner) \
    (struct allocator) \
    { \
        (inner).context, is_plain ? inner##_plain_malloc : inner##_muted_malloc, inner##_calloc, \
            inner##_realloc, inner##_free \
    }

WRAPPERS(buffers)
WRAPPERS(objects)

static void *allocate_arena(void *context, size_t size)
{
    gate_muted++;
    void *arena = arenas.allocate(context, size);
    gate_muted--;
    return arena;
}

/* CPython puts its own allocators back when it is started again. Anything else may wrap ours. */
static bool wrap_allocators(const struct link_map *library)
{
    static const struct link_map *wrapped;
    int (*is_alive)(void) = cpython_find("Py_IsInitialized");
    const char *(*describe)(void) = cpython_find("_PyMem_GetCurrentAllocatorName");
    void (*get)(enum domain, struct allocator *) = cpython_find("PyMem_GetAllocator");
    void (*set)(enum domain, struct allocator *) = cpython_find("PyMem_SetAllocator");
    void (*get_arenas)(struct arena_allocator *) = cpython_find("PyObject_GetArenaAllocator");
    void (*set_arenas)(struct arena_allocator *) = cpython_find("PyObject_SetArenaAllocator");
    struct arena_allocator current_arenas;
    struct allocator current;

    if (!get || !set || !get_arenas || !set_arenas || is_alive())
        return false;

    get(DOMAIN_OBJECTS, &current);
    if (wrapped == library && current.malloc != objects.malloc)
        return false;

    const char *name = describe ? describe() : NULL;
    wrapped = library;
    is_plain = name && strcmp(name, "pymalloc") == 0;
    objects = current;
    get(DOMAIN_BUFFERS, &buffers);
    set(DOMAIN_BUFFERS, &WRAPPER_OF(buffers));
    set(DOMAIN_OBJECTS, &WRAPPER_OF(objects));

    get_arenas(&current_arenas);
    if (current_arenas.allocate != allocate_arena) {
        arenas = current_arenas;
        set_arenas(&(struct arena_allocator){arenas.context, allocate_arena, arenas.free});
    }
    return true;
}

bool pymalloc_takes_mapping(const void *caller)
{
    /* Callers that are not CPython, each mixed with the salt. Finding a library takes long. */
    static _Atomic uint64_t strangers[STRANGER_COUNT];
    _Atomic uint64_t *stranger = &strangers[(uintptr_t)caller % STRANGER_COUNT];
    uint64_t tag = (uintptr_t)caller ^ libraries_salt;
    struct interlude interlude;
    struct module module;

    if (*stranger == tag || !gate_begin(&interlude))
        return false;

    bool is_python = modules_find((uintptr_t)caller, &module) && cpython_meet(&module);
    if (is_python)
        libraries_meet(&module);
    else
        *stranger = tag;

    bool is_taken = is_python && wrap_allocators(module.library);
    gate_end(&interlude);
    return is_taken;
}
