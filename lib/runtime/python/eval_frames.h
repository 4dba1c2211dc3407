/*
 * Recognises the native frames through which CPython runs a Python function: the eval loop, code
 * from its JIT, and the trampolines of `-X perf`. Frames are identified by index.
 */
#pragma once

#include "lib/runtime/python/facts.h"
#include "lib/runtime/runtime.h"

#define FIRST_MINOR_WITH_JIT 13

static inline const struct python_facts *eval_frames_facts(const struct runtime_stacks *stacks)
{
    return python_facts_of(&stacks->attachment->facts);
}

bool eval_frames_is_loop(const struct runtime_stacks *stacks, size_t index);
size_t eval_frames_count_loops(const struct runtime_stacks *stacks);

/* The innermost frame of the JIT's code that an eval loop has entered, or else that loop. */
size_t eval_frames_find_jit(const struct runtime_stacks *stacks, size_t loop);

/* As a runtime's `find_roles`. */
void eval_frames_find_roles(const struct runtime_stacks *stacks, uint8_t *roles);
