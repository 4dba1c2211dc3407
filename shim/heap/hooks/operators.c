/* The hooks of C++'s new and delete. */
#include "lib/base/macros.h"
#include "shim/heap/hooks/allocation.h"
#include "shim/heap/hooks/operator_table.h"
#include "shim/heap/symbols.h"

static void *allocate(size_t size, size_t unused)
{
    (void)unused;
    return allocation_malloc(size);
}

static void *allocate_aligned(size_t size, size_t alignment)
{
    void *block = NULL;

    if (next.posix_memalign(&block, MAXIMUM(alignment, sizeof(void *)), size))
        return NULL;
    return tracker_note(block, size);
}

/* When memory has run out, the original calls the handler or throws. */
static __attribute__((noinline)) void *forward(size_t first, size_t second, size_t third,
                                               enum operator_id id)
{
    operator_function *original =
        operator_table.originals[id]
            ?: (operator_function *)symbols_find_next(operator_names[id], NULL);

    return original ? original(first, second, third) : NULL;
}

static inline bool is_standing_in(enum operator_id id)
{
    if (__builtin_expect(operator_table.stands_in[id], true))
        return true;
    next_prepare();
    return operator_table.stands_in[id];
}

#define HOOK_allocate(name) HOOK_OF_NEW(name, allocate)
#define HOOK_allocate_aligned(name) HOOK_OF_NEW(name, allocate_aligned)

#define HOOK_OF_NEW(name, action) \
    EXPORTED operator_function name; \
    void *name(size_t first, size_t second, size_t third) \
    { \
        void *block = is_standing_in(OPERATOR##name) ? action(first, second) : NULL; \
\
        return block ?: forward(first, second, third, OPERATOR##name); \
    }

#define HOOK_release(name) \
    EXPORTED void name(void *block, size_t second, size_t third); \
    void name(void *block, size_t second, size_t third) \
    { \
        if (is_standing_in(OPERATOR##name)) \
            allocation_free(block); \
        else \
            forward((uintptr_t)block, second, third, OPERATOR##name); \
    }

#define HOOK(name, action) HOOK_##action(name)

OPERATORS(HOOK) /* NOLINT: the C++ library's own names */
