#include "shim/heap/hooks/operator_table.h"

#include "shim/heap/symbols.h"

#define NAME(name, action) #name,

const char *const operator_names[] = {OPERATORS(NAME)};

struct operator_table operator_table;

/* Whether its operators do the same as malloc and free. */
static bool has_plain_operators(const struct link_map *library, const struct link_map *allocator)
{
    const char *slash = strrchr(library->l_name, '/');
    const char *name = slash ? slash + 1 : library->l_name;

    return symbols_is_shim(library) || library == allocator ||
           strncmp(name, "libstdc++", strlen("libstdc++")) == 0 ||
           strncmp(name, "libc++", strlen("libc++")) == 0;
}

static bool is_any_replaced(const struct link_map *allocator)
{
    for (const struct link_map *library = modules_program(); library; library = library->l_next) {
        for (size_t i = 0; i < OPERATOR_COUNT && !has_plain_operators(library, allocator); i++) {
            if (symbols_find_in(library, operator_names[i]))
                return true;
        }
        if (library == allocator && symbols_find_in(library, operator_names[0]))
            break;
    }
    return false;
}

void operator_table_fill(const struct link_map *allocator)
{
    bool is_replaced = is_any_replaced(allocator);
    const char *missing[OPERATOR_COUNT];
    size_t missing_count = 0;

    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        const struct link_map *definer = NULL;

        operator_table.originals[i] = symbols_find_next(operator_names[i], &definer);
        operator_table.stands_in[i] = definer && (!is_replaced || definer == allocator);
        if (!definer)
            missing[missing_count++] = operator_names[i];
    }
    symbols_withdraw(missing, missing_count);
}
