/* Finds V8's builtins, and the tables that describe them, in the file that they are embedded in. */
#pragma once

#include "lib/object/object.h"
#include "lib/runtime/v8/layout.h"

/* Of an entry in the table of names. It begins with a pointer to the name. */
#define V8_BUILTIN_NAME_STRIDE 24

/*
 * Adds to facts that v8_find_layout has begun. Returns false if their tables cannot be found. Even
 * then, and for an unknown version, it sets their place in the file and their size if it can.
 */
bool v8_find_builtins(const struct object *object, struct v8_facts *facts);
