/* Walks the calling thread's Python frames, which hold still while it is in a call. */
#pragma once

#include "lib/python/state.h"
#include "shim/memo.h"

/* One thread's. A zeroed one is ready. */
struct own_python {
    struct python_walk walk;
    bool is_identifying;
    bool has_unsent_code;

    struct memo memo;
};

/* Returns the frames' key, and sets their count in `walk`. They are there only if needed. */
uint64_t python_walk_own(struct own_python *python, uint64_t salt, bool needs_frames);
