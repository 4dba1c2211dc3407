/*
 * Tells which of a sample's native frames are CPython's ways of running a Python function: the eval
 * loop, the code that its JIT made, and the trampolines of `-X perf`. Frames are named by index.
 */
#pragma once

#include "daemon/collector/stacks/stacks.h"

bool eval_frames_is_loop(const struct stacks *stacks, size_t index);
size_t eval_frames_count_loops(const struct stacks *stacks);

/* Whether an anchor lies in a frame. The last frame holds none, since its extent is not known. */
bool eval_frames_holds(const struct stacks *stacks, size_t index, uint64_t anchor);

/* The innermost frame of the JIT's code that an eval loop has entered, or else that loop. */
size_t eval_frames_find_jit(const struct stacks *stacks, size_t loop);

/* Sets the flag, one a frame, of those that say nothing beyond what the Python frames do. */
void eval_frames_mark_replaced(const struct stacks *stacks, bool *is_replaced);

bool eval_frames_is_generated(const struct stacks *stacks, size_t index);
