/*
 * Finds functions by the name that a user gave, which may be a symbol, a demangled name or a Go
 * name.
 */
#pragma once

#include "daemon/inspector/search.h"

struct extents {
    VECTOR_FIELDS(struct extent);
};

/* Several functions may have the very same name. Returns false if it has failed the search. */
bool functions_find(struct search *search, const char *name, struct extents *found);
