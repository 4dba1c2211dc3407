/*
 * Finds the symbol that contains an address. A large library has half a million symbols, and a
 * profile needs only a few thousand. So the index keeps 8 bytes for each symbol, and reads the rest
 * from the file on demand.
 */
#pragma once

#include "lib/object/symbols.h"

/* Set `base` in a zeroed one, add to it, sort it, and then search it. Borrows the objects. */
struct symbol_index {
    /* Symbols are indexed from this address on, for a terabyte. */
    uint64_t base;
    struct symbol_sections sections;
    /* An address less `base`, above a symbol's number among those of all the sections. */
    VECTOR(uint64_t) keys;
};

/* Adds the code symbols of an object. Returns whether it has a .symtab. */
bool symbol_index_add(struct symbol_index *index, const struct object *object);

void symbol_index_sort(struct symbol_index *index);
void symbol_index_deinit(struct symbol_index *index);

/*
 * The symbol whose extent covers the address; failing that, a bare label just before it, which the
 * caller may have reason to trust; failing that, one with no name.
 */
struct symbol symbol_index_find(struct symbol_index *index, uint64_t address);
