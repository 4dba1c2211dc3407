/*
 * Executes one instruction symbolically (emulator.h), and recognises the instruction patterns that
 * the unwinder needs. Each architecture's directory implements this.
 */
#pragma once

#include "lib/unwind/emulator.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_SYSTEM_CALL,
    /* Goes on, or to `target`. */
    FLOW_BRANCH,
    FLOW_JUMP,
    /* Through a pointer at a fixed address, as a call to another library does. */
    FLOW_JUMP_TO_IMPORT,
    FLOW_JUMP_COMPUTED,
    FLOW_RETURN,
    /* A trap, or bytes that are no instruction. */
    FLOW_STOP,
};

struct step {
    enum flow flow;
    uint64_t length;
    uint64_t target;
    /* A bit for each register that it may change. */
    uint32_t written;
    /* For a branch: going on means that the stack pointer equals the path's `compared`. */
    bool tests_stack;
};

/* Applies one instruction, and moves to the one after it. A return or a jump changes nothing else.
 */
struct step follower_step(struct emulator *emulator, struct path *path);

/* Where a path that is about to return would go. */
struct value follower_return_address(struct emulator *emulator, const struct path *path);

/* Whether a call ends at `address`. `*target` is where it goes, or 0 if it is indirect. */
bool follower_follows_call(const struct object *object, uint64_t address, uint64_t *target);

/* Finds the nearest place before `address` that looks as if it sets up a frame pointer. */
bool follower_find_prologue(const struct object *object, uint64_t address, uint64_t *entry);

/* Whether a return address follows the call at which .NET may replace a method (replacement.h). */
bool follower_is_replacement_point(const struct object *object, uint64_t address);

bool follower_is_signal_trampoline(const struct object *object, uint64_t address);

/* Whether this looks like where glibc's makecontext has its function return to. */
bool follower_is_context_start(const struct object *object, uint64_t address);
