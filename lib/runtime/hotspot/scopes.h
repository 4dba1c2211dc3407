/*
 * Reads what a compiled method records of its own code: at each of some positions, the method that
 * is running there, and the methods that it was inlined into.
 */
#pragma once

#include "lib/runtime/hotspot/methods.h"

/* The function's positions are offsets in the code. Returns false if the nmethod makes no sense. */
bool hotspot_read_nmethod(const struct jvm *jvm, uint64_t address,
                          struct runtime_function *function);
