/* Finds the function that an address lies in. Names are borrowed from whoever added them. */
#pragma once

#include "lib/object/object.h"

enum symbol_rank {
    SYMBOL_EXPORTED,
    SYMBOL_LOCAL,
    SYMBOL_UNTYPED,
    /* An indirect function's symbol lies on its resolver, which may have a name of its own. */
    SYMBOL_INDIRECT,
};

struct symbol {
    uint64_t address;
    const char *name;
    /* 0 for a bare label, whose end is not stated. */
    uint32_t size;
    /* Among symbols at one address, the lowest rank names it. */
    uint32_t rank;
};

/* A zeroed table is empty. Add to it, then sort it, then search it. */
struct symbol_table {
    VECTOR_FIELDS(struct symbol);
};

/* Adds the code symbols of an object's .symtab and .dynsym. Returns whether it has a .symtab. */
bool symbol_table_add_object(struct symbol_table *table, const struct object *object);

void symbol_table_sort(struct symbol_table *table);

/*
 * The symbol whose extent covers the address; failing that, a bare label just before it, which the
 * caller may have reason to trust; failing that, NULL.
 */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* Where the sized symbol that covers an address begins, or 0. It reads every symbol, and keeps
 * none. */
uint64_t symbols_find_start(const struct object *object, uint64_t address);

/* Sets `found[i]` for each of the names that the object defines, as code or as data. */
void symbols_find_by_name(const struct object *object, const char *const *names, size_t count,
                          struct symbol *found);

/* The address of the one symbol of this name, exported or not. False if there are several. */
bool symbols_find_only(const struct object *object, const char *name, uint64_t *address);
