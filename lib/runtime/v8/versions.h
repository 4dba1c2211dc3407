/* Works out the layout of one build of V8, from the constants that it exports and from its version.
 */
#pragma once

#include "lib/object/object.h"
#include "lib/runtime/v8/layout.h"

/*
 * Fills in the offsets and types, and writes RUNTIME_VERSION_SIZE bytes at most to `version`.
 * Returns false for a version or a configuration that is not known.
 */
bool v8_find_layout(const struct object *object, struct v8_facts *facts, char *version);
