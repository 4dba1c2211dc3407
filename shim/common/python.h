/* Walks the calling thread's Python frames, which cannot change while the thread is in a call. */
#pragma once

#include "lib/runtime/python/state.h"
#include "shim/common/memo.h"

#define PYTHON_CHECKED_PAGES 64
#define PYTHON_RECALLED_BITS 9

/* The key of the code object at an address, as of a count from interpreter_frees_at. */
struct python_recalled {
    uint64_t code;
    uint64_t frees;
    uint64_t key;
};

/* For one thread at a time. It starts zeroed. */
struct own_python {
    struct python_walk walk;
    bool is_identifying;
    bool has_unsent_code;

    /* The caller sets these three. With no memo, every walk is a real one. */
    struct memo *memo;
    bool withholds_code;
    /* A signal may have interrupted the interpreter, so a pointer may lead anywhere. */
    bool checks_pages;
    uint64_t checked_pages[PYTHON_CHECKED_PAGES];

    /* For walks that withhold code, whose salt must not change. */
    struct python_recalled recalled[1U << PYTHON_RECALLED_BITS];
};

/* The state that CPython has on record for this thread, or 0. The thread may be running another. */
uint64_t python_own_state(void);

/*
 * Returns the key of a state's frames, and sets their count in `walk`, which is 0 unless this
 * thread is running them. They are there only if needed.
 */
uint64_t python_walk_own(struct own_python *python, uint64_t state, uint64_t salt,
                         bool needs_frames);
