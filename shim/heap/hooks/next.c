#include "shim/heap/hooks/next.h"

#include <errno.h>

#include "shim/heap/hooks/operator_table.h"
#include "shim/heap/symbols.h"

static void prepare_and_free(void *block)
{
    next_prepare();
    next.free(block);
}

struct next next = {.free = prepare_and_free};

#define FIND(name, ...) next.name = symbols_find_next(#name, NULL);

#define NAME_IF_MISSING(name, ...) \
    if (!next.name && symbols_find_in(own.library, #name)) \
        missing[count++] = #name;

static void withdraw_missing(void)
{
    const char *missing[sizeof(next) / sizeof(void *)];
    size_t count = 0;
    struct module own;

    if (!modules_find((uintptr_t)withdraw_missing, &own))
        return;

    NEXT_FUNCTIONS(NAME_IF_MISSING)
    symbols_withdraw(missing, count);
}

/* Starting a thread or loading a library allocates, so this comes before either. */
void next_find(void)
{
    const struct link_map *allocator = NULL;
    struct module module = {0};
    int saved_errno = errno;

    NEXT_FUNCTIONS(FIND)

    /* Another library's would misread the allocator's blocks. */
    symbols_find_next("malloc", &allocator);
    next.malloc_usable_size = symbols_find_in(allocator, "malloc_usable_size");

    modules_find((uintptr_t)next.malloc, &module);
    next.allocator = module;
    next.is_ready = true;
    withdraw_missing();
    operator_table_fill(allocator);
    errno = saved_errno;
}
