/* Reads an interpreter's objects. The file that includes this must define python_read. */
#pragma once

#include "lib/runtime/python/state.h"
#include "lib/unwind/rule.h"

#ifdef __bpf__
#define PYTHON_SUBROUTINE static __attribute__((noinline))
#else
#define PYTHON_SUBROUTINE static inline
#endif

/* Unless it is told of the alignment, clang has BPF load a byte at a time. */
#define PYTHON_MEMBER(type, object, offset) \
    (*(const type *)__builtin_assume_aligned( \
        &(object)->bytes[python_masked(offset, PYTHON_OBJECT_SPAN - sizeof(type))], sizeof(type)))

/* Returns whether all of it could be read. If not, the destination is zeroed. */
UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address);

UNWIND_INLINE uint64_t python_masked(uint64_t value, uint64_t mask)
{
    UNWIND_OPAQUE(value);
    return value & mask;
}

/* 0 if it cannot be read. */
UNWIND_INLINE uint64_t python_read_word(const struct python_walk *walk, uint64_t address)
{
    uint64_t word;

    python_read(walk, &word, sizeof(word), address);
    return word;
}

UNWIND_INLINE bool python_read_object(const struct python_walk *walk, struct python_object *object,
                                      uint64_t address, uint64_t span)
{
    return python_read(walk, object->bytes, at_most(span, PYTHON_OBJECT_SPAN), address);
}
