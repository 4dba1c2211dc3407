/*
 * From Node.js 24 on, a stripped file has no symbol that leads to V8's builtins. This finds them
 * and their tables by their contents. It reads through the whole file, so it is a last resort.
 */
#pragma once

#include "lib/object/object.h"
#include "lib/runtime/v8/layout.h"

/* Sets what it finds of the builtins' code, size, places and names, and of the bytecodes' sizes. */
void v8_search_file(const struct object *object, struct v8_facts *facts);
