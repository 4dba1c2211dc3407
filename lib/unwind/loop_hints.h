/*
 * What the native walker needs to know about an interpreter's loop and about the code that its JIT
 * generates. Plain data, for BPF and the host. A zeroed one says nothing.
 */
#pragma once

#include "lib/unwind/range.h"
#include "lib/unwind/rule.h"

#define JIT_CALLER_LIMIT 3
#define JIT_TRY_LIMIT 16

struct loop_hints {
    /* The loop, and the part that an optimizer moved away from it. */
    struct code_range loop;
    struct code_range cold_loop;
    /* If it has one, the register in which the loop keeps its position. */
    uint32_t has_position_register;
    uint32_t position_register;

    /*
     * All of the JIT's code has a frame of one shape, which this rule describes. The code may have
     * pushed more, so the rule is tried `jit_tries` times, each with a frame `jit_stride` bytes
     * larger. It applies if it finds a return address in one of `jit_callers`, each of which counts
     * from one of the tries on.
     */
    struct unwind_rule jit_rule;
    uint32_t jit_tries;
    uint32_t jit_stride;
    struct code_range jit_callers[JIT_CALLER_LIMIT];
    uint8_t first_tries[JIT_CALLER_LIMIT];
};

UNWIND_INLINE bool loop_hints_is_loop(const struct loop_hints *hints, uint64_t address)
{
    return code_range_holds(&hints->loop, address) || code_range_holds(&hints->cold_loop, address);
}

UNWIND_INLINE bool loop_hints_calls_jit(const struct loop_hints *hints, uint64_t address,
                                        uint32_t try)
{
    for (int i = 0; i < JIT_CALLER_LIMIT; i++) {
        if (try >= hints->first_tries[i] && code_range_holds(&hints->jit_callers[i], address))
            return true;
    }
    return false;
}

/* Turns places into addresses. */
static inline struct loop_hints loop_hints_moved(const struct loop_hints *hints, uint64_t bias)
{
    struct loop_hints moved = *hints;

    moved.loop = code_range_moved(hints->loop, bias);
    moved.cold_loop = code_range_moved(hints->cold_loop, bias);
    for (int i = 0; i < JIT_CALLER_LIMIT; i++)
        moved.jit_callers[i] = code_range_moved(hints->jit_callers[i], bias);
    return moved;
}
