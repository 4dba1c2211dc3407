/*
 * Builds a function's full name from DWARF, with its scopes and parameters, as a demangler would
 * print it. This is needed for two reasons: g++ gives no mangled name to an inlined function that
 * is local to its file, and compilers mangle new language features before demanglers support them.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/object/scopes.h"

/* Appends the name. If the function has none, it appends nothing and returns false. */
bool qualified_name_append(struct scopes *scopes, Dwarf_Die function, struct buffer *output);
