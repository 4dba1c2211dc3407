/* Finds functions in a runtime's file, which may be stripped. Only an inspector uses it. */
#pragma once

#include "lib/unwind/range.h"
#include "lib/unwind/source.h"

static inline struct code_range code_of_symbol(const struct symbol *symbol)
{
    return (struct code_range){symbol->address, symbol->address + symbol->size};
}

/* The function that covers an ELF address, by its CFI. It is empty if there is none. */
struct code_range code_find_function(const struct unwind_source *source, uint64_t address);

/* The part that an optimizer moved away from a large function. It is empty if there is none. */
struct code_range code_find_cold_part(const struct unwind_source *source,
                                      struct code_range function);

/* What turns ELF addresses into places in the mapping that has this code. False if none has it. */
bool code_find_shift(const struct object *object, uint64_t address, uint64_t *shift);
