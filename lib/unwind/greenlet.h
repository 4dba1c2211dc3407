/*
 * Finds where a greenlet's stack ends. Python's greenlets all run on their thread's own stack, and
 * are copied off it when they switch. So the memory above a greenlet's first function contains
 * whatever another greenlet left there, which may look like callers. Only the name of that function
 * tells the unwinder where to stop.
 */
#pragma once

#include "lib/object/symbols.h"

/* Adds the parts of that function, if this is greenlet's module. */
void greenlet_find_start(const struct object *object, struct symbol_list *parts);
