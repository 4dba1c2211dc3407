/*
 * What V8's stepper puts in a stepped_frame, for its reader. Addresses have 48 bits, which leaves
 * room beside them.
 *
 *     kind       address              other                         stamp      position
 *     FUNCTION   SharedFunctionInfo   0                             identity   bytecode offset
 *     FUNCTION   SharedFunctionInfo   instructions, compilation     identity   offset in those
 *     REGEXP     0
 *     BUILTIN    offset in the blob
 */
#pragma once

#include "lib/runtime/stepper.h"

#define V8_KEY_ADDRESS_BITS 48

enum v8_key_kind {
    V8_KEY_FUNCTION = 1,
    V8_KEY_REGEXP,
    V8_KEY_BUILTIN,
    V8_KEY_WASM,
};

UNWIND_INLINE uint64_t v8_key_address(uint64_t word)
{
    return word & ((1ULL << V8_KEY_ADDRESS_BITS) - 1);
}

/* Only the low 16 bits of the number are kept. */
UNWIND_INLINE uint64_t v8_key_pack(uint64_t number, uint64_t address)
{
    return number << V8_KEY_ADDRESS_BITS | v8_key_address(address);
}

UNWIND_INLINE uint64_t v8_key_number(uint64_t word)
{
    return word >> V8_KEY_ADDRESS_BITS;
}
