/*
 * Reads the parked goroutines of a Go program, for the type `await`. It needs neither symbols nor
 * DWARF. Only an inspector uses it.
 */
#pragma once

#include "lib/object/object.h"
#include "lib/runtime/tasks.h"

/* Whether the file was built by Go, of any version. */
bool goroutines_are_in(const struct object *object);

extern const struct task_reader goroutine_reader;
