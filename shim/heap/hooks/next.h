/* The functions that the program would have called without the shim. Any thread may use them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shim/common/modules.h"

/* X(name, result, parameters). The last five exist only in some allocators, and may be NULL. */
#define NEXT_FUNCTIONS(X) \
    X(malloc, void *, (size_t)) \
    X(calloc, void *, (size_t, size_t)) \
    X(realloc, void *, (void *, size_t)) \
    X(free, void, (void *)) \
    X(memalign, void *, (size_t, size_t)) \
    X(aligned_alloc, void *, (size_t, size_t)) \
    X(posix_memalign, int, (void **, size_t, size_t)) \
    X(valloc, void *, (size_t)) \
    X(pvalloc, void *, (size_t)) \
    X(mmap, void *, (void *, size_t, int, int, int, off_t)) \
    X(munmap, int, (void *, size_t)) \
    X(mremap, void *, (void *, size_t, size_t, int, ...)) \
    X(exit, void, (int)) \
    X(quick_exit, void, (int)) \
    X(_exit, void, (int)) \
    X(malloc_usable_size, size_t, (void *)) \
    X(free_sized, void, (void *, size_t)) \
    X(free_aligned_sized, void, (void *, size_t, size_t)) \
    X(dallocx, void, (void *, int)) \
    X(sdallocx, void, (void *, size_t, int))

#define NEXT_MEMBER(name, result, parameters) result(*name) parameters; /* NOLINT: a type */

struct next {
    NEXT_FUNCTIONS(NEXT_MEMBER)

    /* The library and the code that `malloc` is in. */
    struct module allocator;
    _Atomic bool is_ready;
};

/* Until next_prepare has been called, only `free` may be used. */
extern struct next next __attribute__((visibility("hidden")));

void next_find(void);

/* Other libraries' constructors allocate before the shim's has run. */
static inline void next_prepare(void)
{
    if (__builtin_expect(!next.is_ready, false))
        next_find();
}
