/*
 * What smolder needs to know about a binary that contains CPython. It is stored in the `detail` of
 * the file's runtime_facts, and contains no pointers.
 */
#pragma once

#include "lib/runtime/frames.h"
#include "lib/runtime/python/layout.h"

/* Places are offsets in the file. Data is placed as if it lay in the eval loop's segment. */
struct __attribute__((may_alias)) python_facts {
    uint64_t runtime;
    uint64_t runtime_size;
    uint64_t code_type;
    /* The eval loop, and the part that an optimizer moved away from it. */
    struct code_range loop;
    struct code_range cold_loop;
    /* PyEval_EvalFrameEx, which does nothing but call it. */
    struct code_range wrapper;
    /* From 3.15, what the eval loop enters its JIT's code through, if that has a symbol. */
    struct code_range jit_entry;
    struct python_layout layout;
};

_Static_assert(sizeof(struct python_facts) <= RUNTIME_DETAIL_WORDS * 8, "it must fit in `detail`");

static inline const struct python_facts *python_facts_of(const struct runtime_facts *facts)
{
    return (const struct python_facts *)facts->detail;
}
