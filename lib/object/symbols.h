/* Reads an object's symbols. Names are borrowed from it. */
#pragma once

#include "lib/object/object.h"

#define SYMBOL_LIMIT (8U << 20)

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

struct symbol_list {
    VECTOR_FIELDS(struct symbol);
};

/* A .symtab or .dynsym. The entries of all the sections in a list are numbered in turn. */
struct symbol_section {
    const struct object *object;
    Elf_Data *entries;
    /* Not an Elf_Data, which would change if the section were also inflated as DWARF. */
    struct cursor names;
    uint32_t begin;
    uint32_t end;
};

struct symbol_sections {
    VECTOR_FIELDS(struct symbol_section);
};

/* Adds those of an object, up to SYMBOL_LIMIT entries in all. Returns whether it has a .symtab. */
bool symbol_sections_add(struct symbol_sections *sections, const struct object *object);

/* Returns false unless the entry names code. */
bool symbol_section_get(const struct symbol_section *section, uint32_t number,
                        struct symbol *symbol);

/* Adds the code symbols of an object, in no order. Returns whether it has a .symtab. */
bool symbol_list_add(struct symbol_list *list, const struct object *object);

/* Where the sized symbol that covers an address begins, or 0. It reads every symbol. */
uint64_t symbols_find_start(const struct object *object, uint64_t address);

/* Sets `found[i]` for each of the names that the object defines, as code or as data. */
void symbols_find_by_name(const struct object *object, const char *const *names, size_t count,
                          struct symbol *found);

/* The address of the one symbol of this name, exported or not. False if there are several. */
bool symbols_find_only(const struct object *object, const char *name, uint64_t *address);
