/* Hooks that only forward, around malloc and CPython's allocators: the least possible cost. */
#include <dlfcn.h>
#include <stdlib.h>

/* NOLINTBEGIN: glibc's own names. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
/* NOLINTEND */

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return __libc_realloc(block, size);
}

void free(void *block)
{
    __libc_free(block);
}

static struct allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void (*free)(void *context, void *block);
} inner;

static void *forward_malloc(void *context, size_t size)
{
    return inner.malloc(context, size);
}

static void *forward_calloc(void *context, size_t count, size_t size)
{
    return inner.calloc(context, count, size);
}

static void *forward_realloc(void *context, void *block, size_t size)
{
    return inner.realloc(context, block, size);
}

static void forward_free(void *context, void *block)
{
    inner.free(context, block);
}

/* Both of pymalloc's domains have the same functions. */
__attribute__((constructor)) static void wrap(void)
{
    void (*get)(int, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    void (*set)(int, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");

    if (!get || !set)
        return;

    get(1, &inner);
    for (int domain = 1; domain <= 2; domain++)
        set(domain, &(struct allocator){inner.context, forward_malloc, forward_calloc,
                                        forward_realloc, forward_free});
}
