/* Finds functions by the name that a user gave: a symbol's, a demangled one, or Go's. */
#pragma once

#include "daemon/inspector/search.h"

struct extents {
    VECTOR_FIELDS(struct extent);
};

/* Several functions may have the very same name. Returns false if it has failed the search. */
bool functions_find(struct search *search, const char *name, struct extents *found);
