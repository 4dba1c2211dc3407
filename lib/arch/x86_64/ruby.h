/* The frames and instruction sequences of YJIT's x86-64 code. Compiled for BPF and for the host. */
#pragma once

#include "lib/arch/x86_64/machine.h"

/* Its entry pushes this many registers, and calls between its methods push nothing. */
#define RUBY_JIT_PUSHES 3

UNWIND_INLINE uint32_t ruby_jit_pushed_register(uint32_t number)
{
    return (const uint32_t[RUBY_JIT_PUSHES]){ARCH_R13, ARCH_R12, ARCH_RBX}[number];
}

/* The code that ruby_is_filling_frame needs: this many bytes, from a little before the next one. */
#define RUBY_CODE_SIZE 56
#define RUBY_CODE_BEHIND 4

/*
 * Ruby 3.1's YJIT makes a frame the current one before it fills it in. Returns whether the code is
 * between the two: the last store that matters is ahead, and the switch to the frame is not.
 */
UNWIND_INLINE bool ruby_is_filling_frame(const uint8_t *code)
{
    /* mov %r13, 16(%r12) for a method, and subq $64, 16(%r12) for a C function. */
    const uint64_t switch_to_method = 0x10246c894d;
    const uint64_t switch_to_function = 0x10246c8349;
    /* The store of the method's code with the start of the next, and that of the environment. */
    const uint64_t last_of_method = 0x2845c74910458949;
    const uint64_t last_of_function = 0x2041894808e88348;
    uint64_t bytes = 0;

    for (int i = 0; i < RUBY_CODE_SIZE; i++) {
        bytes = bytes >> 8 | (uint64_t)code[i] << 56;
        if (bytes == last_of_function)
            return true;
        if (i < RUBY_CODE_BEHIND + 7)
            continue;

        uint64_t five = bytes & 0xffffffffff;
        if (bytes == last_of_method || five == switch_to_method || five == switch_to_function)
            return bytes == last_of_method;
    }
    return false;
}
