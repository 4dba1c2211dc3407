/* Unwinds the calling thread's native stack. The rule for each call site is compiled only once. */
#pragma once

#include "lib/unwind/cfi_rows.h"
#include "lib/unwind/loop_hints.h"
#include "lib/unwind/state.h"
#include "shim/common/memo.h"
#include "shim/common/modules.h"
#include "shim/common/roots.h"
#include "shim/common/stack.h"

#define NATIVE_MODULE_LIMIT 32

/* For one thread at a time. It starts zeroed. */
struct native_walk {
    /* The caller sets these to the calling thread's. With no memo, every walk is a real one. */
    struct own_stack *stack;
    struct memo *memo;
    /* May be NULL. It is told of each library, and changes the salt if that is unloaded. */
    void (*meet_module)(const struct module *module);

    /* The caller sets these, and changes them only with the salt. */
    const struct loop_hints *hints;
    uint32_t hint_count;
    /* A bit for each of those whose runtime the last stack is in, or may be if it is unfinished. */
    uint32_t entered;

    /* What the last real walk found, leaf first. */
    uint32_t count;
    enum unwind_status status;
    bool is_in_handler;
    struct unwind_frame frames[UNWIND_FRAME_LIMIT];

    uint64_t page_copy[ARCH_PAGE_SIZE / ARCH_WORD];
    struct fiber_verdict fiber;

    /* The libraries that were met under this salt, and room for compiling a rule. */
    uint64_t salt;
    size_t module_count;
    struct module modules[NATIVE_MODULE_LIMIT];
    struct cfi_function function;
    struct cfi_rows rows;
};

/* Leaves the shim's frames out of stacks, and those of this function's library out of their leaf
 * end. */
void native_hide_library(const void *function);

/*
 * Returns the stack's key. Its frames are left in `walk` only if they are needed. What was learned
 * under another salt is not used.
 */
uint64_t native_walk(struct native_walk *walk, uint64_t salt, bool needs_frames);
