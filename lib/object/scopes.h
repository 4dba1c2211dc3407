/*
 * Finds the parent of a DWARF entry. Entries have no link to their parents, and libdw's own search
 * reads the whole unit each time. This caches an entry's children the first time that a search
 * passes through it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/hash/table.h"

struct scope {
    /* Where the entry is, which is the key. */
    char *address;
    /* Its children in `children`. */
    uint32_t first;
    uint32_t count;
};

/* A zeroed one is empty. It must be emptied when libdw's handle is ended. */
struct scopes {
    TABLE(struct scope) listed;
    /* How far each child lies from its parent. */
    VECTOR(uint32_t) children;
};

void scopes_deinit(struct scopes *scopes);

/* Passes over blocks. Returns false for an entry that only its unit encloses. */
bool scopes_find_parent(struct scopes *scopes, const Dwarf_Die *entry, Dwarf_Die *parent);
