#include "shim/heap/next.h"

#include "shim/heap/symbols.h"

static void prepare_and_free(void *block)
{
    next_prepare();
    next.free(block);
}

struct next next = {.free = prepare_and_free};

#define FIND(name, ...) next.name = symbols_find_next(#name, NULL);

/* Threads that get here together write the same values. */
void next_find(void)
{
    const struct link_map *allocator = NULL;
    struct module module = {0};

    NEXT_FUNCTIONS(FIND)

    /* Another library's would misread the allocator's blocks. */
    symbols_find_next("malloc", &allocator);
    next.malloc_usable_size = symbols_find_in(allocator, "malloc_usable_size");

    modules_find((uintptr_t)next.malloc, &module);
    next.allocator = module;
    next.is_ready = true;
}
