/* Reads a Java method's name, its source file and its table of lines. */
#pragma once

#include "lib/runtime/function.h"
#include "lib/runtime/hotspot/jvm.h"

/*
 * The function's positions are indices of bytecodes. Returns false if there is no Method at the
 * address.
 */
bool hotspot_read_method(const struct jvm *jvm, uint64_t address,
                         struct runtime_function *function);

/* Turns a class's internal name into the one that profiles show, which is the same in every run. */
void hotspot_tidy_class_name(struct buffer *name);
