#include "shim/heap/operators.h"

#include "lib/base/macros.h"
#include "shim/heap/allocation.h"
#include "shim/heap/symbols.h"

/* X(mangled name, what it does), each for one object and for an array. */
#define OPERATORS(X) \
    X(_Znwm, allocate) \
    X(_Znam, allocate) \
    X(_ZnwmRKSt9nothrow_t, allocate) \
    X(_ZnamRKSt9nothrow_t, allocate) \
    X(_ZnwmSt11align_val_t, allocate_aligned) \
    X(_ZnamSt11align_val_t, allocate_aligned) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, allocate_aligned) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, allocate_aligned) \
    X(_ZdlPv, release) \
    X(_ZdaPv, release) \
    X(_ZdlPvm, release) \
    X(_ZdaPvm, release) \
    X(_ZdlPvRKSt9nothrow_t, release) \
    X(_ZdaPvRKSt9nothrow_t, release) \
    X(_ZdlPvSt11align_val_t, release) \
    X(_ZdaPvSt11align_val_t, release) \
    X(_ZdlPvmSt11align_val_t, release) \
    X(_ZdaPvmSt11align_val_t, release) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, release) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, release)

#define ENUMERATOR(name, action) OPERATOR##name,
#define NAME(name, action) #name,

enum operator_id {
    OPERATORS(ENUMERATOR) OPERATOR_COUNT
};

/* Every argument is a word, so one type serves to pass on those of any operator. */
typedef void *operator_function(size_t first, size_t second, size_t third);

static const char *const names[] = {OPERATORS(NAME)};

/* For each operator, whether its hook stands in for it, and the one that it hides, or NULL. */
static bool stands_in[OPERATOR_COUNT];
static operator_function *originals[OPERATOR_COUNT];

/* Whether its operators do the same as malloc and free. */
static bool has_plain_operators(const struct link_map *library)
{
    const char *slash = strrchr(library->l_name, '/');
    const char *name = slash ? slash + 1 : library->l_name;

    return symbols_is_shim(library) || library == next.allocator.library ||
           strncmp(name, "libstdc++", strlen("libstdc++")) == 0 ||
           strncmp(name, "libc++", strlen("libc++")) == 0;
}

static bool is_any_replaced(void)
{
    for (const struct link_map *library = modules_program(); library; library = library->l_next) {
        for (size_t i = 0; i < OPERATOR_COUNT && !has_plain_operators(library); i++) {
            if (symbols_find_in(library, names[i]))
                return true;
        }
        if (library == next.allocator.library && symbols_find_in(library, names[0]))
            break;
    }
    return false;
}

void operators_prepare(void)
{
    bool is_replaced = is_any_replaced();
    const char *missing[OPERATOR_COUNT];
    size_t missing_count = 0;

    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        const struct link_map *definer = NULL;

        originals[i] = symbols_find_next(names[i], &definer);
        stands_in[i] = definer && (!is_replaced || definer == next.allocator.library);
        if (!definer)
            missing[missing_count++] = names[i];
    }
    symbols_withdraw(missing, missing_count);
}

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

/* For all but the common case. When memory has run out, the original calls the handler or throws.
 */
static __attribute__((noinline)) void *forward(size_t first, size_t second, size_t third,
                                               enum operator_id id)
{
    operator_function *original = originals[id] ?: symbols_find_next(names[id], NULL);

    return original ? original(first, second, third) : NULL;
}

static inline bool is_standing_in(enum operator_id id)
{
    if (__builtin_expect(stands_in[id], true))
        return true;
    next_prepare();
    return stands_in[id];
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
