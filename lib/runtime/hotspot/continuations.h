/*
 * Finds the layout of the objects that hold a virtual thread's frames. They are Java objects, so
 * HotSpot's tables do not describe them, but their classes do.
 */
#pragma once

#include "lib/runtime/hotspot/jvm.h"

/* Returns false if the JVM has yet to load those classes. It leaves 0 where there is no layout. */
bool hotspot_find_continuations(const struct jvm *jvm, struct hotspot_process *process);
