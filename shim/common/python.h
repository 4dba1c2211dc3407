/* Walks the calling thread's Python frames, which cannot change while the thread is in a call. */
#pragma once

#include "lib/runtime/python/state.h"
#include "shim/common/memo.h"

/* One thread's. A zeroed one is ready. */
struct own_python {
    struct python_walk walk;
    bool is_identifying;
    bool has_unsent_code;

    struct memo memo;
};

/* The state that CPython has on record for this thread, or 0. The thread may be running another. */
uint64_t python_own_state(void);

/*
 * Returns the key of a state's frames, and sets their count in `walk`, which is 0 unless this
 * thread is running them. They are there only if needed.
 */
uint64_t python_walk_own(struct own_python *python, uint64_t state, uint64_t salt,
                         bool needs_frames);
